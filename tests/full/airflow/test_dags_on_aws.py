"""The shipped feeds, summaries and checks through the real DAGs, with every part on the AWS stand-ins."""

import json
from itertools import product

import pytest

from tests.support import expected
from tests.support.dag_runs import not_successful
from tests.support.lake import SAMPLES
from tests.support.stand_ins.glue import use_glue


@pytest.fixture
def shop(aws_shop, monkeypatch):
    """The expected results, as they show on S3 and SNS."""

    def assert_quarantined(lake, feed, delivery):
        folder, original = lake.environment.quarantine / feed / delivery["id"], SAMPLES / delivery["path"]
        assert folder.location().startswith("s3://")
        assert folder.read(original.name) == original.read_bytes()
        assert json.loads(folder.read("report.json"))["problems"] == delivery["problems"]

    monkeypatch.setattr(expected, "assert_quarantined", assert_quarantined)
    sent = aws_shop.notifications
    aws_shop.notifications = lambda: [n | {"path": n["message"].split("\n")[0].removeprefix("File: ")} for n in sent()]
    return aws_shop


@pytest.mark.parametrize("engine", ["auto", "spark"])
def test_every_example(shop, airflow, front, engine):
    glue, redshift, athena = use_glue(shop, engine=engine), shop.use_redshift(), shop.use_athena()
    for sample in SAMPLES.rglob("*.*"):
        shop.land_sample(sample.relative_to(SAMPLES).as_posix())

    orders = airflow.run("load_orders")
    assert not_successful(orders) == {"finish": "failed"}  # both branches ran, and a file is held
    assert orders["events"] == {"analytics.orders": {"files": 1, "rows": 3, "score": 1.0}}
    runs = [("orders", "evaluate_quality")]
    assert glue.steps() == runs
    assert [(call["dataQualityEvaluationContext"], call["rows"]) for call in glue.evaluations] == [("orders", 3)] * 2
    expected.assert_orders(shop)
    assert {("orders", "RowsLoaded", 3), ("orders", "HeldFiles", 1)} <= set(shop.metrics())

    assert airflow.run("load_orders")["state"] == "success"

    assert not_successful(airflow.run("load_uriage")) == {"finish": "failed"}
    expected.assert_uriage(shop)
    for feed in ("employees", "consumption"):
        assert not_successful(airflow.run(f"load_{feed}")) == {"quarantine": "skipped", "alert": "skipped"}
    expected.assert_employees(shop)

    assert not_successful(airflow.run("load_store_sales")) == {"quarantine": "skipped", "alert": "skipped"}
    expected.assert_store_sales(shop)

    for summary in ("daily_summary", "daily_consumption"):
        assert not_successful(airflow.run(f"summarize_{summary}")) == {}
    expected.assert_summary(shop)
    expected.assert_consumption(shop)
    assert (len(redshift.transactions), len(athena.jobs)) == (2, 3)

    operate = {"feed": "employees", "delivery": expected.EMPLOYEES}
    for action in ("undo", "release"):
        assert airflow.run("lakegate_operations", action=action, **operate)["state"] == "success"
    expected.assert_employees(shop)

    if engine == "spark":  # with auto, the other feeds' batches are small enough for the worker
        both = ("evaluate_quality", "load")
        runs += [("uriage", "evaluate_quality"), *product(("employees", "consumption"), both)]
        runs += [("store_sales", "evaluate_quality"), *product(["employees"], both)]
    assert glue.steps() == runs
    assert {run["JobRunState"] for run in glue.runs} == {"SUCCEEDED"}
    assert not [key for key in shop.keys("work/") if "/rows/" in key]
    assert not [call for call in front.calls if call.status == 405]  # no list, copy or delete in a table's storage
