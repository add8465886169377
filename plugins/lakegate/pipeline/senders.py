"""Gives a ledger's deliveries their senders by today's source.path. The next commit stores them."""

from lakegate.contract.source import Source
from lakegate.decisions.senders import misplaced, new_senders
from lakegate.iceberg.state import CannotFollow
from lakegate.ledger.store import Ledger
from lakegate.modes import MODES


def with_todays_senders(ledger: Ledger, source: Source) -> Ledger:
    """The ledger stays as it is if other deliveries would then belong in the table. `check_senders` tells."""
    path = source.sender_path
    if ledger.head.senders_by == path:
        return ledger
    if path not in ledger.by_path:
        following, terms = ledger.with_senders(path, new_senders(ledger.deliveries(), source)), ledger.head.terms
        regrouped = terms and following.new_senders and misplaced(following.with_any(passed=[True]), MODES[terms.mode])
        ledger.by_path[path] = ledger if regrouped else following
    return ledger.by_path[path]


def check_senders(ledger: Ledger, source: Source) -> None:
    if ledger.head.senders_by != source.sender_path:
        raise CannotFollow(
            "with the senders that it now gives the earlier files, others of them belong in the table, since a file "
            f"replaces only its own sender's. Take the change back, or load the archive again: lakegate rebuild "
            f"{ledger.head.feed}",
            ("source", "path"),
        )
