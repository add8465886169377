"""Who sent each delivery, once source.path or source.expect has changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from lakegate.contract.path_pattern import PathPattern
from lakegate.contract.place import Sender, describe_sender, key_of, sender_key, sender_options
from lakegate.contract.source import Source
from lakegate.decisions.guards.senders import ambiguity, shown_by_paths
from lakegate.ledger.delivery import Delivery, by_rank
from lakegate.ledger.head import Naming
from lakegate.modes.mode import Mode


class Spellings:
    """A sender keeps the letter case that it first had, since keys have it. A new one gets that of `source.expect`."""

    def __init__(self, source: Source, names: Iterable[str] = ()) -> None:
        self._source = source
        self._first: dict[tuple[str, str], str] = {}
        for name in filter(None, names):
            self.keep(dict(zip(source.pattern.fields, name.split("/"), strict=False)))

    def keep(self, sender: Sender) -> Sender:
        return {name: self._first.setdefault((name, sender_key(value)), value) for name, value in sender.items()}

    def spelled(self, sender: Sender) -> Sender:
        return self.keep(self._source.spelled(sender))


@dataclass
class Renaming:
    """What today's source makes of the senders of earlier deliveries."""

    moved: dict[str, Delivery] = field(default_factory=dict)  # by id, those that change, as they would be
    # Of those that have passed: why they cannot take a sender from their paths, and what only a rebuild may change.
    doubts: dict[str, str] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)
    given: int = 0  # how many took the sender that a person gave


def rename(
    deliveries: Iterable[Delivery],
    source: Source,
    before: Naming | None,
    mode: Mode,
    *,
    known: Iterable[str] = (),
    given: Sender | None = None,
) -> Renaming:
    """`before` gave them their senders. `known` names the feed's other senders, if these are not all its deliveries.

    `given` has values for the fields that the paths do not show.
    """
    renaming, spellings, added = Renaming(), Spellings(source, known), newly_expected(source, before)
    ordered = sorted(deliveries, key=lambda delivery: (not delivery.passed, delivery.first_sight))
    for delivery in ordered:
        if delivery.passed:
            spellings.keep(_carried_over(delivery.sender, source.pattern.fields))
    for delivery in ordered:
        stored = _carried_over(delivery.sender, source.pattern.fields)
        shown = _shown(delivery, stored, source, added)
        sender, changes = stored if shown is None else shown, {}
        if given and (meant := _with_given(delivery, stored, shown, source, given)):
            sender, changes = meant, {"sender_given_by": "rebuild"}
            renaming.given += 1
        elif delivery.passed and (doubt := _doubt(delivery, stored, shown, source, mode)):
            renaming.doubts[delivery.id] = doubt
        fields = source.pattern.fields
        sender = spellings.spelled({name: sender[name] for name in fields}) if len(sender) == len(fields) else {}
        if delivery.passed and any(sender_key(stored[name]) != sender_key(sender.get(name, "")) for name in stored):
            now = describe_sender(sender) or "no one sender"
            renaming.changes[delivery.id] = f"it came from {describe_sender(stored)}, and its path now gives {now}"
        if changes or list(sender.items()) != list(delivery.sender.items()):
            renaming.moved[delivery.id] = delivery.copy_with(sender=sender, **changes)
    return renaming


def newly_expected(source: Source, before: Naming | None) -> dict[str, set[str]]:
    """By field, the keys of the values that `expect` has gained."""
    earlier = before.expect if before else {}
    return {
        name: set(map(sender_key, values)) - set(map(sender_key, earlier.get(name, ())))
        for name, values in source.expect.items()
    }


def _carried_over(stored: Sender, fields: Sequence[str]) -> Sender:
    """What it says of today's fields. As many new names as have gone are taken for the same fields, renamed."""
    gone, new = [name for name in stored if name not in fields], [name for name in fields if name not in stored]
    former = dict(zip(new, gone, strict=True)) if len(new) == len(gone) else {}
    return {name: stored[former.get(name, name)] for name in fields if former.get(name, name) in stored}


def _shown(delivery: Delivery, stored: Sender, source: Source, added: Mapping[str, set[str]]) -> Sender | None:
    """The sender that its paths give, which is empty if they give several. None if they say nothing new."""
    is_whole = len(stored) == len(source.pattern.fields)
    if is_whole and delivery.sender_given_by:
        return None
    # A path from under an earlier pattern may fit the file's name by chance, which must not outweigh what is known.
    if stored and not all(source.pattern.matches(part.path) for part in delivery.parts):
        return None
    senders = shown_by_paths(delivery, source)
    if len(senders) != 1:
        return {} if senders else None
    (shown,) = senders
    if is_whole and key_of(shown) != key_of(stored):
        # Such as york_north, once it has closed and only york is listed.
        as_stored = PathPattern(source.path, {name: [value] for name, value in stored.items()})
        still_fits = all(key_of(as_stored.places(part.path)[0].sender) == key_of(stored) for part in delivery.parts)
        if still_fits and not any(sender_key(shown[name]) in keys for name, keys in added.items()):
            return None
    return None if is_whole and key_of(shown) == key_of(stored) else shown


def _with_given(delivery: Delivery, stored: Sender, shown: Sender | None, source: Source, given: Sender) -> Sender:
    """It fills gaps, corrects what an earlier rebuild gave, and overrides a newly read value that nobody expects."""
    if delivery.sender_given_by == "rebuild":
        return stored | given
    if shown is None:
        return given | stored if given.keys() - stored.keys() else {}
    return shown | given if not given.keys().isdisjoint(source.unexpected(shown)) else {}


def _doubt(delivery: Delivery, stored: Sender, shown: Sender | None, source: Source, mode: Mode) -> str | None:
    if shown is None:
        if stored and (lacking := [name for name in source.pattern.fields if name not in stored]):
            return f"its path shows no {lacking[0]}. Give that: lakegate rebuild FEED {sender_options(lacking)}"
        return None
    # No later snapshot would replace it. In other modes, a store that has closed does no harm.
    if mode.takes_snapshots and delivery.is_loaded and (unexpected := source.unexpected(shown)):
        return (
            f"its path gives {describe_sender(unexpected)}, which source.expect does not list. List it, or say whose "
            f"such files are: lakegate rebuild FEED {sender_options(unexpected)}"
        )
    return ambiguity(delivery, source)


def misplaced(passed: Sequence[Delivery], mode: Mode) -> Delivery | None:
    """One that is loaded though it is now outranked, or the reverse. Only a rebuild can put that right."""
    if not mode.rank_decides:
        return None
    highest = {(delivery.sender_key, mode.slot(delivery)): delivery.id for delivery in by_rank(passed)}
    winners = set(highest.values())
    return next((delivery for delivery in passed if delivery.is_loaded != (delivery.id in winners)), None)
