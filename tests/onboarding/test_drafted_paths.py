"""The `source.path` that `infer` drafts from the names of several files."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakegate.contract.path_pattern import PathPattern
from lakegate.contract.place import sender_name
from lakegate.onboarding.sample.paths.pattern import draft_path

UUID, OTHER_UUID = "3f2b8c1e-9d4a-4e7b-8a55-0c1d2e3f4a5b", "a1b2c3d4-0000-4abc-9def-202503011234"
YMD = "{date:%Y%m%d}"

# The names, their pattern, and the sender and date of the last one.
NAMES = [
    ("sales_20250301.csv sales_20250302.csv", f"sales_{YMD}.csv", "2025-03-02"),
    ("sales_20250301.csv SALES_20250302.CSV", f"sales_{YMD}.csv", "2025-03-02"),
    ("sales20250301.csv sales20250302.csv.gz", f"sales{YMD}.csv*", "2025-03-02"),
    ("売上_2025年03月01日.csv 売上_2025年03月02日.csv", "売上_{date:%Y年%m月%d日}.csv", "2025-03-02"),
    ("a_01.03.2025.csv a_13.03.2025.csv", "a_{date:%d.%m.%Y}.csv", "2025-03-13"),
    ("a_03132025.csv a_03012025.csv", "a_{date:%m%d%Y}.csv", "2025-03-01"),
    # Senders
    ("sales_S01_20250301.csv sales_S02_20250301.csv", f"sales_{{sender}}_{YMD}.csv", "S02 2025-03-01"),
    ("sales_S01_20250301.csv sales_S01_20250302.csv", f"sales_S01_{YMD}.csv", "2025-03-02"),
    ("s_S01_20250301.csv s_S02_20250301.csv s_S01_20250301_v2.csv", f"s_{{sender}}_{YMD}*.csv", "S01 2025-03-01"),
    ("s_leeds_2025-03-01.csv s_new_york_2025-03-01.csv", "s_{sender}_{date:%Y-%m-%d}.csv", "new_york 2025-03-01"),
    ("san_jose_20250301.csv new_york_20250301.csv", f"{{sender}}_{YMD}.csv", "new_york 2025-03-01"),
    ("20250301_leeds.csv 20250301_new_york.csv", f"{YMD}_{{sender}}.csv", "new_york 2025-03-01"),
    ("store_001_20250301.csv store_002_20250302.csv", f"store_{{store}}_{YMD}.csv", "002 2025-03-02"),
    ("Shop01-20250301.csv Shop02-20250301.csv", f"Shop{{shop}}-{YMD}.csv", "02 2025-03-01"),
    ("s_007_20250301.csv s_012_20250301.csv s_007_20250302.csv", f"s_{{sender}}_{YMD}.csv", "007 2025-03-02"),
    ("s_2001_20250301.csv s_2002_20250301.csv", f"s_{{sender}}_{YMD}.csv", "2002 2025-03-01"),
    ("s_20250301_101.csv s_20250301_205.csv s_20250302_101.csv", f"s_{YMD}_{{sender}}.csv", "101 2025-03-02"),
    ("leeds.csv berlin.csv osaka.jsonl", "{sender}.*", "osaka"),
    ("north/a.csv north/prices.csv south/list.csv", "{sender}/*.csv", "south"),
    ("suppliers/acme/p.csv suppliers/bolt/p.csv", "suppliers/{supplier}/p.csv", "bolt"),
    ("S01/s_S01_20250301.csv S02/s_S02_20250301.csv", f"{{sender}}/s_{{sender}}_{YMD}.csv", "S02 2025-03-01"),
    ("eu/S01_20250301.csv us/S02_20250301.csv", f"{{sender}}/{{sender_2}}_{YMD}.csv", "us/S02 2025-03-01"),
    ("20250301/1/part-1.csv 20250301/2/part-1.csv", f"{YMD}/{{sender}}/part-*.csv", "2 2025-03-01"),
    ("S01/a_20250301.csv S02/late/a_20250301.csv", f"{{sender}}/**/a_{YMD}.csv", "S02 2025-03-01"),
    ("S01_001.csv S01_002.csv S02_001.csv", "{sender}_*.csv", "S02"),
    ("store_2001_sales.csv store_2002_sales.csv", "store_{store}_sales.csv", "2002"),
    ("s_01_20250301.csv s_02_20250302.csv s_01_20250303.csv", f"s_{{sender}}_{YMD}.csv", "01 2025-03-03"),
    # Folders
    ("store=110125/a.csv store=120125/a.csv", "store={store}/a.csv", "120125"),
    ("north/20250301/prices.csv south/20250301/list.csv", f"{{sender}}/{YMD}/*.csv", "south 2025-03-01"),
    (
        f"store=S01/dt=2025-03-01/part-00000-{UUID}.snappy.parquet store=S01/dt=2025-03-02/part-00000-{OTHER_UUID}.snappy.parquet",  # noqa: E501
        "store={store}/dt={date:%Y-%m-%d}/part-*.snappy.parquet",
        "S01 2025-03-02",
    ),
    (
        "year=2025/month=03/day=03/hour=09/a.csv year=2025/month=03/day=03/hour=10/a.csv",
        "year={date:%Y}/month={date:%m}/day={date:%d}/hour=*/a.csv",
        "2025-03-03",
    ),
    ("2025/03/01/S01.csv 2025/03/01/S02.csv", "{date:%Y}/{date:%m}/{date:%d}/{sender}.csv", "S02 2025-03-01"),
    ("2024/12/a_20241231.csv 2025/01/a_20250101.csv", f"{{date:%Y}}/{{date:%m}}/a_{YMD}.csv", "2025-01-01"),
    ("20250302/a_20250301.csv 20250303/a_20250302.csv", f"*/a_{YMD}.csv", "2025-03-02"),
    ("20250301/a_20250302T0130.csv 20250302/a_20250303T0131.csv", f"{YMD}/a_*.csv", "2025-03-02"),
    # What is no sender
    ("a_20250301_001.csv a_20250301_002.csv a_20250302_001.csv", f"a_{YMD}*.csv", "2025-03-02"),
    ("a_20250301_0600.csv a_20250301_1800.csv a_20250302_0600.csv", f"a_{YMD}*.csv", "2025-03-02"),
    ("a_20250301093015.csv a_20250302093122.csv", f"a_{YMD}*.csv", "2025-03-02"),
    ("a_2025-03-01T09-30-15Z.csv a_2025-03-02T10-31-22Z.csv", "a_{date:%Y-%m-%d}*.csv", "2025-03-02"),
    ("a_20250301_20250307.csv a_20250308_20250314.csv", f"a_{YMD}*.csv", "2025-03-08"),
    ("a_0041_20250301.csv a_0042_20250302.csv", f"a_*_{YMD}.csv", "2025-03-02"),
    ("a_20250301_v1.csv a_20250301_v2.csv a_20250301_final.csv", f"a_{YMD}*.csv", "2025-03-01"),
    ("orders_001.csv orders_002.csv", "orders_*.csv", ""),
    ("orders.csv orders_v2.csv orders(1).csv", "orders*.csv", ""),
    (f"export-{UUID}.csv export-{OTHER_UUID}.csv", "export-*.csv", ""),
    ("e_9f86d081884c.csv e_1740821400.csv", "e_*.csv", ""),
    ("sales_2025-01.csv sales_2025-02.csv", "sales_*.csv", ""),
    ("sales_jan_2025.csv sales_feb_2025.csv", "sales_*.csv", ""),
    ("batch1.csv batch2.csv", "*.csv", ""),
    ("a.csv b.csv", "*.csv", ""),
    ("{x}_20250301.csv {x}_20250302.csv", f"*x*_{YMD}.csv", "2025-03-02"),
]


@pytest.mark.parametrize(("names", "pattern", "place"), NAMES)
def test_names_are_placed_as_a_person_would(names, pattern, place):
    drafted = draft_path(names.split())
    assert (drafted.pattern, drafted.notes, drafted.needs_expect) == (pattern, [], False)
    ((sender, day),) = PathPattern(pattern).places(names.split()[-1])
    assert f"{sender_name(sender)} {day or ''}".strip() == place


@pytest.mark.parametrize(
    ("names", "pattern", "said"),
    [
        ("a_01-03-2025.csv a_02-03-2025.csv", "a_*.csv", "{date:%d-%m-%Y} or {date:%m-%d-%Y}"),
        ("S01_250301.csv S02_250301.csv", "{sender}_*.csv", "{date:%y%m%d} or {date:%d%m%y}"),
        ("a_20250301.csv a_2025-03-02.csv", "a_*.csv", "written in one way"),
        ("a_01Mar2025.csv a_02Mar2025.csv", "a_*.csv", "in digits"),
        ("20250301_S01.csv 20250301_S02.csv 20250301_S01_v2.csv", f"{YMD}*.csv", "S01_v2"),
    ],
)
def test_what_the_names_leave_open_is_said_and_not_guessed(names, pattern, said):
    drafted = draft_path(names.split())
    assert drafted.pattern == pattern and said in drafted.notes[0]


def test_senders_are_listed_where_only_that_splits_the_names():
    drafted = draft_path(["leeds_001.csv", "new_york_001.csv"])
    assert (drafted.pattern, drafted.needs_expect) == ("{sender}_*.csv", True)
    assert drafted.values == {"sender": ["leeds", "new_york"]}


WORDS = [
    "a",
    "S01",
    "s01",
    "new",
    "7",
    "001",
    "v2",
    "2025",
    "03",
    "20250301",
    "20250302",
    "13-03-2025",
    "store",
    "{",
    "*",
]
PATH = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([*"__-./=", ""])), max_size=5).map(
    lambda parts: "".join(word + mark for word, mark in parts) + "x.csv"
)


@settings(max_examples=150)
@given(st.lists(PATH, min_size=1, max_size=4, unique=True))
def test_any_paths_match_their_pattern_in_one_way(paths):
    drafted = draft_path(paths)
    pattern = PathPattern(drafted.pattern, drafted.values if drafted.needs_expect else None)
    for path in paths:
        (place,) = pattern.places(path)
        assert pattern.matches(path) and bool(place.business_date) == pattern.dated
