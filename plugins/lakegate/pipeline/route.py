"""Gathers the facts for a decision from one reading of the table, and decides."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime

from lakegate import sql
from lakegate.engines.engine import Engine
from lakegate.pipeline.books import Moment
from lakegate.pipeline.copies import has_several_senders
from lakegate.pipeline.cut_uploads import with_their_starts
from lakegate.pipeline.decide import Decision, decide
from lakegate.pipeline.doubts import ranks_by_time_alone
from lakegate.pipeline.facts import Facts, Overlaps
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.keys import add_loaded, shared_keys, taken_keys
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.merge import contenders
from lakegate.pipeline.name_dates import named_date, out_of_order
from lakegate.pipeline.stage import add_staged
from lakegate.quality.history import runs_needed
from lakegate.table.delivery import Delivery, Outcome
from lakegate.table.edit import Rows
from lakegate.table.head import Terms
from lakegate.table.ledger import Ledger
from lakegate.table.reshape import others
from lakegate.table.state import TableState


def route(feed: Feed, manifest: Manifest, state: TableState, *, again: bool = False) -> Decision:
    """Writes nothing. The decision holds only for `state`, so whoever commits it must commit on that state.

    With `again`, a file that the ledger already has under its path is judged as if it had not come yet.
    """
    known, forgotten = _known(state.ledger, manifest), set()
    if again:
        files = {(arrival.path, arrival.sha256) for arrival in manifest.arrivals}
        forgotten = {delivery.id for delivery in known if (delivery.path, delivery.sha256) in files}
        known = [delivery for delivery in known if delivery.id not in forgotten]
    manifest = manifest.model_copy(update={"arrivals": with_their_starts(feed, manifest.arrivals, known)})
    moment = Moment(datetime.now(UTC), state.next_version, manifest.release.by if manifest.release else None)
    facts = Facts(known, moment, feed.environment.settings.max_days_ahead, 0 if forgotten else state.total_rows or 0)

    contract, staged, copies = feed.contract, manifest.staged, _copies(manifest, known)
    if copies and contract.source.pattern.dated and contract.mode in ("append", "merge"):
        facts = replace(facts, several_senders=has_several_senders(_files(state.ledger, manifest, forgotten)))
    if staged and contract.mode == "append" and not contract.key:
        facts = replace(facts, overlaps=Overlaps(adopted_rows=_adopted_rows(feed, manifest, state)))

    decision = decide(manifest, facts)
    if not (contract.key and staged and decision.judged) or contract.mode == "replace":
        return decision
    within_batch, with_table = not staged.keys_distinct and len(manifest.arrivals) > 1, state.total_rows != 0
    in_doubt = copies + _named_out_of_order(state.ledger, manifest) if contract.mode == "merge" else []
    if not (within_batch or with_table) or (contract.mode == "merge" and not in_doubt):
        return decision

    with feed.engine() as engine:
        add_staged(engine, feed, staged)
        if with_table:
            add_loaded(Rows(engine, state, state.shape), contract.key, contract.order_by)
        if contract.mode == "merge":
            found = contenders(engine, Terms.of(contract), in_doubt, with_table=with_table)
            more = state.ledger.with_any(id={id_ for ids in found.values() for id_ in ids} - forgotten)
            return decide(manifest, replace(facts, known=[*known, *more], overlaps=Overlaps(contenders=found)))
        groups = shared_keys(engine, contract.key, within_batch=within_batch, with_table=with_table)
        decision = decide(manifest, replace(facts, overlaps=Overlaps([group - forgotten for group in groups])))
        _list_clashes(engine, decision, feed, with_table)
    return decision


def _known(ledger: Ledger, manifest: Manifest) -> list[Delivery]:
    files, mode = [*manifest.arrivals, *manifest.repeats], manifest.contract.mode
    parts = [part for file in files for part in file.parts]
    known = ledger.with_any(
        path=[file.path for file in files] + [part.path for part in parts],
        sha256=[file.sha256 for file in files] + [part.sha256 for part in parts],
        outcome=[Outcome.LOADED.value] if mode == "replace" and files else [],
    )
    if mode in ("append", "replace_date") and files:  # in `append`, for the deliveries in parts
        known += ledger.loaded_on({file.business_date for file in files} - {None})
    if (arrivals := manifest.arrivals) and (runs := runs_needed(manifest.contract)):
        known += ledger.around(arrivals[0], arrivals[-1], runs + len(arrivals), displaced_too=mode == "replace")
    return list({delivery.id: delivery for delivery in known}.values())


def _copies(manifest: Manifest, known: list[Delivery]) -> list[str]:
    """The arrivals whose bytes may be loaded already."""
    counts = Counter(file.sha256 for file in [*manifest.arrivals, *(d for d in known if d.passed)])
    return [arrival.id for arrival in manifest.arrivals if counts[arrival.sha256] > 1]


def _files(ledger: Ledger, manifest: Manifest, forgotten: set[str]) -> Iterator[tuple[date | None, str, str]]:
    """The date, path and hash of each file that is loaded, held or arriving, with a path's newest last."""
    columns = ledger.index.sort_by("revision").select(["id", "outcome", "business_date", "path", "sha256"]).to_pydict()
    for id_, outcome, day, path, sha256 in zip(*columns.values(), strict=True):
        if outcome in (Outcome.LOADED, Outcome.HELD) and id_ not in forgotten:
            yield day, path, sha256
    for arrival in manifest.arrivals:
        yield arrival.business_date, arrival.path, arrival.sha256


