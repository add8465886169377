"""The business dates of deliveries that came before source.path gained or lost its {date}. Pure."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import TypeVar

from lakegate.contract.model import Contract
from lakegate.table.delivery import Arrival, Delivery

Dated = TypeVar("Dated", bound=Arrival)


def date_today(path: str, stored: date | None, contract: Contract) -> date | None:
    """Where dates rank files against each other, one that new files cannot have would outrank them all for ever."""
    pattern = contract.source.pattern
    if pattern.dated:
        return stored or pattern.business_date(path)
    return None if contract.mode in ("replace", "merge") else stored


def redated(arrival: Dated, contract: Contract) -> Dated:
    day = date_today(arrival.path, arrival.business_date, contract)
    return arrival if day == arrival.business_date else arrival.model_copy(update={"business_date": day})


def all_redated(ranked: Sequence[Delivery], contract: Contract) -> list[Delivery]:
    """By their new ranks. Those that lose their dates keep their order."""
    deliveries: list[Delivery] = []
    for before in ranked:
        delivery = redated(before, contract)
        if deliveries and before.business_date and not delivery.business_date:
            modified_at = max(delivery.modified_at, deliveries[-1].modified_at + timedelta(microseconds=1))
            delivery = delivery.model_copy(update={"modified_at": modified_at})
        deliveries.append(delivery)
    return sorted(deliveries, key=lambda delivery: delivery.rank)
