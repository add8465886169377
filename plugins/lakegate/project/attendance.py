"""Which of a feed's expected senders have come for a business date, and which have not. Pure.

Runs, the sweep and the overview all ask here. The calendar says by when they are due.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from lakegate.project.recorded import Recorded
from lakegate.project.roster import Sighting


@dataclass(frozen=True)
class Turnout:
    """What has become of each expected sender on one date. Each is in exactly one of these."""

    loaded: set[str]  # its rows are in the table, or were until a later delivery took their place
    held: set[str]
    waiting: set[str]  # its file has landed whole
    emptied: set[str]  # each of its files was undone or dismissed, or is a copy of such a file
    lacking: set[str]  # nothing has come, and it had begun to send by then
    absent: set[str]  # nothing has come, and it was still to begin

    @property
    def come(self) -> set[str]:
        return self.loaded | self.held | self.waiting | self.emptied


class Attendance:
    """A contract does not say since when it lists a sender, so one that was added later begins with its first file.

    All have begun by the date `last_due`. One that never came begins with the newest date up to `until` that has a
    file, so that it is missed, but not for all the years before someone listed it.
    """

    def __init__(self, recorded: Recorded, last_due: date | None, until: date, landed: Iterable[Sighting] = ()) -> None:
        self.roster = recorded.roster
        self._recorded, self._last_due, self._until = recorded, last_due or date.max, until
        self._landed: defaultdict[date | None, set[str]] = defaultdict(set)
        self._landed_whole: defaultdict[date | None, set[str]] = defaultdict(set)
        for file in landed:
            if (name := self.roster.counts_for(file.sender)) is not None:
                self._landed[file.business_date].add(name)
                if file.whole:
                    self._landed_whole[file.business_date].add(name)

    @cached_property
    def dates(self) -> set[date]:
        """Those with something from an expected sender, if only a part."""
        return self._recorded.dates | set(filter(None, self._landed))

    @cached_property
    def newest(self) -> date | None:
        return max((day for day in self.dates if day <= self._until), default=None)

    def on(self, day: date | None) -> Turnout:
        """The day of a feed without dates is None."""
        return self.on_each([day])[day]

    def on_each(self, days: Iterable[date | None]) -> dict[date | None, Turnout]:
        return {day: self._turnout(day, found) for day, found in self._recorded.senders(days).items()}

    def lacking(self, days: Collection[date]) -> dict[date, list[str]]:
        """Those of the days that lack a sender, each with its senders."""
        turnouts = self.on_each(days)
        return {day: self.roster.in_order(turnouts[day].lacking) for day in days if turnouts[day].lacking}

    def has_parts_from(self, day: date, names: Iterable[str]) -> bool:
        """Whether something has landed from each of them, such as parts without their marker."""
        return self._landed[day].issuperset(names) if day in self._landed else False

    def _turnout(self, day: date | None, found: Mapping[str, set[str]]) -> Turnout:
        left = set(self.roster.senders)

        def take(names: Iterable[str]) -> set[str]:
            taken = left.intersection(names)
            left.difference_update(taken)
            return taken

        loaded, held = take(found.get("passed", ())), take(found.get("held", ()))
        waiting, emptied = take(self._landed_whole.get(day, ())), take(found.get("left out", ()))
        loaded |= take(found.get("superseded", ()))
        lacking = {name for name in left if day and self._began(name) <= day}
        if day and not lacking and len(left) == len(self.roster.senders) and day not in self._recorded.dates_with_rows:
            lacking = left  # whoever asks for a date before the feed began misses them all
        return Turnout(loaded, held, waiting, emptied, lacking, left - lacking)

    def _began(self, name: str) -> date:
        if name in self._recorded.always_expected:
            return date.min
        return min(self._first_dates.get(name) or self.newest or date.max, self._last_due)

    @cached_property
    def _first_dates(self) -> dict[str, date]:
        first = dict(self._recorded.first_dates)
        for day in filter(None, self._landed):
            first |= {name: day for name in self._landed[day] if day < first.get(name, date.max)}
        return first
