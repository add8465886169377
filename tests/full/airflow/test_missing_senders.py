"""Ranged runs, backfills and the sweep, in a feed with several senders."""

from tests.support.dag_runs import told_missing
from tests.support.lake import items, stores
from tests.support.scene import daily


def test_a_backfill_misses_a_sender_on_the_feeds_first_date(lake, airflow):
    lake.contract(stores(2) + "\n    schedule: {cron: 0 7 * * *}")
    for day, name in enumerate(["S01_20250401", "S01_20250402", "S02_20250402"]):
        lake.land(f"items/{name}.csv", items(day))
    assert airflow.run("load_items", from_="2025-04-01", to="2025-04-02")["tasks"]["finish"] == "failed"
    assert told_missing(lake) == [{"2025-04-01": ["S02"]}]


def test_ranges_and_backfills_miss_an_added_sender_only_since_it_began(lake, airflow):
    lake.contract(stores(1))
    lake.land("items/S01_20250331.csv", items())
    lake.load()
    lake.contract(stores(4) + "\n    schedule: {cron: 0 7 * * *}")
    for store, days in {"S01": (1, 2, 3, 4), "S02": (1, 3, 4), "S03": (3, 4)}.items():  # S04 never comes
        for day in days:
            lake.land(f"items/{store}_2025040{day}.csv", items(day))
    assert airflow("run_as", "backfill", "load_items", "2025-04-01T07:00Z")["state"] == "success"
    assert lake.ids() == [1, 1]

    lake.run("undo", "items", "items/S01_20250401.csv")
    assert airflow.run("load_items", from_="2025-04-01", to="2025-04-04")["tasks"]["finish"] == "failed"
    assert told_missing(lake) == [{"2025-04-02": ["S02"], "2025-04-04": ["S04"]}]
    assert "2025-04-01 has no rows from S01. items/S01_20250401.csv is undone" in lake.notifications()[-1]["message"]

    lake.land("items/S04_20250405.csv", items(5))  # it begins later, but has been reported
    assert airflow("run_as", "backfill", "load_items", "2025-04-04T07:00Z")["tasks"]["finish"] == "failed"
    assert len(told_missing(lake)) == 1


def test_the_sweep_names_those_missing_in_place_of_a_run_that_broke(lake, airflow, sweep):
    contract, day = daily("items", "1s", stores(3))
    lake.contract(contract)
    lake.land(f"items/S02_{day}.csv", items(2))
    airflow("between_ticks")
    assert ("landing/items" in sweep(), told_missing(lake)) == (True, [])  # what has come loads first
    lake.load()
    sweep()
    sweep()
    assert [list(senders.values()) for senders in told_missing(lake)] == [[["S01", "S03"]]]
