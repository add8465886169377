"""`lakegate status`, and the model that the page in Airflow shares with it. tests/full has the page itself."""

import os
import threading
from datetime import UTC, date, datetime, timedelta
from unittest import mock

import lxml.html
import pytest

from lakegate.overview import html, listings
from lakegate.overview.concerns import concerns
from lakegate.overview.reader import Reader
from lakegate.project import Project
from lakegate.project.calendar import Calendar
from tests.support.expected import BAD_URIAGE, GOOD_ORDERS, GOOD_URIAGE
from tests.support.lake import DATED, ITEMS, items


def scheduled(cron="0 7 * * *", lag_days=1, wait="3h", timezone="UTC", contract=DATED):
    return (
        f"{contract}\n    timezone: {timezone}\n    schedule: {{cron: '{cron}', lag_days: {lag_days}, wait: {wait}}}\n"
    )


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def status_at(now, days=14):
    project = Project.find()
    (feed,) = Reader(project).overview(project.feeds(), days, utc(now)).feeds
    return feed


def missing_at(now, **options):
    return [str(file.business_date) for file in status_at(now, **options).missing]


def land_at(lake, path, when, content=None):
    os.utime(lake.land(path, content or items(1)), (utc(when).timestamp(),) * 2)


def load_days(lake, *days):
    for day in days:
        lake.land(f"items/{day}.csv", items(day))
    lake.load()


def feeds_of(lake):
    result = lake.run("status", "--json")
    assert result.status == 0, result.err
    return {feed["feed"]: feed for feed in result.json["feeds"]}


def test_the_samples_in_text_and_json(shop):
    for path in (GOOD_ORDERS, GOOD_URIAGE, BAD_URIAGE):
        shop.land_sample(path)
    shop.load("orders")
    held = shop.load("uriage").deliveries[1]

    feeds = feeds_of(shop)
    orders, uriage = feeds["orders"], feeds["uriage"]
    assert (orders["state"], orders["rows"], orders["deliveries"]) == ("ok", 3, {"loaded": 1})
    assert (orders["last_loaded"]["path"], orders["last_loaded"]["score"]) == (GOOD_ORDERS, 1.0)
    assert list(filter(None, orders["calendar"].values())) == ["loaded"]
    assert uriage["state"] == "held"
    assert [(file["id"], file["business_date"]) for file in uriage["held"]] == [(held["id"], "2025-04-02")]
    assert len(uriage["missing"]) in (12, 13)  # today's is not due yet, and yesterday's is due at ten

    shown = shop.run("status").out
    for text in (
        f"HELD uriage: {BAD_URIAGE}",
        "longer than 2 characters",
        f"why uriage {held['id']}",
        "MISSING uriage",
    ):
        assert text in shown


def test_check_fails_only_while_something_needs_attention(lake):
    lake.contract()
    lake.land("items/a.csv", items("x"))
    (held,) = lake.load().deliveries
    assert (lake.run("status").status, lake.run("status", "--check").status) == (0, 3)
    lake.run("undo", "items", held["id"])
    assert lake.run("status", "--check").status == 0


def test_check_fails_where_there_is_no_feed_to_check(lake):
    assert lake.run("status", "--json").json["feeds"] == []
    assert lake.run("status", "--check").status == 2


def test_looking_writes_nothing(lake):
    lake.contract()
    assert feeds_of(lake)["items"]["state"] == "new"
    assert not lake.home.exists()


def test_broken_feeds_say_why_and_hide_no_other(lake):
    for name in ("items", "lost", "garbled", "retyped"):
        lake.contract(ITEMS.replace("test.items", f"test.{name}"), name)
    lake.land("items/a.csv", items(1))
    for name in ("items", "lost", "garbled", "retyped"):
        lake.load(name)
    for file in lake.home.glob("archive/test.lost/ledger/*.parquet"):
        file.unlink()
    lake.write(lake.table("test.garbled").metadata_location, "{}")
    lake.contract(ITEMS.replace("test.items", "test.retyped").replace("name: string", "name: int"), "retyped")
    lake.contract(ITEMS, "second")
    lake.contract(ITEMS + "    colour: red\n", "typo")
    lake.contract(ITEMS + '    rules: Rules = [IsComplete "nme"]\n', "rule")
    lake.contract(scheduled("0 0 31 2 *", contract=ITEMS.replace("test.items", "test.never")), "never")
    (lake.root / "include/feeds/gone.yaml").symlink_to("nowhere")

    feeds = feeds_of(lake)
    assert feeds.pop("items")["state"] == "ok"
    causes = {
        "lost": "is missing or damaged",
        "garbled": "cannot be read",
        "retyped": "cannot follow the contract",
        "second": "already writes test.items",
        "typo": "include/feeds/typo.yaml:8: colour: unknown key",
        "rule": "nme",
        "never": "ever comes due",
        "gone": "cannot be read",
    }
    assert {name: feed["state"] for name, feed in feeds.items()} == dict.fromkeys(causes, "broken")
    for shown in (lake.run("status").out, lake.run("status", "--html").out):
        for name, cause in causes.items():
            assert cause in feeds[name]["error"] and cause in shown


