"""Which business dates a schedule expects, and which of them are missing."""

from datetime import UTC, date, datetime

from lakegate.project import Project
from lakegate.project.calendar import Calendar, describe_spans
from lakegate.project.landing import DateRange
from tests.support.lake import DATED, ITEMS

WEEKDAYS = "    schedule: {cron: 0 7 * * 1-5, lag_days: 1, wait: 3h}\n"


def april(*days):
    return [date(2025, 4, day) for day in days]


def calendar_of(lake, contract):
    lake.contract(contract)
    return Calendar(Project.find().heading("items"))


def test_a_date_is_missing_from_the_end_of_its_runs_wait(lake):
    calendar = calendar_of(lake, DATED + WEEKDAYS)
    thursday, friday, sunday, monday = days = april(3, 4, 6, 7)  # no run on Saturday expects Friday's file
    waiting, over = datetime(2025, 4, 8, 9, 59, tzinfo=UTC), datetime(2025, 4, 8, 10, tzinfo=UTC)
    assert (calendar.last_expected(waiting), calendar.last_overdue(waiting)) == (monday, sunday)
    assert calendar.deadline(friday) is None
    assert list(calendar.overdue(days, waiting)) == [thursday, sunday]
    assert calendar.overdue([friday, monday], over) == {monday: over}


def test_a_range_without_a_schedule_asks_for_each_past_day_up_to_its_last_file(lake):
    calendar, now = calendar_of(lake, DATED), datetime(2025, 4, 8, 12, tzinfo=UTC)
    assert calendar.overdue_in_range(DateRange(*april(1)), april(2, 5), now) == april(1, 2, 3, 4, 5)
    assert calendar.overdue_in_range(DateRange(*april(6, 30)), april(2, 5), now) == april(6, 7)
    assert calendar.overdue(april(1, 3), now) == {}


def test_a_schedule_expects_no_date_of_paths_without_one(lake):
    calendar, now = calendar_of(lake, ITEMS + WEEKDAYS), datetime(2025, 4, 8, 12, tzinfo=UTC)
    assert [calendar.expected_by_run(now), calendar.last_overdue(now), calendar.deadline(now.date())] == [None] * 3


def test_consecutive_days_are_one_span():
    assert describe_spans(april(8, 4, 7)) == ["2025-04-04", "2025-04-07 to 2025-04-08"]
