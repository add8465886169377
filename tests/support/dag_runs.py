"""Fixtures that run the real DAGs in real Airflow, through `dag.test()`. in_airflow.py is their other half."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from lakegate.airflow.dev.local import airflow_settings
from lakegate.project import Project
from tests.support.lake import ROOT


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    command = [sys.executable, "-m", "airflow", "db", "migrate"]
    subprocess.run(command, env=airflow_settings(Project(ROOT), home), check=True, capture_output=True)
    return home / "airflow"


@pytest.fixture
def airflow(lake, migrated):
    """One process for a test. Only the folder that a DAG file lies in tells it which project it belongs to."""
    shutil.copytree(migrated, lake.home / "airflow")
    shutil.copytree(ROOT / "dags", lake.root / "dags")
    settings = airflow_settings(Project(lake.root), lake.home) | {"AIRFLOW__CORE__PLUGINS_FOLDER": f"{ROOT}/plugins"}
    del settings["LAKEGATE_PROJECT"]
    reading, writing = os.pipe()
    command = [sys.executable, ROOT / "tests/support/in_airflow.py", f"/dev/fd/{writing}"]
    with (
        os.fdopen(reading) as results,
        subprocess.Popen(command, env=settings, cwd=lake.root, stdin=subprocess.PIPE, pass_fds=[writing]) as process,
    ):
        os.close(writing)

        def call(*request):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            return json.loads(results.readline())

        call.run = lambda dag_id, **conf: call("run", dag_id, json.dumps({k.rstrip("_"): v for k, v in conf.items()}))
        call.process = process
        yield call


@pytest.fixture
def sweep(airflow):
    def events():
        run = airflow.run("lakegate_sweep")
        assert run["state"] == "success"
        return run["events"].keys()

    return events


def not_successful(run):
    return {task: state for task, state in run["tasks"].items() if state != "success"}


def wide(contract):
    return contract.replace("name: string\n", "name: string\n" + "".join(f"      c{i}: int\n" for i in range(300)))


def told_missing(lake):
    return [note["senders"] for note in lake.notifications() if note["subject"] == "File MISSING"]
