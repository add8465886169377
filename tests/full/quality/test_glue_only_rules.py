"""Rules that only Glue can evaluate, inside its job."""

import pytest

from lakegate.decisions.request import Release
from lakegate.errors import LakegateError
from lakegate.operations.release import plan_release
from tests.support.columns import contract
from tests.support.lake import ITEMS, items
from tests.support.stand_ins import glue_libraries
from tests.support.stand_ins.glue import use_glue

ANOMALY = "    rules: Rules = [DetectAnomalies RowCount]\n"


def judged(new_worker, manifest=None):
    return new_worker("evaluate_quality", new_worker("stage", manifest).finish().manifest).finish()


def on_glue(lake, rules):
    lake.contract()
    glue = use_glue(lake, engine="auto")  # which keeps other feeds' small batches on the worker
    lake.contract(ITEMS + rules)
    return glue


def test_glue_judges_java_patterns_and_spark_functions(new_worker, aws_lake):
    rules = 'ColumnValues "name" matches "(?!test).*", CustomSql "select percentile(id, 0.5) as p from primary" < 100'
    on_glue(aws_lake, f"    rules: |\n      Rules = [{rules}]\n")
    for name, rows in {"a": "1,real\n", "b": "2,test\n", "c": "300,real\n", "d": ""}.items():
        aws_lake.land(f"items/{name}.csv", f"id,name\n{rows}")
    result = judged(new_worker)
    verdicts = [[rule.result for rule in found.rules] for found in result.manifest.findings.values()]
    assert verdicts == [["PASS", "PASS"], ["FAIL", "PASS"], ["PASS", "FAIL"], ["ERROR", "ERROR"]]
    assert list(result.outcomes.values()) == ["loaded", "held", "held", "held"]


def test_an_anomaly_holds_its_file_though_glue_would_pass_it_the_second_time(new_worker, aws_lake):
    glue = on_glue(aws_lake, ANOMALY)
    for name, ids in {"a": [1], "b": [2], "c": [3], "d": range(10, 20)}.items():
        aws_lake.land(f"items/{name}.csv", items(*ids))
    feed = new_worker().context["feed"]
    assert list(judged(new_worker).outcomes.values()) == ["loaded", "loaded", "loaded", "held"]

    aws_lake.land("items/sent_again.csv", items(*range(10, 20)))  # the same bytes, as a retry would show them
    assert judged(new_worker).outcomes["items/sent_again.csv"] == "held"
    (feed.work / "anomalies").clear()  # as `maintain` does after some days
    release = plan_release(feed, "d.csv", Release(by="dana"))
    assert judged(new_worker, release).outcomes == {"items/d.csv": "held"}
    assert [call["rows"] for call in glue.evaluations].count(10) == 1


@pytest.mark.parametrize(
    "outcome", [("Rule_1", "Passed", None, {}), ('DetectAnomalies "RowCount"', "Error", "no model", {})]
)
def test_without_a_verdict_the_file_is_held_and_glue_is_not_asked_twice(new_worker, aws_lake, monkeypatch, outcome):
    glue = on_glue(aws_lake, ANOMALY)
    monkeypatch.setattr(glue_libraries, "detect_anomalies", lambda *_: outcome)
    aws_lake.land("items/a.csv", items(1))
    feed, result = new_worker().context["feed"], judged(new_worker)
    (found,) = result.manifest.findings.values()
    assert result.outcomes == {"items/a.csv": "held"}
    assert "Glue was asked and gave no verdict" in found.problems[0].message

    (feed.work / "anomalies").clear()
    release = plan_release(feed, "a.csv", Release(by="dana"))
    assert (judged(new_worker, release).outcomes, len(glue.evaluations)) == ({"items/a.csv": "held"}, 1)


def test_nor_if_the_job_died_with_the_answer(new_worker, aws_lake, monkeypatch):
    def die(*_):
        raise RuntimeError("lost an executor")

    glue = on_glue(aws_lake, ANOMALY)
    aws_lake.land("items/a.csv", items(1))
    worker = new_worker()
    with monkeypatch.context() as patch, pytest.raises(LakegateError, match="lost an executor"):
        patch.setattr(glue_libraries, "detect_anomalies", die)
        worker.finish()
    assert (worker.finish().outcomes, len(glue.evaluations)) == ({"items/a.csv": "held"}, 1)


def test_a_java_pattern_beside_a_reference_reaches_glue(new_worker, aws_lake):
    aws_lake.contract(ITEMS.replace("items", "other"), "other")
    aws_lake.land("other/a.csv", items(1, 2))
    aws_lake.load("other")
    query = "select count(*) as n from primary p join o on p.id = o.id where p.name rlike '^(?!real)'"
    on_glue(aws_lake, f'    references: {{o: test.other}}\n    rules: |\n      Rules = [CustomSql "{query}" = 0]\n')
    for name, rows in {"a": "1,real\n", "b": "2,test\n"}.items():
        aws_lake.land(f"items/{name}.csv", f"id,name\n{rows}")
    found = judged(new_worker).manifest.findings.values()
    assert [findings.rules[0].result for findings in found] == ["PASS", "FAIL"]


def test_glue_sees_columns_that_are_not_kept(new_worker, aws_lake):
    on_glue(aws_lake, "")
    columns = {"id": "int", "name": {"type": "string", "keep": False}, "unused": {"type": "int", "keep": False}}
    contract(aws_lake, columns, "items/*.csv", rules='Rules = [ColumnValues "name" matches "(?!test).*"]')
    aws_lake.land("items/a.csv", "id,name,unused\n1,real,0\n")
    aws_lake.land("items/b.csv", "id,name,unused\n2,test,0\n")
    assert list(judged(new_worker).outcomes.values()) == ["loaded", "held"]


def test_each_store_is_compared_with_its_own_past(new_worker, aws_lake):
    on_glue(aws_lake, ANOMALY)
    aws_lake.contract(ITEMS.replace("items/*.csv", "items/{store}/*.csv") + ANOMALY)
    files = {"small/a": [1], "small/b": [2], "small/c": [3], "big/a": range(10, 20), "small/d": range(20, 30)}
    for name, ids in files.items():
        aws_lake.land(f"items/{name}.csv", items(*ids))
    assert list(judged(new_worker).outcomes.values()) == ["loaded"] * 4 + ["held"]
