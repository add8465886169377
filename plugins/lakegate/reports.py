"""A delivery's verdict: as text for people, and as a record for the Python API, the CLI's JSON and report.json."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Annotated, Any, Self

from pydantic import Field

from lakegate.contract.place import Sender, describe_sender
from lakegate.findings import Findings, Problem, Record, RuleResult, Sample
from lakegate.ledger.delivery import Delivery, Event, Outcome
from lakegate.text import visible, visible_lines

# Only a delivery whose rows were merged has these counts in its JSON.
MergeCount = Annotated[int | None, Field(exclude_if=lambda count: count is None)]


class DeliveryResult(Record):
    """Its fields are public and stable, whereas the ledger's `entry` follows the stored format."""

    feed: str
    id: str
    path: str
    business_date: date | None
    sender: Sender
    layout: str | None
    outcome: Outcome
    reason: str | None
    rows: int
    score: float | None
    inserted: MergeCount = None
    updated: MergeCount = None
    stale: MergeCount = None
    problems: list[Problem]
    warnings: list[Problem]
    rules: list[RuleResult]
    revision: int
    repeats: int
    size: int
    sha256: str
    contract_version: str
    history: list[Event]
    parts: list[str]
    preview: list[dict[str, Any]] = Field(exclude=True)  # the first typed rows, which only `check` gives
    entry: Delivery = Field(exclude=True)

    @classmethod
    def of(cls, feed: str, entry: Delivery, preview: Sequence[dict[str, Any]] = ()) -> Self:
        """A field that the entry, its findings or its merge counts have under the same name is taken from there."""
        fields = dict(entry) | dict(entry.findings) | dict(entry.merged or {})
        fields.update(outcome=entry.outcome, reason=entry.history[-1].reason, score=entry.findings.score)
        fields.update(feed=feed, parts=[part.path for part in entry.parts], preview=preview, entry=entry)
        return cls(**fields)

    def __repr_args__(self) -> list[tuple[str, object]]:
        """All fields would fill a screen for each delivery in a list."""
        brief = {"feed": self.feed, "id": self.id, "path": self.path, "outcome": self.outcome.value, "rows": self.rows}
        return [*brief.items(), ("problems", list(map(headline, self.problems)))]

    @property
    def ledger_version(self) -> int:
        """The version in which it last changed, which `release` and `undo` take as `seen`."""
        return self.entry.changed_in

    def report(self) -> str:
        """The text that `lakegate why` prints."""
        return report(self.feed, self.entry)

    def as_json(self, *, with_feed: bool = True) -> dict[str, Any]:
        left_out: dict[str, Any] = {"history": {"__all__": {"findings_before"}}}
        return self.model_dump(mode="json", exclude=left_out if with_feed else left_out | {"feed": True})


def report(feed: str, delivery: Delivery) -> str:
    """Every problem with its samples, and each rule's outcome."""
    findings = delivery.findings
    lines = [f"{delivery.outcome.upper()}: {delivery.path}", *(f"  {fact}" for fact in facts(feed, delivery))]
    for title, problems in (("Problems", findings.problems), ("Warnings", findings.warnings)):
        if problems:
            lines += ["", title]
        for problem in problems:
            lines.append(f"  {headline(problem)}")
            lines += [f"      {_sample(sample)}" for sample in problem.samples]
            if problem.samples and problem.count > len(problem.samples):
                lines.append(f"      and {problem.count - len(problem.samples):,} more")
    if findings.rules:
        lines += ["", "Rules", *(f"  {rule.result}  {rule.rule}" for rule in findings.rules)]
    if len(delivery.history) > 1:
        lines += ["", "History", *(f"  {describe_event(event)}" for event in delivery.history)]
    return visible_lines(lines) + "\n"


def facts(feed: str, delivery: Delivery) -> list[str]:
    findings, merged = delivery.findings, delivery.merged
    found = {
        "Feed": feed,
        "Delivery": f"{delivery.id} (revision {delivery.revision})",
        "Sender": describe_sender(delivery.sender),
        "Business date": delivery.business_date,
        "Layout": findings.layout,
        "Rows": f"{findings.rows:,}",
        "Merged": merged and f"{merged.inserted:,} inserted, {merged.updated:,} updated, {merged.stale:,} stale",
        "Score": score(findings) or ("" if findings.typed else "none, as not all values could be read"),
        "By": delivery.history[-1].by,
        "Reason": delivery.history[-1].reason,
    }
    return [f"{label}: {value}" for label, value in found.items() if value]


def describe_event(event: Event) -> str:
    how = {"release": " on release", "rebuild": " in a rebuild", "adopt": " on adoption"}.get(event.cause, "")
    by = f" by {event.by}" if event.by else ""
    reason = f": {event.reason}" if event.reason else ""
    return f"{event.at:%Y-%m-%d %H:%M:%S} UTC  {event.outcome}{how}{by}{reason}"


def score(findings: Findings) -> str:
    if findings.score is None:
        return ""
    passed = sum(rule.result == "PASS" for rule in findings.rules)
    # Rounded down, so that one failure among hundreds of rules never shows as 100%.
    return f"{100 * passed // len(findings.rules)}% ({passed}/{len(findings.rules)})"


def not_evaluated(results: Iterable[RuleResult]) -> list[str]:
    """A line for each rule that a rebuild went on without."""
    counts = Counter(result.rule for result in results if result.result == "ERROR")
    return [f"Not evaluated for {count:,} of these files: {visible(rule)}" for rule, count in counts.items()]


def headline(problem: Problem) -> str:
    subject = f"{problem.column}: " if problem.column and not problem.rule else ""
    counted = problem.samples and (problem.samples[0].row or problem.count > 1)
    rows = f" ({problem.count:,} {'row' if problem.count == 1 else 'rows'})" if counted else ""
    return subject + problem.message.replace("\n", " ") + rows


def _sample(sample: Sample) -> str:
    places = [sample.file, sample.row and f"row {sample.row}", sample.line and f"line {sample.line}"]
    text = ", ".join(place for place in places if place)
    if sample.value is not None:
        text += f": '{sample.value}'"
    elif sample.row:
        text += ": empty"
    if key := ", ".join(f"{column}={value or ''}" for column, value in sample.key.items()):
        text += f"  [{key}]"
    return f"{text}  {sample.note}" if sample.note else text
