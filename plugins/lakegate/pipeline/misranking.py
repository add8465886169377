"""Guards against a rank that misleads: other signs say that the two files came in the other order. Pure."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from lakegate.contract.model import Contract
from lakegate.pipeline.guards import FORCE, KEEP_BOTH, REPLACE, Objection
from lakegate.pipeline.name_dates import is_named_earlier, named_date, out_of_order
from lakegate.pipeline.redating import date_today, redated
from lakegate.table.delivery import Arrival, Delivery

Stamp = tuple[date | None, datetime, str]  # a business date, a modification time and a path


def objections(arrival: Arrival, competitors: Sequence[Delivery], contract: Contract) -> Iterator[Objection]:
    """`competitors` are the loaded deliveries whose rows win or lose against the arrival's by rank."""
    yield from goes_back_in_time(arrival, competitors)
    if contract.mode not in ("replace", "merge"):
        return
    if other := next((other for other in competitors if _ranks_by_another_path(other, arrival, contract)), None):
        change = "gained" if contract.source.pattern.dated else "lost"
        yield Objection(
            f"{other.named} was loaded before source.path {change} its {{date}}, and would rank wrongly against this "
            "file: rebuild the feed, then release this one"
        )
    elif other := next((other for other in competitors if contradicts_names(arrival, other, contract)), None):
        earlier = arrival.rank > other.rank
        yield Objection(
            f"its name has {'an earlier' if earlier else 'a later'} date than {other.named}, but it was modified "
            f"{'later' if earlier else 'earlier'}, and files rank by that. For the names to decide, put the date "
            "in source.path, as in {date:%Y%m%d}, and rebuild",
            (FORCE, REPLACE) if earlier else (REPLACE, FORCE),
        )


def suspects(arrivals: Sequence[Arrival], loaded: Sequence[Stamp], contract: Contract) -> list[str]:
    """In `merge`, the arrivals that may meet one of these objections, and so are worth a comparison of keys."""
    moved = [day for stored, _, path in loaded if (day := date_today(path, stored, contract)) != stored]
    latest = max((day or date.max for day in moved), default=None)
    misnamed = set()
    if not contract.source.pattern.dated and any(named_date(arrival.path) for arrival in arrivals):
        timed = sorted(stamp[1:] for stamp in [*loaded, *(arrival.rank for arrival in arrivals)])
        misnamed = out_of_order([path for _, path in timed])
    return [
        arrival.id
        for arrival in arrivals
        if arrival.sent_at < arrival.modified_at or arrival.path in misnamed or (latest and arrival.rank[0] <= latest)
    ]


def contradicts_names(one: Arrival, other: Arrival, contract: Contract) -> bool:
    """Without {date}, files rank by their modification times, which a copy does not keep."""
    lower, higher = sorted((one, other), key=lambda arrival: arrival.rank)
    return not contract.source.pattern.dated and is_named_earlier(higher.path, lower.path)


def goes_back_in_time(arrival: Arrival, loaded: Sequence[Delivery]) -> Iterator[Objection]:
    """A path's new revision outranks its earlier ones, so a restored backup would take the table back."""
    newest = {delivery.path: delivery for delivery in sorted(loaded, key=lambda delivery: delivery.rank)}
    for other in reversed(newest.values()):
        outranks = other.business_date == arrival.business_date and other.rank < arrival.rank
        for own, theirs in _times(arrival, other) if outranks else ():
            if own < theirs:
                yield Objection(
                    f"it was modified at {_clock(own)}, so it is older than what was loaded as {other.named}, "
                    f"of {_clock(theirs)}. It may be a restored backup",
                    (FORCE, REPLACE, KEEP_BOTH),
                )
                return


def _times(arrival: Arrival, other: Delivery) -> Iterator[tuple[datetime, datetime]]:
    """Those of the deliveries, and of each part that differs, since one can be restored under an untouched marker."""
    yield arrival.sent_at, other.sent_at
    before = {part.path: part for part in other.parts}
    for part in arrival.parts:
        if part.path in before and part.sha256 != before[part.path].sha256:
            yield part.modified_at, min(before[part.path].modified_at, other.sent_at)


def _ranks_by_another_path(other: Delivery, arrival: Arrival, contract: Contract) -> bool:
    return (other.rank < arrival.rank) != (redated(other, contract).rank < arrival.rank)


def _clock(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
