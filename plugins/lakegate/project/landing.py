"""Which landed files belong to a feed. Sensors, triggers and `plan` all ask here."""

import posixpath
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePosixPath

from lakegate.contract.path_pattern import PathPattern, with_date
from lakegate.contract.place import Sender
from lakegate.contract.source import Source
from lakegate.errors import UsageError
from lakegate.services.storage import FileInfo, Storage
from lakegate.text import fingerprint
from lakegate.threads import map_ahead

# A folder, unlike S3, shows a file while it is being written. One that was modified this recently may not be whole.
STABLE_SECONDS = 2.0
UNFINISHED = (".tmp", ".part")  # how a sender names a file until it is whole


@dataclass(frozen=True)
class DateRange:
    first: date | None = None
    last: date | None = None

    def check(self, pattern: PathPattern) -> None:
        if self and not pattern.dated:
            raise UsageError("this feed's source.path has no {date}, so its files cannot be chosen by date")
        if self.first and self.last and self.first > self.last:
            raise UsageError(f"the range runs backwards: {self.first} is after {self.last}")

    def __bool__(self) -> bool:
        return bool(self.first or self.last)

    def __contains__(self, day: date | None) -> bool:
        if day is None:
            return not self
        return (self.first or date.min) <= day <= (self.last or date.max)


ANY_DATE = DateRange()


def concerns(source: Source, key: str) -> bool:
    """Whether the key is one of the feed's files, or could be their marker."""
    if source.done and PathPattern(source.done).matches(posixpath.basename(key)):
        return key.lower().startswith(source.pattern.prefix)
    return _is_data(source.pattern, key)


def _is_data(pattern: PathPattern, key: str) -> bool:
    return pattern.matches(key) and not key.lower().endswith(UNFINISHED)


@dataclass
class Others:
    """Collects the `wanted` files that are not the feed's own while its folder is listed, to save a second listing."""

    wanted: Callable[[str], bool]
    files: dict[str, FileInfo] = field(default_factory=dict)
    complete: bool = False  # the whole folder was listed, and not only one date's


def _landed_files(landing: Storage, source: Source, dates: DateRange, others: Others | None) -> list[FileInfo]:
    pattern = source.pattern
    foreign = set()

    def accept(key: str) -> bool:
        if _is_data(pattern, key):
            return not dates or source.place(key).business_date in dates
        if others and others.wanted(key):
            foreign.add(key)
        return key in foreign

    # Where each date has a folder, one date's files are found without listing the years before.
    one_day = dates.first if dates.first == dates.last else None
    folders = PathPattern(with_date(source.path, one_day)).folders if one_day else pattern.folders
    files = list(landing.files(folders, accept))
    if others:
        others.files = {file.key: file for file in files if file.key in foreign}
        others.complete = folders == pattern.folders
    return [file for file in files if file.key not in foreign]


@dataclass(frozen=True)
class Landed:
    """What may become one delivery: a file, or the parts of a business date and their marker."""

    path: str
    business_date: date | None
    files: tuple[FileInfo, ...]
    marker: FileInfo | None = None
    complete: bool = True
    sender: Sender = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def everything(self) -> tuple[FileInfo, ...]:
        return (*self.files, self.marker) if self.marker else self.files

    @property
    def modified(self) -> float:
        return max(file.modified for file in self.everything)

    @property
    def version(self) -> str:
        """Changes whenever the bytes may have."""
        if len(self.everything) == 1:
            return self.files[0].version
        return fingerprint(ascii([(file.key, file.version) for file in self.everything]), 32)


def landed_deliveries(
    landing: Storage, source: Source, dates: DateRange = ANY_DATE, others: Others | None = None
) -> list[Landed]:
    """One listing of the feed's folder. A delivery in parts is `complete` once its marker is no older than any part."""
    pattern = source.pattern
    files = _landed_files(landing, source, dates, others)
    if source.done is None:
        return [_alone(source, file) for file in files]

    done, marker_name = source.done, PathPattern(source.done)
    days: dict[date | None, list[FileInfo]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.key):
        if not marker_name.matches(posixpath.basename(file.key)):
            days[source.place(file.key).business_date].append(file)
    misdated = [Landed(file.key, None, (file,)) for file in days.pop(None, [])]

    def with_marker(day: date | None) -> Landed:
        assert day
        parts = days[day]
        marker = _find_marker(landing, parts, with_date(done, day), len(pattern.folders))
        complete = marker is not None and marker.modified >= max(part.modified for part in parts)
        return Landed(with_date(source.path, day), day, tuple(parts), marker, complete)

    return misdated + list(map_ahead(with_marker, days, 16))


def _alone(source: Source, file: FileInfo) -> Landed:
    sender, day = source.place(file.key)
    return Landed(file.key, day, (file,), sender=sender)


def _find_marker(landing: Storage, parts: Sequence[FileInfo], name: str, depth: int) -> FileInfo | None:
    """The marker lies beside the parts, or in a folder above them. The feed's own folder is `depth` levels deep."""
    folders = PurePosixPath(posixpath.commonpath([posixpath.dirname(part.key) for part in parts])).parts
    for length in reversed(range(min(depth, len(folders)), len(folders) + 1)):
        if marker := landing.info("/".join((*folders[:length], name))):
            return marker
    return None


def seconds_until_stable(landing: Storage, landed: Landed) -> float:
    """A modification time in the future, from a sender's wrong clock, costs one wait and no more."""
    if not landing.shows_unfinished_files:
        return 0
    return min(max(landed.modified + STABLE_SECONDS - time.time(), 0), STABLE_SECONDS)


def is_whole(landing: Storage, landed: Landed) -> bool:
    """Whether it has its marker, if it needs one, and is not being written."""
    being_written = landing.shows_unfinished_files and abs(time.time() - landed.modified) < STABLE_SECONDS
    return landed.complete and not being_written


def is_ready(landing: Storage, source: Source, day: date) -> bool:
    """Whether something has landed for the business date, and all of it is whole."""
    deliveries = landed_deliveries(landing, source, DateRange(day, day))
    return bool(deliveries) and all(is_whole(landing, landed) for landed in deliveries)
