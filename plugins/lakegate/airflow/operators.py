"""One operator for each step of a load."""

import time
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.branch import BaseBranchOperator
from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from lakegate.airflow.assets import ONLY_CHECK, load_dag_id, table_asset
from lakegate.airflow.scheduling.activity import another_run_will_publish
from lakegate.airflow.scheduling.awaited import landed_on
from lakegate.airflow.scheduling.broken_dags import ReportedMistakes, readable_text, register_dag
from lakegate.airflow.scheduling.run_dates import dates_to_load, expected_date
from lakegate.airflow.tasks.base import FeedOperator, StepOperator, log_outcomes, log_reports, open_feed
from lakegate.airflow.tasks.glue import EngineStepOperator
from lakegate.airflow.triggers.landing import FileTrigger, landing_area, where_files_land
from lakegate.project import Project
from lakegate.project.roster import Roster
from lakegate.text import some_of

if TYPE_CHECKING:
    from lakegate.pipeline.feed import Feed
    from lakegate.pipeline.manifest import Manifest


class WaitForFilesSensor(FeedOperator, BaseSensorOperator):
    """A scheduled run waits for its business date's file from each expected sender, up to the contract's `wait`.

    Other runs do not wait. The run goes on either way, to take what has come. It is `finish` that reports the rest.
    """

    def work(self, project: Project, context: Context) -> None:
        run, environment = context["dag_run"], project.environment
        if self.dag_id == load_dag_id(self.feed):
            register_dag(self.dag_id)
        if run.run_type != "scheduled":
            return
        with ReportedMistakes(project).noting(context, readable_text(project, self.feed)):
            heading = project.heading(self.feed)
        day = expected_date(heading, context)
        if not (day and heading.schedule):
            return
        deadline = run.run_after + heading.schedule.wait
        if time.time() >= deadline.timestamp():
            return
        roster, landed = Roster(heading.source), landed_on(environment.landing, heading.source, day)
        if not roster.awaited((), landed):
            return
        from lakegate.airflow.scheduling.due import attendance_of
        from lakegate.pipeline.feed import BaseFeed

        feed = BaseFeed(self.feed, heading, environment, environment.catalog(create=True), project=project)
        # A file may have been loaded by name, or removed after its load.
        recorded = attendance_of(feed, feed.read_ledger()).on(day).come
        if awaited := roster.awaited(recorded, landed):
            senders = f" from {some_of(awaited, 50)}" if roster.is_listed else ""
            self.log.info("Waiting until %s for the file of %s%s", deadline, day, senders)
            area, source = landing_area(environment), where_files_land(heading)
            trigger = FileTrigger(area, source, str(day), deadline.timestamp(), sorted(recorded))
            self.defer(trigger=trigger, method_name="execute_complete")

    def execute_complete(self, context: Context, event: dict[str, Any]) -> None:
        self.log.info(
            "Every expected file has landed" if event["landed"] else "The wait is over, and a file is missing"
        )


class PlanOperator(FeedOperator):
    """Finds the new files in the landing area, and archives them."""

    def work(self, project: Project, context: Context) -> dict[str, Any]:
        from lakegate.airflow.tasks.feed_run import plan_batch
        from lakegate.pipeline.plan import plan_offered

        mistakes = ReportedMistakes(project)
        with mistakes.noting(context, readable_text(project, self.feed)):
            feed = open_feed(project, self.feed)
            feed.check_contract()
        events, dates = context["dag_run"].consumed_asset_events, dates_to_load(feed.contract, context)
        if events and all(e.extra.get(ONLY_CHECK) for e in events) and not mistakes.stopped_schedule(self.dag_id):
            self.log.info("The contract is sound, and files wait for the schedule")
            manifest = plan_offered(feed, feed.read(), [])
        else:
            manifest = plan_batch(feed, context)
        if dates:
            self.log.info("Business dates: %s to %s", dates.first or "the first", dates.last or "the last")
        else:  # only such a run makes up for one that a mistake stopped
            mistakes.forget(self.dag_id)
        log_outcomes({a.path: "new" for a in manifest.arrivals} | dict.fromkeys(manifest.waiting, "without a marker"))
        if manifest.left:
            self.log.info("%s more files follow in further batches, which `load` takes", f"{manifest.left:,}")
        return self.save(feed, manifest, "plan")


