"""A rebuild that is refused offers the layouts that keep the stored values. The cases are model-written."""

import json
import random
from datetime import UTC, date, datetime, timedelta

import pytest
import yaml

from lakegate.contract.layouts import Layout
from lakegate.contract.model import Contract
from lakegate.operations.rebuild.layout_plan import Need, Plan, plan_layouts
from lakegate.operations.rebuild.layout_text import paste_advice
from lakegate.operations.rebuild.old_way import NoLayout, check_changes, layout_changes, old_way
from lakegate.problems import Code
from tests.support.layouts import check_that_pasting_keeps_the_values, offered, paste, write_contract

MONTH_FIRST, DAY_FIRST = ({"type": "date", "format": f"{order}/%Y"} for order in ("%m/%d", "%d/%m"))
AS_BEFORE = {"x": {"format": "%m/%d/%Y"}}


def settings(columns, path="items/{date}.csv", source=None, **more):
    return {"table": "test.items", "source": {"path": path, **(source or {})}, "columns": columns, **more}


def load(lake, files):
    for name, cell in files.items():
        lake.land(f"items/{name}.csv", f"x\n{cell}\n")
    assert lake.load().status == 0


def refusal(lake, *options):
    result = lake.run("rebuild", "items", "--json", *options)
    assert (result.status, result.err) == (3, result.json["refusal"] + "\n")
    return result.json["refusal"]


@pytest.mark.parametrize("seed", range(4))
def test_pasting_the_offer_keeps_the_values_after_any_edits(lake, seed):
    assert check_that_pasting_keeps_the_values(lake, seed)


def test_one_offer_covers_the_files_that_fail_and_those_that_would_change(lake):
    write_contract(lake, settings({"x": MONTH_FIRST}))
    load(lake, {"2025-03-01": "02/28/2025", "2025-03-04": "03/04/2025", "2025-03-05": "03/03/2025"})
    write_contract(lake, settings({"x": DAY_FIRST}))
    load(lake, {"2025-04-03": "02/04/2025"})
    assert offered(refusal(lake, "--reread")) == [{"until": "2025-03-01", "columns": AS_BEFORE}]
    text = refusal(lake)
    assert text.endswith('\nlayouts:\n  - {until: 2025-03-04, columns: {x: {format: "%m/%d/%Y"}}}')
    paste(lake, text)
    assert lake.run("rebuild", "items").status == 0


def test_an_undated_feed_is_told_what_today_means(lake):
    write_contract(lake, settings({"x": MONTH_FIRST}, "items/*.csv"))
    load(lake, {"a": "03/04/2025"})
    write_contract(lake, settings({"x": DAY_FIRST}, "items/*.csv"))
    text = refusal(lake)
    assert offered(text) == [{"until": str(datetime.now(UTC).date()), "columns": AS_BEFORE}]
    assert "files that still come today" in text
    load(lake, {"b": "05/06/2025"})
    assert "items/a.csv and items/b.csv need different settings, but both were first seen on" in refusal(lake)


def test_no_layout_is_offered_for_another_cause(lake):
    columns = {"x": {"type": "string"}}
    write_contract(lake, settings(columns))
    load(lake, {"2025-03-01": "007"})
    write_contract(lake, settings({"x": {"type": "int"}}))
    assert refusal(lake).endswith("x was string and is now int, and a layout cannot change a type.")
    write_contract(lake, settings(columns, source={"null_values": ["NA"]}, rules="Rules = [RowCount > 5]"))
    assert "layout" not in refusal(lake)


def test_a_removed_column_is_still_read(lake):
    write_contract(lake, settings({"x": "int", "y": "int"}))
    lake.land("items/2025-03-01.csv", "x,y\n1,2\n")
    lake.load()
    write_contract(lake, settings({"x": "int", "z": "int"}))
    text = refusal(lake)
    assert "give the table no y, and may leave z empty" in text
    paste(lake, text)
    assert lake.run("rebuild", "items").status == 0
    assert lake.query("SELECT x, z FROM items") == [{"x": 1, "z": None}]


