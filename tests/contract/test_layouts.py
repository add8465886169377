"""What a contract may say under `layouts`. The cases are model-written."""

from datetime import date

import pytest

from lakegate.contract.model import Contract
from lakegate.errors import UsageError
from lakegate.project import Project

CONTRACT = """
table: test.items
source:
  path: items/{site}_{date}.csv
  expect: {site: [berlin, leeds]}
  null_values: [NA]
  delimiter: ";"
columns:
  id: int
  day: {type: date, format: "%d.%m.%y", century_from: 1950}
key: [id]
layouts:
"""
FIRST_LINE = CONTRACT.count("\n")
UNTIL = "- until: 2025-03-31\n  "
MARCH = date(2025, 3, 1)


def contract(lake, layouts):
    lake.contract(CONTRACT + layouts + "\n")
    return Project.find().contract("items")


@pytest.mark.parametrize(
    ("layouts", "line", "message"),
    [
        ("  until: 2025-03-31", -1, "must be a list"),
        ("- source: {decimal: ','}", 0, "needs `until` or `for`"),
        ("- until: 20250331", 0, "must be a date such as"),
        ("- until: 2025-02-30", 0, "day value is outside"),
        (UNTIL + "colums: {}", 1, "The nearest is 'columns'"),
        (UNTIL + "timezone: Tokyo", 1, "unknown time zone"),
        (UNTIL + "source:\n    decimel: ','", 2, "The nearest is 'decimal'"),
        (UNTIL + "source:\n    encoding: hex", 2, "unknown encoding"),
        (UNTIL + "source:\n    path: a.csv", 2, "not where it lands"),
        (UNTIL + "source:\n    format: xml", 2, "xml needs source.record"),
        (UNTIL + "source:\n    format: jsonl\n    header: false", 3, "applies to csv and excel"),
        (UNTIL + "source:\n    unset: [decimel]", 2, "Did you mean 'decimal'?"),
        (UNTIL + "columns:\n    dai: {format: '%Y%m%d'}", 2, "Did you mean 'day'?"),
        (UNTIL + "columns:\n    day:\n      fromat: x", 3, "The nearest is 'format'"),
        (UNTIL + "columns:\n    day: string", 2, "cannot change a column's `type`"),
        (UNTIL + "columns:\n    id:\n      type: long", 3, "cannot change a column's `type`"),
        (UNTIL + "columns:\n    day: {required: true}", 2, "cannot change a column's `required`"),
        (UNTIL + "columns:\n    day: {unset: type}", 2, "cannot change a column's `type`"),
        (UNTIL + "columns:\n    id: {format: '%Y%m%d'}", 2, "applies to a date"),
        (UNTIL + "columns:\n    id: {may_be_absent: true}", 2, "cannot be absent"),
        (UNTIL + "columns:\n    day: {from: ID}", 2, "same header as 'id'"),
        (UNTIL + "columns:\n    day: {from: '{store}'}", 2, "source.path has no {store}"),
        (UNTIL + "columns:\n    day: {pivot: {by: a, values: [b]}}", 2, "which columns a pivot gives"),
        (UNTIL + "columns:\n    note: string", 2, "`keep: false`"),
        (UNTIL + "columns:\n    Note: {type: string, keep: false}", 2, "lower-case"),
        (UNTIL + "columns:\n    day: {pattern: '(?=a)'}", 2, "RE2"),
        (UNTIL + "columns:\n    day: {sql: current_date}", 2, "day.sql"),
        ("- for:\n    store: [a]", 1, "source.path has no field {store}"),
        ("- for:\n    site: []", 1, "lists no value"),
        ("- for:\n    site:\n    - leeds\n    - berlim", 3, "Did you mean 'berlin'?"),
        ("- until: 2025-03-31\n- until: 2025-03-31", 1, "can never apply"),
        ("- until: 2025-03-31\n- {until: 2025-01-31, for: {site: leeds}}", 1, "can never apply"),
        ("- for: {site: [LEEDS]}\n- {until: 2025-01-31, for: {site: leeds}}", 1, "can never apply"),
        ("- for: {site: leeds}\n- for: {site: berlin}\n- until: 2025-01-31", 2, "can never apply"),
    ],
)
def test_a_mistake_has_its_file_and_line(lake, layouts, line, message):
    with pytest.raises(UsageError) as error:
        contract(lake, layouts)
    assert f"items.yaml:{FIRST_LINE + line}: layouts" in str(error.value)
    assert message in str(error.value)


