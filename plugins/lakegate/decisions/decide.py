"""The verdict on each arrival of a batch, or on a delivery that is released."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lakegate.contract.place import sender_name
from lakegate.decisions.batch import Batch, Facts
from lakegate.decisions.entries import Entries
from lakegate.decisions.guards.arrival import Guards, original_of
from lakegate.decisions.guards.objection import as_problems
from lakegate.decisions.guards.rank import contradicts_names
from lakegate.decisions.guards.senders import KnownSenders
from lakegate.decisions.request import FORCE, KEEP_BOTH, REPLACE
from lakegate.findings import Findings, Problem
from lakegate.ledger.delivery import Arrival, Delivery, Outcome
from lakegate.modes import mode_of
from lakegate.problems import Code
from lakegate.quality.history import judge_by_history, runs_needed

KEPT_OUT = (Outcome.HELD, Outcome.UNDONE)
RELEASABLE = (*KEPT_OUT, Outcome.DUPLICATE)


@dataclass
class Decision:
    entries: Entries
    judged: list[str] = field(default_factory=list)  # the arrivals that got a verdict, in rank order
    # Those that are held because others own some of their keys, with the owners. The rows are yet to be listed.
    key_owners: dict[str, list[str]] = field(default_factory=dict)

    @property
    def verdicts(self) -> dict[str, Delivery]:
        return {id_: self.entries.changed[id_] for id_ in self.judged}

    @property
    def passed(self) -> list[str]:
        return [id_ for id_, delivery in self.verdicts.items() if delivery.passed]


def decide(batch: Batch, facts: Facts) -> Decision:
    """Gives each arrival the verdict that it would get alone, after those that rank before it."""
    judge = _Judge(batch, facts)
    for arrival in [*batch.repeats, *batch.arrivals]:
        if judge.needs_verdict(arrival):
            judge.give_verdict(arrival)
    return judge.decision


def overruled(findings: Findings) -> Findings:
    """What `--force` leaves: failed rules and suspect rows become warnings."""
    problems = [problem for problem in findings.problems if not problem.yields_to_force]
    warnings = findings.warnings + [problem for problem in findings.problems if problem.yields_to_force]
    return findings.copy_with(problems=problems, warnings=warnings)


class _Judge:
    def __init__(self, batch: Batch, facts: Facts) -> None:
        self.batch = batch
        self.contract = batch.contract
        self.release = batch.release
        self.mode = mode_of(batch.contract)
        self.facts = facts
        self.recorded = {delivery.id: delivery for delivery in facts.known}
        # This batch's held files may have been recorded already. Each counts only from its own turn on.
        earlier = (d for d in facts.known if not (d.batch == batch.batch and d.is_held))
        self.entries = Entries(self.mode, earlier)
        self.senders = KnownSenders(facts.senders)
        self.options = batch.options
        self.decision = Decision(self.entries)
        self.runs_needed = runs_needed(self.contract)
        self.arriving = {arrival.id for arrival in batch.arrivals}
        self.key_groups = defaultdict(list)
        for group in facts.overlaps.shared_keys:
            for member in group:
                self.key_groups[member].append(group)

    def needs_verdict(self, arrival: Arrival) -> bool:
        """An arrival that only repeats its path's newest bytes needs none, and is counted here."""
        recorded = self.recorded.get(arrival.id)
        if self.release:
            if not recorded or recorded.batch == self.batch.batch or self.release.was_met(recorded, "release"):
                return False
            return recorded.outcome in RELEASABLE
        if recorded:
            self.entries.index(self.entries.get(arrival.id) or recorded)
        newest = self.entries.newest(arrival.path)
        if newest and newest.is_repeated_by(arrival):
            if newest.version != arrival.version and newest.seen_at < arrival.seen_at:
                seen = {"version": arrival.version, "seen_at": arrival.seen_at, "repeats": newest.repeats + 1}
                self.entries.put(newest.copy_with(**seen, first_seen_at=newest.first_sight))
            return False
        # If it is recorded, another run has dealt with it. Without findings, it repeats a revision that is now old.
        return not recorded and arrival.id in self.batch.findings

    def give_verdict(self, arrival: Arrival) -> None:
        """One that completes a cut upload is judged as if the cut start had never come. If held, the start stays."""
        starts = self.entries.starts(arrival)
        if not starts:
            return self._judge(arrival)
        for start in starts:
            self._supersede(start, f"it was only the start of {arrival.named}")
        made_way = self.entries.superseded_by_starts(arrival)
        if not made_way:  # so it need not outrank its start, which bears the time of the upload
            passed = [revision for revision in self.entries.revisions(arrival) if revision.passed]
            arrival = arrival.copy_with(modified_at=arrival.sent_at).modified_after(passed)
        self._judge(arrival, made_way)

        verdict = self.entries.changed[arrival.id]
        if verdict.passed or verdict.outcome == Outcome.DUPLICATE:
            for delivery in made_way:
                self.entries.put(delivery.copy_with(superseded_by=arrival.id))
            return None
        for start in starts:
            self.entries.restore(start)
            if verdict.is_held and start.is_loaded:
                message = (
                    "its start was taken while the upload paused, and stays loaded until this passes. Its last row "
                    f"may be cut. To take it out now, undo {start.id}"
                )
                self.entries.add_problems(arrival.id, [Problem(code=Code.CUT_UPLOAD, message=message)])
        return None

    def _judge(self, arrival: Arrival, made_way: Sequence[Delivery] = ()) -> None:
        """If others have `made_way` for its cut start, the arrival must fill their place, and is no duplicate."""
        checked = self._judged_by_history(arrival)
        findings = overruled(checked) if FORCE in self.options else checked
        newest = self.entries.newest(arrival.path)
        if not self.release and newest and newest.id != arrival.follows and newest.seen_at > arrival.seen_at:
            reason = f"the file was replaced by {newest.id} before these bytes were decided"
            return self._enter(arrival, Outcome.SUPERSEDED, findings, reason, revision=newest.revision)

        rivals, original = self.entries.rivals(arrival), original_of(arrival, self.entries)
        if original and made_way and (original in made_way or original.is_loaded):
            original = None
        guards = Guards(self.batch, self.facts, self.entries, arrival, rivals, self.senders, original)
        if original and guards.is_duplicate(original):
            reason = f"the same bytes were loaded as {original.named}"
            return self._enter(arrival, Outcome.DUPLICATE, Findings(rows=original.findings.rows), reason)

        if self.release:
            arrival = arrival.modified_after(self._beaten_by_release(guards))
            guards = replace(guards, arrival=arrival)
        losers = [] if self._keeps_both else rivals
        winner = next((rival for rival in losers if rival.rank > arrival.rank), None)
        if REPLACE in self.options and not self.mode.rank_decides:
            winner = None
        objections = guards.objections(findings, None if winner else losers)
        unlifted = [objection for objection in objections if not objection.is_lifted(self.options)]
        findings = findings.plus(self._date_problems(arrival))

        # A changed file or a copy shares its keys with the loaded one. If a guard holds it, they need not be listed.
        held_as_changed = bool(unlifted and (rivals or self.entries.copies(arrival)))
        owners = [] if winner or held_as_changed else self._key_owners(arrival, losers)
        if owners:
            self.decision.key_owners[arrival.id] = owners
            if original:  # no option lets a key in twice, so the report must not advise the options again
                objections = unlifted
        if findings.problems or unlifted or owners:
            # Objections that this release lifted are listed too, since the next release must lift them again.
            needs_force = any(problem.yields_to_force for problem in checked.problems)
            findings = findings.plus(as_problems(objections, needs_force))
            return self._enter(self.recorded.get(arrival.id, arrival), Outcome.HELD, findings)
        if winner:
            reason = f"{winner.named} ranks higher"
            return self._enter(arrival, Outcome.SUPERSEDED, findings, reason, superseded_by=winner.id)
        for loser in losers:
            self._supersede(loser, f"replaced by {arrival.named}", by=arrival.id)
        return self._enter(arrival, Outcome.LOADED, findings)

    @property
    def _keeps_both(self) -> bool:
        by_contract = self.contract.on_change == "replace" and KEEP_BOTH not in self.options
        return self.mode.can_keep_both and not (by_contract or REPLACE in self.options)

    def _judged_by_history(self, arrival: Arrival) -> Findings:
        findings = self.batch.findings[arrival.id]
        if not self.runs_needed:
            return findings
        history = [delivery.findings for delivery in self.entries.history(arrival, self.runs_needed)]
        return judge_by_history(self.contract, findings, history)

    def _date_problems(self, arrival: Arrival) -> list[Problem]:
        """A named file that is only being checked may lie anywhere, and need not have a date."""
        pattern = self.contract.source.pattern
        if arrival.business_date is None and pattern.dated and pattern.matches(arrival.path):
            return [Problem(code=Code.INVALID_PATH_DATE, message="the date in the file's path does not exist")]
        return []

    def _beaten_by_release(self, guards: Guards) -> list[Delivery]:
        """A release that swaps or reverts must last, so the arrival outranks these, whichever came first."""
        beaten = [other for other in guards.disputed() if contradicts_names(guards.arrival, other, self.contract)]
        if REPLACE in self.options:
            beaten += guards.rivals
        if any(copy.passed for copy in self.entries.copies(guards.arrival)):
            beaten += guards.contenders()
        return beaten

    def _key_owners(self, arrival: Arrival, losers: Sequence[Delivery]) -> list[str]:
        def owns(id_: str) -> bool:
            known = self.entries.get(id_)
            return known.is_loaded if known else id_ not in self.arriving

        others = set().union(*self.key_groups[arrival.id]) - {arrival.id, *(delivery.id for delivery in losers)}
        return sorted(filter(owns, others))

    def _supersede(self, delivery: Delivery, reason: str, by: str | None = None) -> None:
        """Only one that is superseded `by` another comes back when that one is undone."""
        self.entries.put(delivery.after(self.facts.moment.event(Outcome.SUPERSEDED, "other", reason), superseded_by=by))

    def _enter(
        self, arrival: Arrival, outcome: Outcome, findings: Findings, reason: str | None = None, **more: Any
    ) -> None:
        revisions = self.entries.of_path(arrival.path)
        fields: dict[str, Any] = {"batch": self.batch.batch, "contract_version": self.contract.version}
        if self.release:
            fields |= {name: getattr(arrival, name) for name in ("sender", "business_date", "modified_at")}
            fields |= {"typed": [], "merged": None, "forced": self.release.force and outcome != Outcome.HELD, **more}
            reasons = "; ".join(filter(None, [self.release.reason, reason]))
            event = self.facts.moment.event(outcome, "release", reasons or None)
            delivery = self.recorded[arrival.id].checked_again(event, findings, **fields)
        else:
            fields |= {"revision": revisions[-1].revision + 1 if revisions else 1, **more}
            history = [self.facts.moment.event(outcome, "arrival", reason)]
            delivery = Delivery.model_validate({**dict(arrival), **fields, "findings": findings, "history": history})
        self.entries.put(delivery)
        self.decision.judged.append(delivery.id)
        if delivery.passed:
            self.senders.add(sender_name(delivery.sender))

        if delivery.passed or outcome == Outcome.DUPLICATE:  # so its earlier revisions need nobody's attention
            for earlier in revisions:
                same_file = earlier.place == delivery.place or earlier.sha256 == delivery.sha256
                if same_file and earlier.outcome in KEPT_OUT and earlier.recency < delivery.recency:
                    self._supersede(earlier, f"replaced by revision {delivery.revision} ({delivery.id})")
