"""`mode: replace_date`. The table holds the highest-ranking delivery of each sender and business date."""

from collections.abc import Hashable

from lakegate.ledger.delivery import Arrival, Delivery
from lakegate.ledger.store import Ledger
from lakegate.modes.mode import Mode


class ReplaceDate(Mode):
    needs_business_date = True
    taken_key_advice = (
        ", for another date. If keys may repeat from day to day, add a date column to `key`, or use IsUnique"
    )

    def slot(self, arrival: Arrival) -> Hashable:
        return arrival.business_date

    def read_for_undo(self, ledger: Ledger, target: Delivery) -> list[Delivery]:
        return ledger.of_senders([target]).with_any(business_date=[target.business_date])