def test_the_first_layout_that_fits_counts(lake):
    found = contract(
        lake, "- {until: 2025-03-01, for: {site: [Leeds, gone]}}\n- for: {site: berlin}\n- until: 2025-03-02"
    )
    places = [("leeds", 1), ("gone", 1), ("leeds", 2), ("leeds", 3), ("BERLIN", 1)]
    assert [found.layout_of({"site": site}, date(2025, 3, day)) for site, day in places] == [0, 0, 2, None, 1]


def test_a_layout_changes_only_its_keys(lake):
    layout = UNTIL + "source: {format: jsonl, decimal: ','}\n  columns: {day: {unset: format, from: Tag}, id: int}"
    reading = contract(lake, layout).reading_of({"site": "leeds"}, MARCH)
    assert (reading.source.null_values, reading.source.decimal, reading.source.delimiter) == (("NA",), ",", None)
    assert reading.columns["day"].model_dump(exclude_defaults=True) == {"type": "date", "from": "Tag"}


def test_a_column_of_a_layout_is_last_in_a_file_without_a_header(lake):
    layout = UNTIL + "source: {header: false}\n  columns: {note: {type: string, keep: false}}"
    assert list(contract(lake, layout).layout_readings[0].columns) == ["id", "day", "note"]


def test_a_pivot_changes_as_a_whole_and_by_its_columns():
    kwh = {"type": "int", "from": "slot", "pivot": {"by": "@t", "values": ["a", "b"]}}
    columns = {"kwh_b": {"pivot": {"value": "B"}, "from": "late"}, "kwh": {"from": "s", "pivot": {"by": "@at"}}}
    source, layouts = {"path": "a", "format": "xml", "record": "r"}, [{"until": MARCH, "columns": columns}]
    (reading,) = Contract(table="a.b", source=source, columns={"kwh": kwh}, layouts=layouts).layout_readings
    found = [(*column.headers, column.pivot.by, column.pivot.value) for column in reading.columns.values()]
    assert found == [("s", "@at", "a"), ("late", "@at", "B")]


def test_a_stored_contract_has_the_same_layouts_and_version(lake):
    layouts = (
        UNTIL + "columns: {day: {from: [A, B], trim: true, unset: [format]}}\n- for: {site: leeds}\n  timezone: UTC"
    )
    written = contract(lake, layouts)
    stored = Contract.model_validate_json(written.model_dump_json())
    assert (stored.version, stored.layout_readings) == (written.version, written.layout_readings)
    assert stored.layout_of({"site": "leeds"}, date(2025, 4, 1)) == 1


@pytest.mark.parametrize("indent", ["", "  "])
def test_many_layouts_need_not_be_read_to_schedule_a_feed(lake, indent):
    layouts = "".join(f"{indent}- until: {2000 + i}-01-01\n{indent}  colums: {{}}\n" for i in range(20))
    lake.contract(CONTRACT + layouts + "owner: sales\n")
    assert Project.find().heading("items").owner == "sales"
    assert f"items.yaml:{FIRST_LINE + 1}: layouts.colums" in "".join(vars(lake.run("lint"))[n] for n in ("out", "err"))


def test_a_contract_keeps_the_version_that_earlier_releases_gave_it():
    pivoted = {"type": "int", "from": "s/v", "pivot": {"by": "t", "values": "x"}}
    columns = {"a": {"type": "int", "from": "A"}, "b": pivoted, "c": "int"}
    written = Contract(table="a.b", source={"path": "a", "format": "jsonl"}, columns=columns)
    assert written.version == Contract.model_validate_json(written.model_dump_json()).version == "25084f8314417282"
