"""What the DAG files build, in this project and in a team's own Airflow."""

import json
import re
import shutil
import subprocess
import sys

from lakegate.airflow.dev.local import airflow_settings
from lakegate.project import Project
from tests.support.dag_runs import not_successful, wide
from tests.support.expected import (
    GOOD_ORDERS,
    assert_summary,
)
from tests.support.lake import DATED, ITEMS, ROOT

HELPERS = {"lakegate_arrivals", "lakegate_sweep", "lakegate_operations", "lakegate_maintenance", "lakegate_doctor"}


def test_parsing(shop, airflow):
    shop.contract(wide(ITEMS) + "    owner: Billing\n    partition_by: [c1]\n", name="wide")
    shop.contract(ITEMS.replace("id: int", "id: itn"), name="mistyped")
    shop.contract(wide(ITEMS) + "    colour: red\n", name="wrong")
    shop.contract(ITEMS + "    schedule: {cron: 0 0 31 2 *}\n", name="untimely")
    shop.contract(ITEMS + "    schedule: {cron: '0 7 * * ? *'}\n", name="every_second")
    shop.contract(DATED + "    timezone: America/New_York\n    schedule: {cron: 30 2 * * *, lag_days: 1}", name="ny")
    shop.contract(ITEMS + "    schedule: {cron: 0 7 * * *}\n", name="undated")
    for awkward in ("売上", "a space"):
        shop.contract(ITEMS, name=awkward)
    shop.write("sql/checks/検査.sql", "SELECT 1 FROM analytics.uriage")
    shop.write("sql/summaries/cut_off.sql", "SELECT (")
    shop.write("sql/checks/alone.sql", "SELECT 1 FROM analytics.uriage")
    shop.write("sql/checks/constant.sql", "SELECT 1")
    shop.write("sql/checks/joined.sql", "SELECT 1 FROM analytics.uriage, analytics.orders")
    (shop.root / "include/feeds/gone.yaml").symlink_to("nowhere")
    parsed = airflow("parse")
    assert [parsed[key] for key in ("errors", "engines", "connections", "plugins")] == [{}, [], [], ["lakegate"]]
    dags = parsed["dags"]
    assert dags.keys() >= HELPERS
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
    assert (dags["load_wide"]["owner"], "c299: int" in dags["load_wide"]["doc"]) == ("Billing", True)
    assert dags["load_uriage"]["tags"] == ["csv", "feed", "lakegate", "scheduled"]
    assert "analytics.orders" in dags["summarize_daily_summary"]["schedule"]
    assert "analytics.uriage" in dags["check_alone"]["schedule"]
    assert "check_joined" in dags["summarize_daily_summary"]["tasks"]
    assert "analytics.uriage" in dags["check_joined"]["schedule"]
    assert "check_no_repeated_order_id" not in dags
    assert dags["summarize_daily_summary"]["teardowns"] == ["finish"]  # so each check counts for the run's state
    assert ("plan" in dags["load_売上"]["tasks"], dags["load_a_space"]["tags"]) == (True, ["broken", "lakegate"])
    assert dags["load_wrong"]["tasks"] == dags["load_orders"]["tasks"]  # so that its open runs go on
    assert "check_constant" in dags
    assert ("backfill" in dags["load_undated"]["run_types"], dags["load_uriage"]["run_types"]) == (False, [])
    assert (dags["check_alone"]["starts_unpaused"], dags["summarize_daily_summary"]["starts_unpaused"]) == (True, False)
    assert "cannot be read" in dags["load_gone"]["description"]
    assert "mistyped.yaml:5: columns.id" in dags["load_mistyped"]["description"]
    assert "wrong.yaml:308: colour: unknown key" in dags["load_wrong"]["description"]
    assert "untimely.yaml:8: schedule.cron" in dags["load_untimely"]["description"]
    assert "has too many fields" in dags["load_every_second"]["description"]
    assert "cut_off.sql:1" in dags["summarize_cut_off"]["description"]

    # 02:30 does not exist on 9 March. Each business date still gets exactly one run.
    spring, autumn = (
        airflow("ticks", "ny", "2025-03-08", "2025-03-11"),
        airflow("ticks", "ny", "2025-11-01", "2025-11-03"),
    )
    assert spring == {"03-08 07:30": "2025-03-07", "03-09 07:30": "2025-03-08", "03-10 06:30": "2025-03-09"}
    assert autumn == {"11-01 06:30": "2025-10-31", "11-02 07:30": "2025-11-01"}
    # 07:00 in Tokyo is the day before in UTC.
    assert airflow("ticks", "uriage", "2025-04-01", "2025-04-02") == {"04-01 22:00": "2025-04-01"}
    # The range that the form advises does give the dates that it names.
    assert (
        "1 to 5 October, choose 2 October 00:00 to 6 October 23:59" in dags["load_uriage"]["form"][0]["description_md"]
    )
    advised = airflow("ticks", "uriage", "2025-10-02T00:00+09:00", "2025-10-06T23:59+09:00")
    assert list(advised.values()) == [f"2025-10-0{day}" for day in range(1, 6)]
    tick, asked = "2025-04-01T22:00Z", {"from": "2025-03-01", "to": "2025-03-05"}
    assert airflow("dates", "uriage", "backfill", tick, {"from": None}) == ["2025-04-01"] * 2
    assert "a backfill takes no `from` or `to`" in airflow("dates", "uriage", "backfill", tick, asked)
    assert airflow("dates", "uriage", "manual", tick, asked) == list(asked.values())

    shop.contract(DATED.replace(".csv", ".csv\n      done: _SUCCESS"), name="parts")
    queue = "arrivals_queue: https://sqs.invalid/0/q"
    shop.write("include/environments/local.yaml", f"aws: {{region: us-east-1}}\nlanding: s3://bucket/in\n{queue}")
    on_aws = airflow("parse")
    assert (on_aws["errors"], on_aws["engines"], on_aws["connections"]) == ({}, [], [])
    assert all(on_aws["dags"][dag_id]["tasks"] == dags[dag_id]["tasks"] for dag_id in ("load_orders", "load_uriage"))
    assert "QueueWatcher" in on_aws["dags"]["lakegate_arrivals"]["schedule"]

    def about(key, bucket="bucket"):
        return {"bucket": {"name": bucket}, "object": {"key": key}}

    messages = [
        ({"detail": about("in/raw/orders/a+b.csv")}, ["orders"]),
        (
            {"Records": [{"s3": about("in/raw%2Forders/a.CSV")}, {"s3": about("in/items/_SUCCESS")}]},
            ["orders", "parts"],
        ),
        ({"detail": about("in/raw/orders/a.csv", bucket="other")}, []),
        ({"detail": about("in/raw/store_sales/sales_s%C3%A3o+paulo_20250401.csv")}, ["store_sales"]),
        ({"detail": about("raw/orders/a.csv")}, []),
        ({"detail": about("in/elsewhere/_SUCCESS")}, []),
        *((junk, []) for junk in ({"Event": "s3:TestEvent"}, {"detail": None}, {"Records": [7]}, 7, "detail", None)),
    ]
    bodies = [*(json.dumps(message) for message, _ in messages), "not JSON"]
    assert airflow("hints", bodies) == [*(feeds for _, feeds in messages), []]


