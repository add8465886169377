"""Runs all the guards on an arrival, and tells a plain duplicate from a copy that needs a person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lakegate.decisions.batch import Batch, Facts
from lakegate.decisions.entries import Entries
from lakegate.decisions.guards import checks, rank, senders
from lakegate.decisions.guards.objection import Objection, asks_for_replace
from lakegate.decisions.request import FORCE, REPLACE
from lakegate.findings import Findings
from lakegate.ledger.delivery import Arrival, Delivery, Outcome
from lakegate.problems import Code


def original_of(arrival: Arrival, entries: Entries) -> Delivery | None:
    """The delivery that brought these bytes for the same date and passed, if this is a copy of it."""
    copies = [c for c in entries.copies(arrival) if c.passed and c.business_date == arrival.business_date]
    current = entries.revisions(arrival, Outcome.LOADED)[-1:]
    # A path that goes A, B, A has a third revision like any other.
    if any(copy.path == arrival.path and copy not in current for copy in copies):
        copies = [c for c in copies if c.is_loaded and (c.path != arrival.path or c in current)]
    return max(copies, key=lambda copy: (copy.is_loaded, copy.rank), default=None)


@dataclass(frozen=True)
class Guards:
    batch: Batch
    facts: Facts
    entries: Entries
    arrival: Arrival
    rivals: Sequence[Delivery]  # the loaded deliveries that it competes with
    known_senders: senders.KnownSenders
    original: Delivery | None  # the delivery that it is a copy of

    def is_duplicate(self, original: Delivery) -> bool:
        # A release that is forced for a failed rule must not double a file that was never called a duplicate.
        recorded = self.entries.get(self.arrival.id)
        wanted = FORCE in self.batch.options and recorded and recorded.was(Outcome.DUPLICATE)
        return self._adds_nothing(original) and not (wanted or self._may_be_anothers(original))

    def contenders(self) -> list[Delivery]:
        return list(filter(None, map(self.entries.get, self.facts.overlaps.contenders.get(self.arrival.id, ()))))

    def disputed(self) -> list[Delivery]:
        others = map(self.entries.get, self.facts.overlaps.disputes.get(self.arrival.id, ()))
        return [other for other in others if other and other.is_loaded and self._is_own(other)]

    def objections(self, findings: Findings, superseded: Sequence[Delivery] | None) -> list[Objection]:
        """All of them, even those that the options lift. `superseded` is None if a rival outranks the arrival."""
        arrival, contract, facts = self.arrival, self.batch.contract, self.facts
        source = contract.source
        objections = [
            *senders.doubtful_sender(arrival, source, self.known_senders),
            *senders.unknown_earlier_sender([] if self.rivals else self.entries.of_unknown_senders(arrival), source),
            *checks.future_date(arrival, contract.timezone, facts.moment.now, facts.max_days_ahead),
            *checks.repeated_parts(arrival, facts.parts_with_rows),
            *checks.on_change_hold(arrival, self.rivals, contract),
            *self._out_of_order(),
            *checks.already_adopted(findings.rows, facts.overlaps.adopted_rows.get(arrival.id, 0)),
        ]
        if self.batch.release:
            objections += senders.no_sender(arrival, source)
        else:  # whoever releases a copy has looked at it
            objections += self._possible_revert()
            objections += checks.copy_of_unloaded(arrival, self.entries.copies(arrival))
        if asks_for_replace(objection for objection in objections if not objection.is_lifted(self.batch.options)):
            superseded = self.rivals  # so that the advice also covers what --replace would run into

        objections += self._doubled(findings, superseded or ())
        objections += self._leaves_a_cut_start(superseded or ())
        if self.batch.named:
            objections += checks.too_few_parts(arrival, superseded or ())
        elif arrival.shares_marker:
            objections += checks.only_lacks_parts(arrival, superseded or ())
        if superseded is not None and findings.typed:
            if superseded:
                objections += checks.too_few_rows(findings.rows, sum(d.findings.rows for d in superseded))
            elif self.entries.mode.replaces_table and facts.table_rows:  # a first delivery replaces what others wrote
                objections += checks.too_few_rows(findings.rows, facts.table_rows)
        return objections

    def _adds_nothing(self, original: Delivery) -> bool:
        """A loaded path that now has another path's bytes has changed all the same."""
        rivals = {rival.id for rival in self.rivals}
        changed = rivals and self.batch.contract.on_change != "append" and original.id not in rivals
        return self._is_intact(original) and not changed

    def _is_intact(self, original: Delivery) -> bool:
        """Whether no later delivery of its sender has superseded or overwritten the original's rows."""
        for other in self.contenders():
            if other.is_loaded and self._is_own(other) and other.sha256 != original.sha256:
                has_newer_row = self.facts.overlaps.contenders[self.arrival.id][other.id]
                if other.rank > original.rank or (has_newer_row and other.decided_in > original.decided_in):
                    return False
        return original.is_loaded

    def _may_be_anothers(self, original: Delivery) -> bool:
        """Of a sender that the path does not show."""
        is_shared = self.arrival.sender_key in self.facts.with_several_files
        return is_shared and original.path != self.arrival.path and original.findings.rows > 0

    def _is_own(self, other: Delivery) -> bool:
        return other.sender_key == self.arrival.sender_key

    def _possible_revert(self) -> Iterator[Objection]:
        if self.original and not self._is_intact(self.original):
            came = f"the same bytes came as {self.original.named}, whose rows a later delivery has replaced"
            yield Objection(Code.POSSIBLE_REVERT, f"{came}. This may be a revert or a stale copy", (REPLACE,))

    def _doubled(self, findings: Findings, superseded: Sequence[Delivery]) -> Iterator[Objection]:
        arrival, original = self.arrival, self.original
        if original and self._adds_nothing(original) and self._may_be_anothers(original):
            yield Objection(
                Code.POSSIBLE_OTHER_SENDER,
                f"the same bytes were loaded as {original.named}. This feed gets several files for one date, so this "
                "may be another sender's. A field in source.path, such as {store}, tells senders apart. If it is only "
                "a copy, dismiss it with undo",
            )
        elif findings.rows and not self.entries.mode.rank_decides:
            parts = [p for p in arrival.parts if len(arrival.parts) == 1 or p.path in self.facts.parts_with_rows]
            # `on_change: append` asks for one kind of doubling: a path that repeats an earlier revision.
            repeated = [rival for rival in self.rivals if rival.path == arrival.path and rival.is_repeated_by(arrival)]
            exempt = {delivery.id for delivery in (*superseded, *repeated)}
            if loaded := [d for part in parts for d in self.entries.loaded_with(arrival, part) if d.id not in exempt]:
                reason = f"the same bytes were loaded as {loaded[0].named}: loading them would double its rows"
                yield Objection(Code.ALREADY_LOADED, reason)

    def _out_of_order(self) -> list[Objection]:
        """The first of three signs that the arrival is older than what it would take the place of."""
        arrival, entries, contract = self.arrival, self.entries, self.batch.contract
        loaded = entries.revisions(arrival, Outcome.LOADED)
        # Under `on_change: append` an old revision supersedes nothing, but one that is loaded would be doubled.
        if contract.on_change == "append" and not any(revision.sha256 == arrival.sha256 for revision in loaded):
            return []
        competitors = [*self.rivals, *self.disputed()]
        duplicates = [d for other in competitors for d in entries.copies(other) if d.outcome == Outcome.DUPLICATE]
        # As the ledger has them, so with any cut start that this arrival is about to supersede.
        revisions = [entries.before.get(revision.id, revision) for revision in entries.revisions(arrival)]
        return (
            list(rank.objections(arrival, competitors, contract, duplicates))
            or list(rank.older_than_loaded(arrival, [*loaded, *entries.superseded_by_starts(arrival)]))
            or list(rank.restores_a_part(arrival, [revision for revision in revisions if revision.passed]))
        )

    def _leaves_a_cut_start(self, superseded: Sequence[Delivery]) -> Iterator[Objection]:
        """Once this passes, it supersedes the held file that is the only sign that a loaded one was cut."""
        for finished in self.entries.revisions(self.arrival, Outcome.HELD):
            for start in self.entries.starts(finished):
                if start.is_loaded and start not in superseded:
                    yield Objection(
                        Code.CUT_UPLOAD,
                        f"{start.named} is loaded, but was only the start of {finished.id}, so its last row may be "
                        f"wrong. This file does not continue it: undo {start.id}, then release this one",
                    )
                    return
