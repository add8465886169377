"""What each delivery does, given the ledger. Pure: no file, table or clock is touched here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from lakegate.findings import Findings, Problem
from lakegate.pipeline.keys import IN_TABLE
from lakegate.pipeline.manifest import Manifest
from lakegate.table.delivery import Arrival, Delivery, Event, Outcome


@dataclass(frozen=True)
class Facts:
    known: Sequence[Delivery]  # at least the ledger's entries that share a path or bytes with the batch
    shared_keys: Sequence[set[str]]
    ledger_version: int  # the one that the decision would become
    now: datetime
    max_days_ahead: int


@dataclass
class Decision:
    verdicts: dict[str, Delivery] = field(default_factory=dict)  # new entries, in rank order
    amended: dict[str, Delivery] = field(default_factory=dict)  # earlier entries that change
    clashing: list[str] = field(default_factory=list)  # held for keys that others own; the rows are yet to be listed

    def ids(self, outcome: Outcome) -> list[str]:
        return [delivery.id for delivery in self.verdicts.values() if delivery.outcome == outcome]


class _Entries:
    """The ledger as it stands after the verdicts so far."""

    def __init__(self, deliveries: Iterable[Delivery]) -> None:
        self.by_path: dict[str, dict[str, Delivery]] = defaultdict(dict)
        self.by_bytes: dict[str, dict[str, Delivery]] = defaultdict(dict)
        for delivery in deliveries:
            self.put(delivery)

    def put(self, delivery: Delivery) -> None:
        self.by_path[delivery.path][delivery.id] = self.by_bytes[delivery.sha256][delivery.id] = delivery

    def newest(self, path: str) -> Delivery | None:
        return max(self.by_path[path].values(), key=lambda delivery: delivery.recency, default=None)


def decide(manifest: Manifest, facts: Facts) -> Decision:
    """Gives each arrival the verdict that it would get alone, after those that rank before it."""
    recorded = {delivery.id: delivery for delivery in facts.known}
    # The quarantine task may have recorded this batch's held files already. Each counts from its own turn on.
    entries = _Entries(d for d in facts.known if not (d.batch == manifest.batch and d.outcome == Outcome.HELD))
    groups = defaultdict(list)
    for group in facts.shared_keys:
        for member in group:
            groups[member].append(group)
    owners = {IN_TABLE}
    decision = Decision()

    def amend(delivery: Delivery, **changes: object) -> None:
        decision.amended[delivery.id] = delivery.model_copy(update=changes)
        entries.put(decision.amended[delivery.id])

    for arrival in [*manifest.repeats, *manifest.arrivals]:
        if arrival.id in recorded:
            entries.put(recorded[arrival.id])
        newest = entries.newest(arrival.path)
        if newest and newest.is_repeated_by(arrival):
            if newest.version != arrival.version and newest.seen_at < arrival.seen_at:
                amend(newest, version=arrival.version, seen_at=arrival.seen_at, repeats=newest.repeats + 1)
            continue
        if arrival.id in recorded or arrival.id not in manifest.findings:
            continue  # another run has dealt with it, or with a later revision

        clashes = any(not owners.isdisjoint(group) for group in groups[arrival.id])
        delivery, held_for_keys = _verdict(arrival, clashes, entries, manifest, facts)
        if delivery.outcome in (Outcome.LOADED, Outcome.DUPLICATE):
            for earlier in [d for d in entries.by_path[arrival.path].values() if d.outcome == Outcome.HELD]:
                event = _event(Outcome.SUPERSEDED, facts, f"replaced by revision {delivery.revision} ({delivery.id})")
                amend(earlier, history=[*earlier.history, event])
        if delivery.outcome == Outcome.LOADED:
            owners.add(delivery.id)
        if held_for_keys:
            decision.clashing.append(delivery.id)
        decision.verdicts[delivery.id] = delivery
        entries.put(delivery)
    return decision


def _verdict(
    arrival: Arrival, clashes: bool, entries: _Entries, manifest: Manifest, facts: Facts
) -> tuple[Delivery, bool]:
    """The new entry, and whether keys that others own are among the reasons to hold it."""
    findings, newest = manifest.findings[arrival.id], entries.newest(arrival.path)

    def entry(outcome: Outcome, findings: Findings, reason: str | None = None, newer: bool = True) -> Delivery:
        return Delivery(
            **dict(arrival),
            revision=(newest.revision if newest else 0) + newer,
            batch=manifest.batch,
            contract_version=manifest.contract.version,
            findings=findings,
            history=[_event(outcome, facts, reason)],
        )

    if newest and newest.id != arrival.follows and newest.seen_at > arrival.seen_at:
        reason = f"the file was replaced by {newest.id} before these bytes were decided"
        return entry(Outcome.SUPERSEDED, findings, reason, newer=False), False

    loaded_here = next((d for d in entries.by_path[arrival.path].values() if d.outcome == Outcome.LOADED), None)
    changed = loaded_here if loaded_here and loaded_here.sha256 != arrival.sha256 else None
    copies = list(entries.by_bytes[arrival.sha256].values())
    loaded_copies = [copy for copy in copies if copy.outcome == Outcome.LOADED]
    original = next((copy for copy in loaded_copies if copy.business_date == arrival.business_date), None)
    if original and not changed:
        reason = f"the same bytes were loaded as {_named(original)}"
        return entry(Outcome.DUPLICATE, Findings(rows=original.findings.rows), reason), False

    objections = _date_objections(arrival, manifest, facts)
    if changed:
        objections.append(
            f"the file changed after it was loaded as {changed.id}: appending it would keep both versions"
        )
    if loaded_copies and findings.rows:
        objections.append(
            f"the same bytes were loaded as {_named(loaded_copies[0])}: loading them would double its rows"
        )
    if held := next((copy for copy in copies if copy.outcome == Outcome.HELD and copy.path != arrival.path), None):
        objections.append(f"a copy of {_named(held)}, which is held")

    clashes = clashes and not (changed or loaded_copies)  # for those, every key clashes and it tells nothing
    findings = findings.plus([Problem(message=message) for message in objections])
    return entry(Outcome.HELD if findings.problems or clashes else Outcome.LOADED, findings), clashes


def _date_objections(arrival: Arrival, manifest: Manifest, facts: Facts) -> list[str]:
    contract, day = manifest.contract, arrival.business_date
    if day is None:
        # A named file that is only being checked need not have one.
        landed = contract.source.pattern.dated and contract.source.pattern.matches(arrival.path)
        return ["the date in the file's path does not exist"] if landed else []
    today = facts.now.astimezone(ZoneInfo(contract.timezone)).date()
    if day - today > timedelta(days=facts.max_days_ahead):
        return [f"the business date {day} is more than {facts.max_days_ahead} days ahead: check the file's name"]
    return []


def _event(outcome: Outcome, facts: Facts, reason: str | None) -> Event:
    return Event(outcome=outcome, at=facts.now, ledger_version=facts.ledger_version, reason=reason)


def _named(delivery: Delivery) -> str:
    return f"{delivery.path} ({delivery.id})"
