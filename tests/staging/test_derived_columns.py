"""Columns with `sql` and `keep: false`, as a user meets them."""

import csv
from datetime import date
from decimal import Decimal
from hashlib import sha256

import pyarrow.parquet as pq
import pytest

from lakegate.engines.duckdb import DuckDB
from tests.support.columns import contract, rows
from tests.support.files.formats import workbook
from tests.support.lake import faults, messages

MONEY = "decimal(10,2)"
SIGNED = {
    "id": "long",
    "side": {"type": "string", "keep": False},
    "amount": {"type": MONEY, "keep": False},
    "signed": {"type": MONEY, "sql": "CASE side WHEN 'D' THEN -amount ELSE amount END"},
}
SIDES = 'Rules = [ColumnValues "Side" in ["C", "D"]]'


def stored_columns(lake):
    """Those of every Parquet file with rows that lakegate keeps."""
    files = [path for path in lake.home.rglob("*.parquet") if not {"ledger", "landing"} & set(path.parts)]
    assert any("typed" in path.parts for path in files)
    return {name for path in files for name in pq.read_schema(path).names}


def failing_rows(lake, path):
    assert lake.run("why", "items", path, "--rows", lake.root / "rows.csv").err.count("rror") == 0
    return list(csv.DictReader((lake.root / "rows.csv").read_text("utf-8-sig").splitlines()))


def test_each_layout_works_its_columns_out_in_its_own_way(lake):
    columns = {
        "store": {"type": "string", "from": "{store}", "keep": False},
        "qty": "long",
        "price": MONEY,
        "total": {"type": MONEY, "sql": "qty * price"},
        "tag": {"type": "string", "sql": "store || '-' || total"},
    }
    in_cents = {"cents": {"type": "long", "keep": False}, "price": {"sql": "cents / 100"}}
    layouts = [
        {"for": {"store": ["b"]}, "columns": in_cents},
        {"for": {"store": ["c"]}, "columns": {"total": {"unset": ["sql"]}, "price": {"sql": "NULL"}}},
    ]
    contract(lake, columns, "in/{store}.csv", layouts=layouts, key=["tag"], partition_by=["tag"])
    lake.land("in/a.csv", "qty;price\n1.000;0,25\n")  # its numbers are known only after a second pass
    lake.land("in/b.csv", "qty,cents\n3,1999\n")
    lake.land("in/c.csv", "qty,total\n1,7\n")
    assert lake.load().status == 0
    assert rows(lake, "tag", "price") == [
        ("a-250.00", Decimal("0.25")),
        ("b-59.97", Decimal("19.99")),
        ("c-7.00", None),
    ]


def test_failing_rows_are_reported_for_each_file_with_their_causes(lake):
    columns = {
        "a": "long",
        "b": "long",
        "code": {"type": "string", "sql": "'k' || a"},
        "share": {"type": MONEY, "sql": "a / b"},
        "twice": {"type": MONEY, "sql": "share * 2", "required": True},
    }
    contract(lake, columns, key=["code"])
    lake.land("in/bad.csv", "a,b\n1,2\n2,0\n4,3\n5,x\n")
    lake.land("in/good.csv", "a,b\n6,4\n")
    lake.land("in/short.csv", "a\n7\n")
    bad, good, short = lake.load().deliveries
    assert faults(bad) == [("share", 1, [2]), ("share", 1, [3]), ("b", 1, [4])]
    assert (good["outcome"], [problem["code"] for problem in short["problems"]]) == ("loaded", ["missing_column"])
    assert "row 2, line 3: 'a=2, b=0'  [code=k2]  Division by zero" in lake.run("why", "items", "in/bad.csv").out
    assert [(row["source_row"], row["failed_rules"]) for row in failing_rows(lake, "in/bad.csv")] == [
        ("2", "share: its `sql` fails: a=2, b=0"),
        ("3", "share: has more than 2 decimal places: 1.33333333"),
        ("4", "b: not a long: x"),
    ]


def test_failing_rows_follow_the_path_and_the_layout(lake):
    columns = {
        "store": {"type": "int", "from": "{store}"},
        "n": "int",
        "next": {"type": "int", "sql": "store + n", "required": True},
    }
    layout = {"for": {"store": ["x"]}, "columns": {"raw": {"type": "int", "keep": False}, "n": {"sql": "raw / 2"}}}
    contract(lake, columns, "in/{store}.csv", layouts=[layout])
    lake.land("in/x.csv", "raw\n2\n3\ny\n")
    assert [problem["column"] for problem in lake.load().deliveries[0]["problems"]] == ["store", "n", "raw"]
    of_path = "store: {store} in the file's path is 'x': not an int"
    assert [row["failed_rules"] for row in failing_rows(lake, "in/x.csv")] == [
        of_path,
        f"n: not an int: it has a fraction: 1.500000; {of_path}",
        f"raw: not an int: y; {of_path}",
    ]


def test_results_are_duckdbs_in_the_feeds_zone(lake):
    results = {
        ("date", "CAST(at_utc AS DATE)"): date(2025, 3, 2),
        ("string", "strftime(at_utc, '%A %H:%M')"): "Sunday 08:30",
        (MONEY, "round(amount / 2, 2)"): Decimal("1.01"),
        ("long", "-7 // 2 + 7 % -2"): -2,
        ("string", "left(sha256(upper(name)), 8)"): sha256("É".encode()).hexdigest()[:8],
    }
    derived = {f"d{i}": {"type": kind, "sql": text} for i, (kind, text) in enumerate(results)}
    contract(lake, {"at_utc": "timestamptz", "amount": MONEY, "name": "string", **derived}, timezone="Asia/Tokyo")
    lake.land("in/a.csv", "at_utc,amount,name\n2025-03-01T23:30:00Z,2.01,é\n")
    assert lake.load().status == 0
    assert rows(lake, *derived) == [tuple(results.values())]


