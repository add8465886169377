"""What the overview asks of a ledger. Only held deliveries are parsed; the rest comes from the index."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.model import Contract
from lakegate.contract.place import sender_name
from lakegate.ledger.delivery import Delivery, Outcome
from lakegate.ledger.store import Ledger
from lakegate.project.recorded import Recorded
from lakegate.reports import headline


@dataclass(frozen=True)
class Entry:
    id: str
    path: str
    sender: str
    business_date: date | None
    seen_at: datetime
    outcome: str
    rows: int
    score: float | None


@dataclass(frozen=True)
class Held:
    id: str
    path: str
    sender: str
    business_date: date | None
    since: datetime
    reasons: list[str]


@dataclass(frozen=True)
class History:
    """A delivery's day is its business date, or else the day on which it was seen."""

    contract: Contract
    ledger: Ledger

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict(_counts(self._index["outcome"]))

    @cached_property
    def held(self) -> list[Held]:
        """The newest first."""
        deliveries = self.ledger.with_any(outcome=[Outcome.HELD.value]) if Outcome.HELD in self.counts else []
        return list(map(_held, reversed(deliveries)))

    @cached_property
    def last_loaded(self) -> Entry | None:
        return next(iter(self.newest(1, outcome=Outcome.LOADED.value)), None)

    @cached_property
    def recorded(self) -> Recorded:
        return Recorded(self.contract.source, self.ledger)

    @property
    def last_day(self) -> date | None:
        last: date | None = pc.max(self._index["day"]).as_py()
        return last

    def outcomes(self, first: date, last: date) -> defaultdict[date, Counter[str]]:
        days = self._index["day"]
        within = pc.and_(pc.greater_equal(days, _day(first)), pc.less_equal(days, _day(last)))
        found: defaultdict[date, Counter[str]] = defaultdict(Counter)
        groups = self._index.select(["day", "outcome"]).filter(within).group_by(["day", "outcome"], use_threads=False)
        for row in groups.aggregate([([], "count_all")]).to_pylist():
            found[row["day"]][row["outcome"]] = row["count_all"]
        return found

    def newest(self, count: int, skip: int = 0, *, outcome: str | None = None, day: date | None = None) -> list[Entry]:
        """The newest day comes first. Only the days that reach into the answer are sorted."""
        days = self._index["day"]
        wanted = pc.equal(days, _day(day)) if day else pc.is_valid(days)
        if outcome:
            wanted = pc.and_(wanted, pc.equal(self._index["outcome"], pa.scalar(outcome, pa.string())))
        shown: list[date] = []
        gathered = 0
        for each, deliveries in sorted(_counts(days.filter(wanted)), reverse=True):
            if not shown and deliveries <= skip:
                skip -= deliveries
            elif gathered < skip + count:
                shown.append(each)
                gathered += deliveries
        rows = self._index.filter(pc.and_(wanted, pc.is_in(days, pa.array(shown, pa.date32()))))
        rows = rows.sort_by([(column, "descending") for column in ("day", "seen_at", "path")])
        return [Entry(**row) for row in rows.slice(skip, count).drop_columns("day").to_pylist()]

    @cached_property
    def _index(self) -> pa.Table:
        rows = self.ledger.index.select(list(Entry.__annotations__))
        days = rows["business_date"]
        if days.null_count:
            seen_on = rows["seen_at"].cast(pa.timestamp("us", self.contract.timezone)).cast(pa.date32())
            days = pc.coalesce(days, seen_on)
        return rows.append_column("day", days)


def _held(delivery: Delivery) -> Held:
    since, reasons = delivery.history[-1].at, list(map(headline, delivery.findings.problems))
    return Held(delivery.id, delivery.path, sender_name(delivery.sender), delivery.business_date, since, reasons)


def _counts(values: pa.ChunkedArray) -> list[tuple[Any, int]]:
    return [(found["values"], found["counts"]) for found in values.value_counts().to_pylist()]


def _day(day: date) -> pa.Scalar:
    return pa.scalar(day, pa.date32())
