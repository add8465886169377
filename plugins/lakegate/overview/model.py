"""The state of each feed, given its contract, ledger, landed files and the time. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import ClassVar

from lakegate.contract.model import Contract
from lakegate.contract.path_pattern import with_place
from lakegate.overview.history import History
from lakegate.pipeline.glue.backoff import Failures
from lakegate.pipeline.unclaimed import Unclaimed
from lakegate.project.attendance import Attendance, Turnout
from lakegate.project.calendar import GRACE, Calendar, days_between
from lakegate.project.roster import Sighting

# A day that is in several of these states takes the first.
DAY_STATES = {
    "held": "A file failed its checks",
    "missing": "The schedule expected a file, and its wait is over",
    "stalled": "A file has landed, and a run should have taken it by now",
    "waiting": "A file has landed, and a run is still to take it",
    "partial": "Only some of the expected senders have their rows in the table",
    "loaded": "The rows are in the table",
    "superseded": "A later delivery took its place",
    "undone": "Someone took it back or dismissed it",
    "duplicate": "The same bytes had been loaded",
    "due": "The schedule expects a file, and there is still time",
}
# What needs a person, the most pressing first.
TROUBLES = ("broken", "failing", "held", "missing", "stalled", "unclaimed")


@dataclass(frozen=True)
class Untaken:
    """A landed delivery that is not in the ledger."""

    path: str
    sender: str
    business_date: date | None
    landed_at: datetime
    complete: bool  # False while its parts lack their marker


@dataclass(frozen=True)
class Missing:
    business_date: date
    path: str
    since: datetime
    lacks_marker: bool
    senders: list[str]  # empty in a feed without `expect`


@dataclass(frozen=True)
class Senders:
    """How many of the senders in `expect` have loaded for a date, and where each of the others stands."""

    business_date: date | None  # None in a feed without dates, where any delivery counts
    expected: int
    come: int  # all but the missing, due and absent
    loaded: int
    missing: list[str]
    held: list[str]
    undone: list[str]
    waiting: list[str]
    due: list[str]
    absent: list[str]  # no schedule expects this date, or the sender began later

    @property
    def others(self) -> dict[str, list[str]]:
        """By state, the most pressing first."""
        states = ("missing", "held", "undone", "waiting", "due", "absent")
        return {state: names for state in states if (names := getattr(self, state))}


@dataclass(frozen=True)
class Failing:
    """A Glue job that has failed so often that its runs are spaced out."""

    step: str
    paths: list[str]
    since: datetime
    failures: int
    error: str
    next_try: datetime


@dataclass(frozen=True)
class Day:
    day: date
    counts: Counter[str]
    senders: Senders | None = None

    @property
    def state(self) -> str | None:
        state = next((state for state in DAY_STATES if state in self.counts), None)
        is_partial = state in ("loaded", "superseded") and self.senders and self.senders.others
        return "partial" if is_partial else state


@dataclass(frozen=True)
class BrokenFeed:
    name: str
    error: str

    state: ClassVar[str] = "broken"


@dataclass(frozen=True)
class FeedStatus:
    name: str
    history: History
    untaken: Sequence[Untaken]
    unclaimed: Sequence[Unclaimed]  # the oldest first
    table_rows: int | None
    now: datetime
    days: int  # how many days back a missing file is still listed
    failures: Failures | None = None
    listed_at: datetime | None = None  # set if the landed files are those of an earlier reading
    relisting: bool = False

    @property
    def contract(self) -> Contract:
        return self.history.contract

    @cached_property
    def today(self) -> date:
        return self._schedule.local_day(self.now)

    @cached_property
    def state(self) -> str:
        # Someone who has just dropped a file under the wrong name may be about to rename it.
        found = self.by_state | {"unclaimed": [file for file in self.unclaimed if file.landed_at + GRACE <= self.now]}
        return next((state for state, files in found.items() if files), "ok" if self.history.counts else "new")

    @cached_property
    def failing(self) -> list[Failing]:
        """At most one. It is over once its files have been loaded in some other way, or removed."""
        failures = self.failures
        paths = [file.path for file in self.untaken]  # further files wait behind those that failed
        if not (failures and failures.next_try) or failures.attempt.files.keys().isdisjoint(paths):
            return []
        return [
            Failing(failures.attempt.step, paths, failures.since, failures.count, failures.error, failures.next_try)
        ]

    @cached_property
    def missing(self) -> list[Missing]:
        """The newest comes first. The last due date counts at any age, or a monthly feed could stop unnoticed."""
        if not (last := self._last_overdue):
            return []
        first = min(self.today - timedelta(days=self.days - 1), last)
        lacking = self._attendance.lacking(self._expected_days(first, last))
        overdue = self._schedule.overdue(lacking, self.now)
        return [self._missing(day, lacking[day], deadline) for day, deadline in reversed(overdue.items())]

    @cached_property
    def stalled(self) -> list[Untaken]:
        """The oldest first."""
        return sorted((file for file in self._pending if file in self._late), key=lambda file: file.landed_at)

    @cached_property
    def waiting(self) -> list[Untaken]:
        return [file for file in self._pending if file not in self._late]

    def calendar(self, first: date, last: date) -> list[Day]:
        """What the ledger and the schedule say of each day, and what has landed for it."""
        counts = self.history.outcomes(first, last)
        for day, names in self._attendance.lacking(self._expected_days(first, last)).items():
            if state := self._state_of_lack(day):
                counts[day][state] = len(names)
        for file in self.untaken:
            if first <= (day := self.day_of(file)) <= last:
                counts[day]["stalled" if file in self._late else "waiting"] += 1
        days = days_between(first, last)
        # Files from before the first expected sender's, as when the path had no fields yet, are nobody's to count.
        first_counted = min((*self._attendance.dates, self._began)) if self.contract.source.pattern.dated else date.max
        senders = self.senders_on(day for day in days if counts[day] and day >= first_counted)
        return [Day(day, counts[day], senders.get(day)) for day in days]

    def senders_on(self, days: Iterable[date | None]) -> dict[date | None, Senders]:
        """Empty in a feed without `expect`."""
        turnouts = self._attendance.on_each(days) if self.contract.source.expect else {}
        return {day: self._senders(day, turnout) for day, turnout in turnouts.items()}

    @cached_property
    def latest_senders(self) -> Senders | None:
        """Those of the newest date that has files, leaving out any that have come early for the schedule."""
        if not self.contract.source.expect:
            return None
        dates, last_expected = self._attendance.dates, self._schedule.last_expected(self.now)
        in_time = [day for day in dates if day <= (last_expected or self.today)]
        day = max(in_time, default=None) or min(dates, default=last_expected)
        return self.senders_on([day])[day]

    @cached_property
    def senders(self) -> list[Senders]:
        """Those of the last `days`, of a missing date and the latest. The newest come first."""
        if not (latest := self.latest_senders):
            return []
        recent = self.calendar(self.today - timedelta(days=self.days - 1), self.today)
        found = self.senders_on(file.business_date for file in self.missing)
        found |= {senders.business_date: senders for senders in (latest, *(day.senders for day in recent)) if senders}
        return sorted(found.values(), key=lambda senders: senders.business_date or date.min, reverse=True)

    def day_of(self, file: Untaken) -> date:
        return file.business_date or self._schedule.local_day(file.landed_at)

    @property
    def by_state(self) -> dict[str, Sequence[object]]:
        """The feed's files and missing dates. The most pressing state comes first."""
        return {
            "failing": self.failing,
            "held": self.history.held,
            "missing": self.missing,
            "stalled": self.stalled,
            "unclaimed": self.unclaimed,
            "waiting": self.waiting,
        }

    def _missing(self, day: date, names: list[str], deadline: datetime) -> Missing:
        roster = self._attendance.roster
        path = with_place(self.contract.source.path, roster.senders[names[0]] if len(names) == 1 else {}, day)
        lacks_marker = self._attendance.has_parts_from(day, names)
        return Missing(day, path, deadline, lacks_marker, names if roster.is_listed else [])

    def _senders(self, day: date | None, turnout: Turnout) -> Senders:
        roster = self._attendance.roster
        names = {"missing": set(), "due": set(), "absent": turnout.absent}
        if turnout.lacking:
            state = self._state_of_lack(day) or "absent"
            names[state] = names[state] | turnout.lacking
        names |= {"held": turnout.held, "undone": turnout.emptied, "waiting": turnout.waiting}
        listed = {state: roster.in_order(found) for state, found in names.items()}
        return Senders(day, len(roster.senders), len(turnout.come), len(turnout.loaded), **listed)

    def _state_of_lack(self, day: date | None) -> str | None:
        """None if the schedule expects nothing for the day."""
        if not (day and self._began <= day <= self.today and (deadline := self._schedule.deadline(day))):
            return None
        return "missing" if deadline <= self.now else "due"

    @cached_property
    def _pending(self) -> list[Untaken]:
        """The untaken files, but for parts without a marker whose sender and date are listed as missing."""
        roster = self._attendance.roster
        missing = {(file.business_date, name) for file in self.missing for name in file.senders or roster.senders}
        return [file for file in self.untaken if (file.business_date, roster.counts_for(file.sender)) not in missing]

    @cached_property
    def _late(self) -> set[Untaken]:
        return set(filter(self._is_late, self.untaken))

    def _is_late(self, file: Untaken) -> bool:
        """A time that is days ahead says nothing of when the file came, and must not keep it waiting for ever."""
        far_ahead = file.landed_at > self.now + timedelta(days=1)
        return far_ahead or self._schedule.taken_by(file.landed_at, file.business_date) < self.now

    @cached_property
    def _last_overdue(self) -> date | None:
        return self._schedule.last_overdue(self.now)

    def _expected_days(self, first: date, last: date) -> list[date]:
        return days_between(max(first, self._began), min(last, self.today))

    @cached_property
    def _began(self) -> date:
        """A contract does not say when its feed began, so that is its first file, or else the last one due."""
        known = (day for day in self._attendance.dates if day <= self.today)
        return min(known, default=self._last_overdue or date.max)

    @cached_property
    def _attendance(self) -> Attendance:
        """A file that has landed is not missing, even if no run has taken it yet."""
        landed = (Sighting(file.sender, file.business_date, file.complete) for file in self.untaken)
        return Attendance(self.history.recorded, self._last_overdue, self.today, landed)

    @cached_property
    def _schedule(self) -> Calendar:
        return Calendar(self.contract)


