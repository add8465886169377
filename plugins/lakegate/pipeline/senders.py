"""Gives a ledger's deliveries their senders by today's source.path. The next commit stores them."""

from lakegate.contract.source import Source
from lakegate.decisions.senders import in_doubt, misplaced, new_senders
from lakegate.iceberg.state import CannotFollow
from lakegate.ledger.store import Ledger
from lakegate.modes import MODES


def with_todays_senders(ledger: Ledger, source: Source) -> Ledger:
    """The ledger stays as it is if something speaks against them. `check_senders` says what."""
    if ledger.head.senders_by == source.sender_path:
        return ledger
    if (key := source.model_dump_json()) not in ledger.by_source:
        following = _following(ledger, source)
        ledger.by_source[key] = ledger if _obstacle(following, source) else following
    return ledger.by_source[key]


def check_senders(ledger: Ledger, source: Source) -> None:
    if ledger.head.senders_by != source.sender_path:
        raise CannotFollow(_obstacle(_following(ledger, source), source), ("source", "path"))


def _following(ledger: Ledger, source: Source) -> Ledger:
    return ledger.with_senders(source.sender_path, new_senders(ledger.deliveries(), source))


def _obstacle(following: Ledger, source: Source) -> str:
    terms = following.head.terms
    if not (terms and following.new_senders):
        return ""
    passed = {delivery.id: delivery for delivery in following.with_any(passed=[True])}
    for id_, doubt in in_doubt((d for d in passed.values() if d.id in following.new_senders), source).items():
        return f"{passed[id_].named} came earlier, and {doubt}"
    if delivery := misplaced(list(passed.values()), MODES[terms.mode]):
        change = "another of its sender's would replace" if delivery.is_loaded else "no other sender's would replace"
        return (
            f"with the senders that it gives the earlier files, {change} {delivery.named}. Take the change back, or "
            f"load the archive again: lakegate rebuild {following.head.feed}"
        )
    return ""
