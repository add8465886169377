"""Which landed files belong to a feed. Sensors, triggers and `plan` all ask here."""

import posixpath
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from lakegate.contract.path_pattern import FIELD, PathPattern, with_date, with_place
from lakegate.contract.place import Sender, key_of
from lakegate.contract.source import Source
from lakegate.errors import UsageError
from lakegate.services.storage import FileInfo, Storage, stamp
from lakegate.text import fingerprint
from lakegate.threads import map_ahead

# A folder, unlike S3, shows a file while it is being written. One that was modified this recently may not be whole.
STABLE_SECONDS = 2.0
UNFINISHED = (".tmp", ".part")  # how a sender names a file until it is whole

Stamps = Mapping[str, str]  # by path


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


class _Listing:
    """One look at a feed's folder. It passes over files that are `known` with the same stamp."""

    def __init__(self, landing: Storage, source: Source, dates: DateRange, others: Others | None, known: Stamps):
        self._landing, self._source, self._dates, self._others = landing, source, dates, others
        self._marker_name = PathPattern(source.done) if source.done else None
        self._foreign: set[str] = set()
        # Where each date has a folder, one date's files are found without listing the years before.
        one_day = dates.first if dates.first == dates.last else None
        self._folders = PathPattern(with_date(source.path, one_day)).folders if one_day else source.pattern.folders

        # Nearly all files of an old feed are known, and matching them would take as long as the listing.
        listed = landing.files(self._folders, lambda key: key in known or self._is_wanted(key))
        changed = [file for file in listed if known.get(file.key) != file.stamp]
        files = [file for file in changed if file.key not in known or self._is_wanted(file.key)]
        self._markers = {file.key.lower(): file for file in files if self._is_marker(file.key)}
        self.files = [file for file in files if file.key not in self._foreign and not self._is_marker(file.key)]
        if others:
            others.files = {file.key: file for file in files if file.key in self._foreign}
            others.complete = self._folders == source.pattern.folders

    def _is_marker(self, key: str) -> bool:
        return self._marker_name is not None and self._marker_name.matches(key.rpartition("/")[2])

    def _is_wanted(self, key: str) -> bool:
        if self._is_marker(key):
            return True
        if _is_data(self._source.pattern, key):
            return not self._dates or self._source.place(key).business_date in self._dates
        if self._others and self._others.wanted(key):
            self._foreign.add(key)
        return key in self._foreign

    def find_marker(self, parts: Sequence[FileInfo], name: str) -> FileInfo | None:
        """It lies beside the parts, or in a folder above them, up to the feed's own."""
        common = posixpath.commonpath([posixpath.dirname(part.key) for part in parts])
        folders = common.split("/") if common else []
        for length in reversed(range(min(len(self._source.pattern.folders), len(folders)), len(folders) + 1)):
            key = "/".join((*folders[:length], name))
            was_listed = length >= len(self._folders) and not name.startswith(".")
            if marker := self._markers.get(key.lower()) if was_listed else self._landing.info(key):
                return marker
        return None


@dataclass(frozen=True)
class Landed:
    """What may become one delivery: a file, or a sender's parts of a business date and their marker."""

    path: str
    business_date: date | None
    files: tuple[FileInfo, ...]
    marker: FileInfo | None = None
    complete: bool = True
    sender: Sender = field(default_factory=dict)
    shares_marker: bool = False  # with other senders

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

    @property
    def stamp(self) -> str:
        return stamp(self.size, self.version)


def landed_deliveries(
    landing: Storage,
    source: Source,
    dates: DateRange = ANY_DATE,
    others: Others | None = None,
    known: Stamps | None = None,
) -> list[Landed]:
    """One listing of the feed's folder, without the deliveries that are `known` with the same stamp.

    A delivery in parts is `complete` once its marker is no older than any part.
    """
    known = known or {}
    listing = _Listing(landing, source, dates, others, {} if source.done else known)
    alone, parts = [], defaultdict(list)
    for file in sorted(listing.files, key=lambda file: file.key):
        sender, day = source.place(file.key)
        if source.done and day:
            parts[key_of(sender), day].append(file)
        else:
            alone.append(Landed(file.key, day, (file,), sender=sender))

    def with_marker(files: list[FileInfo]) -> Landed:
        assert source.done
        sender, day = source.pattern.places(files[0].key)[0]  # as the path spells it, whatever `expect` says
        marker = listing.find_marker(files, with_place(source.done, sender, day))
        complete = marker is not None and marker.modified >= max(part.modified for part in files)
        path, is_shared = with_place(source.path, sender, day), marker is not None and _is_shared(source, marker)
        return Landed(path, day, tuple(files), marker, complete, source.spelled(sender), is_shared)

    found = alone + list(map_ahead(with_marker, parts.values(), 16))
    return [landed for landed in found if known.get(landed.path) != landed.stamp]


def _is_shared(source: Source, marker: FileInfo) -> bool:
    """Whether its folders and name lack some field of the sender."""
    folders = source.path.split("/")[:-1][: marker.key.count("/")]
    return not set(source.pattern.fields) <= set(FIELD.findall("/".join([*folders, source.done or ""])))


def seconds_until_stable(landing: Storage, landed: Landed) -> float:
    """A modification time in the future, from a sender's wrong clock, costs one wait and no more."""
    if not landing.shows_unfinished_files:
        return 0
    return min(max(landed.modified + STABLE_SECONDS - time.time(), 0), STABLE_SECONDS)


def is_whole(landing: Storage, landed: Landed) -> bool:
    """Whether it has its marker, if it needs one, and is not being written."""
    being_written = landing.shows_unfinished_files and abs(time.time() - landed.modified) < STABLE_SECONDS
    return landed.complete and not being_written
