"""Gathers the facts for a decision from one reading of the table, and decides."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.place import sender_key
from lakegate.decisions.batch import Facts, Overlaps
from lakegate.decisions.decide import Decision, decide
from lakegate.decisions.guards.name_dates import named_date, out_of_order
from lakegate.iceberg.state import TableState
from lakegate.ledger.delivery import Arrival, Delivery, Outcome, Part
from lakegate.ledger.store import Ledger
from lakegate.pipeline.compare import Comparer
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest, Question
from lakegate.pipeline.outdated_dates import check_dates
from lakegate.pipeline.partial_uploads import with_their_starts
from lakegate.pipeline.senders import check_senders
from lakegate.quality.history import runs_needed


def route(feed: Feed, manifest: Manifest, state: TableState, *, again: bool = False) -> tuple[Decision, Manifest]:
    """Writes nothing. The decision holds only for `state`, so whoever commits it must commit on that state.

    The manifest comes back with what a comparison of keys found. With `again`, a file that the ledger already has
    under its path is judged as if it had not come yet.
    """
    ledger, known = state.ledger, _related_entries(feed, state.ledger, manifest)
    files = {(arrival.path, arrival.sha256) for arrival in manifest.arrivals} if again else set()
    forgotten = {delivery.id for delivery in known if (delivery.path, delivery.sha256) in files}
    known = [delivery for delivery in known if delivery.id not in forgotten]
    if manifest.arrivals:
        check_senders(ledger, feed.contract.source)
        check_dates(feed, ledger, manifest.arrivals, known)
    batch = manifest.copy_with(arrivals=with_their_starts(feed, manifest.arrivals, known))
    if starts := {id_ for arrival in batch.arrivals for id_ in arrival.completes}:
        own = ledger.of_senders(arrival for arrival in batch.arrivals if arrival.completes)
        known += [d for d in own.with_any(outcome=[Outcome.SUPERSEDED]) if d.superseded_by in starts]

    copies = _copies(batch.arrivals, known)
    may_hide_senders = bool(copies) and feed.contract.source.pattern.dated and feed.mode.accumulates
    facts = Facts(
        known,
        state.ledger.next_moment(batch.release.by if batch.release else None),
        feed.environment.settings.max_days_ahead,
        table_rows=0 if forgotten else state.total_rows or 0,
        senders=ledger.senders(),
        with_several_files=_with_several_files(ledger, batch.arrivals, forgotten) if may_hide_senders else (),
        parts_with_rows=set(batch.staged.parts_with_rows if batch.staged else ()),
    )
    decision = decide(batch, facts)
    if not (batch.staged and decision.judged):  # a load that is repeated may find its staged rows gone
        return decision, manifest

    with Comparer(feed, batch, state, _question(feed, state, batch.arrivals, copies)) as comparer:
        overlaps = _with_latest_named(feed, ledger, batch.arrivals, comparer.result.overlaps)
        if others := {id_ for ids in (*overlaps.contenders.values(), *overlaps.disputes.values()) for id_ in ids}:
            more = ledger.with_any(id=others - forgotten)
            known = [*known, *more, *ledger.duplicates_of(more)]
        if overlaps != facts.overlaps:
            groups = [[id_ for id_ in group if id_ not in forgotten] for group in overlaps.shared_keys]
            overlaps = overlaps.copy_with(shared_keys=groups)
            decision = decide(batch, replace(facts, known=known, overlaps=overlaps))
        for id_, problem in comparer.taken_keys(decision.key_owners).items():
            advised = problem.copy_with(message=problem.message + _taken_key_advice(feed))
            decision.entries.add_problems(id_, [advised])
    return decision, manifest.copy_with(comparison=comparer.result)


def _related_entries(feed: Feed, ledger: Ledger, manifest: Manifest) -> list[Delivery]:
    """A decision gets only the entries that it can need, so that its cost does not grow with the feed's age."""
    arrivals = [*manifest.arrivals, *manifest.repeats]
    if not arrivals:
        return []
    files: list[Arrival | Part] = [*arrivals, *(part for arrival in arrivals for part in arrival.parts)]
    known = ledger.with_any(path=[file.path for file in files]) + ledger.with_bytes_of(arrivals)
    known += feed.mode.read_rivals(ledger, arrivals)
    if manifest.arrivals and (runs := runs_needed(manifest.contract)):
        known += ledger.around(manifest.arrivals, runs, superseded_too=feed.mode.takes_snapshots)
    return list({delivery.id: delivery for delivery in known}.values())


