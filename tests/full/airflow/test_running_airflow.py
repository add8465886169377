"""Tests that need a running Airflow to themselves: on the AWS stand-ins, and as `make up` and `make demo` start it."""

import json
import os
import re
import shutil
import signal
import subprocess
from urllib.error import HTTPError
from urllib.parse import quote

import psutil
import pytest

from lakegate.airflow.dev.local import LocalAirflow, running_airflow
from lakegate.project import Project
from tests.support.expected import GOOD_ORDERS
from tests.support.lake import DATED, ITEMS, ROOT, items, stores
from tests.support.scene import Scene, daily
from tests.support.stand_ins.glue import use_glue


def test_on_s3_the_queue_starts_only_the_feed_concerned_and_the_sensor_waits_for_the_marker(aws_lake, front):
    lake, queue, sqs = aws_lake, aws_lake.use_arrivals_queue(), aws_lake.client("sqs")
    shutil.copytree(ROOT / "dags", lake.root / "dags")
    parts, day = daily("parts", "1h", DATED.replace("*{date:%Y%m%d}.csv", "{date:%Y%m%d}/*.csv\n      done: _DONE"))
    lake.contract(parts, name="parts")
    lake.contract(ITEMS)
    lake.contract(ITEMS.replace("items", "idle"), name="idle")
    lake.land(f"parts/{day}/a.csv", items(1))

    def queued():
        counts = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]) + int(counts["ApproximateNumberOfMessagesNotVisible"])

    with running_airflow(Project(lake.root), lake.home) as airflow:
        scene = Scene(lake, airflow, day)
        scene.reach("load_parts", "wait_for_files", "deferred")
        lake.land(f"parts/{day}/b.csv", items(2))
        lake.land(f"parts/{day}/_DONE", "")

        scene.ended("lakegate_sweep", 1)
        scene.pause("lakegate_sweep")
        lake.land("items/a b.csv", items(1))
        record = {"s3": {"bucket": {"name": lake.landing_bucket}, "object": {"key": "items/a+b.csv"}}}
        for body in ("not JSON", *[json.dumps({"Records": [record]})] * 12):
            sqs.send_message(QueueUrl=queue, MessageBody=body)
        assert scene.ended("load_items", 1) == ["success"]
        scene.until("the queue to be empty", lambda: not queued())

        lake.land("items/no_event.csv", items(2))
        scene.pause("lakegate_sweep", False)
        scene.sweep()
        assert scene.ended("load_items", 2) == ["success", "success"]
        assert scene.ended("load_parts", 1) == ["success"]
        assert (lake.ids(), scene.column("test.parts", "id"), airflow.runs("load_idle")) == ([1, 2], [1, 2], [])
        assert {feed for event in scene.events("lakegate_landing") for feed in event["payload"]["feeds"]} == {"items"}


def test_on_s3_a_run_waits_for_every_store_and_a_missing_stores_file_loads_at_its_event(aws_lake, front):
    lake, queue, sqs = aws_lake, aws_lake.use_arrivals_queue(), aws_lake.client("sqs")
    shutil.copytree(ROOT / "dags", lake.root / "dags")
    for name, wait in (("prompt", "1h"), ("items", "1m")):
        contract, day = daily(name, wait, stores(3))
        lake.contract(contract, name=name)
        lake.land(f"{name}/S01_{day}.csv", items(1))
    lake.land(f"prompt/s02_{day}.csv", items(2))

    with running_airflow(Project(lake.root), lake.home) as airflow:
        scene = Scene(lake, airflow, day)
        scene.reach("load_prompt", "wait_for_files", "deferred")
        assert scene.ended("load_items", 1) == ["failed"]
        assert [airflow.tasks(run)["wait_for_files"] for run in airflow.runs("load_prompt")] == ["deferred"]
        lake.land(f"prompt/S03_{day}.csv", items(3))

        scene.sweep()
        scene.pause("lakegate_sweep")
        lake.land(f"items/S03_{day}.csv", items(3))
        record = {"s3": {"bucket": {"name": lake.landing_bucket}, "object": {"key": f"items/S03_{day}.csv"}}}
        sqs.send_message(QueueUrl=queue, MessageBody=json.dumps({"Records": [record]}))
        assert scene.ended("load_items", 2) == ["failed", "success"]
        assert scene.ended("load_prompt", 1) == ["success"]
        assert (lake.ids(), scene.column("test.prompt", "id")) == ([1, 3], [1, 2, 3])
        (missing,) = (note["message"] for note in lake.notifications() if note["subject"] == "File MISSING")
        assert ": S02, S03\n" in missing