def test_a_file_is_missing_once_its_wait_is_over_in_the_contracts_timezone(lake):
    lake.contract(scheduled(timezone="Asia/Tokyo"))
    load_days(lake, 20250401, 20250403)
    assert missing_at("2025-04-05 00:59") == ["2025-04-02"]
    assert missing_at("2025-04-05 01:01") == ["2025-04-04", "2025-04-02"]
    days = status_at("2025-04-05 00:59").calendar(date(2025, 3, 31), date(2025, 4, 6))
    assert [day.state for day in days] == [None, "loaded", "missing", "loaded", "due", "due", None]


def test_only_the_schedules_days_are_expected(lake):
    lake.contract(scheduled("0 7,19 * * 1-5", lag_days=0))
    load_days(lake, 20250403)
    assert missing_at("2025-04-08 10:30") == ["2025-04-08", "2025-04-07", "2025-04-04"]
    (concern,) = concerns(status_at("2025-04-09 10:30"))
    assert concern.reasons == [
        "the file for 2025-04-09 was due by 2025-04-09 10:00 UTC",
        "also missing: 2025-04-07 to 2025-04-08, 2025-04-04",
    ]


def test_old_gaps_age_out_but_the_last_file_due_never_does(lake):
    lake.contract(scheduled("0 7 1 * *"))
    assert missing_at("2025-04-28 12:00") == ["2025-03-31"]  # with no file yet, nothing earlier was promised
    load_days(lake, 20250131)
    assert missing_at("2025-04-28 12:00") == ["2025-03-31"]
    assert missing_at("2025-04-28 12:00", days=90) == ["2025-03-31", "2025-02-28"]
    load_days(lake, 20250331)
    assert status_at("2025-04-28 12:00").state == "ok"


@pytest.mark.parametrize("contract", [DATED, scheduled(contract=ITEMS)])
def test_nothing_is_missing_without_both_a_schedule_and_a_date(lake, contract):
    lake.contract(contract)
    load_days(lake, 20250401, 20250405)
    assert status_at("2025-04-10 12:00").state == "ok"


@pytest.mark.parametrize(
    ("cron", "day", "due"),
    [
        ("0 7 * * *", "2025-03-29", "2025-03-29 09:00"),
        ("0 7 * * *", "2025-03-30", "2025-03-30 08:00"),
        ("30 2 * * *", "2025-03-30", "2025-03-30 04:30"),  # an hour that is skipped
        ("30 2 * * *", "2025-10-26", "2025-10-26 04:30"),  # and one that comes twice
        ("0 0 * * *", "2025-10-26", "2025-10-26 01:00"),
    ],
)
def test_deadlines_across_daylight_saving(lake, cron, day, due):
    lake.contract(scheduled(cron, lag_days=0, timezone="Europe/Berlin"))
    assert Calendar(Project.find().heading("items")).deadline(date.fromisoformat(day)) == utc(due)


@pytest.mark.parametrize(
    ("contract", "landed", "stalls"),
    [
        (DATED, "2025-04-02 06:00", "2025-04-02 07:00"),
        (scheduled(), "2025-04-02 06:00", "2025-04-02 11:00"),
        (scheduled(), "2025-04-02 08:00", "2025-04-02 11:00"),  # its run is waiting for it
        (scheduled(), "2025-04-02 12:00", "2025-04-03 11:00"),  # too late for its own run
    ],
)
def test_a_landed_file_waits_and_then_stalls_but_is_not_missing(lake, contract, landed, stalls):
    lake.contract(contract)
    land_at(lake, "items/20250401.csv", landed)
    before, after = (status_at(str(utc(stalls) + timedelta(minutes=minutes))) for minutes in (-1, 1))
    assert (len(before.waiting), len(before.stalled), len(after.waiting), len(after.stalled)) == (1, 0, 0, 1)
    assert date(2025, 4, 1) not in [file.business_date for file in after.missing]
    lake.load()
    assert not status_at(stalls).untaken


def test_a_file_from_a_clock_that_is_years_ahead_does_not_wait_for_ever(lake):
    lake.contract(DATED)
    land_at(lake, "items/20250401.csv", "2099-01-01 00:00")
    assert status_at("2025-04-02 12:00").state == "stalled"


