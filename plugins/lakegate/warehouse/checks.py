"""Runs a check: a SELECT of offending rows. Any row fails it."""

from typing import Any

from lakegate.engines.duckdb import python_rows
from lakegate.findings import MAX_SAMPLES, Record, excerpt
from lakegate.project import Project
from lakegate.services.notifications import Notification
from lakegate.warehouse.local import Snapshots, select
from lakegate.warehouse.statements import Statement


class CheckResult(Record):
    name: str
    count: int
    samples: list[dict[str, str | None]]

    def describe(self) -> str:
        if not self.count:
            return f"The check {self.name} passed."
        rows = [", ".join(f"{column}={value!r}" for column, value in row.items()) for row in self.samples]
        return "\n".join([f"The check {self.name} failed. Offending rows: {self.count:,}", *(f"- {r}" for r in rows)])


def run_check(project: Project, check: Statement, pinned: Snapshots) -> CheckResult:
    """Alerts if it fails.

    `pinned` comes from the refresh before it. Without that, a load in between would make a right summary look wrong.
    """
    count = 0
    first: list[tuple[Any, ...]] = []
    with select(project, check, pinned) as (batches, _):
        for batch in batches:
            count += len(batch)
            first += python_rows(batch.slice(0, MAX_SAMPLES - len(first)))
    samples = [dict(zip(batches.schema.names, map(excerpt, row), strict=True)) for row in first]
    result = CheckResult(name=check.name, count=count, samples=samples)
    if count:
        details = {"check": check.name, "count": count, "samples": samples}
        project.environment.notifier.send([Notification("Table Check FAILED", result.describe(), details)])
    return result
