"""Takes a load back, and restores from the archive what it superseded."""

from lakegate.decisions.request import Request
from lakegate.decisions.undo import decide_undo
from lakegate.iceberg.catalog import retry_commit
from lakegate.iceberg.edit import Edit
from lakegate.iceberg.state import NO_ROWS
from lakegate.ledger.delivery import Delivery, Outcome
from lakegate.modes import MODES
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import new_batch
from lakegate.pipeline.publish import notify_due


def undo(feed: Feed, wanted: str, request: Request, *, notify: bool = True) -> list[Delivery]:
    """Returns the delivery, and after it those that the undo brought back or otherwise changed.

    It goes by the terms that the rows were loaded under, so it works whatever has become of the contract since.
    """
    first = feed.read_ledger()
    id_, work = first.find(wanted).id, feed.work / new_batch()

    def attempt() -> None:
        state = feed.read()
        target, terms = state.ledger.find(id_), state.ledger.head.terms
        done = any(event.cause == "undo" and event.ledger_version > first.head.version for event in target.history)
        if done or request.was_met(target, "undo") or target.outcome == Outcome.UNDONE:
            return
        assert terms
        mode, contract = MODES[terms.mode], feed.contract.model_copy(update={"mode": terms.mode})
        if state.ledger.head.naming:
            mode = mode.for_senders()
        moment = state.ledger.next_moment(request.by)
        entries = decide_undo(target, mode.read_for_undo(state.ledger, target), contract, moment, request.reason)
        rows = NO_ROWS
        if entries.leaving:
            with feed.engine() as engine:
                edit = Edit(engine, state, work)
                mode.undo(edit, target, entries.entering)
            came = [delivery.id for delivery in entries.entering if delivery.findings.rows]
            rows = edit.change(came, went=[target.id] if edit.removed else [])
        feed.commit(state, list(entries.changed.values()), rows)

    try:
        retry_commit(attempt)
    finally:
        work.clear()
    ledger = feed.read_ledger()
    if notify:
        notify_due(feed, ledger)
    target = ledger.find(id_)
    version = max(event.ledger_version for event in target.history if event.outcome == Outcome.UNDONE)
    others = ledger.changed_since(max(version - 1, first.head.version))
    return [target, *(d for d in others if d.id != id_ and any(e.ledger_version == version for e in d.history))]
