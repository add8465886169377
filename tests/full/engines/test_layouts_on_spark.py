"""Layouts give the same rows on Spark, whose tasks get their readings pickled."""

import pytest

from tests.operations import test_offered_layouts as offers
from tests.pipeline import test_layouts_in_use as layouts
from tests.support.layouts import check_that_pasting_keeps_the_values
from tests.support.local_spark import every_feed_on

SUITE = [
    layouts.test_one_batch_has_every_format_and_second_passes,
    layouts.test_a_date_format_changes_on_a_day,
    layouts.test_a_header_has_several_names,
    layouts.test_a_layout_may_work_a_column_out_from_its_own,
    offers.test_one_offer_covers_the_files_that_fail_and_those_that_would_change,
]
globals().update({test.__name__: test for test in SUITE})


@pytest.fixture(autouse=True)
def on_spark():
    with every_feed_on("spark"):
        yield


def test_layouts_stay_apart_in_the_pieces_that_other_tasks_check(lake, monkeypatch):
    monkeypatch.setattr("lakegate.staging.passes.PIECES_IN_MEMORY", 1 << 40)  # all but a task's first batch
    layouts.test_one_batch_has_every_format_and_second_passes(lake)


def test_the_offered_layouts_keep_the_values(lake):
    assert check_that_pasting_keeps_the_values(lake, 0)
