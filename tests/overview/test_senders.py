"""What `status` and the page say of a feed's expected senders."""

from datetime import UTC, date, datetime

import lxml.html

import lakegate
from lakegate.overview import html
from lakegate.overview.concerns import concerns
from lakegate.overview.reader import Reader
from lakegate.project import Project
from tests.support.lake import DATED, items, stores

DAILY = "\n    schedule: {cron: 0 7 * * *, lag_days: 1, wait: 3h}"


def status_at(now):
    project = Project.find()
    (feed,) = Reader(project).overview(project.feeds(), now=datetime.fromisoformat(now).replace(tzinfo=UTC)).feeds
    return feed


def land(lake, day, *names):
    for name in names:
        lake.land(f"items/{name}_202504{day:02}.csv", items(day))


def states(feed, first, last):
    return [day.state for day in feed.calendar(date(2025, 4, first), date(2025, 4, last))]


def missing(feed):
    return {file.business_date.day: file.senders for file in feed.missing}


def test_each_sender_is_loaded_held_undone_waiting_or_due_and_then_missing(lake):
    lake.contract(stores(6) + DAILY)
    land(lake, 1, "s01", "S02", "S03", "SO6")
    lake.land("items/S04_20250401.csv", items("x"))
    lake.load()
    lake.run("undo", "items", "items/S03_20250401.csv")
    land(lake, 1, "S05")

    others = {"held": ["S04"], "undone": ["S03"], "waiting": ["S05"]}
    before, after = status_at("2025-04-02 09:59"), status_at("2025-04-02 10:01")
    assert (before.latest_senders.loaded, before.latest_senders.others) == (2, others | {"due": ["S06"]})
    assert after.latest_senders.others == others | {"missing": ["S06"]}
    (concern,) = (concern for concern in concerns(after) if concern.state == "missing")
    assert (concern.subject, concern.reasons) == (
        "items/S06_20250401.csv",
        [
            "the file for 2025-04-01 was due by 2025-04-02 10:00 UTC from S06",
            "2 of 6 senders loaded (5 of 6 have come)",
        ],
    )
    assert [file.sender for file in (*after.waiting, *after.stalled)] == ["S05"]  # though its date is missing


def test_a_new_store_is_missing_from_its_first_file_on_or_else_for_the_last_date_due(lake):
    lake.contract(stores(1) + DAILY)
    for day in range(1, 6):
        land(lake, day, "S01")
    lake.load()
    lake.contract(stores(3) + DAILY)
    land(lake, 3, "S02")
    land(lake, 5, "S02")
    lake.load()
    feed = status_at("2025-04-06 12:00")
    assert missing(feed) == {5: ["S03"], 4: ["S02"]}
    assert states(feed, 1, 6) == ["partial", "partial", "partial", "missing", "missing", "due"]
    land(lake, 6, "S03")  # a file for a later date excuses no date that is due
    assert missing(status_at("2025-04-06 12:00"))[5] == ["S03"]


def test_a_store_that_was_listed_from_the_start_is_missing_from_the_start(lake):
    lake.contract(stores(2) + DAILY)
    land(lake, 1, "S01")
    land(lake, 2, "S01", "S02")
    assert missing(status_at("2025-04-03 12:00")) == {1: ["S02"]}
    lake.load()
    assert missing(status_at("2025-04-03 12:00")) == {1: ["S02"]}


def test_without_a_schedule_the_count_shows_and_needs_nobody(lake):
    lake.contract(stores(20))
    assert "items: 0 of 20 senders loaded\n" in lake.run("status").out
    today = datetime.now(UTC).date()
    lake.land(f"items/S02_{today:%Y%m%d}.csv", items(1))
    lake.load()
    shown = lake.run("status", "--check")
    assert (shown.status, "+ partial" in shown.out, "# loaded" in shown.out) == (0, True, False)
    assert f"items: 1 of 20 senders loaded for {today}\n  absent: S01, S03, " in shown.out
    (feed,) = lake.run("status", "--json").json["feeds"]
    (senders,) = feed["senders"]
    assert (feed["calendar"][str(today)], senders["loaded"], len(senders["absent"])) == ("partial", 1, 19)
    assert lakegate.Lake().status().feeds[0].senders[0].expected == 20

    lake.contract(stores(20) + DAILY.replace("0 7", "0 0").replace("1, wait: 3h", "0"))
    assert lake.run("status", "--check").status == 3


