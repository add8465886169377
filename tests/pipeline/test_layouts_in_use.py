"""Every command reads a delivery by its own layout. The cases are model-written."""

import csv
import os
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from lakegate.ledger.delivery import Delivery
from lakegate.pipeline.feed import Feed
from lakegate.project import Project
from tests.support.files.formats import parquet, workbook
from tests.support.lake import faults

SITES = """
    table: test.items
    source: {path: "items/{site}.*"}
    columns: {id: long, kg: "decimal(8,3)", seen: {type: timestamptz, may_be_absent: true}}
    key: [id]
    layouts:
      - {for: {site: [berlin]}, source: {decimal: ",", encoding: cp1252}, columns: {kg: {from: Größe}}}
      - {for: {site: [osaka]}, source: {format: jsonl}, timezone: Asia/Tokyo}
      - {for: {site: [oslo]}, source: {format: xml, record: r}, columns: {id: {from: "@id"}}}
      - {for: {site: [lima]}, source: {format: excel}}
      - {for: {site: [pune]}, source: {format: parquet}}
      - {for: {site: [rome, turin]}, columns: {kg: {from: [peso, massa]}}}
"""
DATES = """
    table: test.items
    timezone: {timezone}
    source: {{path: "items/{name}.csv"}}
    columns: {{id: long, paid_on: {{type: date, format: "%d/%m/%Y"}}}}
    layouts: [{{until: {until}, columns: {{paid_on: {{format: "%m/%d/%Y"}}}}}}]
"""
DATED = DATES.format(timezone="UTC", name="{date}", until="2025-03-31")


def paid_on(lake):
    return [row["paid_on"] for row in lake.query("SELECT paid_on FROM items ORDER BY id")]


def test_one_batch_has_every_format_and_second_passes(lake):
    lake.contract(SITES)
    files = {
        "berlin.csv": "id;Größe\n1;1.250\n".encode("cp1252"),
        "leeds.csv": "id,kg,seen\n2,1.250,2025-01-01 09:00\n",
        "osaka.jsonl": '{"id": 3, "kg": 2.5, "seen": "2025-01-01 09:00"}\n',
        "oslo.xml": '<a><r id="4"><kg>1.250</kg></r></a>',
        "lima.xlsx": workbook([["id", "kg"], [5, 0.5]]),
        "pune.parquet": parquet({"id": [6], "kg": [0.25]}),
        "rome.csv": "id;peso\n7;1.250\n8;0,5\n",
        "turin.csv": "id;massa\n9;1.250\n10;0.5\n",
        "paris.csv": "id;kg\n11;1.250\n12;0,5\n",
    }
    for name, content in files.items():
        lake.land(f"items/{name}", content)
    for command in ("load", "rebuild"):
        assert lake.run(command, "items").status == 0
        rows = lake.query("SELECT kg::DOUBLE AS kg, epoch(seen) % 86400 / 3600 AS hour FROM items ORDER BY id")
        assert [row["kg"] for row in rows] == [1250, 1.25, 2.5, 1.25, 0.5, 0.25, 1250, 0.5, 1.25, 0.5, 1250, 0.5]
        assert [row["hour"] for row in rows[1:3]] == [9, 0]


def test_a_header_has_several_names(lake):
    lake.contract("{table: test.items, source: {path: items/*.csv}, columns: {id: {type: long, from: [Ref, No]}}}")
    for name, content in {"a": "Ref\n1\n", "b": "No\n2\n", "c": "No,Ref\n3,4\n"}.items():
        lake.land(f"items/{name}.csv", content)
    assert lake.load().outcomes == {"a.csv": "loaded", "b.csv": "loaded", "c.csv": "held"}
    assert lake.ids() == [1, 2]


def test_a_date_format_changes_on_a_day(lake):
    lake.contract(DATED)
    lake.land("items/2025-03-31.csv", "id,paid_on\n1,03/04/2025\n")
    lake.land("items/2025-04-01.csv", "id,paid_on\n2,03/04/2025\n")
    for command in ("load", "rebuild"):
        assert lake.run(command, "items").status == 0
        assert paid_on(lake) == ["2025-03-04", "2025-04-03"]