def test_text_from_cells_keeps_the_files_mark_through_other_columns(lake):
    columns = {"s": "string", "bare": {"type": "string", "sql": "s[:-5]"}, "y": {"type": "double", "sql": "bare"}}
    contract(lake, {"id": "int", **columns}, source={"decimal": ","})
    lake.land("in/a.csv", "id;s\n1;1.250 EUR\n2;1.234.567 EUR\n")
    assert lake.load().status == 0
    assert rows(lake, "y") == [(1250,), (1234567,)]


def test_a_workbooks_text_and_numbers_excuse_the_right_rows(lake):
    columns = {"a": "long", "half": {"type": "long", "sql": "a / 2", "required": True}}
    contract(lake, columns, "in/*.xlsx", {"format": "excel"})
    lake.land("in/a.xlsx", workbook([["a"], [3], ["x"], [4], ["5"], [1.5]]))
    assert sorted(faults(lake.load().deliveries[0])) == [("a", 1, [2]), ("a", 1, [5]), ("half", 2, [1, 4])]


@pytest.mark.parametrize("mode", ["append", "replace", "replace_date", "merge"])
def test_a_column_that_is_not_kept_is_judged_and_stored_nowhere(lake, mode):
    contract(lake, SIGNED, "in/{date}.csv", mode=mode, key=["id"], rules=SIDES)
    lake.land("in/2025-03-01.csv", "id,side,amount\n1,D,7\n")
    lake.land("in/2025-03-02.csv", "id,side,amount\n2,X,3\n")
    assert lake.load().outcomes == {"2025-03-01.csv": "loaded", "2025-03-02.csv": "held"}
    assert [row["side"] for row in failing_rows(lake, "in/2025-03-02.csv")] == ["X"]
    assert lake.run("release", "items", "in/2025-03-02.csv", "--force", "--reason", "known").status == 0
    assert (2, 3) in rows(lake, "id", "signed")
    for command in (["rebuild"], ["undo", "in/2025-03-02.csv", "--reason", "wrong"], ["verify"]):
        assert lake.run(command[0], "items", *command[1:]).status == 0
    assert rows(lake, "id", "signed") == [(1, -7)]
    assert stored_columns(lake).isdisjoint({"side", "amount"})


@pytest.mark.parametrize(
    ("rule", "rewrites"),
    [
        ('IsComplete "id"', 0),
        ('CustomSql "select count(*) from primary" = 1', 0),
        ('IsComplete "id" where "amount > 0"', 1),
        ('CustomSql "select count(*) from (select distinct * from primary) as d" = 1', 1),
    ],
)
def test_rows_are_written_again_only_if_a_rule_needs_a_column_that_is_not_kept(lake, monkeypatch, rule, rewrites):
    writes, write = [], DuckDB.write
    monkeypatch.setattr(DuckDB, "write", lambda *given: writes.append(1) or write(*given))
    contract(lake, SIGNED, rules=f"Rules = [{rule}]")
    lake.land("in/a.csv", "id,side,amount\n1,D,7\n")
    assert (lake.load().status, len(writes)) == (0, rewrites)
    assert stored_columns(lake).isdisjoint({"side", "amount"})


def test_check_previews_the_tables_columns(lake):
    contract(lake, SIGNED, rules=SIDES)
    checked = lake.run("check", "items", lake.write("a.csv", "id,side,amount\n1,D,7\n"))
    assert checked.status == 0
    assert "-7.00" in checked.out
    assert "amount" not in checked.out
    assert "not a decimal" in messages(lake.check("id,side,amount\n1,D,x\n"))


def test_to_stop_keeping_a_column_takes_a_rebuild(lake):
    contract(lake, SIGNED | {"side": "string"})
    lake.land("in/a.csv", "id,side,amount\n1,D,7\n")
    lake.load()
    contract(lake, SIGNED)
    lake.land("in/b.csv", "id,side,amount\n2,C,1\n")
    refused = lake.run("load", "items")
    assert (refused.status, "rebuild" in refused.err) == (2, True)
    assert (lake.run("rebuild", "items").status, lake.load().status) == (0, 0)
    assert "side" not in lake.table().schema().column_names
    assert rows(lake, "id", "signed") == [(1, -7), (2, 1)]


@pytest.mark.parametrize(
    ("own", "in_layout", "says"),
    [
        ("sql: random()", "max_length: 9", "items.yaml:5: columns.b.sql: random()"),
        ("sql: a, trim: true", "max_length: 9", "items.yaml:5: columns.b.trim: "),
        ("sql: a, null_values: []", "max_length: 9", "items.yaml:5: columns.b.null_values: "),
        ("sql: ''", "max_length: 9", "items.yaml:5: columns.b.sql: is empty"),
        ("sql: 007", "max_length: 9", "items.yaml:5: columns.b.sql: 007 is the number 7. Text goes in single"),
        ("sql: a", "sql: c", "items.yaml:8: layouts.columns.b.sql: 'c' is not"),
        ("sql: a", "pattern: '(?=x)'", "items.yaml:8: layouts.columns.b.pattern: "),
        ("sql: 'NULL', required: true", "max_length: 9", "items.yaml:5: columns.b.sql: would hold every file"),
    ],
)
def test_lint_gives_the_line_of_a_mistake(lake, own, in_layout, says):
    lake.contract(f"""
        table: test.items
        source: {{path: in/*.csv}}
        columns:
          a: string
          b: {{type: string, {own}}}
        layouts:
          - until: 2025-01-01
            columns: {{b: {{{in_layout}}}}}
    """)
    linted = lake.run("lint")
    assert linted.status == 2
    assert says in linted.out + linted.err