def _taken_key_advice(feed: Feed) -> str:
    contract = feed.contract
    in_key = {contract.columns[name].path_field for name in contract.key}
    if lacking := [field for field in contract.source.pattern.fields if field not in in_key]:
        return f'. If senders may have the same keys, add a column with `from: "{{{lacking[0]}}}"` to `key`'
    return feed.mode.taken_key_advice


def _copies(arrivals: Sequence[Arrival], known: Sequence[Delivery]) -> list[str]:
    """The arrivals whose bytes may be loaded already."""
    counts = Counter((file.sender_key, file.sha256) for file in [*arrivals, *(d for d in known if d.passed)])
    return [arrival.id for arrival in arrivals if counts[arrival.sender_key, arrival.sha256] > 1]


def _with_several_files(ledger: Ledger, arrivals: Sequence[Arrival], forgotten: Collection[str]) -> set[str]:
    """The senders with different files for one date, loaded, held or arriving. A path's newest revision counts."""
    counting = pc.field("outcome").isin([Outcome.LOADED, Outcome.HELD]) & pc.field("business_date").is_valid()
    rows = ledger.of_senders(arrivals).index.filter(counting & ~pc.field("id").isin(pa.array(forgotten, pa.string())))
    # Only the places that have several entries, or an arrival, are worth a look in Python.
    place = ["sender", "business_date"]
    crowded = rows.group_by(place).aggregate([("id", "count")]).filter(pc.field("id_count") > 1)
    days = {*crowded["business_date"].unique().to_pylist(), *(arrival.business_date for arrival in arrivals)}
    rows = rows.filter(pc.field("business_date").isin(pa.array(days, pa.date32())))
    columns = rows.sort_by("revision").select([*place, "path", "sha256"]).to_pydict()
    by_place: dict[tuple[str, date | None], dict[str, str]] = defaultdict(dict)
    for sender, day, path, sha256 in zip(*columns.values(), strict=True):
        by_place[sender_key(sender), day][path] = sha256
    for arrival in arrivals:
        by_place[arrival.place][arrival.path] = arrival.sha256
    return {sender for (sender, day), hashes in by_place.items() if day and len(set(hashes.values())) > 1}


def _question(feed: Feed, state: TableState, arrivals: Sequence[Arrival], copies: list[str]) -> Question:
    mode = feed.mode
    if mode.merges_rows:  # keys may repeat, so they matter only for copies, and where a rank is in doubt
        doubtful = {arrival.id for arrival in arrivals if arrival.sent_at < arrival.modified_at}
        if _has_dates_in_names(feed, arrivals):
            times = [*state.ledger.times(), *((a.sender_key, a.modified_at, a.path) for a in arrivals)]
            by_sender = groupby(sorted(times), key=itemgetter(0))
            misnamed = set().union(*(out_of_order([path for *_, path in own]) for _, own in by_sender))
            doubtful.update(arrival.id for arrival in arrivals if arrival.path in misnamed)
        return Question(rows_version=state.rows_version, copies=copies, doubtful_ranks=sorted(doubtful))
    adopted_at, earlier = state.ledger.head.adopted_at, []
    if adopted_at and not feed.contract.key:  # the former writer may have loaded these
        if mode.accumulates:
            earlier = [arrival.id for arrival in arrivals if arrival.stamped_at < adopted_at]
        elif mode.takes_snapshots and not mode.replaces_table:
            earlier = [arrival.id for arrival in arrivals]
    return Question(rows_version=state.rows_version, before_adoption=earlier)


def _has_dates_in_names(feed: Feed, arrivals: Sequence[Arrival]) -> bool:
    return not feed.contract.source.pattern.dated and any(named_date(arrival.path) for arrival in arrivals)


def _with_latest_named(feed: Feed, ledger: Ledger, arrivals: Sequence[Arrival], overlaps: Overlaps) -> Overlaps:
    """A disputed row may have come last from a late file, but first from the file with the latest name."""
    if not (overlaps.disputes and feed.contract.order_by and _has_dates_in_names(feed, arrivals)):
        return overlaps
    by_name = sorted(ledger.times(), key=lambda entry: named_date(entry[2]))
    latest_paths = {sender: path for sender, _, path in by_name}
    latest = defaultdict(set)
    for delivery in ledger.with_any(path=latest_paths.values()):
        latest[delivery.sender_key].add(delivery.id)
    paths = {delivery.id: delivery.path for delivery in ledger.with_any(path=[arrival.path for arrival in arrivals])}
    disputes = dict(overlaps.disputes)
    for arrival in arrivals:
        others = disputes.get(arrival.id, ())
        if any(paths.get(other) != arrival.path for other in others):
            disputes[arrival.id] = sorted(latest[arrival.sender_key].union(others))
    return overlaps.copy_with(disputes=disputes)
