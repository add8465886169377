"""Drops the samples in front of a real Airflow, and shows what became of them: `make demo`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from typing import Any

from lakegate.airflow.dev.local import LocalAirflow, running_airflow
from lakegate.errors import LakegateError
from lakegate.lake.api import Lake
from lakegate.project import Project

FEEDS = ("orders", "employees", "consumption", "store_sales", "uriage")
SUMMARIES = ("daily_summary", "daily_consumption")


def main() -> None:
    project = Project.find()
    home = project.root / ".lakegate" / "demo"  # its own, so that samples never mix with real tables
    shutil.rmtree(home, ignore_errors=True)
    os.environ.update(LAKEGATE_HOME=str(home), LAKEGATE_ENV="local")

    shutil.copytree(project.root / "include" / "samples", home / "landing")
    print(f"Dropped the samples in {os.path.relpath(home / 'landing')}. Starting Airflow on 127.0.0.1.", flush=True)
    with running_airflow(project, home) as airflow:
        print("Waiting for the DAGs.", flush=True)
        # The others load on arrival, and their tables start the summaries. Uriage's run may wait hours for its file.
        if airflow.wait_for("load_uriage", lambda: _state_of_sensor(airflow, "load_uriage")) == "deferred":
            airflow.trigger("load_uriage")
        for dag_id in (*(f"load_{feed}" for feed in FEEDS), *(f"summarize_{name}" for name in SUMMARIES)):
            _print_run(airflow, dag_id)

    for feed in FEEDS:
        _lakegate("files", feed)
        for delivery in Lake(project.root).files(feed).held:
            _lakegate("why", feed, delivery.id)
    for name in SUMMARIES:
        _lakegate("query", f"SELECT * FROM analytics.{name} ORDER BY ALL")
    _lakegate("status")
    print("\nNotifications")
    for line in (home / "notifications.jsonl").read_text(encoding="utf-8").splitlines():
        notification = json.loads(line)
        about = notification.get("path") or notification["message"]
        if notification["subject"] == "File MISSING":
            about = f"uriage's daily schedule also ran, and no sample is dated {notification['business_date']}"
        print(f"  {notification['subject']}: {about}")
    print(f"\nTo look around: LAKEGATE_HOME={os.path.relpath(home)} .venv/bin/lakegate files orders")


def _state_of_sensor(airflow: LocalAirflow, dag_id: str) -> str | None:
    states = (airflow.tasks(run)["wait_for_files"] for run in airflow.runs(dag_id))
    return next((state for state in states if state in ("deferred", "success")), None)


def _print_run(airflow: LocalAirflow, dag_id: str) -> None:
    def ended() -> dict[str, Any] | None:
        return next((run for run in airflow.runs(dag_id) if run["state"] in ("success", "failed")), None)

    run = airflow.wait_for(dag_id, ended)
    states = airflow.tasks(run)
    failed = [task for task, state in states.items() if state not in ("success", "skipped")]
    if failed not in ([], ["finish"]):
        raise LakegateError(f"in {dag_id}, {failed[0]} failed. The logs are in {airflow.folder / 'logs'}")
    remark = ", as a run does when it holds a file" if failed else ""
    print(f"\n{dag_id} ({run['run_type']}): {run['state']}{remark}")
    print("  " + " → ".join(task for task, state in states.items() if state != "skipped"), flush=True)


def _lakegate(*arguments: str) -> None:
    output = subprocess.check_output([sys.executable, "-m", "lakegate", *arguments], encoding="utf-8")
    print(f"\n$ {shlex.join(['lakegate', *arguments])}\n{output}", end="")


if __name__ == "__main__":
    try:
        main()
    except LakegateError as error:
        sys.exit(f"Error: {error}")
