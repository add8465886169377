"""Each sender's deliveries are compared with its own, and with no other's."""

import os

import pytest

import lakegate
from tests.support.lake import messages
from tests.support.other_engines import insert
from tests.support.stores import codes, contract, land, rows, sales


@pytest.mark.parametrize("mode", ["append", "replace", "replace_date", "merge"])
def test_equal_files_of_two_stores_both_load_and_a_stores_own_copy_does_not(lake, mode):
    contract(lake, mode)
    land(lake, "S01_20250301", "A")
    land(lake, "S02_20250301", "A")
    assert set(lake.load().outcomes.values()) == {"loaded"}
    land(lake, "S02_20250301 copy", "A")
    (copy,) = lake.load().deliveries
    assert (copy["outcome"], copy["sender"]) == ("duplicate", {"store": "S02"})
    assert rows(lake) == ["S01 A", "S02 A"]


@pytest.mark.parametrize("mode", ["replace", "replace_date"])
def test_a_correction_and_its_undo_touch_one_store(lake, mode):
    contract(lake, mode)
    land(lake, "S01_20250301", "ABCDEF")
    land(lake, "S02_20250301", "G")  # far smaller than S01's, which is no concern
    lake.load()
    land(lake, "S02_20250301_v2", "H")
    assert lake.load().status == 0
    assert rows(lake)[5:] == ["S01 F", "S02 H"]
    land(lake, "S01_20250301_v2", "A")
    assert codes(lake.load()) == ["too_few_rows"]
    assert lake.run("undo", "items", "S02_20250301_v2.csv").status == 0
    assert rows(lake)[5:] == ["S01 F", "S02 G"]
    assert lake.run("verify", "items").status == 0


def test_a_late_snapshot_is_outranked_only_by_its_own_stores(lake):
    contract(lake, "replace")
    land(lake, "S01_20250305", "A")
    lake.load()
    land(lake, "S01_20250301", "B")
    land(lake, "S02_20250301", "C")
    assert lake.load().outcomes == {"S01_20250301.csv": "superseded", "S02_20250301.csv": "loaded"}


def test_a_copy_of_another_stores_held_file_is_judged_on_its_own(lake):
    contract(lake, "append", expect="[S01]")
    land(lake, "S09_20250301", "A")
    land(lake, "S01_20250301", "A")
    assert lake.load().outcomes == {"S09_20250301.csv": "held", "S01_20250301.csv": "loaded"}


@pytest.mark.parametrize("mode", ["append", "replace", "replace_date"])
def test_a_key_stays_unique_across_stores(lake, mode):
    contract(lake, mode, key="[sku]")
    land(lake, "S01_20250301", "A")
    lake.load()
    land(lake, "S02_20250301", "AB")
    (held,) = lake.load().deliveries
    assert 'add a column with `from: "{store}"` to `key`' in messages(held)
    assert rows(lake) == ["S01 A"]


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize("together", [True, False])
def test_dynamic_rules_look_back_on_the_same_store(lake, mode, together):
    contract(lake, mode, more="rules: Rules = [RowCount > avg(last(2)) * 0.7]", key="[]")
    for day, (big, small) in enumerate([("ABCDEFGHIJ", "A"), ("BCDEFGHIJK", "B"), ("CDEFGH", "C")], 1):
        land(lake, f"big_2025030{day}", big)
        land(lake, f"small_2025030{day}", small)
        if not together:
            lake.load()
    lake.load()
    assert [name for name, outcome in lake.files().outcomes.items() if outcome == "held"] == ["big_20250303.csv"]
    lake.run("undo", "items", "big_20250303.csv")
    assert lake.run("rebuild", "items").status == 0


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_dates_in_names_are_compared_within_a_store(lake, mode):
    contract(lake, mode, path="items/{store}/*.csv", key="[sku]" if mode == "merge" else "[]")
    land(lake, "S01/2025-03-05", "A")
    lake.load()
    land(lake, "S02/2025-03-01", "AB")
    assert lake.load().status == 0
    land(lake, "S02/2025-02-01", "BC")
    assert codes(lake.load()) == ["name_out_of_order"]


