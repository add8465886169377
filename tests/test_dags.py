"""The real DAGs in real Airflow, through `dag.test()`. tests/full has them under a running scheduler."""

import json
import shutil
import subprocess
import sys

import pytest

from expected import BAD_ORDERS, BAD_URIAGE, GOOD_ORDERS, GOOD_URIAGE, assert_orders, assert_summary, assert_uriage
from lakegate.airflow.local import airflow_settings
from lakegate.project import Project
from support import ITEMS, ROOT


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    command = [sys.executable, "-m", "airflow", "db", "migrate"]
    subprocess.run(command, env=airflow_settings(Project(ROOT), home), check=True, capture_output=True)
    return home / "airflow"


@pytest.fixture
def airflow(shop, migrated):
    shutil.copytree(migrated, shop.home / "airflow")
    settings = airflow_settings(Project(ROOT), shop.home) | {"LAKEGATE_PROJECT": str(shop.root)}

    def call(*arguments):
        result = shop.root / "result.json"
        subprocess.run([sys.executable, ROOT / "tests/in_airflow.py", result, *arguments], env=settings, check=True)
        return json.loads(result.read_text())

    return call


def not_successful(run):
    return {task: state for task, state in run["tasks"].items() if state != "success"}


def test_parsing(shop, airflow):
    shop.contract(ITEMS + "    colour: red\n", name="wrong")
    shop.contract(ITEMS + "    schedule: {cron: 0 0 31 2 *}\n", name="untimely")
    shop.write("sql/summaries/cut_off.sql", "SELECT (")
    shop.write("sql/checks/alone.sql", "SELECT 1 FROM analytics.uriage")
    shop.write("sql/checks/joined.sql", "SELECT 1 FROM analytics.uriage, analytics.orders")
    (shop.root / "include/feeds/gone.yaml").symlink_to("nowhere")
    parsed = airflow("parse")
    assert (parsed["errors"], parsed["engines"], parsed["plugins"]) == ({}, [], ["lakegate"])
    dags = parsed["dags"]
    assert dags["load_orders"]["tasks"] == {
        "wait_for_files": ["plan"],
        "plan": ["stage"],
        "stage": ["evaluate_quality"],
        "evaluate_quality": ["route"],
        "route": ["load", "quarantine"],
        "quarantine": ["alert"],
        "alert": ["publish"],
        "load": ["publish"],
        "publish": ["finish"],
        "finish": [],
    }
    assert (dags["load_orders"]["params"], dags["load_uriage"]["params"]) == ([], ["from", "to"])
    assert "analytics.orders" in dags["summarize_daily_summary"]["schedule"]
    assert "analytics.uriage" in dags["check_alone"]["schedule"]
    assert "check_joined" in dags["summarize_daily_summary"]["tasks"]
    assert "analytics.uriage" in dags["check_joined"]["schedule"]
    assert "check_no_repeated_order_id" not in dags
    assert "cannot be read" in dags["load_gone"]["description"]
    assert "wrong.yaml:8: colour: unknown key" in dags["load_wrong"]["description"]
    assert "untimely.yaml:8: schedule.cron" in dags["load_untimely"]["description"]
    assert "cut_off.sql:1" in dags["summarize_cut_off"]["description"]


def test_orders_take_both_branches_and_wake_the_summary(shop, airflow):
    shop.land_sample(GOOD_ORDERS)
    shop.land_sample(BAD_ORDERS)
    run = airflow("run", "load_orders")
    assert (run["state"], not_successful(run)) == ("failed", {"finish": "failed"})
    assert run["events"] == {"analytics.orders": {"files": 1, "rows": 3, "score": 1.0}}
    assert_orders(shop)
    assert not list((shop.home / "work").rglob("*.parquet"))

    again = airflow("run", "load_orders")
    assert (again["state"], again["events"]) == ("success", {})
    assert set(not_successful(again)) == {"quarantine", "alert", "load", "publish"}
    assert len(shop.notifications()) == 2

    summary = airflow("run", "summarize_daily_summary")
    assert (summary["state"], len(summary["tasks"]), not_successful(summary)) == ("success", 3, {})
    assert_summary(shop)


def test_uriage_one_date_at_a_time(shop, airflow):
    shop.land_sample(GOOD_URIAGE)
    shop.land_sample(BAD_URIAGE)
    passed = airflow("run", "load_uriage", json.dumps({"to": "2025-04-01"}))
    assert (passed["state"], not_successful(passed)) == ("success", {"quarantine": "skipped", "alert": "skipped"})
    held = airflow("run", "load_uriage", json.dumps({"from": "2025-04-02"}))
    assert not_successful(held) == {"load": "skipped", "publish": "skipped", "finish": "failed"}
    assert (held["state"], held["events"]) == ("failed", {})
    assert_uriage(shop)


def test_a_load_from_the_cli_is_announced_by_the_next_run_and_a_failed_check_fails_its_run(shop, airflow):
    shop.land_sample(GOOD_ORDERS)
    shop.load("orders")
    assert airflow("run", "load_orders")["events"]["analytics.orders"]["rows"] == 3
    shop.write("sql/checks/small.sql", "SELECT order_id FROM analytics.orders WHERE total_amount > 500")
    run = airflow("run", "summarize_daily_summary")
    assert (run["state"], not_successful(run)) == ("failed", {"check_small": "failed"})
    assert shop.notifications()[-1]["samples"] == [{"order_id": "2002"}]
