"""A delivery: one revision of one landed path, and what became of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, Field

from lakegate.contract.place import Sender, key_of
from lakegate.findings import Findings, Record


class Outcome(StrEnum):
    LOADED = "loaded"
    HELD = "held"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"
    UNDONE = "undone"
    PASSED = "passed"  # what `check` says in place of loaded; never stored


# "other" is what happened to another delivery: its load superseded this one, or its undo brought this one back.
Cause = Literal["arrival", "release", "undo", "rebuild", "adopt", "other"]
GivenBy = Literal["load", "rebuild"]


class Part(Record):
    """One file of a delivery. Only a feed with `source.done` has more than one."""

    path: str
    size: int
    modified_at: datetime
    sha256: str
    original: str  # the copy's key in the feed's archive

    def is_as(self, size: int, modified: float) -> bool:
        """Whether a listed file of its path is unchanged."""
        return self.size == size and abs(self.modified_at.timestamp() - modified) < 1e-3


class Arrival(Record):
    """A delivery as it was seen and archived."""

    id: str
    path: str
    business_date: date | None
    sender: Sender = {}
    sender_given_by: GivenBy | None = None  # the command in which a person gave it. No path changes it then
    modified_at: datetime  # as it ranks: never ahead of the clock, and after that of the path's earlier revisions
    seen_at: datetime  # when these bytes were last found under the path
    first_seen_at: datetime | None = None  # set once `seen_at` has moved on
    size: int
    version: str  # the storage's word for "unchanged"
    sha256: str
    parts: list[Part]
    follows: str | None  # the path's newest delivery when this one was seen
    marked_at: datetime | None = None  # the modification time of its marker
    shares_marker: bool = False  # with other senders
    completes: list[str] = []  # earlier revisions that were only the start of this one

    @property
    def sender_key(self) -> str:
        """Deliveries are compared only if this is equal."""
        return key_of(self.sender)

    @property
    def is_in_parts(self) -> bool:
        return self.parts[0].path != self.path

    @property
    def place(self) -> tuple[str, date | None]:
        return self.sender_key, self.business_date

    @property
    def first_sight(self) -> datetime:
        return self.first_seen_at or self.seen_at

    def layout_day(self, timezone: str) -> date:
        """The day that a layout's `until` is compared with."""
        return self.business_date or self.first_sight.astimezone(ZoneInfo(timezone)).date()

    @property
    def stamped_at(self) -> datetime:
        """Its time by the sender's clock."""
        return self.marked_at or max(part.modified_at for part in self.parts)

    @property
    def sent_at(self) -> datetime:
        """That time, or its first sight if the sender's clock was ahead."""
        return min(self.stamped_at, self.modified_at)

    @property
    def rank(self) -> tuple[date, datetime, str]:
        return self.business_date or date.min, self.modified_at, self.path

    @property
    def named(self) -> str:
        return f"{self.path} ({self.id})"

    def modified_after(self, others: Iterable["Arrival"]) -> Self:
        """The arrival with its time moved just past theirs if need be, so that it outranks them."""
        times = [other.modified_at + timedelta(microseconds=1) for other in others]
        return self.copy_with(modified_at=max([self.modified_at, *times]))


class Event(Record):
    outcome: Outcome
    cause: Cause
    at: datetime
    ledger_version: int
    by: str | None = None
    reason: str | None = None
    # What this event's check replaced. An alert that goes out late must still say what was found at its time.
    findings_before: Findings | None = Field(None, exclude_if=lambda findings: findings is None)


@dataclass(frozen=True)
class Moment:
    """When a decision is made, and by whom."""

    now: datetime
    ledger_version: int  # the one that the decision would become
    by: str | None = None

    def event(self, outcome: Outcome, cause: Cause, reason: str | None = None) -> Event:
        return Event(
            outcome=outcome, cause=cause, at=self.now, ledger_version=self.ledger_version, by=self.by, reason=reason
        )


class Merged(Record):
    """What a delivery's rows did when it was merged."""

    inserted: int = 0
    updated: int = 0
    stale: int = 0


class Delivery(Arrival):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)  # an alias is a name in format 1

    revision: int
    batch: str
    contract_version: str
    findings: Findings
    history: list[Event]
    repeats: int = 0  # how often the same bytes were put under the path again
    typed: list[str] = []  # archived Parquet with its rows, and those of others in its batch
    # Set if it passed and another has its place, so that an undo can bring it back.
    superseded_by: str | None = Field(None, alias="displaced_by")
    forced: bool = False
    merged: Merged | None = None

    @property
    def outcome(self) -> Outcome:
        return self.history[-1].outcome

    @property
    def is_loaded(self) -> bool:
        return self.outcome == Outcome.LOADED

    @property
    def is_held(self) -> bool:
        return self.outcome == Outcome.HELD

    @property
    def passed(self) -> bool:
        """Whether its rows are in the table, or would be but for another delivery."""
        return self.is_loaded or self.superseded_by is not None

    @property
    def skipped_guards(self) -> bool:
        """For one that has passed: it was outranked on arrival, so no guard has compared it with a lower delivery."""
        return not (self.was(Outcome.LOADED) or self.forced)

    @property
    def decided_in(self) -> int:
        """The ledger version that gave it its own verdict."""
        return max(e.ledger_version for e in self.history if e is self.history[0] or e.cause == "release")

    @property
    def changed_in(self) -> int:
        """The ledger version of its last event. Whoever acts on what they saw of it names this."""
        return self.history[-1].ledger_version

    @property
    def recency(self) -> tuple[int, datetime]:
        """Orders the deliveries of one path."""
        return self.revision, self.seen_at

    @property
    def arrival(self) -> Arrival:
        fields = {name: getattr(self, name) for name in Arrival.model_fields}
        return Arrival(**fields | {"first_seen_at": self.first_sight})

    @property
    def first_sight(self) -> datetime:
        """Format 1 kept only the last sight, and the time of the first verdict."""
        return self.first_seen_at or min(self.seen_at, self.history[0].at)

    def was(self, outcome: Outcome) -> bool:
        return any(event.outcome == outcome for event in self.history)

    def after(self, event: Event, superseded_by: str | None = None, **changes: object) -> Self:
        return self.copy_with(history=[*self.history, event], superseded_by=superseded_by, **changes)

    def checked_again(self, event: Event, findings: Findings, **changes: Any) -> Self:
        before = self.findings if findings != self.findings else None
        return self.after(event.copy_with(findings_before=before), findings=findings, **changes)

    def as_of(self, event: Event) -> Self:
        """The delivery as that event left it."""
        end = self.history.index(event) + 1
        findings = next(filter(None, (later.findings_before for later in self.history[end:])), self.findings)
        return self.copy_with(history=self.history[:end], findings=findings)

    def is_repeated_by(self, arrival: Arrival) -> bool:
        """Whether an arrival under the same path brings nothing new. A named file may be given another place."""
        return (self.sha256, self.place) == (arrival.sha256, arrival.place)


def by_rank(deliveries: Iterable[Delivery]) -> list[Delivery]:
    """From the lowest rank to the highest."""
    return sorted(deliveries, key=lambda delivery: delivery.rank)
