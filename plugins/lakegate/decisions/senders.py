"""Who sent each delivery, once source.path or source.expect has changed."""

from collections.abc import Iterable, Sequence

from lakegate.contract.place import Sender, sender_key, sender_name
from lakegate.contract.source import Source
from lakegate.decisions.guards.senders import ambiguity
from lakegate.ledger.delivery import Delivery, by_rank
from lakegate.modes.mode import Mode

NewSenders = dict[str, Sender]  # by delivery, for those whose sender changes


class Spellings:
    """Gives a sender the letter case of `source.expect`, or else that which it had first."""

    def __init__(self, source: Source, names: Iterable[str] = ()) -> None:
        self._source = source
        self._first: dict[tuple[str, str], str] = {}
        for name in filter(None, names):
            self.spelled(dict(zip(source.pattern.fields, name.split("/"), strict=False)))

    def spelled(self, sender: Sender) -> Sender:
        first = {field: self._first.setdefault((field, sender_key(value)), value) for field, value in sender.items()}
        return self._source.spelled(first)


def new_senders(
    deliveries: Iterable[Delivery], source: Source, known: Iterable[str] = (), given: Sender | None = None
) -> NewSenders:
    """`known` has the names of the feed's senders, if the deliveries are only some of its own.

    Those whose paths show no sender get the `given` one.
    """
    spellings, found = Spellings(source, known), {}
    for delivery in sorted(deliveries, key=lambda delivery: (not delivery.passed, delivery.first_sight)):
        sender = _sender_today(delivery, source)
        if given and not (sender or shown_by_paths(delivery, source)):
            sender = given
        sender = spellings.spelled(sender)
        if sender != delivery.sender:
            found[delivery.id] = sender
    return found


def shown_by_paths(delivery: Delivery, source: Source) -> list[Sender]:
    """Parts that were grouped before the path had fields may show several."""
    senders = (source.place(part.path).sender for part in delivery.parts)
    return list({sender_key(sender_name(sender)): sender for sender in senders if sender}.values())


def in_doubt(deliveries: Iterable[Delivery], source: Source) -> dict[str, str]:
    """Why these deliveries, which have passed, cannot take their senders from their paths."""
    doubts = {d.id: ambiguity(d.parts[0].path, source) for d in deliveries if d.passed and not d.sender_by_hand}
    return {id_: doubt for id_, doubt in doubts.items() if doubt}


def _sender_today(delivery: Delivery, source: Source) -> Sender:
    """One that was given by hand stays, as does that of a path which no longer matches. Fields may be renamed."""
    fields, stored = source.pattern.fields, delivery.sender
    kept = {}
    if stored.keys() >= set(fields):
        kept = {field: stored[field] for field in fields}
    elif len(stored) == len(fields):
        kept = dict(zip(fields, stored.values(), strict=True))
    shown = [] if kept and delivery.sender_by_hand else shown_by_paths(delivery, source)
    if not shown:
        return kept
    if len(shown) > 1:
        return {}
    return kept if sender_key(sender_name(kept)) == sender_key(sender_name(shown[0])) else shown[0]


def misplaced(passed: Sequence[Delivery], mode: Mode) -> Delivery | None:
    """One that is loaded though it is now outranked, or the reverse. Only a rebuild can put that right."""
    if not mode.rank_decides:
        return None
    highest = {(delivery.sender_key, mode.slot(delivery)): delivery.id for delivery in by_rank(passed)}
    winners = set(highest.values())
    return next((delivery for delivery in passed if delivery.is_loaded != (delivery.id in winners)), None)