def test_the_helpers_start_unpaused_though_the_environment_is_wrong_at_first(shop, airflow):
    shop.write("include/environments/local.yaml", "colour: red")
    dags = airflow("parse")["dags"]
    assert "colour: unknown key" in dags["lakegate_sweep"]["description"]
    assert {dag_id for dag_id in HELPERS if dags[dag_id]["starts_unpaused"]} == HELPERS - {"lakegate_maintenance"}


def test_the_dag_files_run_as_scripts_without_airflows_database(shop):
    for name in ("feeds", "summaries"):
        command = [sys.executable, ROOT / f"dags/{name}.py"]
        done = subprocess.run(command, env=airflow_settings(Project(shop.root), shop.home), capture_output=True)
        assert (done.returncode, b"Traceback" in done.stdout + done.stderr) == (0, False)


def test_the_manuals_dag_files_work_in_a_teams_own_airflow(shop, airflow):
    shutil.rmtree(shop.root / "dags")
    (shop.root / "dags").mkdir()
    for folder in ("include", "sql"):
        shutil.copytree(shop.root / folder, shop.root / "dags" / folder)
    manual = (ROOT / "docs/how-to/run-in-your-own-airflow.md").read_text(encoding="utf-8")
    for text, name in re.findall(r"```python\n(# (dags/\S+)\n.*?)```", manual, re.DOTALL):
        shop.write(name, text)
    shutil.rmtree(shop.root / "include")
    parsed = airflow("parse")
    assert parsed["errors"] == {}
    assert parsed["dags"].keys() >= {"load_orders", "summarize_daily_summary", "nightly_orders", *HELPERS}

    shop.land_sample(GOOD_ORDERS)
    shop.land("raw/orders/misnamed.cvs", "")
    run = airflow.run("nightly_orders", region="for the team's own tasks")
    assert shop.notifications()[-1]["paths"] == ["raw/orders/misnamed.cvs"]
    assert not_successful(run) == {"orders.quarantine": "skipped", "orders.alert": "skipped"}
    assert run["events"]["analytics.orders"]["rows"] == 3
    assert_summary(shop)


def test_airflow_stores_nothing_of_the_environment_but_the_landing_area(lake, airflow):
    lake.contract()
    stored = airflow("watcher")
    assert str(lake.home / "landing") in str(stored)
    catalog = "catalog: {type: sql, warehouse: /w, uri: 'postgresql://me@127.0.0.1/db'}"
    lake.write("include/environments/local.yaml", f"memory_mb: 2000\n{catalog}")
    assert airflow("watcher") == stored
