"""Gathers the facts for a decision from one reading of the table, and decides."""

from datetime import UTC, datetime

from lakegate.pipeline.decide import Decision, Facts, decide
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.keys import add_loaded, shared_keys, taken_keys
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.stage import add_staged
from lakegate.table.delivery import Outcome
from lakegate.table.state import TableState


def route(feed: Feed, manifest: Manifest, state: TableState, *, again: bool = False) -> Decision:
    """Writes nothing. The decision holds only for `state`, so whoever commits it must commit on that state.

    With `again`, a file that the ledger already has under its path is judged as if it had not come yet.
    """
    files = [*manifest.arrivals, *manifest.repeats]
    known = state.ledger.with_any(path=[file.path for file in files], sha256=[file.sha256 for file in files])
    own_rows: set[str] = set()  # arrivals whose keys are in the table because they put them there
    if again:
        ids = {(file.path, file.sha256): file.id for file in files}
        own_rows = {ids[d.path, d.sha256] for d in known if (d.path, d.sha256) in ids and d.outcome == Outcome.LOADED}
        known = [d for d in known if (d.path, d.sha256) not in ids]

    def decide_with(groups: list[set[str]]) -> Decision:
        groups = [group - own_rows for group in groups]
        days_ahead = feed.environment.settings.max_days_ahead
        return decide(manifest, Facts(known, groups, state.ledger.head.version + 1, datetime.now(UTC), days_ahead))

    decision = decide_with([])
    key, staged = feed.contract.key, manifest.staged
    if not (key and staged and decision.verdicts):
        return decision
    within_batch, with_table = not staged.keys_distinct and len(manifest.arrivals) > 1, state.total_rows != 0
    if not (within_batch or with_table):
        return decision

    with feed.engine() as engine:
        add_staged(engine, feed, staged)
        if with_table:
            add_loaded(engine, state, key)
        decision = decide_with(shared_keys(engine, key, within_batch=within_batch, with_table=with_table))
        if decision.clashing:
            ranked, loading = list(decision.verdicts), decision.ids(Outcome.LOADED)
            for id_, problem in taken_keys(
                engine, key, ranked, decision.clashing, loading, with_table=with_table
            ).items():
                held = decision.verdicts[id_]
                decision.verdicts[id_] = held.model_copy(update={"findings": held.findings.plus([problem])})
    return decision