def test_parts_and_markers_are_each_stores_own(lake):
    contract(lake, "replace_date", path="items/{date:%Y%m%d}/{store}_*.csv", source='done: "{store}.done"')
    for name, skus in {"S01_1": "A", "S01_2": "B", "S02_1": "A"}.items():
        land(lake, f"20250301/{name}", skus)
    lake.land("items/20250301/s01.DONE", "")
    result = lake.load()
    assert [(d["path"], len(d["parts"])) for d in result.deliveries] == [("items/20250301/S01_*.csv", 2)]
    assert "items/20250301/S02_*.csv is waiting" in result.err and not result.json["unclaimed"]
    lake.land("items/20250301/S02.done", "")
    assert lake.load().outcomes == {"S02_*.csv": "loaded"}
    assert rows(lake) == ["S01 A", "S01 B", "S02 A"]


@pytest.mark.parametrize(("expect", "spelled"), [(None, "s01"), ("[S01]", "S01")])
@pytest.mark.parametrize("mode", ["replace_date", "merge"])
def test_letter_case_makes_no_other_store(lake, mode, expect, spelled):
    contract(lake, mode, expect=expect)
    land(lake, "s01_20250301", "A")
    lake.load()
    land(lake, "S01_20250301_v2", "AB")
    lake.load()
    assert rows(lake) == [f"{spelled} A", f"{spelled} B"]
    assert lake.run("rebuild", "items").status == 0


def test_a_store_that_loses_its_leading_zero_is_held(lake):
    contract(lake, "replace_date")
    land(lake, "01_20250301", "A")
    land(lake, "1_20250301", "B")
    assert codes(lake.load()) == ["similar_sender"]
    assert lake.run("release", "items", "1_20250301.csv", "--force", "--reason", "two stores").status == 0
    land(lake, "1_20250302", "C")
    assert lake.load().status == 0


def test_an_unexpected_store_loads_once_it_is_listed(lake):
    contract(lake, "append", expect="[S01, S02]")
    land(lake, "s03_20250301", "A")
    (held,) = lake.load().deliveries
    assert "source.expect does not list the store 's03'" in messages(held)
    contract(lake, "append", expect="[S01, S03]")
    assert lake.run("release", "items", held["id"]).status == 0
    assert rows(lake) == ["S03 A"]

    contract(lake, "append", expect="[S01]")  # a store that has closed keeps its past
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["S03 A"]


def test_a_path_that_splits_in_two_ways_is_held_until_the_contract_settles_it(lake):
    contract(lake, "replace", path="items/{store}_*.csv")
    land(lake, "new_york_1", "A")
    land(lake, "new_jersey_1", "B")
    result = lake.load()
    assert codes(result) == ["ambiguous_sender"] * 2
    assert "store new, or as store new_york" in messages(result.deliveries[0])
    contract(lake, "replace", path="items/{store}_*.csv", expect="[new_york, new_jersey]")
    for delivery in result.deliveries:
        assert lake.run("release", "items", delivery["id"]).status == 0
    assert rows(lake) == ["new_jersey B", "new_york A"]


def test_a_named_file_needs_a_sender_that_is_no_guess(lake):
    contract(lake, "replace", path="items/{store}/*.csv")
    file = lake.write("Downloads/stock.csv", sales("A"))
    for command in ("load", "check"):
        refused = lake.run(command, "items", file)
        assert refused.status == 2 and "Give --sender store=NAME" in refused.err
    assert lake.run("load", "items", file, "--sender", "shop=S01").status == 2
    assert lake.load("items", file, "--sender", "store=S01").status == 0
    (second,) = lakegate.Lake().load("items", file, sender={"store": "S02"})
    assert (second.outcome, second.sender) == ("loaded", {"store": "S02"})
    assert lake.load("items", lake.write("mail/S02/new.csv", sales("B"))).status == 0  # a known store's folder
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["S01 A", "S02 B"]


