"""What a ledger's index has from each expected sender. Python sees only the dates that are asked for. Pure."""

from collections.abc import Iterable
from datetime import date
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.place import sender_key
from lakegate.contract.source import Source
from lakegate.ledger.delivery import Outcome
from lakegate.ledger.store import Ledger
from lakegate.project.roster import Roster

_LEFT_OUT = (Outcome.UNDONE, Outcome.DUPLICATE)


class Recorded:
    """It keeps its answers, which hold as long as the ledger and the contract stay as they are."""

    def __init__(self, source: Source, ledger: Ledger) -> None:
        self.roster = Roster(source)
        self._index, self._first_expected = ledger.index, ledger.head.first_expected
        self._names = list(self.roster.senders)
        self._by_day: dict[date | None, dict[str, set[str]]] = {}

    @cached_property
    def dates(self) -> set[date]:
        return set(self._rows["business_date"].unique().drop_null().to_pylist())

    @cached_property
    def dates_with_rows(self) -> set[date]:
        """From anyone, such as a sender that is no longer listed, or one from before the path had its fields."""
        return set(self._index["business_date"].filter(self._index["passed"]).unique().drop_null().to_pylist())

    @cached_property
    def always_expected(self) -> set[str]:
        """The senders that were listed before the feed's first file."""
        listed = {(field, sender_key(value)) for field, values in self._first_expected.items() for value in values}
        return {
            name
            for name, sender in self.roster.senders.items()
            if all((field, sender_key(value)) in listed for field, value in sender.items())
        }

    @cached_property
    def first_dates(self) -> dict[str, date]:
        found = self._rows.group_by("expected", use_threads=False).aggregate([("business_date", "min")])
        return {self._names[row["expected"]]: day for row in found.to_pylist() if (day := row["business_date_min"])}

    def senders(self, days: Iterable[date | None]) -> dict[date | None, dict[str, set[str]]]:
        """For each day, those with a delivery that has `passed`, or else is `held`, `left out` or `superseded`."""
        wanted = list(days)
        if new := [day for day in wanted if day not in self._by_day and (day is None or day in self.dates)]:
            self._by_day |= self._look_up(new)
        return {day: self._by_day.get(day, {}) for day in wanted}

    def _look_up(self, days: list[date | None]) -> dict[date | None, dict[str, set[str]]]:
        rows = self._rows.filter(pc.is_in(self._rows["business_date"], pa.array(days, pa.date32())))
        groups = rows.group_by(["business_date", "outcome", "passed"], use_threads=False)
        found: dict[date | None, dict[str, set[str]]] = {day: {} for day in days}
        for row in groups.aggregate([("expected", "distinct")]).to_pylist():
            kind = "passed" if row["passed"] else "left out" if row["outcome"] in _LEFT_OUT else row["outcome"]
            names = map(self._names.__getitem__, row["expected_distinct"])
            found[row["business_date"]].setdefault(kind, set()).update(names)
        return found

    @cached_property
    def _rows(self) -> pa.Table:
        """The deliveries that count for a sender, with that one's position on the roster."""
        rows, senders = self._index.select(["business_date", "outcome", "passed"]), self._index["sender"]
        positions: dict[str | None, int] = {name: i for i, name in enumerate(self._names)}
        spellings = senders.unique()
        expected = pa.array([positions.get(self.roster.counts_for(s)) for s in spellings.to_pylist()], pa.int32())
        rows = rows.append_column("expected", expected.take(pc.index_in(senders, spellings)))
        return rows.filter(rows["expected"].is_valid()) if expected.null_count else rows
