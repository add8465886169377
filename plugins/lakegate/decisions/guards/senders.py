"""Guards against taking a file for the wrong sender's, which would replace or double someone's rows."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lakegate.contract.place import describe_sender, sender_key, sender_name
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


def ambiguity(path: str, source: Source) -> str | None:
    places = source.pattern.places(path)
    if len(places) == 1:
        return None
    one, other = (describe_sender(place.sender) for place in places)
    advice = "List the senders in source.expect, or write more of the name in source.path"
    return f"its path can be read as {one}, or as {other}. {advice}"


def doubtful_sender(arrival: Arrival, source: Source, known: KnownSenders) -> Iterator[Objection]:
    if not arrival.sender:
        return
    if not arrival.sender_by_hand and (doubt := ambiguity(arrival.parts[0].path, source)):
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


def unknown_earlier_sender(arrival: Arrival, earlier: Sequence[Delivery]) -> Iterator[Objection]:
    """The `earlier` deliveries have no sender. The arrival would replace or repeat them if they were its sender's."""
    if earlier:
        options = " ".join(f"--sender {field}=NAME" for field in arrival.sender)
        yield Objection(
            Code.UNKNOWN_EARLIER_SENDER,
            f"it may replace or repeat {earlier[-1].named}, whose path shows no one sender. Say whose the earlier "
            f"files are, with `lakegate rebuild FEED {options}`, or undo that one, and then release this. A forced "
            "release keeps both",
        )
