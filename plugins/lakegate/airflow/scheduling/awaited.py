"""Looks in the landing area for one business date's senders. The triggerer imports this, so it reads no ledger."""

from collections.abc import Collection
from datetime import date

from lakegate.contract.place import sender_name
from lakegate.contract.source import Source
from lakegate.project.landing import DateRange, Landed, is_whole, landed_deliveries
from lakegate.project.roster import Roster, Sighting
from lakegate.services.storage import Storage


def sighting(landing: Storage, landed: Landed) -> Sighting:
    return Sighting(sender_name(landed.sender), landed.business_date, is_whole(landing, landed))


def landed_on(landing: Storage, source: Source, day: date) -> list[Sighting]:
    return [sighting(landing, landed) for landed in landed_deliveries(landing, source, DateRange(day, day))]


def awaited_senders(landing: Storage, source: Source, day: date, recorded: Collection[str] = ()) -> list[str]:
    """`recorded` are those that the ledger has for the date."""
    return Roster(source).awaited(set(recorded), landed_on(landing, source, day))
