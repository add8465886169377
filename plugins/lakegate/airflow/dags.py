"""Builds the DAGs of a project. One wrong contract or SQL file breaks its own DAG and no other."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, AssetAny, AssetWatcher, CronTriggerTimetable, Param, TriggerRule
from croniter import croniter

from lakegate.airflow import operators as steps
from lakegate.airflow.base import MistakeOperator, table_asset
from lakegate.airflow.sensors import WaitForFilesSensor
from lakegate.airflow.triggers import ArrivalTrigger
from lakegate.airflow.warehouse_operators import CheckOperator, RefreshSummaryOperator
from lakegate.contract.model import Contract
from lakegate.errors import UsageError
from lakegate.project import Project


def feed_dags(dag_file: str) -> dict[str, DAG]:
    project = _project(dag_file)
    dags = []
    for name in project.feeds():
        try:
            dags.append(feed_dag(project, name))
        except UsageError as error:
            dags.append(_broken(f"load_{name}", error))
    return {dag.dag_id: dag for dag in dags}


def feed_dag(project: Project, name: str) -> DAG:
    contract = project.outline(name)
    day: dict[str, Any] = {"type": ["null", "string"], "format": "date"}
    dates = {
        "from": Param(None, title="First business date", **day),
        "to": Param(None, title="Last business date", **day),
    }
    with _dag(
        f"load_{name}",
        "feed",
        owner=contract.owner,
        description=contract.description or f"Loads {contract.source.path} into {contract.table}.",
        schedule=_feed_schedule(project, name, contract),
        # Overlapping runs are safe. A run that waits for today's file must not keep a manual one waiting too.
        max_active_runs=4 if contract.schedule else 1,
        params=dates if contract.source.pattern.dated else {},
    ) as dag:
        feed: dict[str, Any] = {"project": str(project.root), "feed": name}
        judged: dict[str, Any] = {**feed, "manifest_from": "evaluate_quality"}
        after_either: dict[str, Any] = {**judged, "trigger_rule": TriggerRule.NONE_FAILED}

        wait = WaitForFilesSensor(task_id="wait_for_files", **feed)
        plan = steps.PlanOperator(task_id="plan", **feed)
        stage = steps.StageOperator(task_id="stage", manifest_from="plan", **feed)
        evaluate = steps.EvaluateQualityOperator(task_id="evaluate_quality", manifest_from="stage", **feed)
        route = steps.RouteOperator(task_id="route", held_task="quarantine", passed_task="load", **judged)
        quarantine = steps.QuarantineOperator(task_id="quarantine", **judged)
        alert = steps.AlertOperator(task_id="alert", **judged)
        load = steps.LoadOperator(task_id="load", **judged)
        publish = steps.PublishOperator(task_id="publish", outlets=[table_asset(contract.table)], **after_either)
        finish = steps.FinishOperator(task_id="finish", published_by="publish", **after_either)

        wait >> plan >> stage >> evaluate >> route
        route >> quarantine >> alert >> publish
        route >> load >> publish >> finish
    return dag


def summary_dags(dag_file: str) -> dict[str, DAG]:
    """A DAG for each summary, with the checks about it, and one for each check that reads other tables too."""
    from lakegate.warehouse.statements import read_sql_files

    project = _project(dag_file)
    root, files = str(project.root), read_sql_files(project)
    dags = [_broken(f"summarize_{name}", error) for name, error in files.wrong_summaries.items()]
    dags += [_broken(f"check_{name}", error) for name, error in files.wrong_checks.items()]
    unwatched = {check.name: set(check.reads) for check in files.checks}  # tables whose changes run no summary
    for summary in files.summaries:
        assert summary.writes
        description = f"Refreshes {summary.writes}, then runs its checks."
        with _dag(f"summarize_{summary.name}", "summary", description=description, schedule=_on(summary.reads)) as dag:
            outlets = [table_asset(summary.writes)]
            refresh = RefreshSummaryOperator(task_id="refresh", project=root, summary=summary.name, outlets=outlets)
            for check in files.checks_after(summary):
                unwatched[check.name] -= {summary.writes, *summary.reads}
                refresh >> CheckOperator(task_id=f"check_{check.name}", project=root, check=check.name, after="refresh")
        dags.append(dag)
    for name, tables in unwatched.items():
        if tables:
            with _dag(f"check_{name}", "check", schedule=_on(tables)) as dag:
                CheckOperator(task_id="check", project=root, check=name)
            dags.append(dag)
    return {dag.dag_id: dag for dag in dags}


def _project(dag_file: str) -> Project:
    """MWAA copies only the DAG folder, so there `include/` lies inside it. In a checkout it lies beside it."""
    folder = Path(dag_file).parent
    return Project.find(folder if (folder / "include").is_dir() else folder.parent)


def _dag(dag_id: str, kind: str, *, owner: str | None = None, max_active_runs: int = 1, **settings: Any) -> DAG:
    return DAG(
        dag_id,
        start_date=datetime(2000, 1, 1, tzinfo=UTC),  # how far back a backfill can reach
        catchup=False,
        max_active_runs=max_active_runs,
        tags={"lakegate", kind},
        default_args={"owner": owner or "lakegate", "retries": 3, "retry_delay": timedelta(minutes=1)},
        auto_register=False,
        **settings,
    )


def _feed_schedule(project: Project, name: str, contract: Contract) -> Any:
    if contract.schedule:
        try:
            croniter(contract.schedule.cron).get_next()
        except ValueError:
            message = f"'{contract.schedule.cron}' is not a cron expression that ever comes due"
            raise project.mistake(name, message, "schedule", "cron") from None
        return CronTriggerTimetable(contract.schedule.cron, timezone=contract.timezone)
    environment = project.environment
    trigger = ArrivalTrigger(environment.landing.location(), contract.source.path, environment.work.location(name))
    watcher = AssetWatcher(name=f"{name}_landing", trigger=trigger)
    return [Asset(name=f"landing/{name}", uri=f"lakegate://landing/{name}", group="landing", watchers=[watcher])]


def _on(tables: Iterable[str]) -> AssetAny | None:
    assets = [table_asset(table) for table in sorted(tables)]
    return AssetAny(*assets) if assets else None


def _broken(dag_id: str, error: UsageError) -> DAG:
    # Scheduled, so that a feed which has stopped loading shows red instead of going quiet.
    with _dag(re.sub(r"[^\w.-]", "_", dag_id), "broken", description=str(error)[:1900], schedule="@hourly") as dag:
        MistakeOperator(task_id="mistake", message=str(error))
    return dag
