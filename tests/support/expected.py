"""The right results for the shipped samples, however they were loaded."""

import json
from datetime import date, datetime
from decimal import Decimal

from tests.support.lake import SAMPLES, faults

GOOD_ORDERS, BAD_ORDERS = "raw/orders/good_orders.csv", "raw/orders/bad_orders.csv"
GOOD_URIAGE, BAD_URIAGE = "raw/uriage/uriage_20250401.csv", "raw/uriage/uriage_20250402.csv"
EMPLOYEES = "files/employees/employees.csv"
CONSUMPTION = [f"xml/consumption/{day}/consumption.xml" for day in ("20240115", "20240116")]
STORE_SALES = sorted(file.relative_to(SAMPLES).as_posix() for file in SAMPLES.glob("raw/store_sales/*"))


def assert_orders(lake):
    rows = lake.table("analytics.orders").scan().to_arrow().sort_by("order_id")
    assert rows["order_id"].to_pylist() == [2001, 2002, 2003]
    assert sum(rows["total_amount"].to_pylist()) == Decimal("1459.84")
    assert rows["source_row"].to_pylist() == [1, 2, 3]
    assert set(rows["source_file"].to_pylist()) == {GOOD_ORDERS}

    deliveries = {delivery["path"]: delivery for delivery in lake.files("orders").deliveries}
    good, bad = deliveries[GOOD_ORDERS], deliveries[BAD_ORDERS]
    assert set(rows["delivery_id"].to_pylist()) == {good["id"]}
    assert (good["outcome"], good["rows"], good["score"]) == ("loaded", 3, 1.0)
    assert (bad["outcome"], bad["rows"], bad["score"]) == ("held", 3, 0.5)
    failed = {rule["rule"]: rule["message"] for rule in bad["rules"] if rule["result"] == "FAIL"}
    assert failed == {
        rule: f"Value: {value} does not meet the constraint requirement!"
        for rule, value in {
            'IsUnique "order_id"': "0.3333333333333333",
            'ColumnValues "total_amount" >= 0': "-500.0",
            'ColumnValues "status" in ["completed", "pending", "processing", "cancelled"]': "0.6666666666666666",
            'IsComplete "customer_id"': "0.6666666666666666",
        }.items()
    }
    repeated = next(problem for problem in bad["problems"] if problem["message"] == "repeated key")
    assert [(s["line"], s["key"]) for s in repeated["samples"]] == [
        (2, {"order_id": "4001"}),
        (3, {"order_id": "4001"}),
    ]
    assert_quarantined(lake, "orders", bad)

    sent = {note["path"]: note for note in lake.notifications() if note.get("feed") == "orders"}
    assert sent[GOOD_ORDERS]["subject"] == "Data Quality Check PASSED"
    assert all(text in sent[GOOD_ORDERS]["message"] for text in (GOOD_ORDERS, "Rows: 3", "100% (8/8)"))
    assert sent[BAD_ORDERS]["subject"] == "Data Quality Check FAILED"
    assert all(text in sent[BAD_ORDERS]["message"] for text in (BAD_ORDERS, "Rows: 3", "50% (4/8)", *failed))


def assert_uriage(lake):
    rows = lake.table("analytics.uriage").scan().to_arrow().sort_by("source_row")
    assert sum(rows["amount"].to_pylist()) == 8580
    assert rows["order_type"].to_pylist() == ["01", "01", "ＡＢ"]
    assert rows["item_name"].to_pylist() == ["緑茶 500ml", "ｺｰﾋｰ豆 ①", "表示用ソース, 業務用"]

    good, bad = lake.files("uriage").deliveries
    assert (good["outcome"], good["business_date"], good["score"]) == ("loaded", "2025-04-01", None)
    assert (bad["outcome"], bad["rows"]) == ("held", 4)
    assert faults(bad) == [("order_date", 1, [1]), ("order_type", 1, [1]), ("quantity", 1, [2]), ("order_date", 1, [3])]
    samples = [problem["samples"][0] for problem in bad["problems"]]
    assert [sample["value"] for sample in samples] == [None, "AＢC", "1.5", "20250431"]
    assert [sample["key"]["order_id"] for sample in samples] == ["ORD1001", "ORD1001", "ORD1003", "ORD1004"]
    assert_quarantined(lake, "uriage", bad)


def assert_employees(lake):
    salaries = lake.table("analytics.employees").scan().to_arrow()["salary"].to_pylist()
    assert (len(salaries), sum(salaries)) == (5, 350_000)


def assert_store_sales(lake):
    totals = {}
    for row in lake.table("analytics.store_sales").scan().to_arrow().to_pylist():
        place = (row["store"], row["sold_on"].isoformat())
        totals[place] = totals.get(place, 0) + row["amount"]
    assert {place: str(total) for place, total in totals.items()} == {
        ("berlin", "2025-04-01"): "1296.90",
        ("dublin", "2025-04-01"): "44.70",
        ("lisbon", "2025-04-01"): "67.30",
        ("paris", "2025-04-01"): "33.50",
        ("berlin", "2025-04-02"): "27.00",
        ("dublin", "2025-04-02"): "51.60",
        ("paris", "2025-04-02"): "-3.90",
    }


def assert_consumption(lake):
    order = [("external_id", "ascending"), ("target_date", "ascending")]
    rows = lake.table("analytics.consumption").scan().to_arrow().sort_by(order)
    assert (len(rows), rows["updated_at"][0].as_py()) == (3, datetime(2024, 1, 17, 6, 30))
    totals = lake.table("analytics.daily_consumption").scan().to_arrow().sort_by(order).to_pylist()
    assert [tuple(row.values()) for row in totals] == [
        ("CUST-001234", date(2024, 1, 15), Decimal("79.20"), 0),
        ("CUST-001234", date(2024, 1, 16), Decimal("60.00"), 0),
        ("CUST-001235", date(2024, 1, 15), Decimal("103.20"), 0),
    ]


def assert_quarantined(lake, feed, delivery):
    folder = lake.home / "quarantine" / feed / delivery["id"]
    original = SAMPLES / delivery["path"]
    assert (folder / original.name).read_bytes() == original.read_bytes()
    assert json.loads((folder / "report.json").read_bytes())["problems"] == delivery["problems"]
    assert (folder / "report.txt").read_text(encoding="utf-8") == lake.run("why", feed, delivery["id"]).out


def assert_summary(lake):
    rows = lake.table("analytics.daily_summary").scan().to_arrow().sort_by("order_date").to_pylist()
    assert len(rows) == 3
    assert rows[1] == {
        "order_date": date(2024, 6, 5),
        "order_count": 1,
        "total_amount": Decimal("599.97"),
        "avg_amount": Decimal("599.97"),
        "completed_count": 1,
    }