def test_a_named_file_shows_its_sender_in_its_name(lake):
    contract(lake, "append", path="items/{store}/{store}_{date:%Y%m%d}.csv")
    (loaded,) = lake.load("items", lake.write("Downloads/S01_20250301.csv", sales("A"))).deliveries
    assert (loaded["sender"], loaded["business_date"]) == ({"store": "S01"}, "2025-03-01")


def test_a_senders_text_stays_text(lake):
    contract(lake, "replace_date")
    land(lake, "O'Neil {x} %d *_20250301", "A")
    land(lake, os.fsdecode(b"\xff_20250301"), "B")
    assert lake.load().status == 0
    assert lake.load().deliveries == []
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["O'Neil {x} %d * A", "\\xff B"]


def test_a_stores_snapshot_leaves_other_writers_rows(lake):
    contract(lake, "replace", key="[]")
    land(lake, "S01_20250301", "A")
    lake.load()
    insert(lake.table(), {"store": "HQ", "sku": "Z"})
    land(lake, "S01_20250302", "B")
    lake.load()
    assert rows(lake) == ["HQ Z", "S01 B"]


PARTS = "items/{date:%Y%m%d}/{store}/*.csv"


def test_parts_under_another_spelling_take_the_place_of_the_first(lake):
    contract(lake, "append", PARTS, source="done: _SUCCESS")
    first = land(lake, "20250301/s01/run1", "A")
    lake.land("items/20250301/_SUCCESS", "")
    lake.load()
    first.unlink()
    land(lake, "20250301/S01/run2", "AB")
    lake.land("items/20250301/_SUCCESS", "")
    lake.load()
    assert rows(lake) == ["s01 A", "s01 B"]
    assert lake.run("undo", "items", "items/20250301/S01/*.csv").status == 0
    assert rows(lake) == ["s01 A"]


def test_any_part_may_put_the_sender_in_doubt(lake):
    contract(lake, "append", "items/{date:%Y%m%d}/{store}_*.csv", source="done: _SUCCESS")
    land(lake, "20250301/york_1", "A")
    land(lake, "20250301/york_north_1", "B")
    lake.land("items/20250301/_SUCCESS", "")
    assert codes(lake.load()) == ["ambiguous_sender"]


@pytest.mark.parametrize(("marker", "outcome"), [("_SUCCESS", "held"), ("S01/_SUCCESS", "loaded")])
def test_only_a_stores_own_marker_says_that_a_part_is_meant_to_go(lake, marker, outcome):
    contract(lake, "replace_date", PARTS, source="done: _SUCCESS")
    land(lake, "20250301/S01/1", "AB")
    expiring = land(lake, "20250301/S01/2", "C")
    lake.land(f"items/20250301/{marker}", "")
    lake.load()
    expiring.unlink()
    lake.land(f"items/20250301/{marker}", "")
    assert lake.load().outcomes == {"*.csv": outcome}


def test_a_landed_file_keeps_the_sender_that_a_person_gave_it(lake):
    contract(lake, "append")
    assert lake.load("items", land(lake, "SO2_20250301", "A"), "--sender", "store=S02").status == 0
    land(lake, "SO2_20250301", "A")
    assert lake.load().deliveries == []
    land(lake, "SO2_20250301", "B")
    lake.load()
    assert rows(lake) == ["S02 B"]


def test_expect_tells_a_stores_number_from_a_date(lake):
    contract(lake, "append", "items/{store}_{date:%y%m%d}*.csv", expect="[shop_250101]")
    land(lake, "shop_250101_250301", "A")
    (loaded,) = lake.load().deliveries
    assert (loaded["sender"], loaded["business_date"]) == ({"store": "shop_250101"}, "2025-03-01")
