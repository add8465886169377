"""Guards against taking a file for the wrong sender's, which would replace or double someone's rows."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lakegate.contract.place import Sender, describe_sender, key_of, sender_key, sender_name, sender_options
from lakegate.contract.source import Source
from lakegate.decisions.guards.objection import Objection
from lakegate.ledger.delivery import Arrival, Delivery
from lakegate.problems import Code
from lakegate.text import did_you_mean

_PADDING = re.compile(r"(?<![0-9])0+(?=[0-9])|\s+")


class KnownSenders:
    """Those that have had a delivery pass."""

    def __init__(self, names: Iterable[str]) -> None:
        self._keys: set[str] = set()
        self._unpadded: dict[str, str] = {}
        for name in names:
            self.add(name)

    def add(self, name: str) -> None:
        self._keys.add(sender_key(name))
        self._unpadded.setdefault(_PADDING.sub("", sender_key(name)), name)

    def similar_to(self, arrival: Arrival) -> str | None:
        key = arrival.sender_key
        return None if key in self._keys else self._unpadded.get(_PADDING.sub("", key))


def shown_by_paths(arrival: Arrival, source: Source) -> list[Sender]:
    """Parts that were grouped before the path had fields may show several."""
    senders = (source.pattern.places(part.path)[0].sender for part in arrival.parts)
    return list({key_of(sender): sender for sender in senders if sender}.values())


def ambiguity(arrival: Arrival, source: Source) -> str | None:
    for part in () if arrival.sender_given_by else arrival.parts:
        if len(places := source.pattern.places(part.path)) > 1:
            one, other = (describe_sender(place.sender) for place in places)
            advice = "List the senders in source.expect, or write more of the name in source.path"
            return f"{part.path if arrival.is_in_parts else 'its path'} can be read as {one}, or as {other}. {advice}"
    return None


def no_sender(arrival: Arrival, source: Source) -> Iterator[Objection]:
    """For the release of a delivery from before the path had its fields."""
    if source.pattern.fields and not arrival.sender:
        reason = f"it came before source.path had its fields, and has no one sender. {_remedy(arrival, source)}"
        yield Objection(Code.AMBIGUOUS_SENDER, reason)


def _remedy(senderless: Arrival, source: Source) -> str:
    if len(shown_by_paths(senderless, source)) > 1:
        return f"Since {senderless.id} has parts of several senders, undo it, and load those still wanted by name"
    return f"Undo {senderless.id}, or say whose it is: lakegate rebuild FEED {sender_options(source.pattern.fields)}"


def doubtful_sender(arrival: Arrival, source: Source, known: KnownSenders) -> Iterator[Objection]:
    if not arrival.sender:
        return
    if doubt := ambiguity(arrival, source):
        yield Objection(Code.AMBIGUOUS_SENDER, f"{doubt}. A forced release takes the first reading")
    unexpected = source.unexpected(arrival.sender)
    for field, value in unexpected.items():
        reason = f"source.expect does not list the {field} '{value}'.{did_you_mean(value, source.expect[field])}"
        yield Objection(Code.UNEXPECTED_SENDER, f"{reason} If the sender is new, add it there and release this file")
    is_listed = source.expect.keys() >= arrival.sender.keys()
    if not (is_listed or unexpected) and (similar := known.similar_to(arrival)):
        yield Objection(
            Code.SIMILAR_SENDER,
            f"its sender '{sender_name(arrival.sender)}' is new, and differs from '{similar}' only in zeros or "
            "blanks. If they are one, have the file sent again under that name",
        )


def unknown_earlier_sender(earlier: Sequence[Delivery], source: Source) -> Iterator[Objection]:
    """The `earlier` deliveries have no sender. An arrival would replace or repeat them if they were its sender's."""
    if earlier:
        yield Objection(
            Code.UNKNOWN_EARLIER_SENDER,
            f"it may replace or repeat {earlier[-1].named}, which has no one sender. {_remedy(earlier[-1], source)}. "
            "Then release this file. A forced release keeps both",
        )
