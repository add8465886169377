from datetime import date

import pytest

from lakegate.contract.model import Contract
from lakegate.contract.path_pattern import PathPattern
from lakegate.project import Project
from lakegate.staging.checks.column import column_checks
from tests.support.lake import ITEMS, faults, items

RULES = "    rules: |\n      Rules = [\n        RowCount > 0,\n        {}\n      ]\n"


XML = ITEMS.replace("      path:", "      format: xml\n      record: item\n      path:")


def in_xml(options):
    return XML.replace("name: string", f"name: {{type: string, {options}}}")


def with_name(column):
    return ITEMS.replace("name: string", column)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (ITEMS + "    partiton_by: [id]\n", 8, "The nearest is 'partition_by'"),
        (with_name("name: {type: string, max_len: 2}"), 6, "The nearest is 'max_length'"),
        (ITEMS + "    schedule:\n      cron: '@daily'\n      lag: 1\n", 10, "The nearest is 'lag_days'"),
        (ITEMS + "    key: [name]\n", 8, "'key' is repeated from line 7"),
        (with_name("id: long"), 6, "'id' is repeated from line 5"),
        (with_name("name: strng"), 6, "Did you mean 'string'?"),
        (with_name("name:"), 6, "has no value"),
        (with_name("name: {type: decimal(10,2)}"), 6, "Put it in quotes"),
        (ITEMS + "    partition_by: [bucket(4, id)]\n", 8, "Put it in quotes"),
        (with_name("name: decimal(2,5)"), 6, "precision"),
        (with_name("Name: string"), 6, "Call it 'name'"),
        (with_name("source_row: int"), 6, "lakegate adds a column"),
        (with_name("name: {type: int, max_length: 2}"), 6, "applies to a string"),
        (with_name("name: {type: date, format: '%Y%m'}"), 6, "year, month and day"),
        (with_name("name: {type: date, format: '%y%m%d'}"), 6, "Add century_from"),
        (with_name("name: {type: date, format: '%Y%m%d', century_from: 1930}"), 6, "applies to a `format` with %y"),
        (with_name("name: {type: date, format: '%y%m%d', century_from: 30}"), 6, "1000"),
        (in_xml("format: '%y%m%d', pivot: {by: '@t', values: [a]}").replace("string", "date"), 8, "name.format: %y"),
        (with_name("name: {type: string, pattern: '(?=a)'}"), 6, "RE2"),
        (with_name("name: {type: string, required: maybe}"), 6, "boolean"),
        (with_name("name: {type: string, from: ID}"), 6, "same header"),
        (ITEMS.replace("[id]", "[code]"), 7, "'code' is not one of the columns"),
        (ITEMS + "    partition_by: [month(name)]\n", 8, "cannot partition a string"),
        (ITEMS + "    timezone: Tokyo\n", 8, "unknown time zone"),
        (ITEMS + "    mode: upsert\n", 8, "'upsert' is not supported"),
        (ITEMS.replace("test.items", "Items"), 1, "namespace.name"),
        (ITEMS.replace("items/*.csv", "../*.csv"), 3, "under the landing area"),
        (ITEMS.replace("items/*.csv", "*.csv"), 3, "not valid YAML"),
        (ITEMS.replace("      path:", "      encoding: hex\n      path:"), 3, "unknown encoding"),
        (ITEMS.replace("    table: test.items\n", ""), 1, "table: is missing"),
        ("", 1, "table: is missing"),
        ("- a\n", 1, "name: value"),
        (ITEMS + RULES.format('Variance "id" > 1'), 11, "Variance is not supported"),
        (ITEMS + RULES.format('IsComplete "nme"'), 11, "The nearest is 'name'"),
        (ITEMS + RULES.format('ColumnValues "id" > 0 with threshold > 0.9'), 11, "not known"),
        (ITEMS + RULES.format('ColumnValues "name" = "o\'b"'), 11, "not known"),
        (ITEMS + RULES.format('ColumnValues "id" = "2024-01-01"'), 11, "cannot compare"),
        (ITEMS + RULES.format("RowCount > 1 2"), 11, "did not expect '2'"),
        (ITEMS + RULES.format("RowCount > 1") + "      Rules = []\n", 13, "did not expect 'Rules"),
        (ITEMS + "    rules:\n", 8, "has no value"),
        (ITEMS + "    rules: |\n", 8, "has no value"),
        (ITEMS + RULES.format('ColumnValues "name" != EMPTY'), 11, "EMPTY never matches"),
        (ITEMS + "    timezone: localtime\n", 8, "unknown time zone"),
        (ITEMS + "    schedule: {cron: '@daily', wait: 99999999999d}\n", 8, "not a duration"),
        (ITEMS.replace("test.", "temp."), 1, "reserved"),
        (XML.replace("      record: item\n", ""), 3, "needs source.record"),
        (XML.replace("xml", "csv"), 4, "applies to xml files"),
        (in_xml("from: a//b"), 8, "not a path"),
        (in_xml("from: '@a/b'"), 8, "nothing can follow"),
        (in_xml("from: 'm:id'"), 8, "same header"),
        (in_xml("pivot: {by: '@t'}"), 8, "needs either"),
        (in_xml("pivot: {by: '@t', value_: a}"), 8, "unknown key"),
        (in_xml("pivot: {by: t, values: [a]}"), 8, "element that repeats"),
        (in_xml("pivot: {by: '@t', values: ['1:00', '100']}"), 8, "name_100"),
        (with_name("name: {type: int, pivot: {by: t, values: [a]}}"), 6, "pivot applies to xml"),
    ],
)
def test_a_wrong_contract_gives_its_file_and_line(lake, text, line, message):
    file = lake.contract(text)
    lake.land("items/a.csv", items(1))
    result = lake.load()
    assert result.status == 2
    assert f"{file}:{line}: " in result.err
    assert message in result.err
    assert not (lake.home / "catalog.db").exists()


