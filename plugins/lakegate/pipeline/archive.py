"""Copies a delivery's files to the archive while hashing them.

Later steps read only the archive, so a file cannot be checked as one thing and loaded as another.
"""

import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePosixPath

from pydantic import TypeAdapter

from lakegate.contract.place import key_of, sender_options
from lakegate.contract.source import Source
from lakegate.errors import UsageError
from lakegate.ledger.delivery import Arrival, Delivery, GivenBy, Part
from lakegate.pipeline.feed import Feed
from lakegate.project.landing import Landed, seconds_until_stable
from lakegate.services.storage import CHUNK, FileInfo, Storage
from lakegate.text import fingerprint
from lakegate.threads import WORKERS, map_ahead

log = logging.getLogger(__name__)

ORIGINALS = "originals"
RECEIPT = ".receipt.json"  # no original's key has two dots
LAST_TAKEN = "last-receipt.json"  # in the work area

# This and the time that a batch may take must stay under the age at which `maintain` removes an unlisted original.
MAX_REUSE_AGE = timedelta(hours=23)

_ARRIVALS = TypeAdapter(list[Arrival])


@dataclass(frozen=True)
class Offered:
    """A delivery that may be new."""

    storage: Storage
    landed: Landed
    prefix: str = ""  # turns the storage's keys into paths as the ledger knows them
    named: bool = False  # no later run will find it, so it must not be passed over in silence
    sender_given_by: GivenBy | None = None

    @property
    def path(self) -> str:
        return self.path_of(self.landed.path)

    @property
    def rank(self) -> tuple[date, float, str]:
        return self.landed.business_date or date.min, self.landed.modified, self.path

    def check_place(self, source: Source, *, needs_sender: bool, needs_date: bool) -> None:
        """For a named file, whose path need not match."""
        name, fields = PurePosixPath(self.path).name, source.pattern.fields
        if needs_date and source.pattern.dated and not self.landed.business_date:
            raise UsageError(f"{name} has no date as {source.path} spells it. Give --date")
        if needs_sender and fields and not self.landed.sender:
            lacks = f"{name} has no {' and '.join(fields)} as {source.path} spells it"
            raise UsageError(f"{lacks}. Give {sender_options(fields)}")

    def path_of(self, key: str) -> str:
        return _as_text(self.prefix + key)


def _as_text(name: str) -> str:
    """A file name's bytes need not be UTF-8, but the ledger's and the table's text must be."""
    return os.fsencode(name).decode(errors="backslashreplace")


class _NotTaken(Exception):
    """A delivery could not be archived. The message follows its path."""


class _InFlux(_NotTaken):
    """Its sender is still at work on it, which is no fault."""


def _batch_stem(batch: str) -> str:
    """How the keys of a batch's originals and its receipt begin."""
    return f"{ORIGINALS}/{batch[:4]}-{batch[4:6]}/{batch}"


def stem_of(original: str) -> str:
    """An original's key is its batch's stem, the numbers of its delivery and part, and the file's suffix."""
    return original.partition(".")[0].rsplit("-", 2)[0]


def take_all(
    feed: Feed, batch: str, offers: Sequence[Offered], newest: Mapping[str, Delivery], unread: list[str]
) -> Iterator[Arrival]:
    """Archives the deliveries, given the `newest` entry of each path. Adds to `unread` why any could not be read."""
    advance = feed.progress("Archiving", sum(offered.landed.size for offered in offers))
    recent = _recently_taken(feed) if offers else {}
    now = datetime.now(UTC)

    def try_to_take(numbered: tuple[int, Offered]) -> Arrival | None:
        number, offered = numbered
        previous, taken = newest.get(offered.path), recent.get(offered.path)
        if taken and _can_reuse(feed, taken, offered, previous):
            advance(taken.size)
            return taken
        try:
            taken = _take(feed, offered, f"{_batch_stem(batch)}-{number}", previous.id if previous else None, advance)
        except _NotTaken as error:
            if isinstance(error, _InFlux) and not offered.named:
                log.warning("%s %s, and is left for the next run", offered.path, error)
            else:
                unread.append(f"{offered.path} {error}")
            return None
        # A time that is ahead of the clock would outrank every later file. Files from one such clock keep their order.
        if taken.modified_at > taken.seen_at:
            taken = taken.copy_with(modified_at=now + timedelta(microseconds=number))
        # A path's new revision outranks its earlier ones, and a guard holds one that is older.
        return taken.modified_after([previous]) if previous else taken

    # More threads than cores, since a small file spends most of its time waiting for the disk or the network.
    ranked = sorted(offers, key=lambda offered: offered.rank)
    return filter(None, map_ahead(try_to_take, enumerate(ranked, 1), 4 * WORKERS))