def test_parts_without_their_marker(lake):
    in_parts = DATED.replace("items/*{date:%Y%m%d}.csv", "items/{date:%Y%m%d}/*.csv\n      done: _DONE")
    lake.contract(scheduled(contract=in_parts))
    land_at(lake, "items/20250401/a.csv", "2025-04-02 06:00")
    assert status_at("2025-04-02 09:00").state == "waiting"
    (concern,) = concerns(status_at("2025-04-02 12:00"))
    assert (concern.state, concern.reasons) == ("missing", ["the marker _DONE was due by 2025-04-02 10:00 UTC"])
    lake.contract(in_parts)
    (concern,) = concerns(status_at("2025-04-02 12:00"))
    assert concern.state == "stalled" and "no marker _DONE" in concern.reasons[0]


def test_a_day_shows_what_matters_most_of_its_deliveries(lake):
    lake.contract(scheduled(contract=DATED + "\n    mode: replace"))
    load_days(lake, 20250401, 20250402, 20250403)
    lake.run("undo", "items", "items/20250403.csv")
    days = status_at("2025-04-04 12:00").calendar(date(2025, 4, 1), date(2025, 4, 3))
    assert [day.state for day in days] == ["superseded", "loaded", "undone"]
    lake.land("items/again_20250402.csv", items(5))
    lake.load()
    (day,) = status_at("2025-04-04 12:00").calendar(date(2025, 4, 2), date(2025, 4, 2))
    assert (day.state, day.counts) == ("held", {"held": 1, "loaded": 1})


def test_a_reader_that_is_kept_sees_every_change(lake):
    lake.contract()
    reader = Reader(Project.find())

    def state():
        return reader.overview(reader.project.feeds()).feeds[0].state

    assert state() == "new"
    lake.land("items/a.csv", items("x"))
    assert state() == "stalled"
    lake.load()
    assert state() == "held"
    lake.land("items/a.csv", items(1))
    lake.load()
    assert state() == state() == "ok"
    lake.contract(ITEMS.replace("name: string", "name: int"))
    assert state() == state() == "broken"
    lake.contract()
    assert state() == "ok"


def test_a_server_shows_a_large_feeds_last_listing_while_it_makes_the_next(lake, monkeypatch):
    monkeypatch.setattr(listings, "LARGE", 1)
    lake.contract(DATED)
    load_days(lake, 20250401)
    reader = Reader(Project.find(), keep_listings=True)

    def opened():
        threads = set(threading.enumerate())
        (feed,) = reader.overview(reader.project.feeds()).feeds
        for thread in set(threading.enumerate()) - threads:
            thread.join(10)
        return feed

    def untaken():
        return [file.business_date.day for file in opened().untaken]

    lake.land("items/20250402.csv", items(2))
    assert untaken() == [2]
    lake.load()
    lake.land("items/20250403.csv", items(3))
    assert (untaken(), opened().relisting) == ([], False)  # what has loaded since is not shown as waiting

    monkeypatch.setattr(listings, "FRESH", timedelta(0))
    page = html.feed_page(opened(), html.Selection(), html.Addresses("", ""), "load_items", False)
    assert "being listed again" in page and 'http-equiv="refresh"' in page
    assert untaken() == [3]
    lake.contract(DATED.replace("items/*", "items/other"))
    assert untaken() == []

    monkeypatch.setattr(listings, "new_deliveries", mock.Mock(side_effect=OSError("the disk is gone")))
    assert (opened().state, opened().state) == ("unclaimed", "broken")


def test_the_file_is_whole_and_keeps_a_senders_text_as_text(lake):
    name, value = '<i onclick="x">\'&amp;\u202e売上_20250401.csv', "<script>1</script>"
    lake.contract(DATED + "\n    description: <b>bold</b>")
    lake.land(f"items/{name}", items(value))
    load_days(lake, "00010101", 99991231, 20250431)
    assert "\u202e" not in lake.run("status").out

    assert lake.run("status", "--html", lake.root / "status.html").status == 0
    page = lxml.html.parse(lake.root / "status.html").getroot()
    assert page.xpath("//mark/text()") == [value]
    assert f"items/{name}".replace("\u202e", "\\u202e") in page.xpath("//*[@class='concerns']//a/text()") + page.xpath(
        "//*[@class='deliveries']//a/text()"
    )
    assert "<b>bold</b>" in page.text_content()
    assert not page.xpath("//script | //form | //link | //@src | //@onclick")
    assert set(page.xpath("//@href")) == {"#", *(f"#{id_}" for id_ in page.xpath("//main/@id") if id_ != "overview")}


def test_wrong_usage(lake):
    assert "lakegate files items" in lake.run("status", "items").err
    assert lake.run("status", "--html", "--json").status == 2


def test_a_file_without_a_date_does_not_hide_the_missing_file_of_the_day_it_was_seen(lake):
    lake.contract(scheduled(lag_days=0))
    lake.land("items/20251399.csv", items(1))
    (delivery,) = lake.load().deliveries
    assert lake.run("undo", "items", delivery["id"]).status == 0
    seen_on = delivery["history"][0]["at"][:10]
    assert missing_at(f"{seen_on}T23:00") == [seen_on]