def test_without_dates_any_delivery_of_a_sender_counts(lake):
    lake.contract(stores(3, "items/{store}/*.csv") + DAILY + "\n    mode: replace")
    for id_, path in enumerate(("S01/a", "S01/b", "S03/a")):
        lake.land(f"items/{path}.csv", items(id_))
    lake.load()
    shown = lake.run("status", "--check")
    assert (shown.status, "items: 2 of 3 senders loaded\n  absent: S02\n" in shown.out) == (0, True)
    assert "2 of 3" in lake.run("status", "--html").out


def test_a_field_that_expect_leaves_out_may_have_any_value(lake):
    lake.contract(stores(2, "items/{till}/{store}_{date:%Y%m%d}.csv") + DAILY)
    land(lake, 1, "a/S01", "b/S01")
    lake.load()
    (file,) = status_at("2025-04-02 12:00").missing
    assert (file.path, file.senders) == ("items/{till}/S02_20250401.csv", ["S02"])
    land(lake, 1, "c/S02")
    lake.load()
    assert states(status_at("2025-04-02 12:00"), 1, 1) == ["loaded"]


def test_one_stores_parts_lack_their_marker(lake):
    lake.contract(stores(2, "items/{date:%Y%m%d}/{store}/*.csv\n      done: _DONE") + DAILY)
    for name in ("S01/a.csv", "S02/a.csv", "S01/_DONE"):
        lake.land(f"items/20250401/{name}", items(1))
    feed = status_at("2025-04-02 12:00")
    assert [(file.senders, file.lacks_marker) for file in feed.missing] == [(["S02"], True)]
    assert [file.sender for file in (*feed.waiting, *feed.stalled)] == ["S01"]


def test_dates_from_before_the_path_had_a_field_stay_loaded(lake):
    lake.contract(DATED)
    lake.land("items/20250401.csv", items(1))
    lake.load()
    lake.contract(stores(2) + DAILY)
    land(lake, 2, "S01", "S02")
    lake.load()
    feed = status_at("2025-04-03 12:00")
    assert (states(feed, 1, 2), feed.state) == (["loaded", "loaded"], "ok")


def test_the_page_counts_and_names_the_senders_as_text(lake):
    lake.contract(stores(30).replace("S30", "'<b>'"))
    land(lake, 1, "S01", "S02")
    land(lake, 2, "S03")
    lake.load()
    chosen, links = html.Selection(day=date(2025, 4, 1)), html.Addresses("/lakegate", "")
    page = lxml.html.fromstring(html.feed_page(status_at("2025-04-03 12:00"), chosen, links, "load_items", False))
    (row,) = page.xpath("//*[@class='senders']/tr")
    assert all(text in row.text_content() for text in ("2 of 30", "28 absent", "S03, S04", "S29, <b>"))
    assert sorted(page.xpath("//td[@class='sender']/text()")) == ["S01", "S02"]
    assert page.xpath("//a[@class='cell partial']/@data-loaded") == ["2", "1"]


def test_the_pages_of_deliveries_leave_none_out_wherever_a_day_is_cut(lake):
    lake.contract(stores(3))
    for day, count in {1: 3, 2: 1, 3: 2, 4: 3}.items():
        land(lake, day, *(f"S0{i + 1}" for i in range(count)))
    lake.load()
    history = status_at("2025-04-05 12:00").history
    everything = history.newest(99)
    assert [entry.business_date.day for entry in everything] == [4, 4, 4, 3, 3, 2, 1, 1, 1]
    assert all(history.newest(count, skip) == everything[skip:][:count] for count in (1, 2, 4) for skip in range(11))