def _take(feed: Feed, offered: Offered, stem: str, follows: str | None, advance: Callable[[int], None]) -> Arrival:
    """Archives a delivery under keys that begin with `stem`. It must stay unchanged during the copy."""
    for _ in range(3):
        seen_at, landed = datetime.now(UTC), offered.landed
        parts = [_take_part(feed, offered, file, f"{stem}-{i}", advance) for i, file in enumerate(landed.files, 1)]
        # Where files only ever appear whole, a single one that was read as it was listed needs no second look.
        may_change = offered.storage.shows_unfinished_files or landed.marker or len(landed.files) > 1
        now = tuple(offered.storage.info(file.key) for file in landed.files) if may_change else landed.files
        if now == landed.files:
            return _arrival(feed.contract.table, offered, parts, seen_at, follows)
        discard(feed, parts)
        if landed.marker or None in now:
            break
        offered = replace(offered, landed=replace(landed, files=tuple(filter(None, now))))
        time.sleep(seconds_until_stable(offered.storage, offered.landed))
    raise _InFlux("is still being written")


def discard(feed: Feed, parts: Sequence[Part]) -> None:
    for part in parts:
        feed.originals.remove(part.original)


def _recently_taken(feed: Feed) -> dict[str, Arrival]:
    """By path, what the last plan archived not long ago. A batch that keeps failing must not fill the archive."""
    try:
        arrivals = read_receipt(feed.work, LAST_TAKEN)
    except FileNotFoundError:
        return {}
    return {arrival.path: arrival for arrival in arrivals if datetime.now(UTC) - arrival.seen_at < MAX_REUSE_AGE}


def _can_reuse(feed: Feed, taken: Arrival, offered: Offered, previous: Delivery | None) -> bool:
    landed = offered.landed
    now = landed.size, landed.version, landed.business_date, previous.id if previous else None
    unchanged = (taken.size, taken.version, taken.business_date, taken.follows) == now
    same_sender = taken.sender_key == key_of(landed.sender)
    return unchanged and same_sender and all(feed.originals.info(part.original) for part in taken.parts)


def write_receipt(feed: Feed, batch: str, arrivals: list[Arrival]) -> None:
    """Says what a batch's originals are, so that `adopt` can begin a new ledger if the old one is lost."""
    receipt = _ARRIVALS.dump_json(arrivals)
    feed.originals.write(_batch_stem(batch) + RECEIPT, receipt)
    feed.work.write(LAST_TAKEN, receipt)


def read_receipt(archive: Storage, key: str) -> list[Arrival]:
    return _ARRIVALS.validate_json(archive.read(key))


def _take_part(feed: Feed, offered: Offered, file: FileInfo, stem: str, advance: Callable[[int], None]) -> Part:
    path = offered.path_of(file.key)
    key = stem + PurePosixPath(path).suffix[:16]
    with _reading():
        source = offered.storage.open_listed(file)
    digest = hashlib.sha256()

    def read() -> bytes:
        with _reading():
            return source.read(CHUNK)

    def hashed(chunk: bytes) -> bytes:
        digest.update(chunk)
        return chunk

    with source, feed.originals.create(key, more=True) as copy:  # the receipt comes last
        chunks = iter(read, b"")
        # One other thread hashes, in order, while this one writes.
        for chunk in map_ahead(hashed, chunks, 1) if file.size > CHUNK else map(hashed, chunks):
            copy.write(chunk)
            advance(len(chunk))
    modified_at = datetime.fromtimestamp(file.modified, UTC)
    return Part(path=path, size=file.size, modified_at=modified_at, sha256=digest.hexdigest(), original=key)


@contextmanager
def _reading() -> Iterator[None]:
    """One file that is replaced, denied or in an archive storage class must not stop the others."""
    try:
        yield
    except OSError as error:
        kind = _InFlux if isinstance(error, FileNotFoundError) else _NotTaken
        raise kind(f"cannot be read: {error.strerror}") from None


def _arrival(table: str, offered: Offered, parts: list[Part], seen_at: datetime, follows: str | None) -> Arrival:
    landed = offered.landed
    hashes = sorted(part.sha256 for part in parts)
    sha256 = fingerprint(" ".join(hashes)) if len(parts) > 1 else hashes[0]
    # Runs that see the same file give it the same id. Sixteen characters fit Iceberg's column bounds whole.
    identity = f"{table}\n{offered.path}\n{follows}\n{sha256}"
    return Arrival(
        id=fingerprint(identity, 16),
        path=offered.path,
        business_date=landed.business_date,
        sender={field: _as_text(value) for field, value in landed.sender.items()},
        sender_given_by=offered.sender_given_by,
        modified_at=datetime.fromtimestamp(landed.modified, UTC),
        seen_at=seen_at,
        size=landed.size,
        version=landed.version,
        sha256=sha256,
        parts=parts,
        follows=follows,
        marked_at=datetime.fromtimestamp(landed.marker.modified, UTC) if landed.marker else None,
        shares_marker=landed.shares_marker,
    )
