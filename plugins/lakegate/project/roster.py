"""The senders that a feed expects, and which of them a delivery counts for. Pure, and light enough for a trigger."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import NamedTuple

from lakegate.contract.place import Sender, sender_key, sender_name
from lakegate.contract.source import Source

ANYONE = ""  # the one expected sender of a feed without `expect`. Every delivery counts for it


class Sighting(NamedTuple):
    """A delivery in the landing area."""

    sender: str  # its name
    business_date: date | None
    whole: bool


class Roster:
    """The expected senders, by name. Where `expect` lists only some fields, a name has only those."""

    def __init__(self, source: Source) -> None:
        self.senders: dict[str, Sender] = {sender_name(sender): sender for sender in source.expected_senders or [{}]}
        self.is_listed = bool(source.expect)
        self._by_key = {sender_key(name): name for name in self.senders}
        self._listed = [field in source.expect for field in source.pattern.fields]

    def counts_for(self, name: str) -> str | None:
        """The expected sender that a delivery from this one counts for, if any."""
        if not self.is_listed:
            return ANYONE
        if len(values := name.split("/")) != len(self._listed):
            return None
        listed = (value for value, is_listed in zip(values, self._listed, strict=True) if is_listed)
        return self._by_key.get(sender_key("/".join(listed)))

    def in_order(self, names: Collection[str]) -> list[str]:
        return [name for name in self.senders if name in names] if names else []

    def awaited(self, recorded: Collection[str], landed: Iterable[Sighting]) -> list[str]:
        """Those that a date's run waits for: the ledger lacks them, and nothing has landed, or not all of it whole."""
        whole: dict[str | None, bool] = {}
        for file in landed:
            name = self.counts_for(file.sender)
            whole[name] = file.whole and whole.get(name, True)
        return [name for name in self.senders if not (name in recorded or whole.get(name))]