def test_the_triggerer_waits_for_redshift_athena_and_glue_and_stops_a_failed_tasks_run(aws_lake, front):
    lake = aws_lake
    shutil.copytree(ROOT / "dags", lake.root / "dags")
    lake.contract()
    lake.land("items/a.csv", items(1, 2))
    lake.load()
    lake.write("sql/summaries/total.sql", "SELECT SUM(id) AS total FROM test.items")
    lake.write("sql/checks/c.sql", "SELECT total FROM analytics.total WHERE total < 0")
    redshift, athena, glue = lake.use_redshift(), lake.use_athena(), use_glue(lake)
    redshift.looks_needed = athena.looks_needed = 3
    glue.paused = True
    lake.land("items/b.csv", items(3))

    with running_airflow(Project(lake.root), lake.home) as airflow:
        scene = Scene(lake, airflow, "")
        airflow.trigger("summarize_total")
        scene.reach("load_items", "evaluate_quality", "deferred")
        scene.until("the trigger to poll", lambda: len(front.called("glue", "GetJobRun")) >= 3)
        run = airflow.runs("load_items")[0]
        task = f"/api/v2/dags/load_items/dagRuns/{quote(run['dag_run_id'])}/taskInstances/evaluate_quality"
        airflow.api(task, {"new_state": "failed"}, "PATCH")
        scene.until("the run to be stopped", lambda: glue.runs[0]["JobRunState"] == "STOPPED")

        scene.reach("summarize_total", "check_c", "success")
        assert scene.column("analytics.total", "total") == [3]
        logs = "".join(path.read_text() for path in airflow.folder.glob("logs/dag_id=summarize_total/*/*/*.log"))
        assert (logs.count("Waiting for Redshift"), logs.count("Waiting for Athena")) == (1, 1)


def test_make_up_has_the_samples_needs_a_login_listens_only_on_this_machine_and_stops_cleanly(tmp_path):
    settings = os.environ | {"LAKEGATE_HOME": str(tmp_path), "LAKEGATE_PROJECT": str(ROOT), "LAKEGATE_ENV": "local"}
    command = ["make", "up", "PORT=0"]
    with subprocess.Popen(command, cwd=ROOT, env=settings, stdout=subprocess.PIPE, text=True, process_group=0) as make:
        try:
            url, password = next(
                filter(None, (re.search(r"is at (\S+)\. .* (\S+)$", line) for line in make.stdout))
            ).groups()
            airflow = LocalAirflow(url, password, tmp_path / "airflow")
            with pytest.raises(HTTPError, match=r"40[13]"):
                airflow.api("/api/v2/dags")
            airflow.token = airflow.api("/auth/token", {"username": "admin", "password": password})["access_token"]
            assert not airflow.wait_for("a DAG", lambda: airflow.api("/api/v2/dags/load_orders"))["is_paused"]
            started = psutil.Process(make.pid).children(recursive=True)
            listening = [
                c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in {p.pid for p in started}
            ]
        finally:
            os.killpg(make.pid, signal.SIGINT)
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert (tmp_path / "landing" / GOOD_ORDERS).is_file()
    _, left = psutil.wait_procs(started, timeout=20)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_make_demo():
    settings = {name: value for name, value in os.environ.items() if not name.startswith("LAKEGATE")}
    shown = subprocess.check_output(["make", "demo"], cwd=ROOT, env=settings, text=True)
    for text in (
        "100% (8/8)",
        "50% (4/8)",
        "longer than 2 characters",
        "load_employees (asset_triggered): success",
        "summarize_daily_summary (asset_triggered): success",
        "79.20",
        "store_sales: 3 of 4 senders loaded",
    ):
        assert text in shown
