"""Business dates that source.path no longer gives, since it has gained, lost or mended its {date}."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache

from lakegate.decisions.rebuild import NewDates
from lakegate.errors import UsageError
from lakegate.ledger.delivery import Arrival, Delivery
from lakegate.ledger.store import Ledger
from lakegate.pipeline.feed import Feed

SAMPLE = 50  # an edit changes the dates of most files, and a load cannot afford to read every path


def new_dates(feed: Feed, ledger: Ledger, deliveries: Iterable[Delivery]) -> NewDates:
    """A date that was given by hand stays, as does that of a path which no longer matches."""
    pattern, judged_by = feed.contract.source.pattern, cache(ledger.contract)

    def came_from_its_path(delivery: Delivery) -> bool:
        earlier = judged_by(delivery.contract_version).source.pattern
        return earlier.places(delivery.path)[0].business_date == delivery.business_date

    found: dict[str, date | None] = {}
    for delivery in deliveries:
        stored = delivery.business_date
        day = (pattern.places(delivery.path)[0].business_date or stored) if pattern.dated else None
        if day != stored and (not (day and stored) or came_from_its_path(delivery)):
            found[delivery.id] = day
    return found


def check_dates(feed: Feed, ledger: Ledger, arrivals: Sequence[Arrival], known: Sequence[Delivery]) -> None:
    """Refuses files that would be compared with such a date. One that is later than all of them can load."""
    paths = {arrival.path for arrival in arrivals}
    if feed.mode.rank_decides:
        compared = [*known, *ledger.highest(SAMPLE)]
    else:
        compared = [delivery for delivery in known if delivery.path in paths]
    changing = new_dates(feed, ledger, (delivery for delivery in compared if delivery.passed))
    earliest = min(arrival.rank[0] for arrival in arrivals)
    for delivery in compared:
        if delivery.id in changing:
            old, new = delivery.business_date, changing[delivery.id]
            if delivery.path in paths or earliest <= max(old or date.min, new or date.min):
                raise UsageError(
                    f"{delivery.named} came with {old or 'no business date'}, and source.path now gives it "
                    f"{new or 'none'}, so new files cannot be ranked against it. Take the change back, or date the "
                    f"loaded files anew: lakegate rebuild {ledger.head.feed}"
                )
