"""A live feed's path gains, loses or renames a field."""

import pytest

from tests.support.lake import messages
from tests.support.stores import ONE_SENDER, PATH, codes, contract, land, rows


def senders(lake):
    return {delivery["path"][6:-4]: delivery["sender"] for delivery in lake.files().deliveries}


@pytest.mark.parametrize("mode", ["append", "replace", "replace_date", "merge"])
def test_earlier_deliveries_get_their_senders_with_no_rebuild(lake, mode):
    contract(lake, mode, ONE_SENDER)
    land(lake, "S01_20250301", "A")
    lake.load()
    contract(lake, mode, store_column=False)
    assert lake.run("lint").status == 0
    assert senders(lake) == {"S01_20250301": {"store": "S01"}}

    land(lake, "S02_20250301", "B")
    land(lake, "S01_20250301 copy", "A")
    assert lake.load().outcomes == {"S02_20250301.csv": "loaded", "S01_20250301 copy.csv": "duplicate"}
    assert rows(lake) == ["A", "B"]
    assert len(lake.notifications()) == 3

    contract(lake, mode, key="[sku]" if mode == "merge" else None)
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["S01 A", "S02 B"]
    assert lake.run("verify", "items").status == 0


@pytest.mark.parametrize("mode", ["replace", "replace_date"])
def test_a_rebuild_brings_back_what_another_store_had_replaced(lake, mode):
    contract(lake, mode, ONE_SENDER)
    for name, skus in {"S01_20250301": "A", "S01_20250301_v2": "B", "S02_20250301": "C"}.items():
        land(lake, name, skus)
        lake.load()
    assert rows(lake) == ["C"]

    contract(lake, mode)
    land(lake, "S03_20250301", "D")
    for refused in (lake.run("lint"), lake.load(), lake.run("rebuild", "items", "--from", "2025-03-01")):
        assert refused.status == 2
        assert "items.yaml:3: source.path:" in refused.out + refused.err
        assert "lakegate rebuild items" in refused.out + refused.err
    assert lake.run("rebuild", "items").status == 0
    lake.load()
    assert rows(lake) == ["S01 B", "S02 C", "S03 D"]
    assert lake.run("undo", "items", "S01_20250301_v2.csv").status == 0
    assert rows(lake) == ["S01 A", "S02 C", "S03 D"]
    assert lake.run("verify", "items").status == 0


def test_losing_the_field_needs_a_rebuild_and_an_undo_still_goes_by_store(lake):
    contract(lake, "replace", store_column=False)
    for name, skus in {"S01_20250301": "A", "S02_20250302": "B", "S01_20250303": "C"}.items():
        land(lake, name, skus)
    lake.load()
    contract(lake, "replace", ONE_SENDER)
    assert lake.load().status == 2
    assert lake.run("undo", "items", "S01_20250303.csv").status == 0
    assert rows(lake) == ["A", "B"]
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["B"]


def test_a_renamed_field_keeps_its_senders(lake):
    contract(lake, "replace", store_column=False)
    land(lake, "S01_20250301", "A")
    land(lake, "S02_20250301", "B")
    lake.load()
    contract(lake, "replace", "items/new/{shop}_{date:%Y%m%d}.csv")
    land(lake, "new/S01_20250302", "C")
    assert lake.load().status == 0
    assert rows(lake) == ["B", "C"]


@pytest.mark.parametrize(("mode", "skus"), [("replace", "B"), ("replace_date", "B"), ("append", "A")])
def test_files_whose_paths_show_no_sender_are_never_doubled(lake, mode, skus):
    contract(lake, mode, "items/{date:%Y%m%d}.csv")
    land(lake, "20250301", "A")
    lake.load()
    contract(lake, mode, "items/{store}/{date:%Y%m%d}.csv")
    land(lake, "north/20250301", skus)
    (held,) = lake.load().deliveries
    assert "rebuild FEED --sender store=NAME" in messages(held)

    assert lake.run("rebuild", "items", "--sender", "store=north").status == 0
    lake.run("release", "items", held["id"])
    land(lake, "south/20250301", "C")
    assert lake.load().status == 0
    assert rows(lake) == [f"north {skus}", "south C"]


@pytest.mark.parametrize("mode", ["append", "replace_date"])
def test_parts_of_several_stores_that_were_one_delivery(lake, mode):
    path = "items/{date:%Y%m%d}/{store}/*.csv"
    contract(lake, mode, path.replace("{store}", "*"), source="done: _SUCCESS")
    land(lake, "20250301/S01/1", "A")
    land(lake, "20250301/S02/1", "B")
    lake.land("items/20250301/_SUCCESS", "")
    lake.load()

    contract(lake, mode, path, source="done: _SUCCESS")
    assert lake.load().deliveries == []
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["S01 A", "S02 B"]
    land(lake, "20250301/S02/1", "C")
    lake.land("items/20250301/_SUCCESS", "")
    assert codes(lake.load()) == ["unknown_earlier_sender"]
    assert rows(lake) == ["S01 A", "S02 B"]


