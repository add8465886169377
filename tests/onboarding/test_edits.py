"""`lint` says what the next load would say of an edit."""

import pytest

import lakegate
from tests.support.lake import DATED, ITEMS, items


@pytest.mark.parametrize(
    ("old", "new", "setting"),
    [
        ("name: string", "name: int", "items.yaml:6: columns.name"),
        ("key: [id]", "key: [id, name]", "items.yaml:7: key"),
        ("key: [id]", "key: [id]\n    mode: merge", "items.yaml:8: mode"),
        ("name: string", "name: {type: string, keep: false}", "items.yaml:6: columns.name"),
    ],
)
def test_an_edit_that_the_table_cannot_follow(lake, old, new, setting):
    lake.contract()
    lake.land("items/a.csv", "id,name\n1,7\n")
    lake.load()
    lake.contract(ITEMS.replace(old, new))
    linted, loaded = lake.run("lint"), lake.load()
    assert (linted.status, loaded.status) == (2, 2)
    assert setting in linted.out and "lakegate rebuild items" in linted.out and linted.out.strip() in loaded.err
    assert lake.run("rebuild", "items").status == 0
    assert lake.run("lint").status == 0


def test_a_path_that_loses_its_date(lake):
    lake.contract(DATED + "\n    mode: replace")
    lake.land("items/20250301.csv", items(1))
    lake.load()
    lake.contract(ITEMS.replace("key: [id]", "mode: replace"))
    lake.land("items/new.csv", items(2))
    assert (lake.run("lint").status, lake.load().status) == (2, 2)


def test_a_derived_column_is_noted_until_the_earlier_rows_have_it(lake):
    lake.contract()
    lake.land("items/a.csv", items(1))
    lake.load()
    lake.contract(ITEMS.replace("name: string", "name: string\n      twice: {type: long, sql: id * 2}"))
    lake.land("items/b.csv", items(2))
    lake.load()
    result = lake.run("lint")
    assert result.status == 0 and "columns.twice: holds for new files only" in result.out + result.err
    lake.run("rebuild", "items")
    assert lakegate.Lake().lint().notes == []


def test_lint_makes_no_home(lake):
    lake.contract()
    assert lake.run("lint").status == 0
    assert not lake.home.exists()


def test_the_sql_behind_a_key_cannot_change_without_a_rebuild(lake):
    columns = """name: string
      plain: {type: string, sql: %s, keep: false}
      code: {type: string, sql: md5(plain)}"""
    hashed = ITEMS.replace("name: string", columns).replace("key: [id]", "key: [code]\n    mode: merge")
    lake.contract(hashed % "name")
    lake.land("items/a.csv", "id,name\n1,A\n")
    lake.load()
    lake.contract(hashed % "lower(name)")
    lake.land("items/b.csv", "id,name\n2,A\n")
    assert "the `sql` behind its key" in lake.load().err
    assert lake.run("rebuild", "items", "--reread").status == 0
    lake.load()
    assert lake.ids() == [2]
