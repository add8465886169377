"""The runs of a feed with several senders. tests/full has the wait on a running Airflow."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

from tests.support.dag_runs import not_successful, told_missing
from tests.support.lake import items, stores

SALES = """
    table: test.items
    source:
      path: items/{store}_{date:%Y%m%d}*.csv
      decimal: "."
      expect: {store: [S01, S02, S03]}
    mode: replace_date
    on_change: replace
    columns:
      store: {type: string, from: "{store}"}
      side: {type: string, keep: false}
      amount: {type: "decimal(8,2)", keep: false}
      signed: {type: "decimal(8,2)", sql: "CASE side WHEN 'D' THEN -amount ELSE amount END"}
      paid_on: {type: date, format: "%d/%m/%Y"}
    layouts:
      - {until: 2025-03-31, columns: {paid_on: {format: "%m/%d/%Y"}}}
      - {for: {store: [S02]}, source: {decimal: ","}, columns: {amount: {from: Betrag}}}
"""


def test_each_store_is_read_by_its_layout_and_replaces_or_holds_no_other(lake, airflow):
    def rows():
        found = lake.table().scan(selected_fields=("store", "paid_on", "signed")).to_arrow().to_pylist()
        return sorted((row["store"], row["paid_on"], row["signed"]) for row in found)

    lake.contract(SALES)
    for name, row in {
        "S01_20250331": "C,1",
        "S01_20250401": "C,2",
        "S03_20250401": "C,x",
        "SO3_20250401": "C,4",
    }.items():
        lake.land(f"items/{name}.csv", f"side,amount,paid_on\n{row},03/04/2025\n")
    lake.land("items/S02_20250401.csv", "side;Betrag;paid_on\nD;1.250,50;03/04/2025\n")
    assert not_successful(airflow.run("load_items")) == {"finish": "failed"}
    held = {d["path"]: d["problems"][0]["code"] for d in lake.files().deliveries if d["outcome"] == "held"}
    assert (len(held), held["items/SO3_20250401.csv"]) == (2, "unexpected_sender")

    lake.land("items/S01_20250401_v2.csv", "side,amount,paid_on\nD,5,03/04/2025\n")
    assert airflow.run("load_items")["state"] == "success"
    march, april = date(2025, 3, 4), date(2025, 4, 3)
    assert rows() == [("S01", march, 1), ("S01", april, -5), ("S02", april, Decimal("-1250.50"))]


def test_a_scheduled_run_waits_for_all_and_names_those_missing_once(lake, airflow, sweep):
    now = datetime.now(UTC)
    day, due = now.date() - timedelta(days=1), now - timedelta(minutes=1)

    def run(seconds, late=()):
        """With so many seconds of its wait left."""
        began = datetime.now(UTC) - timedelta(hours=1) + timedelta(seconds=seconds)
        lag = (began.date() - day).days
        lake.contract(stores(4) + f"\n    schedule: {{cron: {due.minute} {due.hour} * * *, lag_days: {lag}, wait: 1h}}")
        files = [(str(lake.home / f"landing/items/S0{i}_{day:%Y%m%d}.csv"), items(i)) for i in late]
        return airflow("run_as", "scheduled", "load_items", began.isoformat(), files)

    lake.contract(stores(4))
    gone = lake.land(f"items/S01_{day:%Y%m%d}.csv", items(1))
    lake.load()
    gone.unlink()
    lake.land(f"items/S02_{day:%Y%m%d}.csv", items(2))
    assert (not_successful(run(0))["finish"], lake.ids()) == ("failed", [1, 2])
    assert told_missing(lake) == [{str(day): ["S03", "S04"]}]

    lake.land(f"items/S03_{day:%Y%m%d}.csv", items(3))
    assert "landing/items" in sweep()
    waited = run(600, late=[4])
    assert (waited["state"], waited["waits"], lake.ids()) == ("success", [{"landed": True}], [1, 2, 3, 4])
    assert [note["subject"] for note in lake.notifications() if "PASSED" not in note["subject"]] == ["File MISSING"]