def test_a_new_column_takes_no_field_of_an_old_file_without_a_header(lake):
    write_contract(lake, settings({"x": "int", "y": "int"}, source={"header": False}))
    lake.land("items/2025-03-01.csv", "1,2\n")
    lake.load()
    write_contract(lake, settings({"x": "int", "new": "int", "y": "int"}, source={"header": False}))
    paste(lake, refusal(lake))
    assert lake.run("rebuild", "items").status == 0
    assert lake.query("SELECT x, new, y FROM items") == [{"x": 1, "new": None, "y": 2}]


def changes(then, now, faults=(), renames=None):
    """The earlier contract is read as a stored one."""
    then, now = Contract.model_validate_json(json.dumps(then)).reading, Contract(**now).reading
    wanted = old_way(then, now, now, renames or {}, faults)
    found = layout_changes(now, wanted)
    check_changes(now, found, wanted)
    return found


XML = {"format": "xml", "record": "r"}


def pivot(path, by):
    return settings({"x": {"type": "int", "from": path, "pivot": {"by": by, "values": ["a", "b"]}}}, source=XML)


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (settings({"x": "date"}), settings({"x": DAY_FIRST}), {"columns": {"x": {"unset": ["format"]}}}),
        (settings({"x": "int"}), settings({"x": "long"}, source=XML), {"source": {"format": "csv"}}),
        (settings({"x": "int"}), settings({"x": {"type": "int", "from": ["x", "Y"]}}), {}),
        (settings({"x": "int"}), settings({"x": {"type": "int", "from": "Y"}}), {"columns": {"x": {"from": "x"}}}),
        (pivot("slot", "@t"), pivot("s", "@at"), {"columns": {"x": {"from": "slot", "pivot": {"by": "@t"}}}}),
        (
            settings({"x": MONTH_FIRST}),
            settings({"y": DAY_FIRST | {"from": "x"}}),
            {"columns": {"y": {"format": "%m/%d/%Y"}}},
        ),
        (
            settings({"x": "int", "d": {"type": "int", "sql": "x + 1"}, "gone": {"type": "int", "sql": "x"}}),
            settings({"y": {"type": "int", "from": "x"}, "d": {"type": "int", "sql": "y + 1"}}),
            {},
        ),
        (
            settings({"x": "int", "gone": {"type": "int", "sql": "x"}, "d": {"type": "int", "sql": "gone"}}),
            settings({"x": "int", "d": {"type": "int", "trim": True}}),
            {"columns": {"d": {"sql": "gone"}, "gone": {"type": "int", "sql": "x", "keep": False}}},
        ),
        (
            settings({"x": "int", "d": "int"}),
            settings({"x": "int", "d": {"type": "int", "sql": "x"}}),
            {"columns": {"d": {"from": "d", "unset": ["sql"]}}},
        ),
        (  # as release 0.1.0 stored it
            settings({"x": {"type": "date", "format": "%y%m%d"}}, source={"quote": '"'}),
            settings({"x": "date"}),
            {"columns": {"x": {"format": "%y%m%d", "century_from": 1969}}},
        ),
    ],
)
def test_a_layout_states_only_what_differs(then, now, expected):
    assert changes(then, now) == expected


def test_a_column_is_followed_through_two_renames():
    now = settings({"z": {"type": "int", "was": "y"}})
    assert changes(settings({"x": "int"}), now, renames={"x": "y", "y": "z"}) == {"columns": {"z": {"from": "x"}}}


@pytest.mark.parametrize(
    ("now", "faults", "reason"),
    [
        ({"x": {"type": "int", "required": True}, "y": "int"}, [], "x is now required"),
        ({"y": "int", "x": "int"}, [], "the order of the columns has changed"),
        ({"x": "int", "y": "int", "z": {"type": "int", "required": True}}, [], "new column z is required"),
    ],
)
def test_what_no_layout_can_take_back(now, faults, reason):
    with pytest.raises(NoLayout, match=reason):
        changes(settings({"x": "int", "y": "int"}, source={"header": False}), settings(now), faults)


