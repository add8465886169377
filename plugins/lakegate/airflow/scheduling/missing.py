"""Tells people of missing files, once for each business date and sender."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date

from lakegate.contract.path_pattern import with_place
from lakegate.contract.place import sender_key
from lakegate.pipeline.feed import BaseFeed
from lakegate.project.calendar import describe_spans
from lakegate.project.roster import Roster
from lakegate.services.notifications import Notification
from lakegate.text import some_of
from lakegate.threads import map_ahead

# A folder of the archive with a mark for each reported date. A mark lists the senders, or is empty and stands for all.
_MARKS = "missing"
MAX_GROUPS, MAX_NAMES, MAX_SPANS = 10, 30, 10  # in a message about senders

Lacking = Mapping[date, Sequence[str]]  # the expected senders that each date lacks


def reported_missing(feed: BaseFeed, roster: Roster, days: Collection[date]) -> dict[date, set[str]]:
    """Those of the days that were reported, each with its senders."""
    return {day: _covered(roster, mark) for day, mark in _read_marks(feed, days).items()}


def report_missing(feed: BaseFeed, lacking: Lacking) -> None:
    """Sends one notification, of whatever has not been reported yet."""
    roster, marks = Roster(feed.contract.source), _read_marks(feed, lacking)
    new = {}
    for day in sorted(lacking):
        reported = _covered(roster, marks[day]) if day in marks else set()
        if names := [name for name in lacking[day] if name not in reported]:
            new[day] = names
    if not new:
        return
    lines = [*describe_missing(feed, new), "Each file loads when it comes."]
    if feed.contract.owner:
        lines.append(f"Owner: {feed.contract.owner}")
    details: dict[str, object] = {"feed": feed.name, "business_date": str(min(new))}
    details["business_dates"] = list(map(str, new))
    if roster.is_listed:
        details["senders"] = {str(day): names for day, names in new.items()}
    feed.environment.notifier.send([Notification("File MISSING", "\n".join(lines), details)])

    def mark(day: date) -> None:
        content = json.dumps([*marks.get(day, ()), *new[day]]) if roster.is_listed else ""
        feed.archive.write(f"{_MARKS}/{day}", content.encode())

    list(map_ahead(mark, new, 16))


def describe_missing(feed: BaseFeed, lacking: Lacking) -> list[str]:
    source, roster = feed.contract.source, Roster(feed.contract.source)
    what = f"no parts with their marker {source.done}" if source.done else "no file"
    names = {name for names in lacking.values() for name in names}
    # With its place filled in, the path shows at once if the sender writes it in another way than the contract.
    sender, day = roster.senders[min(names)] if len(names) == 1 else {}, min(lacking) if len(lacking) == 1 else None
    where = feed.environment.landing.location(with_place(source.path, sender, day))
    if not roster.is_listed:
        return [f"{feed.name} has {what} for {', '.join(describe_spans(lacking))} at {where}"]

    groups = defaultdict(list)  # the dates that lack the same senders, the newest first
    for day in sorted(lacking, reverse=True):
        groups[tuple(lacking[day])].append(day)
    lines = [f"{feed.name} has {what} from {len(names):,} of its {len(roster.senders):,} senders at {where}"]
    for senders, days in list(groups.items())[:MAX_GROUPS]:
        lines.append(f"Missing for {some_of(describe_spans(days), MAX_SPANS)}: {some_of(senders, MAX_NAMES)}")
    if earlier := sum(map(len, list(groups.values())[MAX_GROUPS:])):
        lines.append(f"Further dates that lack a sender: {earlier:,}")
    if earlier or max(map(len, groups)) > MAX_NAMES:
        lines.append("The feed's status page names them all.")
    return lines


def _read_marks(feed: BaseFeed, days: Collection[date]) -> dict[date, list[str]]:
    if not days:
        return {}
    folder, wanted = feed.archive / _MARKS, set(map(str, days))
    files = list(folder.files((), wanted.__contains__))
    marks = map_ahead(lambda file: json.loads(folder.read(file.key)) if file.size else [], files, 16)
    return {date.fromisoformat(file.key): mark for file, mark in zip(files, marks, strict=True)}


def _covered(roster: Roster, mark: list[str]) -> set[str]:
    if not (mark and roster.is_listed):
        return set(roster.senders)
    keys = set(map(sender_key, mark))
    return {name for name in roster.senders if sender_key(name) in keys}
