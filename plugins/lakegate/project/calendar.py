"""Which business dates a feed's schedule expects, and by when. Pure.

Runs, the sweep and the overview all ask here. `attendance.py` says which dates still lack a sender.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from croniter import croniter

from lakegate.contract.model import Contract
from lakegate.project.heading import Heading
from lakegate.project.landing import DateRange

EARLIEST = date(2000, 1, 1)  # how far back a backfill reaches, and the search for missing dates
GRACE = timedelta(hours=1)  # a run may queue, retry or have a large file before it. After this, someone should look


class Calendar:
    def __init__(self, contract: Contract | Heading) -> None:
        self._zone = ZoneInfo(contract.timezone)
        self._schedule = contract.schedule
        # Without a date in its paths, a feed runs on its schedule but expects no file.
        self._expecting = contract.schedule if contract.source.pattern.dated else None

    def local_day(self, instant: datetime) -> date:
        return instant.astimezone(self._zone).date()

    def expected_by_run(self, run_at: datetime) -> date | None:
        """The business date whose file the schedule's run at that time expects."""
        return self.local_day(run_at) - timedelta(days=self._expecting.lag_days) if self._expecting else None

    def last_expected(self, now: datetime) -> date | None:
        """The business date of the schedule's last run."""
        if not self._expecting:
            return None
        run: datetime = croniter(self._expecting.cron, self._wall_clock(now)).get_prev(datetime)
        return run.date() - timedelta(days=self._expecting.lag_days)

    def last_overdue(self, now: datetime) -> date | None:
        """The newest business date whose deadline has passed."""
        return self.last_expected(now - self._expecting.wait) if self._expecting else None

    def deadline(self, day: date) -> datetime | None:
        """When the business date's first run stops waiting for its file. None if no file is expected."""
        if not self._expecting:
            return None
        run_day = day + timedelta(days=self._expecting.lag_days)
        run = _first_run_from(self._expecting.cron, run_day)
        return self._instant(run) + self._expecting.wait if run.date() == run_day else None

    def overdue(self, days: Iterable[date], now: datetime) -> dict[date, datetime]:
        """Those of the days that are past their deadline, each with that deadline."""
        return {day: deadline for day in days if (deadline := self.deadline(day)) and deadline <= now}

    def overdue_in_range(self, dates: DateRange, arrived: Collection[date], now: datetime) -> list[date]:
        """For a range that a person gave. An open end stops where the arrived dates do.

        Without a schedule, every day before today counts.
        """
        ends = [day for day in (dates.first, dates.last, *arrived) if day and day in dates]
        if not (dates and ends):
            return []
        today = self.local_day(now)
        days = days_between(max(min(ends), EARLIEST), min(max(ends), today))
        return list(self.overdue(days, now)) if self._schedule else [day for day in days if day < today]

    def taken_by(self, landed_at: datetime, day: date | None) -> datetime:
        """When a run should have taken a landed file."""
        if not self._schedule:
            return landed_at + GRACE
        # A run takes late files only when it has stopped waiting for its own.
        next_run = croniter(self._schedule.cron, self._wall_clock(landed_at)).get_next(datetime)
        taken = self._instant(next_run) + self._schedule.wait
        if day and (own := self.deadline(day)) and own >= landed_at:
            taken = min(own, taken)
        return taken + GRACE

    def _wall_clock(self, instant: datetime) -> datetime:
        return instant.astimezone(self._zone).replace(tzinfo=None)

    def _instant(self, wall_clock: datetime) -> datetime:
        """Where daylight saving skips or repeats an hour, Airflow runs at the later of the two readings."""
        return max(wall_clock.replace(tzinfo=self._zone, fold=fold).astimezone(UTC) for fold in (0, 1))


def days_between(first: date, last: date) -> list[date]:
    """Both ends are included."""
    return [first + timedelta(days=i) for i in range((last - first).days + 1)]


def describe_spans(days: Iterable[date]) -> list[str]:
    """Each stretch of consecutive days, as "FIRST to LAST" or as one date. The oldest comes first."""
    spans: list[list[date]] = []
    for day in sorted(days):
        if spans and (day - spans[-1][-1]).days == 1:
            spans[-1].append(day)
        else:
            spans.append([day])
    return [f"{span[0]} to {span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]


@lru_cache(maxsize=50_000)
def _first_run_from(cron: str, day: date) -> datetime:
    run: datetime = croniter(cron, datetime.combine(day, time()) - timedelta(seconds=1)).get_next(datetime)
    return run