def test_yaml_words_stay_text(lake):
    lake.contract(ITEMS.replace("name: string", "no: string\n      on: {type: string, from: 00:30}"))
    assert lake.check("id,no,00:30\n1,a,b\n")["preview"] == [{"id": 1, "no": "a", "on": "b"}]


@pytest.mark.parametrize("feed", ["orders", "uriage", "consumption", "employees", "store_sales"])
def test_a_contract_survives_being_pinned(shop, feed):
    contract = Project.find().contract(feed)
    pinned = Contract.model_validate_json(contract.model_dump_json())
    assert (pinned.model_dump(), pinned.version) == (contract.model_dump(), contract.version)


def test_a_stored_contract_without_a_century_means_1969():
    columns = {"born": {"type": "date", "format": "%y%m%d"}}
    stored = Contract.model_validate({"table": "test.items", "source": {"path": "*"}, "columns": columns})
    assert column_checks(stored.reading)["born"].century_from == 1969


@pytest.mark.parametrize(
    ("pattern", "path", "matches", "day"),
    [
        ("a/*.csv", "a/x.CSV", True, None),
        ("a/*.csv", "a/b/x.csv", False, None),
        ("a/**/*.csv", "a/x.csv", True, None),
        ("a/**/*.csv", "a/b/c/x.csv", True, None),
        ("a+(1)/*.csv", "a+(1)/x.csv", True, None),
        ("a/x_{date:%Y%m%d}.csv", "a/x_20240229.csv", True, date(2024, 2, 29)),
        ("a/x_{date:%Y%m%d}.csv", "a/x_20230229.csv", True, None),
        ("a/x_{date:%Y%m%d}.csv", "manual/tmp/x_20240229.csv", False, date(2024, 2, 29)),
        ("a/{date:%Y}/{date:%m%d}.csv", "a/2024/0601.csv", True, date(2024, 6, 1)),
        ("a/{date:%Y}/x{date:%y%m%d}.csv", "a/2024/x240601.csv", True, date(2024, 6, 1)),
        ("a/{date:%y%m%d}.csv", "a/681231.csv", True, date(2068, 12, 31)),
        ("a/{date:%y%m%d}.csv", "a/690101.csv", True, date(1969, 1, 1)),
        ("a/{date:%Y}/x{date:%Y%m%d}.csv", "a/2023/x20240601.csv", True, None),
    ],
)
def test_paths(pattern, path, matches, day):
    assert (PathPattern(pattern).matches(path), PathPattern(pattern).places(path)[0].business_date) == (matches, day)


