"""`explain` with layouts and derived columns."""

from datetime import date

import duckdb
import pyarrow as pa
import pytest

from lakegate.contract.place import NOWHERE, Place
from lakegate.errors import UsageError
from lakegate.onboarding.explain import explain_delivery, explain_file
from lakegate.pipeline.feed import Feed
from lakegate.project import Project

CONTRACT = """
    table: test.items
    source: {path: "items/{site}_{date}.csv"}
    columns:
      site: {type: string, from: "{site}"}
      day: {type: date, format: "%d/%m/%Y"}
      kg: decimal(8,3)
      grams: {type: long, sql: kg * 1000}
    layouts:
      - {for: {site: [oslo]}, source: {encoding: cp1252}, columns: {grams: {sql: kg * 500}}}
      - {until: 2025-03-31, columns: {day: {format: "%m/%d/%Y"}}}
"""
FILE = "day;kg\n03/04/2025;1.250\n03/04/2025;0,5\n"


def value(queries, column, cell):
    (query,) = (query for title, query in queries.items() if f"Values of {column} " in title)
    with duckdb.connect() as connection:
        connection.register("cells", pa.table({"position": [0], "cell": [cell]}))
        return connection.execute(query).fetchone()[0]


def test_a_layout_shows_the_queries_that_differ(lake):
    lake.contract(CONTRACT)
    queries = {query["title"]: query["sql"] for query in lake.run("explain", "items", "--json").json["queries"]}
    assert list(queries) == [
        "Values of site (string)",
        "Values of day (date)",
        "Values of kg (decimal(8,3))",
        "Derived values of grams (long)",
        "Layout 1 (for site oslo): Derived values of grams (long)",
        "Layout 2 (until 2025-03-31): Values of day (date)",
    ]
    assert value(dict([queries.popitem()]), "day", "03/04/2025") == date(2025, 3, 4)
    assert value(queries, "day", "03/04/2025") == date(2025, 4, 3)


def test_one_file_shows_the_queries_that_judge_it(lake):
    lake.contract(CONTRACT)
    landed = lake.land("items/leeds_2025-03-01.csv", FILE)
    lake.load()
    feed = Feed.open(Project.find(), "items")
    queries = explain_delivery(feed, landed.name)
    assert queries == explain_file(feed, landed, NOWHERE)
    assert all(title.startswith("items/leeds_2025-03-01.csv (layout until 2025-03-31): ") for title in queries)
    assert (value(queries, "day", "03/04/2025"), value(queries, "kg", "1.250")) == (date(2025, 3, 4), 1250)

    elsewhere = lake.write("sample.csv", FILE)
    with pytest.raises(UsageError, match="Give --date"):
        explain_file(feed, elsewhere, NOWHERE)
    queries = explain_file(feed, elsewhere, Place({"site": "leeds"}, date(2025, 4, 1)))
    assert value(queries, "day", "03/04/2025") == date(2025, 4, 3)


def test_the_command_takes_a_file_or_a_delivery(lake):
    lake.contract(CONTRACT)
    options = ["--file", lake.write("sample.csv", FILE), "--date", "2025-04-01", "--sender", "site=oslo"]
    assert "sample.csv (layout for site oslo): Values of kg" in lake.run("explain", "items", *options).out
    assert not lake.home.exists()
    lake.land("items/leeds_2025-03-01.csv", FILE)
    lake.load()
    assert "(layout until 2025-03-31)" in lake.run("explain", "items", "--delivery", "leeds_2025-03-01.csv").out
    assert lake.run("explain", "items", "--date", "2025-04-01").status == 2
