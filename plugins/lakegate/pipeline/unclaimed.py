"""Files in a feed's folder that no feed will ever load: finds them, and tells people of each once."""

import json
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from lakegate.ledger.store import Ledger
from lakegate.pipeline.feed import BaseFeed
from lakegate.project.claims import Claims
from lakegate.project.landing import UNFINISHED, Others
from lakegate.services.notifications import Notification
from lakegate.services.storage import FileInfo
from lakegate.text import fingerprint, visible_lines

ABANDONED_AFTER = timedelta(days=1)  # an upload that has stood still for so long will not be renamed
MAX_PATHS_IN_MESSAGE = 30
ADVICE = "Rename or remove the file, change source.path, or add it to source.ignore"

_NOTIFIED = "unclaimed"  # a folder of the archive, beside those of the tables, since feeds may share their folder
_notifying = threading.Lock()  # a sweep looks at several feeds of one folder at once


@dataclass(frozen=True)
class Unclaimed:
    feed: str  # the one that it is listed under
    path: str
    size: int
    landed_at: datetime


def find_unclaimed(feed: BaseFeed, claims: Claims, others: Others, now: datetime) -> list[Unclaimed]:
    """The oldest comes first. `others` is from `claims.others`, after a listing of the feed's folder has filled it."""
    files = {key: file for key, file in others.files.items() if not _may_yet_be_renamed(file, now)}
    neighbours = {name for key in files for name in claims.feeds_around(key)}
    for name in sorted(neighbours, key=lambda name: name != feed.name):
        if files and (ledger := claims.ledger(name, feed.catalog)):
            files = _not_in(ledger, files)
    # A time from a clock that is ahead must not keep a file young for ever.
    notified = _read_notified(feed) if files else {}
    found = []
    for key, file in files.items():
        landed_at = datetime.fromtimestamp(min(file.modified, notified.get(_identity(file), now.timestamp())), UTC)
        found.append(Unclaimed(claims.responsible_feed(key) or feed.name, key, file.size, landed_at))
    return sorted(found, key=lambda file: (file.landed_at, file.path))


def notify_unclaimed(feed: BaseFeed, claims: Claims, others: Others) -> list[Unclaimed]:
    """Returns them all, and notifies those that are new. A folder with none costs no request."""
    now = datetime.now(UTC)
    if not (files := find_unclaimed(feed, claims, others, now)):
        return []
    with _notifying:
        before = _read_notified(feed)
        new = defaultdict(list)
        after = {} if others.complete else dict(before)
        for file in files:
            identity = _identity(others.files[file.path])
            after[identity] = before.get(identity, now.timestamp())
            if identity not in before:
                new[file.feed].append(file.path)
        if new:
            feed.environment.notifier.send([_notification(feed, claims, *item) for item in new.items()])
            feed.environment.archive.write(_notified_key(feed), json.dumps(after).encode())
    return files


def _identity(file: FileInfo) -> str:
    """A file that is sent again is another delivery that does not load, so it is notified again."""
    return f"{file.key} {file.modified} {file.version}"


def _may_yet_be_renamed(file: FileInfo, now: datetime) -> bool:
    recent = abs(now.timestamp() - file.modified) < ABANDONED_AFTER.total_seconds()
    return recent and file.key.lower().endswith(UNFINISHED)


def _not_in(ledger: Ledger, files: dict[str, FileInfo]) -> dict[str, FileInfo]:
    """Leaves out what was taken by name or under an earlier pattern, and has not changed since."""
    known = ledger.stamps()
    files = {key: file for key, file in files.items() if known.get(key) != file.stamp}
    # The path of a delivery in parts is a pattern. Only the entries whose path could cover one of the files are parsed.
    keys = "".join(f"\n{key.lower()}" for key in files)
    likely = [path for path in known if path in files or ("*" in path and f"\n{path.split('*')[0].lower()}" in keys)]
    parts = {part.path: part for delivery in ledger.newest(likely).values() for part in delivery.parts}

    def was_taken(file: FileInfo) -> bool:
        part = parts.get(file.key)
        return part is not None and part.is_as(file.size, file.modified)

    return {key: file for key, file in files.items() if not was_taken(file)}


def _notified_key(feed: BaseFeed) -> str:
    return f"{_NOTIFIED}/{fingerprint(feed.contract.source.pattern.prefix, 32)}.json"


def _read_notified(feed: BaseFeed) -> dict[str, float]:
    """When people were told of each file, by its identity."""
    try:
        return dict(json.loads(feed.environment.archive.read(_notified_key(feed))))
    except FileNotFoundError:
        return {}


def _notification(feed: BaseFeed, claims: Claims, name: str, paths: Sequence[str]) -> Notification:
    listed, landing = list(paths[:MAX_PATHS_IN_MESSAGE]), feed.environment.landing
    lines = [f"No feed takes these unclaimed files in {landing.location()}, so they are not loaded:"]
    lines += [f"- {path}" for path in listed]
    if more := len(paths) - len(listed):
        lines.append(f"and {more:,} more: lakegate status --json lists them all")
    lines += [f"The feed {name} takes {claims.by_feed[name].source.path}", f"{ADVICE}."]
    details = {"feed": name, "outcome": "unclaimed", "path": listed[0], "paths": listed, "files": len(paths)}
    return Notification("File UNCLAIMED", visible_lines(lines), details)
