"""`mode: append`. The table holds every delivery. Only the revisions of one file compete."""

from collections.abc import Hashable

from lakegate.ledger.delivery import Arrival
from lakegate.modes.mode import Mode


class Append(Mode):
    rank_decides = False
    can_keep_both = True
    accumulates = True

    def slot(self, arrival: Arrival) -> Hashable:
        """A sender's parts of one date are one delivery, however the paths spell the sender."""
        return None if arrival.sender and arrival.is_in_parts else arrival.path, arrival.business_date

    def competes_for_a_file(self, arrival: Arrival, other: Arrival) -> bool:
        """A file stays the same file when the contract starts to group it with others, or to date it."""
        return None in (arrival.business_date, other.business_date) or arrival.business_date == other.business_date
