"""Loads the archived originals again under today's contract, all or nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lakegate.contract.place import Sender
from lakegate.decisions.rebuild import left_undated, objections, redated, successors
from lakegate.decisions.senders import in_doubt, misplaced, new_senders
from lakegate.errors import UsageError
from lakegate.findings import Findings, Problem
from lakegate.iceberg.catalog import create_table, retry_commit
from lakegate.iceberg.edit import Edit
from lakegate.iceberg.shape import Shape
from lakegate.iceberg.state import RowChange, TableState
from lakegate.ledger.delivery import Delivery, Moment, Outcome
from lakegate.operations.rebuild.changed_values import changed_values
from lakegate.operations.rebuild.offer import Offer
from lakegate.operations.rebuild.recheck import recheck
from lakegate.operations.rebuild.reshape import empty_table, fresh_shape
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.outdated_dates import new_dates
from lakegate.pipeline.runner import run_checks
from lakegate.pipeline.staged_rows import StagedRows
from lakegate.problems import Code
from lakegate.project.landing import ANY_DATE, DateRange

_FAILS_THE_CONTRACT = (
    "Nothing was changed, since these loaded files fail today's contract. Mend the contract, or undo them. "
    "One that is right all the same can then be released with --force, which later rebuilds honour."
)
_WOULD_CHANGE = (
    "Nothing was changed, since today's contract reads other values from these files than were stored. "
    "Take the edit back, or accept the new values with --reread."
)


class Rebuilt(NamedTuple):
    deliveries: Sequence[Delivery] = ()  # those that were loaded again or, after a refusal, those in the way
    refusal: str | None = None


def rebuild(
    feed: Feed, by: str, dates: DateRange = ANY_DATE, *, reread: bool = False, sender: Sender | None = None
) -> Rebuilt:
    """With `dates`, only those deliveries are loaded again, and the table must be able to follow the contract.

    Only with `reread` may a stored value change. `sender` is given to the deliveries whose paths show none.
    """
    dates.check(feed.contract.source.pattern)
    given = feed.contract.source.given_sender(sender or {})
    if given and dates:
        raise UsageError("--sender goes with a rebuild of all dates")
    job = _Rebuild(feed, by, dates, reread, given, Manifest(feed=feed.name, contract=feed.contract))
    try:
        return retry_commit(job.attempt)
    finally:
        (feed.work / job.manifest.batch).clear()


@dataclass(frozen=True)
class _Rebuild:
    feed: Feed
    by: str
    dates: DateRange
    reread: bool
    sender: Sender
    manifest: Manifest
    _staged: dict[tuple[str, ...], StagedRows] = field(default_factory=dict)  # kept for the attempt after a lost race

    def attempt(self) -> Rebuilt:
        feed, state = self.feed, self._with_senders(self._read())
        passed, superseded_by, objected = self._regroup(state)
        chosen = [delivery for delivery in passed if delivery.business_date in self.dates]
        if self.dates and not chosen:
            return Rebuilt()
        shape = feed.shape(state) if self.dates else fresh_shape(feed, state)
        if not chosen:
            feed.commit(state, [], self._change_rows(state, shape, None, []), shape)
            return Rebuilt()

        staged = self._stage(chosen, shape)
        loading = [delivery.id for delivery in chosen if not superseded_by[delivery.id]]
        findings = recheck(staged, state, shape, chosen, loading, ranged=bool(self.dates), reread=self.reread)
        for id_, message in objected.items():
            findings[id_] = findings[id_].plus([Problem(code=Code.REBUILD_CONFLICT, message=message)])
        # A superseded delivery that no longer fits gets no typed rows, and an undo that needs them is refused.
        unfit = {id_ for id_, found in findings.items() if found.problems}
        moment = state.ledger.next_moment(self.by)
        if failed := objected.keys() | unfit.intersection(loading):
            advice = Offer(feed, state, passed, findings).for_failed(staged.manifest, failed, reread=self.reread)
            return Rebuilt(_as_held(chosen, failed, findings, moment), _FAILS_THE_CONTRACT + advice)
        fitting = [delivery for delivery in chosen if delivery.id not in unfit]
        if not self.reread and (changed := changed_values(feed, state, staged.manifest, fitting)):
            findings |= {id_: findings[id_].plus(problems) for id_, problems in changed.items()}
            advice = Offer(feed, state, passed, findings).keeping(changed)
            return Rebuilt(_as_held(chosen, changed, findings, moment), _WOULD_CHANGE + advice)

        typed = staged.archive(shape, loading) | staged.archive(shape, findings.keys() - unfit - set(loading))
        changes = [
            delivery.after(
                moment.event(Outcome.SUPERSEDED if superseded_by[delivery.id] else Outcome.LOADED, "rebuild"),
                superseded_by[delivery.id],
                typed=typed.get(delivery.id, []),
                findings=delivery.findings if delivery.id in unfit else findings[delivery.id],
                contract_version=feed.contract.version,
            )
            for delivery in chosen
        ]
        rows = self._change_rows(state, shape, staged, [d for d in changes if d.is_loaded])
        staged.check_age()
        feed.commit(state, changes, rows, shape)
        return Rebuilt(changes)

    def _read(self) -> TableState:
        state = self.feed.read(mending=not self.dates)
        if state.ledger.head.terms is None:
            raise UsageError(f"{self.feed.name} has loaded nothing, so there is nothing to rebuild")
        if state.table is None:
            create_table(self.feed.catalog, self.feed.contract.table, state.fit((), empty=True))
            return self.feed.read(mending=True)
        return state

    def _with_senders(self, state: TableState) -> TableState:
        """A rebuild of some dates cannot move rows of the others, so it takes the senders as a load does."""
        if self.dates:
            return state
        source, ledger = self.feed.contract.source, state.ledger
        deliveries = ledger.deliveries() if source.sender_path or ledger.head.senders_by else []
        senders = new_senders(deliveries, source, given=self.sender)
        return replace(state, ledger=ledger.with_senders(source.sender_path, senders))

    def _regroup(self, state: TableState) -> tuple[list[Delivery], dict[str, str | None], dict[str, str]]:
        """The deliveries that have passed, by their new ranks; each one's successor; and the guards' objections."""
        contract, terms = self.feed.contract, state.ledger.head.terms
        stored = state.ledger.with_any(passed=[True])
        dates = new_dates(self.feed, state.ledger, stored)
        passed = redated(stored, dates)
        reranked = dates and self.feed.mode.rank_decides
        if reranked and self.dates:
            raise UsageError("source.path now gives loaded files other business dates. Rebuild all dates")
        regrouped = state.ledger.new_senders and misplaced(passed, self.feed.mode)
        objected = in_doubt((d for d in passed if d.id in state.ledger.new_senders), contract.source)
        if not (reranked or regrouped) and terms and terms.mode == contract.mode:
            return passed, {delivery.id: delivery.superseded_by for delivery in passed}, objected
        superseded_by = successors(passed, contract)
        objected = objections(passed, superseded_by, contract) | objected
        if reranked:
            objected |= left_undated(stored, dates)
        return passed, superseded_by, objected

    def _stage(self, chosen: Sequence[Delivery], shape: Shape) -> StagedRows:
        wanted = (shape.fingerprint, *(delivery.id for delivery in chosen))
        if wanted not in self._staged:
            manifest = self.manifest.copy_with(arrivals=[delivery.arrival for delivery in chosen])
            self._staged[wanted] = StagedRows(self.feed, run_checks(self.feed, manifest, shape))
        return self._staged[wanted]

    def _change_rows(
        self, state: TableState, shape: Shape, staged: StagedRows | None, loading: Sequence[Delivery]
    ) -> RowChange:
        mode = self.feed.mode
        with self.feed.engine() as engine:
            edit = Edit(engine, state, self.feed.work / self.manifest.batch / "rewritten", shape)
            if self.dates:
                mode.reload(edit, loading)
            else:
                mode.refill(edit, loading, foreign=empty_table(edit))
        if mode.merges_rows or not staged:
            return edit.change()
        edit.added += staged.upload(state, shape, [delivery.id for delivery in loading])
        return edit.change(came=[delivery.id for delivery in loading if delivery.findings.rows])


def _as_held(
    chosen: Sequence[Delivery], ids: Collection[str], findings: Mapping[str, Findings], moment: Moment
) -> list[Delivery]:
    """For their reports only. The ledger keeps them as they are."""
    history = [moment.event(Outcome.HELD, "rebuild")]
    return [d.copy_with(findings=findings[d.id], history=history) for d in chosen if d.id in ids]
