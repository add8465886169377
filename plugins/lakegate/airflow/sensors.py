"""Waits for a feed's files without holding a worker."""

import time
from datetime import date
from pathlib import Path
from typing import Any

from airflow.sdk import BaseSensorOperator, Context

from lakegate.airflow.base import no_retry_for_mistakes
from lakegate.airflow.run_dates import expected_date
from lakegate.airflow.triggers import ReadyTrigger
from lakegate.landing import DateRange, landed_files
from lakegate.project import Project
from lakegate.services.notifications import Notification

# A file that is still being written after this long is left for the next run.
MAX_SETTLE_SECONDS = 20


class WaitForFilesSensor(BaseSensorOperator):
    """A scheduled run waits for its business date's file, up to the contract's `wait`, and then alerts.

    Other runs wait only while a file is being written. The run goes on either way, to take any late files.
    """

    def __init__(self, *, project: str, feed: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project = project
        self.feed = feed

    def execute(self, context: Context) -> None:
        project, run = Project(Path(self.project)), context["dag_run"]
        with no_retry_for_mistakes():
            contract, landing = project.outline(self.feed), project.environment.landing
        expected = expected_date(contract, context)
        if not expected:
            deadline = time.time() + MAX_SETTLE_SECONDS
        elif contract.schedule and run.run_type == "scheduled":
            deadline = (run.run_after + contract.schedule.wait).timestamp()
        else:
            deadline = 0
        trigger = ReadyTrigger(landing.location(), contract.source.path, str(expected) if expected else None, deadline)
        if not trigger.poll() and time.time() < deadline:
            self.defer(trigger=trigger, method_name="execute_complete")
        self.execute_complete(context, {"expected": trigger.expected})

    def execute_complete(self, context: Context, event: dict[str, Any]) -> None:
        if event["expected"]:
            with no_retry_for_mistakes():
                self._alert_if_missing(Project(Path(self.project)), date.fromisoformat(event["expected"]))

    def _alert_if_missing(self, project: Project, day: date) -> None:
        contract, environment = project.outline(self.feed), project.environment
        if landed_files(environment.landing, contract.source.pattern, DateRange(day, day)):
            return
        from lakegate.pipeline.feed import Feed

        # It may have been loaded by name, or tidied away since.
        if not Feed.open(project, self.feed, contract).read().ledger.has_date(day):
            message = f"{self.feed} has no file for {day} at {contract.source.path}. A later run loads it if it comes."
            environment.notifier.send(
                [Notification("File MISSING", message, {"feed": self.feed, "business_date": str(day)})]
            )