def test_a_column_that_was_ignored_cannot_be_kept_from_failing():
    then = settings({"x": "int"}, source={"extra_columns": "ignore"})
    with pytest.raises(NoLayout, match="it fails in y, which was not read before"):
        changes(then, settings({"x": "int", "y": "int"}), [(Code.WRONG_TYPE, "y")])


WAYS = [{}, {"source": {"decimal": ","}}, {"source": {"encoding": "cp932"}}]


def planned(files, path="{site}/{date}.csv", layouts=()):
    """Each file is a sender, a day of March and the way that it needs. Gives the contract, and the plan."""
    contract, needs = Contract(**settings({"x": "int"}, path, layouts=layouts)), []
    for name, day_of_month, way in files:
        sender, day = (
            dict(zip(contract.source.pattern.fields, name.split("/"), strict=True)),
            date(2025, 3, day_of_month),
        )
        today = layout_changes(contract.reading, contract.reading_of(sender, day))
        needs.append(Need(name, sender, day, frozenset([way]), WAYS[way] == today))
    return contract, plan_layouts(contract, needs, WAYS)


@pytest.mark.parametrize(
    ("files", "conditions"),
    [
        ([("a", 1, 1), ("b", 2, 1), ("a", 3, 0)], ["until 2025-03-02"]),
        ([("a", 1, 1), ("b", 2, 1), ("c", 2, 0)], ["for site a or b, until 2025-03-02"]),
        ([("a", 1, 1), ("b", 2, 0), ("a", 3, 1)], ["for site a, until 2025-03-03"]),
        ([("a", 1, 2), ("a", 2, 1), ("A", 3, 1)], ["until 2025-03-01", "until 2025-03-03"]),
        ([("a", 1, 0), ("a", 2, 1)], ["until 2025-03-01", "until 2025-03-02"]),
    ],
)
def test_the_conditions_are_few_and_end_with_the_last_file(files, conditions):
    assert [layout.condition for layout in planned(files)[1].layouts] == conditions


def test_the_offer_says_where_it_goes():
    berlin, early = {"for": {"site": ["berlin"]}, **WAYS[1]}, {"until": "2025-03-10", **WAYS[2]}

    def advice(*files):
        return paste_advice(*planned(files, layouts=[berlin, early]), [])

    assert "at the end of `layouts`" in advice(("a", 1, 2), ("a", 20, 1))
    assert "above number 1 (for site berlin)" in advice(("berlin", 1, 2))
    replaced = advice(("a", 1, 0), ("a", 20, 1))
    assert "in place of" in replaced
    assert [layout.get("until") for layout in offered(replaced)] == [None, "2025-03-10", "2025-03-20"]


def test_every_file_gets_its_way_whatever_its_sender_and_day():
    chance = random.Random(0)
    places = [(f"{region}/{site}", day) for region in "ns" for site in "abc" for day in range(1, 5)]
    existing = [{"for": {"site": ["a"]}, "until": "2025-03-02", **WAYS[1]}, {"for": {"region": ["n"]}, **WAYS[2]}]
    for _ in range(60):
        files = [(*place, chance.choice([0, 1, 1, 2])) for place in chance.sample(places, chance.randint(4, 12))]
        contract, plan = planned(files, "{region}/{site}/{date}.csv", chance.sample(existing, chance.randint(0, 2)))
        pasted = Contract(**contract.model_dump() | {"layouts": plan.layouts})
        for name, day, way in files:
            sender = dict(zip(["region", "site"], name.split("/"), strict=True))
            reading = pasted.reading_of(sender, date(2025, 3, 1) + timedelta(day - 1))
            assert layout_changes(pasted.reading, reading) == WAYS[way]


@pytest.mark.parametrize("header", ["no", "a: b, {c}", "x\n- y", "\u202eé\x1b\\", "'\"", "1e3", "f(x", " ", "長さ"])
def test_any_header_stays_text(header):
    layout = Layout.model_validate({"until": "2025-03-01", "columns": {"x": {"from": header}}})
    block = paste_advice(Contract(**settings({"x": "int"})), Plan([layout], range(1)), []).split("\n\n")[1]
    assert all(line.isprintable() for line in block.split("\n"))
    assert yaml.safe_load(block)["layouts"][0]["columns"] == {"x": {"from": header}}
