"""The guards on a delivery's date, size and bytes. Each yields its objection, if it has one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from lakegate.contract.model import Contract
from lakegate.decisions.guards.objection import Objection
from lakegate.decisions.request import FORCE, KEEP_BOTH, REPLACE
from lakegate.ledger.delivery import Arrival, Delivery, Outcome
from lakegate.modes import MODES
from lakegate.problems import Code


def future_date(arrival: Arrival, timezone: str, now: datetime, max_days_ahead: int) -> Iterator[Objection]:
    day, today = arrival.business_date, now.astimezone(ZoneInfo(timezone)).date()
    if day and day - today > timedelta(days=max_days_ahead):
        reason = f"the business date {day} is more than {max_days_ahead} days ahead: check the file's name"
        yield Objection(Code.FUTURE_DATE, reason)


def repeated_parts(arrival: Arrival, parts_with_rows: Collection[str]) -> Iterator[Objection]:
    """Parts that have only a header may well be equal."""
    counts = Counter(part.sha256 for part in arrival.parts)
    if equal := [part.path for part in arrival.parts if counts[part.sha256] > 1 and part.path in parts_with_rows]:
        reason = f"these parts have the same bytes, so their rows would be doubled: {', '.join(equal[:10])}"
        yield Objection(Code.REPEATED_PARTS, reason)


def on_change_hold(arrival: Arrival, rivals: Sequence[Delivery], contract: Contract) -> Iterator[Objection]:
    if contract.on_change != "hold" or not rivals:
        return
    rival = rivals[-1]
    if MODES[contract.mode].can_keep_both:
        yield Objection(Code.FILE_CHANGED, f"the file changed after it was loaded as {rival.id}", (REPLACE, KEEP_BOTH))
    elif arrival.business_date and arrival.business_date == rival.business_date and arrival.path != rival.path:
        loaded = f"{arrival.business_date} was already loaded from {rival.named}"
        reason = f"{loaded}, so this may be a correction or a second part"
        yield Objection(Code.DATE_ALREADY_LOADED, reason, (REPLACE, FORCE))


def too_few_rows(rows: int, replaced_rows: int) -> Iterator[Objection]:
    if rows == 0:
        yield Objection(Code.TOO_FEW_ROWS, f"it has no rows, and would replace {replaced_rows:,}")
    elif 2 * rows < replaced_rows:
        reason = f"it has {rows:,} rows, under half of the {replaced_rows:,} that it would replace"
        yield Objection(Code.TOO_FEW_ROWS, reason)


def too_few_parts(arrival: Arrival, superseded: Sequence[Delivery]) -> Iterator[Objection]:
    """For named files, where no marker says that all parts are there."""
    if fuller := next((other for other in superseded if len(other.parts) > len(arrival.parts)), None):
        reason = f"it has fewer files, and would replace all {len(fuller.parts)} parts of {fuller.named}"
        yield Objection(Code.TOO_FEW_PARTS, reason)


def only_lacks_parts(arrival: Arrival, superseded: Sequence[Delivery]) -> Iterator[Objection]:
    """A shared marker may have been written again for another sender, after some of this one's parts had expired."""
    own = {(part.path, part.sha256) for part in arrival.parts}
    if fuller := next((d for d in superseded if own < {(part.path, part.sha256) for part in d.parts}), None):
        reason = f"it only lacks parts of {fuller.named}, and the new marker may be meant for another sender"
        yield Objection(Code.TOO_FEW_PARTS, reason)


def already_adopted(rows: int, found: int) -> Iterator[Objection]:
    """`found` of the rows equal rows that the table had when it was adopted."""
    if 2 * found > rows:
        reason = f"{found:,} of its {rows:,} rows were in the table before it was adopted, and would be doubled"
        yield Objection(Code.ROWS_ALREADY_ADOPTED, reason)


def copy_of_unloaded(arrival: Arrival, copies: Sequence[Delivery]) -> Iterator[Objection]:
    for copy in copies:
        undone = copy.was(Outcome.UNDONE) and not copy.passed
        if copy.path != arrival.path and (undone or copy.is_held):
            state = "is held" if copy.is_held else "was undone"
            yield Objection(Code.COPY_OF_UNLOADED, f"a copy of {copy.named}, which {state}", ())
            return
