"""Tests that `make test` runs on DuckDB, here on Spark. They are those in which the engine has the most to do."""

import pytest

from tests.decisions import test_deliveries as deliveries
from tests.decisions import test_precedence as precedence
from tests.decisions import test_senders as senders
from tests.iceberg import test_tables as tables
from tests.operations import test_corrections as corrections
from tests.operations import test_reread as reread
from tests.operations import test_upkeep as upkeep
from tests.pipeline import test_week as week
from tests.quality import test_rules as rules
from tests.staging import test_conventions as conventions
from tests.staging import test_derived_columns as derived
from tests.staging import test_path_columns as path_columns
from tests.support.local_spark import every_feed_on

SUITE = [
    deliveries.test_passing_files_share_one_commit_and_a_bad_one_blocks_none,
    deliveries.test_a_key_belongs_to_the_first_file_that_loads,
    tables.test_safe_changes_evolve_the_table_in_the_loads_commit,
    tables.test_files_of_other_writers_count_in_queries_and_key_checks,
    corrections.test_rows_that_tie_and_differ_or_lack_their_version_hold_the_file,
    corrections.test_rewrites_keep_other_engines_deletes_and_columns,
    corrections.test_merge_and_undo_after_a_key_is_renamed_and_widened,
    corrections.test_an_undo_that_would_repeat_a_key_names_the_delivery_in_the_way,
    corrections.test_a_stale_copy_of_overwritten_rows_is_held,
    upkeep.test_rebuild_never_bends_a_value_that_another_writer_stored,
    upkeep.test_a_file_that_the_tables_former_writer_loaded_is_not_loaded_again,
    precedence.test_a_finished_upload_mends_a_start_that_another_run_committed_meanwhile,
    precedence.test_names_count_where_order_by_ties_and_rows_differ,
    senders.test_a_correction_and_its_undo_touch_one_store,
    senders.test_a_key_stays_unique_across_stores,
    senders.test_an_unexpected_store_loads_once_it_is_listed,
    senders.test_parts_and_markers_are_each_stores_own,
    reread.test_an_edited_format_swaps_no_day_and_month,
    reread.test_what_counts_as_a_change,
    rules.test_the_key_check_does_not_hide_a_repeated_partial_key,
    conventions.test_each_part_of_a_delivery_decides_only_itself,
    path_columns.test_the_date_suits_each_type_however_the_path_writes_it,
    path_columns.test_a_field_that_does_not_fit_holds_the_file_even_without_rows,
    derived.test_each_layout_works_its_columns_out_in_its_own_way,
    derived.test_failing_rows_are_reported_for_each_file_with_their_causes,
    derived.test_results_are_duckdbs_in_the_feeds_zone,
    derived.test_a_column_that_is_not_kept_is_judged_and_stored_nowhere,
    week.test_9_cp932_with_a_title_and_a_quoted_line_break,
]
globals().update({test.__name__: test for test in SUITE})


@pytest.fixture(autouse=True)
def on_spark(lake):
    lake.contract()  # which test_deliveries.py takes for granted
    with every_feed_on("spark"):
        yield