class StageOperator(StepOperator, EngineStepOperator):
    """Checks the files against the contract, and writes their typed rows to the work area."""

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> dict[str, Any]:
        manifest = self.run_step("stage", feed, manifest, context).manifest
        faulty = {id_ for id_, findings in manifest.findings.items() if findings.problems}
        if manifest.arrivals and not manifest.staged:
            self.log.info("The Glue job of evaluate_quality will stage these files, which saves a job run")
        else:
            log_outcomes({a.path: "faulty" if a.id in faulty else "sound" for a in manifest.arrivals})
        return self.save(feed, manifest, "stage")


class EvaluateQualityOperator(StepOperator, EngineStepOperator):
    """Judges each file by the contract's rules and by what the table has, and records those that are held."""

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> dict[str, Any]:
        result = self.run_step("evaluate_quality", feed, manifest, context)
        log_outcomes({path: "passed" if o == "loaded" else o for path, o in result.outcomes.items()})
        branches = {"held": result.held, "passed": result.passed or manifest.left > 0}
        return self.save(feed, result.manifest, "evaluate_quality") | branches


class RouteOperator(BaseBranchOperator):
    """Branches to `held_task` if any file is held, and to `passed_task` if there is anything else to record."""

    def __init__(self, *, judged_by: str, held_task: str, passed_task: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.judged_by = judged_by
        self.held_task = held_task
        self.passed_task = passed_task

    def choose_branch(self, context: Context) -> list[str] | None:
        judged = context["ti"].xcom_pull(task_ids=self.judged_by)
        if not judged:
            raise AirflowFailException(f"the task {self.judged_by} left no verdicts. Clear the whole run")
        return [task for flag, task in (("held", self.held_task), ("passed", self.passed_task)) if judged[flag]] or None


class QuarantineOperator(StepOperator):
    """Puts each held file in quarantine, beside its reports."""

    ui_color = "#f8d0d0"

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> None:
        from lakegate.pipeline.commit import decided
        from lakegate.pipeline.publish import quarantine_due

        log_reports(feed.name, [d for d in decided(feed, manifest) if d.findings.problems])
        quarantine_due(feed, feed.read_ledger())


class AlertOperator(StepOperator):
    """Sends the notifications that are due, without waiting for the load of the passing files."""

    ui_color = "#f8d0d0"

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> None:
        from lakegate.pipeline.publish import notify_due

        notify_due(feed, feed.read_ledger())


class LoadOperator(StepOperator, EngineStepOperator):
    """Commits the passing files' rows together with the ledger. Then it takes any further batches through the steps."""

    ui_color = "#d0f0d0"

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> None:
        from lakegate.airflow.tasks.feed_run import plan_batch
        from lakegate.pipeline.commit import decided
        from lakegate.pipeline.runner import Position, run_batches

        def plan_next(loaded: "Manifest") -> "Manifest | None":
            log_outcomes({delivery.path: delivery.outcome for delivery in decided(feed, loaded)})
            return plan_batch(feed, context) if loaded.has_more else None

        # A user's own DAG may lack the tasks before this one.
        start = partial(Position, manifest=manifest, step="load" if manifest.evaluated else "evaluate_quality")
        run_batches(feed, f"{manifest.batch}/position.json", start, partial(self.run_step, context=context), plan_next)


class PublishOperator(StepOperator, EngineStepOperator):
    """Sends whatever the ledger says is due, and raises the table's asset event. Skips if no rows changed."""

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> int:
        from lakegate.pipeline.publish import notify_due, unannounced_change

        if manifest.evaluated:
            # Does nothing, unless the table moved after `route` and the branch taken no longer fits.
            self.run_step("load", feed, manifest, context)
        ledger, asset = feed.read_ledger(), table_asset(feed.contract.table)
        notify_due(feed, ledger)
        change = unannounced_change(feed, ledger)
        if not change:
            raise AirflowSkipException("No rows changed")
        if asset not in self.outlets:
            raise AirflowSkipException(f"{asset.name} is not among this task's outlets, so the sweep raises its event")
        if context["dag_run"].run_type == "backfill" and another_run_will_publish(self.dag_id):
            raise AirflowSkipException("The backfill's last run raises one event for all")
        self.log.info("%s changed: %s", asset.name, change)
        context["outlet_events"][asset].extra = change
        return ledger.head.version


class FinishOperator(StepOperator):
    """Tidies up, reports missing files, and fails the run if a file is held or one of its dates has no rows.

    It is a task of its own because Airflow records an asset event only when its task succeeds: `publish` must not
    fail for a held file, and its event is safe only once it has ended.
    """

    def __init__(self, *, published_by: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.published_by = published_by

    def step(self, feed: "Feed", manifest: "Manifest", context: Context) -> None:
        from lakegate.airflow.tasks.feed_run import finish

        finish(feed, manifest, context, announced=context["ti"].xcom_pull(task_ids=self.published_by))
