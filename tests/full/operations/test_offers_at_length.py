"""The layouts that a refused rebuild offers: after many random edits, and in Airflow."""

import pytest

from tests.support.lake import DATED, items
from tests.support.layouts import check_that_pasting_keeps_the_values


@pytest.mark.parametrize("seed", range(100, 160))
def test_the_offered_layouts_keep_the_values(lake, seed):
    check_that_pasting_keeps_the_values(lake, seed)


def test_the_operations_dag_passes_the_offer_on(lake, airflow):
    lake.contract(DATED)
    lake.land("items/20250301.csv", items(1))
    lake.load()
    lake.contract(DATED.replace("name: string", "name: {type: string, from: title}"))
    assert airflow.run("lakegate_operations", feed="items", action="rebuild")["state"] == "failed"
    assert "- {until: 2025-03-01, columns: {name: {from: name}}}" in lake.notifications()[-1]["message"]