def test_earlier_paths_that_split_in_two_ways_stop_the_change(lake):
    contract(lake, "append", "items/*.csv")
    land(lake, "new_york_1", "A")
    lake.load()
    contract(lake, "append", "items/{store}_*.csv")
    for refused in (lake.run("lint"), lake.load(), lake.run("rebuild", "items")):
        assert refused.status and "store new, or as store new_york" in refused.out + refused.err
    contract(lake, "append", "items/{store}_*.csv", expect="[new_york]")
    assert lake.run("rebuild", "items").status == 0
    assert rows(lake) == ["new_york A"]


def test_adopting_takes_senders_from_receipts_that_had_none(lake):
    contract(lake, "replace_date", ONE_SENDER)
    land(lake, "S01_20250301", "A")
    lake.load()
    for file in lake.home.glob("archive/*/ledger/*"):
        file.unlink()
    contract(lake, "replace_date", PATH, store_column=False)
    assert lake.run("adopt", "items").status == 0
    land(lake, "S01_20250301_v2", "B")
    lake.load()
    assert rows(lake) == ["B"]


def test_fields_may_change_places(lake):
    contract(lake, "replace", "items/{region}/{store}/*.csv")
    land(lake, "north/S01/a", "A")
    lake.load()
    contract(lake, "replace", "items/{store}_{region}.csv")
    land(lake, "S01_north", "B")
    lake.load()
    assert rows(lake) == ["S01 B"]


def test_an_old_path_that_fits_the_new_name_by_chance_keeps_its_sender(lake):
    contract(lake, "replace", "items/{store}/stock.csv")
    land(lake, "S01/stock", "A")
    land(lake, "S02/stock", "B")
    lake.load()
    contract(lake, "replace", "items/{store}.csv")
    land(lake, "S02", "C")
    assert (lake.load().status, lake.run("rebuild", "items").status) == (0, 0)
    assert rows(lake) == ["S01 A", "S02 C"]


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_second_field_that_the_old_paths_lack_must_be_given(lake, mode):
    contract(lake, mode)
    land(lake, "S01_20250301", "A")
    land(lake, "S02_20250301", "B")
    lake.load()
    contract(lake, mode, "items/{region}/{store}_{date:%Y%m%d}.csv")
    assert "lakegate rebuild items --sender region=NAME" in lake.load().err
    assert lake.run("rebuild", "items").status == 3
    assert lake.run("rebuild", "items", "--sender", "region=north").status == 0
    land(lake, "north/S01_20250301", "A")
    assert lake.load().outcomes == {"S01_20250301.csv": "duplicate"}
    assert rows(lake) == ["S01 A", "S02 B"]


def test_listing_a_store_keeps_the_spelling_that_its_keys_have(lake):
    contract(lake, "merge")
    land(lake, "s01_20250301", "A")
    lake.load()
    contract(lake, "merge", expect="[S01]")
    land(lake, "S01_20250302", "AB")
    assert (lake.load().status, lake.run("rebuild", "items").status) == (0, 0)
    assert rows(lake) == ["s01 A", "s01 B"]


def test_listing_a_store_may_split_old_paths_anew_and_closing_one_never_does(lake):
    path = "items/{store}_*.csv"
    contract(lake, "replace", path, expect="[york]")
    land(lake, "york_north_1", "A")
    lake.load()
    contract(lake, "replace", path, expect="[york, york_north]")
    land(lake, "york_1", "B")
    assert "it came from store york, and its path now gives store york_north" in lake.load().err
    assert lake.run("rebuild", "items", "--reread").status == 0
    lake.load()
    contract(lake, "replace", path, expect="[york]")
    assert (lake.load().status, lake.run("rebuild", "items").status) == (0, 0)
    assert rows(lake) == ["york B", "york_north A"]


def test_a_feeds_own_name_is_not_taken_for_a_store(lake):
    contract(lake, "replace", "items/stock_{date:%Y%m%d}.csv")
    land(lake, "stock_20250301", "A")
    lake.load()
    contract(lake, "replace", expect="[S01, S02]")
    assert "gives store stock, which source.expect does not list" in lake.load().err
    assert lake.run("rebuild", "items", "--sender", "store=SO1").status == 2
    assert lake.run("rebuild", "items", "--sender", "store=S02").status == 0
    assert lake.run("rebuild", "items", "--sender", "store=S01", "--reread").status == 0
    land(lake, "S01_20250302", "B")
    lake.load()
    assert rows(lake) == ["S01 B"]


def test_a_sender_that_no_delivery_needs_is_refused(lake):
    contract(lake, "append")
    land(lake, "S01_20250301", "A")
    lake.load()
    assert "--sender would do nothing" in lake.run("rebuild", "items", "--sender", "store=S02").err


def test_the_field_frees_the_good_stores_of_a_held_delivery(lake):
    path = "items/{date:%Y%m%d}/{store}/*.csv"
    contract(lake, "append", path.replace("{store}", "*"), source="done: _SUCCESS")
    land(lake, "20250301/S01/1", "A")
    lake.land("items/20250301/S02/1.csv", "wrong\nB\n")
    lake.land("items/20250301/_SUCCESS", "")
    (old,) = lake.load().deliveries
    contract(lake, "append", path, source="done: _SUCCESS")
    lake.load()
    assert rows(lake) == ["S01 A"]
    assert "has parts of several senders, undo it" in lake.run("release", "items", old["id"]).out