def _named_out_of_order(ledger: Ledger, manifest: Manifest) -> list[str]:
    """The arrivals whose names put them in another order than their ranks do, among all that are or may be loaded."""
    if not (ranks_by_time_alone(manifest.contract) and any(named_date(a.path) for a in manifest.arrivals)):
        return []
    loaded = ledger.loaded().select(["modified_at", "path"]).to_pydict().values()
    ranked = sorted([*zip(*loaded, strict=True), *((a.modified_at, a.path) for a in manifest.arrivals)])
    paths = out_of_order([path for _, path in ranked])
    return [arrival.id for arrival in manifest.arrivals if arrival.path in paths]


def _adopted_rows(feed: Feed, manifest: Manifest, state: TableState) -> dict[str, int]:
    """A file that had landed before the adoption may have been loaded by the table's former writer."""
    adopted_at = state.ledger.head.adopted_at
    if not (manifest.staged and adopted_at and any(a.stamped_at < adopted_at for a in manifest.arrivals)):
        return {}
    with feed.engine() as engine:
        add_staged(engine, feed, manifest.staged)
        digest, theirs = f"hash({sql.names(feed.contract.columns)})", others(Rows(engine, state, state.shape))
        counts = f"""
            SELECT delivery_id, count(*) AS total FROM (SELECT delivery_id, {digest} AS digest FROM staged) AS new
            SEMI JOIN (SELECT {digest} AS digest FROM ({theirs}) AS theirs) AS old USING (digest) GROUP BY delivery_id
        """
        found = {row["delivery_id"]: row["total"] for row in engine.rows(sql.query(counts))}
    return {a.id: found.get(a.id, 0) for a in manifest.arrivals if a.stamped_at < adopted_at}


def _list_clashes(engine: Engine, decision: Decision, feed: Feed, with_table: bool) -> None:
    if not decision.clashing:
        return
    for id_, problem in taken_keys(engine, feed.contract.key, decision.clashing, with_table=with_table).items():
        held = decision.books.changed[id_]
        if feed.contract.mode == "replace_date":
            advice = "for another date. If keys may repeat from day to day, add a date column to `key`, or use IsUnique"
            problem = problem.model_copy(update={"message": f"{problem.message}, {advice}"})
        decision.books.put(held.model_copy(update={"findings": held.findings.plus([problem])}))
