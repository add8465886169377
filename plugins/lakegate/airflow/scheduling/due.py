"""What is due of a feed: the senders of each business date, and the landed files that a run should take now."""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.airflow.scheduling.backoff import Reason
from lakegate.airflow.scheduling.missing import reported_missing
from lakegate.contract.place import sender_name
from lakegate.ledger.delivery import Outcome
from lakegate.ledger.store import Ledger
from lakegate.pipeline.archive import Offered
from lakegate.pipeline.feed import BaseFeed
from lakegate.pipeline.plan import new_deliveries
from lakegate.project.attendance import Attendance
from lakegate.project.calendar import GRACE, Calendar
from lakegate.project.landing import Others, is_whole
from lakegate.project.recorded import Recorded
from lakegate.project.roster import Sighting


def attendance_of(
    feed: BaseFeed, ledger: Ledger, landed: Iterable[Sighting] = (), until: date | None = None
) -> Attendance:
    calendar, now = Calendar(feed.contract), datetime.now(UTC)
    until = min(until or date.max, calendar.local_day(now))
    return Attendance(Recorded(feed.contract.source, ledger), calendar.last_overdue(now), until, landed)


def files_to_load(
    feed: BaseFeed, ledger: Ledger, setup: str, is_idle: Callable[[], bool], others: Others | None = None
) -> Reason | None:
    """A feed with a schedule keeps to it, except for a file that people are waiting for.

    `is_idle` tells whether the last scheduled run is over. A change of `setup` makes the same files a new reason.
    """
    listed = new_deliveries(feed, ledger, others=others)
    new = [offered for offered in listed if is_whole(offered.storage, offered.landed)]
    if new and feed.contract.schedule:
        new = _overdue(feed, ledger, new, is_idle)
    files = sorted((offered.path, offered.landed.size, offered.landed.version) for offered in new)
    return Reason.of(f"{len(files):,} new, such as {files[0][0]!a}", (files, setup)) if files else None


def _overdue(feed: BaseFeed, ledger: Ledger, new: list[Offered], is_idle: Callable[[], bool]) -> list[Offered]:
    """A missing file, one in place of a held or undone one, and that of a scheduled run which ended without it."""
    calendar, now, attendance = Calendar(feed.contract), datetime.now(UTC), attendance_of(feed, ledger)
    days = {day for offered in new if (day := offered.landed.business_date)}
    turnouts, reported = attendance.on_each(days), reported_missing(feed, attendance.roster, days)
    last_overdue, last_expected = calendar.last_overdue(now - GRACE), calendar.last_expected(now)

    awaited: dict[date | None, set[str | None]] = {}
    for day in days:
        turnout = turnouts[day]
        awaited[day] = {*turnout.emptied, *reported.get(day, ())}
        if turnout.lacking and (day == last_overdue or (day == last_expected and is_idle())):
            awaited[day] |= turnout.lacking
        if awaited[day] - turnout.loaded:
            awaited[day].add(None)  # An unexpected sender may be an awaited one, misspelt. Its hold will say so.

    is_held = pc.equal(ledger.index["outcome"], pa.scalar(Outcome.HELD.value))
    held = set(ledger.index["path"].filter(is_held).to_pylist())

    def is_awaited(offered: Offered) -> bool:
        sender = attendance.roster.counts_for(sender_name(offered.landed.sender))
        return offered.path in held or sender in awaited.get(offered.landed.business_date, ())

    return list(filter(is_awaited, new))