def test_check_why_and_release_go_by_the_layout(lake):
    lake.contract(DATED + "    rules: Rules = [RowCount > 1]\n")
    file = lake.write("elsewhere.csv", "id,paid_on\n1,03/04/2025\n2,25/04/2025\n")
    (checked,) = lake.run("check", "items", file, "--date", "2025-03-31", "--json").deliveries
    assert (checked["preview"][0]["paid_on"], faults(checked)) == ("2025-03-04", [("paid_on", 1, [2])])

    lake.land("items/2025-03-01.csv", file.read_text())
    lake.land("items/2025-03-02.csv", "id,paid_on\n3,03/04/2025\n")
    assert lake.load().status == 3
    lake.run("why", "items", "2025-03-01.csv", "--rows", lake.root / "rows.csv")
    assert [row["id"] for row in csv.DictReader((lake.root / "rows.csv").read_text().splitlines())] == ["2"]
    assert lake.run("release", "items", "2025-03-02.csv", "--force", "--reason", "a quiet day").status == 0
    assert paid_on(lake) == ["2025-03-04"]


def test_a_layout_may_work_a_column_out_from_its_own(lake):
    lake.contract("""
        table: test.items
        source: {path: "items/{site}.csv"}
        columns: {id: long, kg: "decimal(8,3)"}
        layouts: [{for: {site: oslo}, columns: {grams: {type: int, keep: false}, kg: {sql: grams / 1000}}}]
    """)
    lake.land("items/oslo.csv", "id,grams\n1,1250\n")
    lake.land("items/leeds.csv", "id,kg\n2,0.5\n")
    assert lake.load().status == 0
    assert lake.query("SELECT kg FROM items ORDER BY id") == [{"kg": "1.250"}, {"kg": "0.500"}]


def seen_at(moment):
    clock = mock.Mock(wraps=datetime, now=lambda zone: moment)
    return mock.patch("lakegate.pipeline.archive.datetime", clock)


@pytest.fixture
def undated(lake):
    """Two files of one day in UTC, with Tokyo's midnight between them. The first is then touched."""
    evening = datetime.now(UTC).replace(hour=14) - timedelta(days=3)
    lake.contract(DATES.format(timezone="Asia/Tokyo", name="*", until=evening.date()))
    for id_, name in enumerate("ab"):
        lake.land(f"items/{name}.csv", f"id,paid_on\n{id_},03/04/2025\n")
        with seen_at(evening + timedelta(hours=id_)):
            assert lake.load().status == 0
    file = lake.home / "landing/items/a.csv"
    os.utime(file, (file.stat().st_mtime + 60,) * 2)
    assert lake.load().status == 0
    assert sorted(delivery["repeats"] for delivery in lake.files().deliveries) == [0, 1]
    return file


def test_an_undated_file_keeps_the_layout_of_its_first_sight(lake, undated):
    assert paid_on(lake) == ["2025-03-04", "2025-04-03"]
    for command in (
        ["rebuild", "items"],
        ["undo", "items", "a.csv"],
        ["release", "items", "a.csv"],
        ["rebuild", "items"],
    ):
        assert lake.run(*command).status == 0
    assert paid_on(lake) == ["2025-03-04", "2025-04-03"]


def test_an_entry_of_format_1_goes_by_its_first_verdict(lake, undated):
    feed = Feed.open(Project.find(), "items")
    entry = feed.read_ledger().find("a.csv")
    stored = entry.model_dump(exclude={"first_seen_at"})  # Its `seen_at` is that of the touch, days later.
    stored["history"][0]["at"] = entry.first_sight
    (file,) = feed.inputs(Delivery(**stored).arrival)
    assert file.reading is feed.contract.layout_readings[0]


def test_check_judges_a_known_file_by_the_layout_of_its_first_sight(lake, undated):
    (checked,) = lake.run("check", "items", undated, "--json").deliveries
    assert checked["preview"] == [{"id": 0, "paid_on": "2025-03-04"}]


def test_a_report_names_the_layout(lake):
    lake.contract(DATED)
    for id_, day in enumerate(["2025-03-31", "2025-04-01"]):
        lake.land(f"items/{day}.csv", f"id,paid_on\n{id_},25/04/2025\n")
    assert [delivery["layout"] for delivery in lake.load().deliveries] == ["until 2025-03-31", None]
    assert "Layout: until 2025-03-31" in lake.run("why", "items", "2025-03-31.csv").out
