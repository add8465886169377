"""What checking a file finds: its problems, and the outcome of each rule."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, computed_field, model_validator

from lakegate.problems import Code, Scope

MAX_SAMPLES = 20
MAX_VALUE_LENGTH = 200


class Record(BaseModel):
    """Plain, immutable data that can be stored as JSON."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")

    def copy_with(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Sample(Record):
    row: int | None = None  # counts data records from 1, as `source_row` does
    line: int | None = None  # as an editor shows it
    file: str | None = None  # the part, where a delivery has several
    value: str | None = None
    key: dict[str, str | None] = {}
    note: str | None = None


class Problem(Record):
    code: Code
    column: str | None = None
    message: str
    count: int = 1
    samples: list[Sample] = []
    rule: str | None = None  # set when the problem is a failed rule

    @model_validator(mode="before")
    @classmethod
    def _code_of_release_0_1(cls, fields: Any, info: ValidationInfo) -> Any:
        """Only stored problems may lack a code."""
        if info.mode != "json" or "code" in fields:
            return fields
        return fields | {"code": Code.RULE_FAILED if fields.get("rule") else Code.UNKNOWN}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def scope(self) -> Scope:
        return self.code.scope

    @property
    def heuristic(self) -> bool:
        """Whether a reader only suspects it, as it does a row that looks like a total."""
        return self.code.startswith("suspect_")

    @property
    def yields_to_force(self) -> bool:
        """Whether `--force` makes it a warning. The other guards are lifted before they become problems."""
        return self.scope is Scope.RULE or self.heuristic


class RuleResult(Record):
    rule: str
    result: Literal["PASS", "FAIL", "ERROR"]  # ERROR: it could not be evaluated, which counts as not passed
    metrics: dict[str, float] = {}
    message: str | None = None
    parts: list["RuleResult"] = Field([], exclude_if=lambda parts: not parts)  # of a dynamic rule, one for each operand


class Findings(Record):
    rows: int = 0
    problems: list[Problem] = []
    warnings: list[Problem] = []  # failed rules and suspicions that do not hold the file
    typed: bool = True  # False when a row or value could not be read, so that rules would judge the wrong data
    # The condition of the layout that it was read by.
    layout: str | None = Field(None, exclude_if=lambda layout: layout is None)
    rules: list[RuleResult] = []
    statistics: dict[str, float] = {}  # the metrics of rules and analyzers, as later dynamic rules look them up

    @classmethod
    def of_parts(cls, parts: Mapping[str, "Findings"]) -> "Findings":
        """One delivery's findings, from those of its files by path."""
        if len(parts) == 1:
            return next(iter(parts.values()))
        problems = []
        for path, found in parts.items():
            for problem in found.problems:
                samples = [sample.copy_with(file=path) for sample in problem.samples or [Sample()]]
                problems.append(problem.copy_with(samples=samples))
        rows = sum(found.rows for found in parts.values())
        return cls(rows=rows, problems=merged(problems), typed=all(found.typed for found in parts.values()))

    @property
    def score(self) -> float | None:
        return sum(rule.result == "PASS" for rule in self.rules) / len(self.rules) if self.rules else None

    def plus(self, problems: list[Problem]) -> "Findings":
        return self.copy_with(problems=self.problems + problems)

    def with_rules(self, judged: "Findings") -> "Findings":
        """These findings from staging, with what the rules found."""
        added = {"warnings": self.warnings + judged.warnings, "rules": judged.rules, "statistics": judged.statistics}
        return self.plus(judged.problems).copy_with(**added)


def merge_into(kinds: dict[tuple[str | None, str], Problem], problems: Iterable[Problem]) -> None:
    """Keeps one problem for each column and message. The message counts, since it has details that the code lacks."""
    for problem in problems:
        kind = problem.column, problem.message
        if old := kinds.get(kind):
            samples = (old.samples + problem.samples)[:MAX_SAMPLES]
            problem = old.copy_with(count=old.count + problem.count, samples=samples)
        kinds[kind] = problem


def merged(problems: Iterable[Problem]) -> list[Problem]:
    kinds: dict[tuple[str | None, str], Problem] = {}
    merge_into(kinds, problems)
    return list(kinds.values())


def excerpt(value: object) -> str | None:
    """A value as reports show it. A cell can be megabytes long; the quarantined original has all of it."""
    if value is None:
        return None
    shown = str(value)
    return shown if len(shown) <= MAX_VALUE_LENGTH else shown[:MAX_VALUE_LENGTH] + "…"