@pytest.mark.parametrize(
    ("pattern", "path", "senders", "day"),
    [
        ("s_{store}_{date:%Y%m%d}*.csv", "s_New_York_20250301_v2.csv", ["New_York"], 1),
        ("s_{store}_{date:%Y%m%d}*.csv", "s_S01_20250301_20250302.csv", ["S01"], 1),
        ("s_{store}_{date:%Y%m%d}*.csv", "s_S01_20250301_20250301120000.csv", ["S01"], 1),
        ("s_{store}_{date:%Y%m%d}*.csv", "s_A_12345678_20250302.csv", ["A_12345678"], 2),
        ("{store}_{date:%y%m%d}*.csv", "S01_250301_250302.csv", ["S01"], 1),
        ("{store}_{date:%y%m%d}*.csv", "S_250301_300101.csv", ["S", "S_250301"], 1),
        ("{store}{date:%Y%m%d}.csv", "720250303.csv", ["7"], 3),
        ("{region}/{store}/*.csv", "north/S01/a_b.csv", ["north/S01"], None),
        ("{region}_{store}.csv", "north_east_S01.csv", ["north/east_S01", "north_east/S01"], None),
        ("*_{store}.csv", "sales_new_york.csv", ["york", "new_york"], None),
        ("{store}/{store}_*.csv", "new_york/NEW_YORK_1.csv", ["new_york"], None),
        ("{site}.*", "berlin.csv.gz", ["berlin"], None),
        ("{site}.*", "st.ives.csv", ["st", "st.ives"], None),
        ("**/{store}/*.csv", "a/b/S01/x.csv", ["S01"], None),
        ("in/{store}/*.csv", "in/old.csv", [""], None),
        ("in/{store}/{date:%Y%m%d}.csv", "manual/tmp/20250304.csv", [""], 4),
        ("in/{date:%Y}/{store}_{date:%m%d}.csv", "manual/tmp/S01_0304.csv", ["S01"], None),
    ],
)
def test_senders_in_paths(pattern, path, senders, day):
    places = PathPattern(pattern).places(path)
    assert ["/".join(place.sender.values()) for place in places] == senders
    assert places[0].business_date == (day and date(2025, 3, day))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{path: "{store}*.csv"}', "source.path: nothing in {store}* says where the field ends"),
        ('{path: "{Store}.csv"}', "a field with a name in lower case"),
        ('{path: "{store}.csv", expect: {shop: [a]}}', "source.expect.shop: source.path has no field {shop}"),
        ('{path: "{store}.csv", expect: {store: []}}', "lists no value"),
        ('{path: "{store}.csv", expect: {store: [a, A]}}', "'A' is listed twice"),
        ('{path: "{store}.csv", expect: {store: [a/b]}}', "a field is text without /"),
        ('{path: "{date}.csv", done: "{store}.ok"}', "source.done: source.path has no field {store}"),
    ],
)
def test_mistakes_about_senders(lake, source, message):
    lake.contract(f"table: test.items\nsource: {source}\ncolumns: {{id: int}}\n")
    result = lake.run("lint")
    assert result.status == 2 and "items.yaml:2: " in result.out and message in result.out


def test_a_columns_null_values_take_the_place_of_the_sources(lake):
    lake.contract("""
        table: test.items
        source: {path: items/*.csv, null_values: [NA]}
        columns:
          quantity: int
          country: {type: string, null_values: []}
          cleared: {type: date, null_values: "00000000"}
    """)
    header = "quantity,country,cleared\n"
    assert lake.check(header + "NA,NA,00000000\n")["preview"] == [{"quantity": None, "country": "NA", "cleared": None}]
    assert faults(lake.check(header + "00000000,NO,NA\n")) == [("cleared", 1, [1])]
    pinned = Contract.model_validate_json(Project.find().contract("items").model_dump_json(exclude_defaults=True))
    assert [pinned.reading.null_values(name) for name in pinned.columns] == [("NA",), (), ("00000000",)]
    shown = lake.run("explain", "items").out
    assert (shown.count("'NA'"), shown.count("'00000000'")) == (1, 1)


def test_the_columns_of_a_pivot_share_its_null_values(lake):
    lake.contract(in_xml("null_values: ['-'], pivot: {by: '@t', values: [a, b]}"))
    delivery = lake.check('<all><item><id>1</id><name t="a">-</name><name t="b">x</name></item></all>')
    assert delivery["preview"] == [{"id": 1, "name_a": None, "name_b": "x"}]
