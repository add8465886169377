"""The first step: find the files that are new, and archive them while hashing them.

Later steps read only the archive, so a file cannot be checked as one thing and loaded as another.
"""

import hashlib
import logging
import os
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from lakegate.errors import UsageError
from lakegate.landing import ANY_DATE, DateRange, landed_files, seconds_to_settle
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.services.storage import CHUNK, FileInfo, Folder
from lakegate.table.delivery import Arrival, Delivery
from lakegate.table.state import TableState
from lakegate.threads import WORKERS, map_ahead

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offered:
    """A file that may be new."""

    path: str  # as the ledger knows it
    business_date: date | None
    folder: Folder
    info: FileInfo


def plan(feed: Feed, dates: DateRange = ANY_DATE) -> Manifest:
    """Plans what is new in the landing area."""
    pattern, landing = feed.contract.source.pattern, feed.environment.landing
    dates.check(pattern)
    state = feed.read()
    known = state.ledger.versions()
    files = [
        Offered(_printable(info.key), pattern.business_date(info.key), landing, info)
        for info in landed_files(landing, pattern, dates)
        if known.get(_printable(info.key)) != (info.size, info.version)
    ]
    time.sleep(max((seconds_to_settle(file.info) for file in files), default=0))
    return _plan(feed, state, files)


def plan_named(feed: Feed, files: Sequence[Offered], *, again: bool = False) -> Manifest:
    """Plans the named files. With `again`, bytes that their path already has count as new too."""
    return _plan(feed, feed.read(), files, again)


def name_files(feed: Feed, paths: Sequence[Path], business_date: date | None = None) -> list[Offered]:
    """Files that someone named, wherever they lie. Each takes its date from its path unless one is given."""
    pattern, landing = feed.contract.source.pattern, feed.environment.landing.root
    DateRange(business_date).check(pattern)
    files = []
    for path in dict.fromkeys(path.parent.resolve() / path.name for path in paths):
        folder = Folder(path.parent)
        info = folder.info(path.name)
        if info is None:
            raise UsageError(f"{path} is not a file")
        # Through a link too, a file in the landing area must get the path that a listing gives it.
        base = landing.joinpath(*pattern.folders)
        if path.is_relative_to(base.resolve()):
            path = base / path.relative_to(base.resolve())
        key = path.relative_to(landing).as_posix() if path.is_relative_to(landing) else f"manual{path.as_posix()}"
        files.append(Offered(_printable(key), business_date or pattern.business_date(key), folder, info))
    return files


def _plan(feed: Feed, state: TableState, files: Sequence[Offered], again: bool = False) -> Manifest:
    started_at = datetime.now(UTC)
    batch = f"{started_at:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}"
    _ = state.shape  # a contract that the table cannot follow is refused before anything is copied
    earlier = sorted(state.ledger.with_any(path=[file.path for file in files]), key=lambda delivery: delivery.recency)
    newest = {delivery.path: delivery for delivery in earlier}
    advance = feed.progress("Archiving", sum(file.info.size for file in files))

    def take(numbered: tuple[int, Offered]) -> Arrival | str | None:
        number, file = numbered
        key = f"originals/{batch}/{number}{Path(file.path).suffix[:16]}"
        return _take(feed, file, key, newest.get(file.path), advance)

    arrivals, repeats, unread = [], [], []
    # Twice the cores, since a small file spends most of its time waiting for the disk.
    for taken in map_ahead(take, enumerate(files, 1), 2 * WORKERS):
        if isinstance(taken, str):
            unread.append(taken)
        elif taken and taken.follows and not again and newest[taken.path].sha256 == taken.sha256:
            feed.originals.remove(taken.original)
            repeats.append(taken)
        elif taken:
            arrivals.append(taken)
    return Manifest(
        feed=feed.name,
        contract=feed.contract,
        batch=batch,
        started_at=started_at,
        arrivals=sorted(arrivals, key=lambda arrival: arrival.rank),
        repeats=repeats,
        unread=unread,
    )


def _take(
    feed: Feed, file: Offered, key: str, previous: Delivery | None, advance: Callable[[int], None]
) -> Arrival | str | None:
    """The archived file; or why it cannot be read; or None if it was taken away."""
    for _ in range(3):
        seen_at = datetime.now(UTC)
        try:
            sha256 = _archive(file, feed.originals, key, advance)
        except (FileNotFoundError, PermissionError) as error:
            if error.filename != file.folder.location(file.info.key):
                raise
            return None if isinstance(error, FileNotFoundError) else f"{file.path} cannot be read: {error.strerror}"
        now = file.folder.info(file.info.key)
        if now == file.info:
            return _arrival(feed, file, sha256, key, seen_at, previous)
        feed.originals.remove(key)
        if now is None:
            return None
        time.sleep(seconds_to_settle(now))
        file = replace(file, info=now)
    log.warning("%s is still being written, and is left for the next run", file.path)
    return None


def _archive(file: Offered, archive: Folder, key: str, advance: Callable[[int], None]) -> str:
    digest = hashlib.sha256()
    with file.folder.open(file.info.key) as source, archive.create(key) as copy:

        def hashed(chunk: bytes) -> bytes:
            digest.update(chunk)
            return chunk

        chunks = iter(lambda: source.read(CHUNK), b"")
        # One other thread hashes, in order, while this one writes.
        for chunk in map_ahead(hashed, chunks, 1) if file.info.size > CHUNK else map(hashed, chunks):
            advance(copy.write(chunk))
    return digest.hexdigest()


def _arrival(feed: Feed, file: Offered, sha256: str, key: str, seen_at: datetime, previous: Delivery | None) -> Arrival:
    modified_at = datetime.fromtimestamp(file.info.modified, UTC)
    if previous:  # a path's new revision outranks its earlier ones, whatever the sender's clock says
        modified_at = max(modified_at, previous.modified_at + timedelta(microseconds=1))
    follows = previous.id if previous else None
    # Runs that see the same file give it the same id. Sixteen characters fit Iceberg's column bounds whole.
    identity = f"{feed.contract.table}\n{file.path}\n{follows}\n{sha256}"
    return Arrival(
        id=hashlib.sha256(identity.encode()).hexdigest()[:16],
        path=file.path,
        business_date=file.business_date,
        modified_at=modified_at,
        seen_at=seen_at,
        size=file.info.size,
        version=file.info.version,
        sha256=sha256,
        original=key,
        follows=follows,
    )


def _printable(path: str) -> str:
    """A file name's bytes need not be UTF-8, but the ledger's and the table's text must be."""
    return os.fsencode(path).decode(errors="backslashreplace")
