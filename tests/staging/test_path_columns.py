"""Columns that come from a file's path."""

from datetime import UTC, date, datetime
from decimal import Decimal

from lakegate.staging.cells import type_batch
from tests.support.columns import contract, rows
from tests.support.lake import messages

DATED = "in/{store}_{date:%d%m%Y}.csv"
STORE = {"type": "int", "from": "{store}"}


def test_files_of_many_senders_share_a_batch_and_keep_their_own_values(lake, monkeypatch):
    batches = []
    monkeypatch.setattr("lakegate.staging.rows.type_batch", lambda *given: batches.append(given) or type_batch(*given))
    columns = {"store": STORE, "sku": "string", "tag": "string"}
    contract(lake, columns, "in/{store}.csv", key=["store", "sku"], partition_by=["bucket(2, store)"])
    for store in range(30):
        lake.land(f"in/{store}.csv", f"sku,tag\nA,{store}\nB,{store}\n")
    assert lake.load().status == 0
    assert rows(lake, "store", "sku", "tag") == [(store, sku, str(store)) for store in range(30) for sku in "AB"]
    assert len(batches) == 1


def test_the_date_suits_each_type_however_the_path_writes_it(lake):
    options = {
        "day": {"type": "date"},
        "spelled": {"type": "date", "format": "%d%m%y"},
        "clock": {"type": "timestamp"},
        "instant": {"type": "timestamptz"},
        "text": {"type": "string"},
        "own_text": {"type": "string", "format": "%d.%m.%Y"},
        "number": {"type": "long"},
    }
    columns = {name: {"from": "{date}", **own} for name, own in options.items()}
    contract(lake, {"id": "int", **columns}, DATED, timezone="America/Sao_Paulo")
    lake.land("in/1_04112018.csv", "id\n1\n")  # on this day its clocks skipped midnight
    assert lake.load().status == 0
    day, start = date(2018, 11, 4), datetime(2018, 11, 4, 3, tzinfo=UTC)
    assert rows(lake, *options) == [(day, day, datetime(2018, 11, 4), start, "2018-11-04", "04.11.2018", 20181104)]


def test_a_field_that_does_not_fit_holds_the_file_even_without_rows(lake):
    contract(lake, {"store": STORE | {"pattern": r"\D*|\d\d?|1.000"}, "qty": "long"}, "in/{store}.csv")
    for name, content in {"7": "qty\n1\n", "x": "qty\n2\n", "y": "qty\n", "123": "qty\n3\n", "1.000": "qty\n4"}.items():
        lake.land(f"in/{name}.csv", content)
    held = {delivery["path"]: delivery for delivery in lake.load().deliveries if delivery["problems"]}
    assert {path: messages(delivery).removeprefix("{store} in the file's path") for path, delivery in held.items()} == {
        "in/x.csv": " is 'x': not an int",
        "in/y.csv": " is 'y': not an int",
        "in/123.csv": r" is '123': does not match the pattern \D*|\d\d?|1.000",
        "in/1.000.csv": " is '1.000': its mark may separate thousands or decimals",
    }
    assert {(p["code"], p["scope"]) for d in held.values() for p in d["problems"]} == {("invalid_path_value", "file")}
    assert rows(lake, "store", "qty") == [(7, 1)]


def test_the_path_and_the_cells_do_not_settle_each_others_marks(lake):
    columns = {"rate": {"type": "decimal(8,3)", "from": "{rate}"}, "kg": "decimal(8,3)", "note": "string"}
    contract(lake, columns, "in/{rate}.csv")
    lake.land("in/1.250.csv", "kg;note\n1,5;\n2.000;\n")
    lake.land("in/0.5.csv", "kg;note\n1.000;\n")
    assert lake.load().outcomes == {"1.250.csv": "loaded", "0.5.csv": "held"}
    assert rows(lake, "rate", "kg") == [(Decimal("1.25"), Decimal("1.5")), (Decimal("1.25"), 2000)]


def test_only_the_columns_own_null_values_apply(lake):
    region = {"type": "string", "from": "{region}", "null_values": ["none"]}
    columns = {"id": "int", "region": region, "raw": {"type": "string", "from": "{region}"}}
    contract(lake, columns, "in/{region}.csv", {"null_values": ["NA"]})
    lake.land("in/NA.csv", "id\n1\n")
    lake.land("in/none.csv", "id\n2\n")
    lake.load()
    assert rows(lake, "id", "region", "raw") == [(1, "NA", "NA"), (2, None, "none")]


def test_a_faulty_cell_is_named_by_its_whole_key(lake):
    contract(lake, {"store": STORE, "sku": "string", "qty": "long"}, DATED, key=["store", "sku"])
    lake.land("in/1_01032025.csv", "sku,qty\nA,x\n")
    lake.land("in/2_01032025.csv", "sku,qty\nB,x\n")
    keys = [list(delivery["problems"][0]["samples"][0]["key"].items()) for delivery in lake.load().deliveries]
    assert keys == [[("store", "1"), ("sku", "A")], [("store", "2"), ("sku", "B")]]


def test_an_impossible_date_is_one_problem(lake):
    day = {"type": "date", "from": "{date}", "required": True}
    contract(lake, {"id": "int", "day": day, "next": {"type": "date", "sql": "day + 1", "required": True}}, DATED)
    lake.land("in/1_31022025.csv", "id\n1\n")
    assert [problem["code"] for problem in lake.load().deliveries[0]["problems"]] == ["invalid_path_date"]