@dataclass(frozen=True)
class Overview:
    by_name: Sequence[FeedStatus | BrokenFeed]
    now: datetime
    days: int

    @cached_property
    def feeds(self) -> list[FeedStatus | BrokenFeed]:
        """The feeds that need a person come first."""
        places = {state: place for place, state in enumerate(TROUBLES)}
        return sorted(self.by_name, key=lambda feed: places.get(feed.state, len(places)))

    @property
    def troubled(self) -> list[FeedStatus | BrokenFeed]:
        return [feed for feed in self.feeds if feed.state in TROUBLES]

    @property
    def concerning(self) -> list[FeedStatus | BrokenFeed]:
        """The troubled feeds, and those whose only concern is an unclaimed file in its first hour."""
        return [feed for feed in self.feeds if isinstance(feed, BrokenFeed) or feed.state in TROUBLES or feed.unclaimed]

    @cached_property
    def dates(self) -> list[date]:
        """The calendar's columns. They end with the latest date that it is for any feed."""
        last = max((feed.today for feed in self.readable), default=self.now.date())
        return days_between(last - timedelta(days=self.days - 1), last)

    @cached_property
    def totals(self) -> dict[str, int]:
        totals = {"broken": len(self.feeds) - len(self.readable)}
        return totals | {state: sum(len(feed.by_state[state]) for feed in self.readable) for state in TROUBLES[1:]}

    @property
    def readable(self) -> list[FeedStatus]:
        return [feed for feed in self.feeds if isinstance(feed, FeedStatus)]
