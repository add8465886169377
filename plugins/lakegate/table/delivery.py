"""A delivery: one revision of one landed path, and what became of it."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any

from lakegate.findings import Findings, Record


class Outcome(StrEnum):
    LOADED = "loaded"
    HELD = "held"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"
    PASSED = "passed"  # what `check` says in place of loaded; never stored


class Arrival(Record):
    """A file as it was seen and archived."""

    id: str
    path: str
    business_date: date | None
    modified_at: datetime
    seen_at: datetime  # when these bytes were last found under the path
    size: int
    version: str  # the storage's word for "unchanged"
    sha256: str
    original: str  # the copy's key in the feed's archive
    follows: str | None  # the path's newest delivery when this one was seen

    @property
    def rank(self) -> tuple[date, datetime, str]:
        return self.business_date or date.min, self.modified_at, self.path


class Event(Record):
    outcome: Outcome
    at: datetime
    ledger_version: int
    reason: str | None = None


class Delivery(Arrival):
    revision: int
    batch: str
    contract_version: str
    findings: Findings
    history: list[Event]
    repeats: int = 0  # how often the same bytes were put under the path again
    typed: list[str] = []  # archived Parquet with its rows, and those of others in its batch

    @property
    def outcome(self) -> Outcome:
        return self.history[-1].outcome

    @property
    def recency(self) -> tuple[int, datetime]:
        """Orders the deliveries of one path."""
        return self.revision, self.seen_at

    def is_repeated_by(self, arrival: Arrival) -> bool:
        """Whether an arrival under the same path brings nothing new. A held file may come again with the right date."""
        redated = self.outcome == Outcome.HELD and self.business_date != arrival.business_date
        return self.sha256 == arrival.sha256 and not redated

    def summary(self) -> dict[str, Any]:
        """The delivery as the CLI's JSON and the reports give it."""
        shown = self.model_dump(mode="json")
        findings = shown["findings"]
        return {
            **{name: shown[name] for name in ("id", "path", "business_date")},
            "outcome": self.outcome.value,
            "reason": self.history[-1].reason,
            "rows": self.findings.rows,
            "score": self.findings.score,
            "problems": findings["problems"],
            "rules": findings["rules"],
            **{name: shown[name] for name in ("revision", "repeats", "size", "sha256", "contract_version", "history")},
        }
