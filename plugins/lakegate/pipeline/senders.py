"""Gives a ledger's deliveries their senders by today's source. The next commit stores them."""

from lakegate.contract.place import Sender
from lakegate.contract.source import Source
from lakegate.decisions.senders import Renaming, misplaced, newly_expected, rename
from lakegate.iceberg.state import CannotFollow
from lakegate.ledger.head import Naming
from lakegate.ledger.store import Ledger
from lakegate.modes import MODES


def with_todays_senders(ledger: Ledger, source: Source) -> Ledger:
    """The ledger stays as it is if something speaks against them. `check_senders` says what."""
    if ledger.head.naming == Naming.of(source):
        return ledger
    if (key := source.model_dump_json()) not in ledger.by_source:
        following, renaming = renamed(ledger, source)
        ledger.by_source[key] = ledger if _obstacle(following, renaming) else following
    return ledger.by_source[key]


def check_senders(ledger: Ledger, source: Source) -> None:
    if ledger.head.naming != Naming.of(source):
        raise CannotFollow(_obstacle(*renamed(ledger, source)), ("source", "path"))


def renamed(ledger: Ledger, source: Source, given: Sender | None = None) -> tuple[Ledger, Renaming]:
    """`ledger` is as it is stored. A long one is not read whole for each store that joins `source.expect`."""
    before, terms = ledger.head.naming, ledger.head.terms
    if given or (before and before.path) != (source.path if source.pattern.fields else None):
        deliveries, known = ledger.deliveries(), []
    else:
        deliveries = ledger.with_text_in_path(set().union(*newly_expected(source, before).values()))
        known = ledger.senders()
    mode = MODES[terms.mode if terms else "append"]
    renaming = rename(deliveries, source, before, mode, known=known, given=given)
    return ledger.with_senders(Naming.of(source), renaming.moved), renaming


def _obstacle(following: Ledger, renaming: Renaming) -> str:
    terms, rebuild = following.head.terms, f"lakegate rebuild {following.head.feed}"
    remedy = f"Take the change back, or load the archive again: {rebuild}"
    for id_, doubt in renaming.doubts.items():
        return f"{following.find(id_).named} came earlier, and {doubt.replace('lakegate rebuild FEED', rebuild)}"
    for id_, change in renaming.changes.items():
        return f"{following.find(id_).named} has passed, but {change}. {remedy}"
    if terms and renaming.moved and (delivery := misplaced(following.with_any(passed=[True]), MODES[terms.mode])):
        change = "another of its sender's would replace" if delivery.is_loaded else "no other sender's would replace"
        return f"with the senders that it gives the earlier files, {change} {delivery.named}. {remedy}"
    return ""
