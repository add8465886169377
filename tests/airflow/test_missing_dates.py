"""Business dates and senders without rows."""

from datetime import date, timedelta

from lakegate.airflow.scheduling.due import attendance_of, files_to_load
from lakegate.airflow.scheduling.missing import report_missing
from lakegate.pipeline.feed import Feed
from lakegate.project import Project
from lakegate.project.roster import ANYONE
from tests.support.lake import DATED, items, stores

FIRST, SECOND = date(2025, 4, 1), date(2025, 4, 2)
DAILY = "\n    schedule: {cron: 0 7 * * *}"


def open_feed():
    return Feed.open(Project.find(), "items")


def emptied_dates(feed):
    attendance = attendance_of(feed, feed.read_ledger())
    return {day for day, turnout in attendance.on_each(attendance.dates).items() if turnout.emptied}


def test_a_date_is_emptied_when_none_of_its_files_is_loaded_or_held(lake):
    lake.contract(DATED + "    mode: replace\n")
    for day, id_ in enumerate([1, 2, "x", "y", 5], 1):
        lake.land(f"items/2025040{day}.csv", items(id_))
        lake.load()
    lake.land("items/copy_20250405.csv", items(5))
    assert lake.load().outcomes == {"copy_20250405.csv": "duplicate"}
    feed = open_feed()
    assert emptied_dates(feed) == set()
    for day in (3, 5):
        assert lake.run("undo", "items", f"items/2025040{day}.csv").status == 0
    assert emptied_dates(feed) == {date(2025, 4, 3), date(2025, 4, 5)}


def test_a_missing_date_is_reported_once_with_the_name_that_was_looked_for(lake):
    lake.contract(DATED)
    for _ in range(2):
        report_missing(open_feed(), {FIRST: [ANYONE]})
    (note,) = lake.notifications()
    assert note["message"].splitlines()[0].endswith("/landing/items/*20250401.csv")


def test_no_sender_is_reported_twice_and_an_empty_mark_stands_for_all(lake):
    lake.contract(stores(3))
    lake.write(f".lakegate/archive/test.items/missing/{FIRST}", "")  # as format 1 wrote it
    for names in (["S02"], ["S02"], ["S02", "S03"], ["S02", "S03"]):
        report_missing(open_feed(), {FIRST: names, SECOND: names})
    lake.contract(stores(3).replace("S03", "s03"))
    report_missing(open_feed(), {SECOND: ["s03"]})
    assert [note["senders"] for note in lake.notifications()] == [{str(SECOND): ["S02"]}, {str(SECOND): ["S03"]}]
    assert lake.notifications()[1]["message"].splitlines()[0].endswith("/landing/items/S03_20250402.csv")


def test_the_message_stays_short_for_500_senders_and_the_details_name_them_all(lake):
    lake.contract(stores(500))
    names = [f"S{i:02}" for i in range(1, 501)]
    lacking = {FIRST + timedelta(days=i): names[i:] for i in range(40)}
    report_missing(open_feed(), lacking)
    (note,) = lake.notifications()
    assert len(note["message"]) < 3000
    assert all(text in note["message"] for text in ("for 2025-05-10: S40, S41", "and 431 more", "a sender: 30"))
    assert note["senders"] == {str(day): names for day, names in lacking.items()}


def test_only_a_missing_or_undone_senders_file_is_taken_before_the_schedule(lake):
    lake.contract(stores(3) + DAILY)

    def is_taken(store):
        file, feed = lake.land(f"items/{store}_20250401.csv", items(9)), open_feed()
        reason = files_to_load(feed, feed.read_ledger(), "", lambda: True)
        file.unlink()
        return reason is not None

    for store in ("S01", "S02"):
        lake.land(f"items/{store}_20250401.csv", items(1))
    lake.load()
    assert [is_taken(store) for store in ("S01", "S02", "S03", "SO3")] == [False] * 4
    report_missing(open_feed(), {FIRST: ["S03"]})
    lake.run("undo", "items", "items/S02_20250401.csv")
    assert [is_taken(store) for store in ("S01", "S02", "s03", "SO3")] == [False, True, True, True]
