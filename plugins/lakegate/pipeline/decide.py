"""What each arrival does, given the ledger. Pure: no file, table or clock is touched here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from lakegate.findings import Findings, Problem
from lakegate.pipeline import guards
from lakegate.pipeline.books import Books, Moment
from lakegate.pipeline.manifest import Manifest
from lakegate.quality.history import judge_by_history, runs_needed
from lakegate.table.delivery import Arrival, Delivery, Outcome

KEPT_OUT = (Outcome.HELD, Outcome.UNDONE)


@dataclass(frozen=True)
class Overlaps:
    """What only the rows can tell."""

    # Sets of deliveries that have a key in common. Any name that is not in the batch stands for rows in the table.
    shared_keys: Sequence[set[str]] = ()
    # In `merge`, for a copy of loaded bytes: who has a row for one of its keys, and whether with a higher `order_by`.
    contenders: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)


@dataclass(frozen=True)
class Facts:
    known: Sequence[Delivery]  # at least those that share the batch's paths, bytes or slots, and its history
    moment: Moment
    max_days_ahead: int
    table_rows: int = 0
    overlaps: Overlaps = Overlaps()


@dataclass
class Decision:
    books: Books
    judged: list[str] = field(default_factory=list)  # the arrivals that got a verdict, in rank order
    # Those held for keys that others own, with the owners. The rows are yet to be listed.
    clashing: dict[str, set[str]] = field(default_factory=dict)

    @property
    def verdicts(self) -> dict[str, Delivery]:
        return {id_: self.books.changed[id_] for id_ in self.judged}

    @property
    def amended(self) -> dict[str, Delivery]:
        """Earlier entries that change."""
        judged = set(self.judged)
        return {id_: delivery for id_, delivery in self.books.changed.items() if id_ not in judged}

    @property
    def passed(self) -> list[str]:
        return [id_ for id_, delivery in self.verdicts.items() if delivery.passed]

    def ids(self, outcome: Outcome) -> list[str]:
        return [id_ for id_, delivery in self.verdicts.items() if delivery.outcome == outcome]


def decide(manifest: Manifest, facts: Facts) -> Decision:
    """Gives each arrival the verdict that it would get alone, after those that rank before it."""
    return _Judge(manifest, facts).decide()


def overruled(findings: Findings) -> Findings:
    """What `--force` leaves: failed rules and suspicions become warnings."""
    yielding, faults = ([p for p in findings.problems if p.yields_to_force is wanted] for wanted in (True, False))
    return findings.model_copy(update={"problems": faults, "warnings": findings.warnings + yielding})


class _Judge:
    def __init__(self, manifest: Manifest, facts: Facts) -> None:
        self.manifest, self.contract, self.release = manifest, manifest.contract, manifest.release
        self.facts, self.moment = facts, facts.moment
        self.force = bool(self.release and self.release.force)
        self.swap = bool(self.release and self.release.replace)
        self.recorded = {delivery.id: delivery for delivery in facts.known}
        # The quarantine task may have recorded this batch's held files already. Each counts from its own turn on.
        earlier = (d for d in facts.known if not (d.batch == manifest.batch and d.outcome == Outcome.HELD))
        self.books = Books(self.contract.mode, earlier)
        self.decision = Decision(self.books)
        self.runs_needed = runs_needed(self.contract)
        self.filled = set(manifest.staged.filled if manifest.staged else ())
        self.arriving = {arrival.id for arrival in manifest.arrivals}
        self.groups = defaultdict(list)
        for group in facts.overlaps.shared_keys:
            for member in group:
                self.groups[member].append(group)

    def decide(self) -> Decision:
        for arrival in [*self.manifest.repeats, *self.manifest.arrivals]:
            if self._is_due(arrival):
                self._judge(arrival)
        return self.decision

    def _is_due(self, arrival: Arrival) -> bool:
        recorded = self.recorded.get(arrival.id)
        if self.release:
            return bool(recorded and recorded.outcome in KEPT_OUT and recorded.batch != self.manifest.batch)
        if recorded:
            self.books.show(self.books.get(arrival.id) or recorded)
        newest = next(reversed(self.books.of_path(arrival.path)), None)
        if newest and newest.is_repeated_by(arrival):
            if newest.version != arrival.version and newest.seen_at < arrival.seen_at:
                seen = {"version": arrival.version, "seen_at": arrival.seen_at, "repeats": newest.repeats + 1}
                self.books.put(newest.model_copy(update=seen))
            return False
        # Else another run has dealt with it, or with a later revision.
        return not recorded and arrival.id in self.manifest.findings

    def _judge(self, arrival: Arrival) -> None:
        findings = self._findings(arrival)
        newest = next(reversed(self.books.of_path(arrival.path)), None)
        if not self.release and newest and newest.id != arrival.follows and newest.seen_at > arrival.seen_at:
            reason = f"the file was replaced by {newest.id} before these bytes were decided"
            return self._enter(arrival, Outcome.SUPERSEDED, findings, reason, revision=newest.revision)

        rivals, original = self.books.rivals(arrival), self._original(arrival)
        keeps_both = self.contract.mode == "append" and not self.swap and self.contract.on_change != "replace"
        displaced = [] if keeps_both else rivals
        if original and self._is_intact(original, arrival) and not self._is_a_change(original, rivals):
            reason = f"the same bytes were loaded as {original.named}"
            return self._enter(arrival, Outcome.DUPLICATE, Findings(rows=original.findings.rows), reason)

        contenders = filter(None, map(self.books.get, self.facts.overlaps.contenders.get(arrival.id, ())))
        beaten = [*rivals, *contenders] if self.swap else list(contenders) if self.release else []
        if beaten:  # a swap or a revert must last, whichever file came first
            after_rivals = max(rival.modified_at for rival in beaten) + timedelta(microseconds=1)
            arrival = arrival.model_copy(update={"modified_at": max(arrival.modified_at, after_rivals)})
        higher = next((r for r in displaced if r.rank > arrival.rank and not self._swaps_in_append), None)
        objections = self._objections(arrival, findings, original, rivals, None if higher else displaced)
        findings = findings.plus([Problem(message=message) for message in objections])

        # Where the file changed or is a copy, every key clashes and it tells nothing.
        explained = bool(objections and (rivals or self.books.copies(arrival)))
        owners = set() if higher or explained else self._key_owners(arrival, displaced)
        if owners:
            self.decision.clashing[arrival.id] = owners
        if findings.problems or owners:
            return self._enter(self.recorded.get(arrival.id, arrival), Outcome.HELD, findings)
        if higher:
            reason = f"{higher.named} ranks higher"
            return self._enter(arrival, Outcome.SUPERSEDED, findings, reason, displaced_by=higher.id)
        for rival in displaced:
            event = self.moment.event(Outcome.SUPERSEDED, "other", f"replaced by {arrival.named}")
            self.books.put(rival.after(event, displaced_by=arrival.id))
        return self._enter(arrival, Outcome.LOADED, findings)

    @property
    def _swaps_in_append(self) -> bool:
        return self.swap and self.contract.mode == "append"

    def _findings(self, arrival: Arrival) -> Findings:
        findings = self.manifest.findings[arrival.id]
        if self.runs_needed:
            history = [delivery.findings for delivery in self.books.history(arrival, self.runs_needed)]
            findings = judge_by_history(self.contract, findings, history)
        return overruled(findings) if self.force else findings

    def _original(self, arrival: Arrival) -> Delivery | None:
        """The delivery that brought these bytes for the same date and passed, if this is a copy of it."""
        copies = [c for c in self.books.copies(arrival) if c.passed and c.business_date == arrival.business_date]
        loaded_here = [d for d in self.books.of_path(arrival.path) if d.outcome == Outcome.LOADED]
        # A path that goes A, B, A has a third revision like any other.
        if any(copy.path == arrival.path and copy not in loaded_here[-1:] for copy in copies):
            copies = [
                c for c in copies if c.outcome == Outcome.LOADED and (c.path != arrival.path or c in loaded_here[-1:])
            ]
        return max(copies, key=lambda copy: (copy.outcome == Outcome.LOADED, copy.rank), default=None)

    def _is_intact(self, original: Delivery, copy: Arrival) -> bool:
        """Whether no later delivery has displaced or overwritten the original's rows."""
        for id_, newer in self.facts.overlaps.contenders.get(copy.id, {}).items():
            other = self.books.get(id_)
            counts = other and other.outcome == Outcome.LOADED and other.sha256 != original.sha256
            if other and counts and (other.rank > original.rank or (newer and other.decided_in > original.decided_in)):
                return False
        return original.outcome == Outcome.LOADED

    def _is_a_change(self, original: Delivery, rivals: Sequence[Delivery]) -> bool:
        """A loaded path that now has another path's bytes has changed all the same."""
        appends = self.contract.on_change == "append"
        return bool(rivals) and not appends and original.id not in {rival.id for rival in rivals}

    def _objections(
        self,
        arrival: Arrival,
        findings: Findings,
        original: Delivery | None,
        rivals: Sequence[Delivery],
        displaced: Sequence[Delivery] | None,
    ) -> list[str]:
        contract, copies, filled = self.contract, self.books.copies(arrival), self.filled
        objections = list(guards.misdated(arrival, contract))
        if self.force:
            return objections
        objections += guards.too_early(arrival, contract, self.moment.now, self.facts.max_days_ahead)
        objections += guards.repeated_parts(arrival, filled)
        if not self.swap:
            objections += guards.needs_permission(arrival, rivals, contract)
        if contract.mode == "append":
            # The one exception is asked for: a path that repeats an earlier revision under `on_change: append`.
            parts = [part for part in arrival.parts if findings.rows and (part.path in filled or not arrival.parts[1:])]
            holders = (holder for part in parts for holder in self.books.loaded_with(part))
            exempt = {
                d.id
                for d in rivals
                if d in (displaced or ())
                or (d.path, d.sha256, d.business_date) == (arrival.path, arrival.sha256, arrival.business_date)
            }
            objections += guards.doubles([holder for holder in holders if holder.id not in exempt])
        if self.manifest.named:
            objections += guards.lacks_parts(arrival, displaced or ())
        if not self.release:  # whoever releases a copy has looked at it
            if original and not self._is_intact(original, arrival):
                objections.append(guards.may_revert(original))
            objections += guards.copies_kept_out(arrival, copies)
        if displaced is not None and findings.typed:
            # The first delivery to replace a table displaces what others wrote.
            others = self.facts.table_rows if contract.mode == "replace" and not displaced else 0
            if displaced or others:
                objections += guards.shrinks(findings.rows, others + sum(d.findings.rows for d in displaced))
        return objections

    def _key_owners(self, arrival: Arrival, displaced: Sequence[Delivery]) -> set[str]:
        def owns(id_: str) -> bool:
            known = self.books.get(id_)
            return known.outcome == Outcome.LOADED if known else id_ not in self.arriving

        others = set().union(*self.groups[arrival.id]) - {arrival.id, *(delivery.id for delivery in displaced)}
        return set(filter(owns, others))

    def _enter(
        self, arrival: Arrival, outcome: Outcome, findings: Findings, reason: str | None = None, **more: object
    ) -> None:
        revisions = self.books.of_path(arrival.path)
        fields = {"batch": self.manifest.batch, "contract_version": self.contract.version, "findings": findings}
        if self.release:
            reason = "; ".join(filter(None, [self.release.reason, reason])) or None
            fields |= {"modified_at": arrival.modified_at, "typed": [], "merged": None}
            fields |= {"forced": self.force and outcome != Outcome.HELD, "displaced_by": None, **more}
            event = self.moment.event(outcome, "release", reason)
            recorded = self.recorded[arrival.id]
            delivery = recorded.model_copy(update={**fields, "history": [*recorded.history, event]})
        else:
            fields |= {"revision": revisions[-1].revision + 1 if revisions else 1, **more}
            history = [self.moment.event(outcome, "arrival", reason)]
            delivery = Delivery.model_validate({**dict(arrival), **fields, "history": history})
        self.books.put(delivery)
        self.decision.judged.append(delivery.id)

        if delivery.passed or outcome == Outcome.DUPLICATE:
            for earlier in revisions:
                same = earlier.business_date == delivery.business_date or earlier.sha256 == delivery.sha256
                if same and earlier.outcome in KEPT_OUT and earlier.recency < delivery.recency:
                    reason = f"replaced by revision {delivery.revision} ({delivery.id})"
                    self.books.put(earlier.after(self.moment.event(Outcome.SUPERSEDED, "other", reason)))
