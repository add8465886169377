"""The first step: find the deliveries that are new, and archive them."""

import os
import posixpath
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from lakegate.contract.path_pattern import with_date
from lakegate.errors import UsageError
from lakegate.iceberg.state import TableState
from lakegate.ledger.delivery import Delivery
from lakegate.ledger.store import Ledger
from lakegate.pipeline.archive import Offered, discard, take_all, write_receipt
from lakegate.pipeline.feed import BaseFeed, Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.project.landing import ANY_DATE, DateRange, Landed, Others, landed_deliveries, seconds_until_stable
from lakegate.services.local.folder import Folder
from lakegate.services.storage import FileInfo

# A long backfill goes in several batches, so that memory stays bounded and a failure keeps what was done.
MAX_BATCH_DELIVERIES = 2_000
MAX_BATCH_BYTES = 20 << 30


def plan(feed: Feed, dates: DateRange = ANY_DATE, others: Others | None = None) -> Manifest:
    """Plans the next batch of what is new in the landing area. `left` says whether more is waiting."""
    state = feed.read()
    new = new_deliveries(feed, state.ledger, dates, others)
    ready = sorted((offered for offered in new if offered.landed.complete), key=lambda offered: offered.rank)
    batch, size = [], 0
    for offered in ready[:MAX_BATCH_DELIVERIES]:
        if size < MAX_BATCH_BYTES:
            batch.append(offered)
            size += offered.landed.size
    time.sleep(max((seconds_until_stable(offered.storage, offered.landed) for offered in batch), default=0))
    waiting = [offered.path for offered in new if not offered.landed.complete]
    return plan_offered(feed, state, batch).copy_with(waiting=waiting, left=len(ready) - len(batch))


def new_deliveries(
    feed: BaseFeed, ledger: Ledger, dates: DateRange = ANY_DATE, others: Others | None = None
) -> list[Offered]:
    """What has landed and is not in the ledger with the same size and version. No file is read."""
    source, landing = feed.contract.source, feed.environment.landing
    dates.check(source.pattern)
    known = ledger.versions()
    offers = (Offered(landing, landed) for landed in landed_deliveries(landing, source, dates, others))
    new = [offered for offered in offers if known.get(offered.path) != (offered.landed.size, offered.landed.version)]
    newest = ledger.newest(offered.path for offered in new) if source.done else {}
    return [offered for offered in new if not _is_being_removed(offered, newest.get(offered.path))]


def _is_being_removed(offered: Offered, previous: Delivery | None) -> bool:
    """Parts that expire one by one, or outlast their marker, are no new revision."""
    if previous is None:
        return False
    paths = {offered.path_of(file.key) for file in offered.landed.files}
    fewer = paths < {part.path for part in previous.parts} or not offered.landed.marker
    return fewer and offered.landed.modified <= max(previous.modified_at, previous.stamped_at).timestamp() + 1e-6


def name_files(feed: Feed, paths: Sequence[Path], business_date: date | None = None) -> list[Offered]:
    """Files that someone named, wherever they lie. Each takes its date from its path unless one is given.

    In a feed with `source.done`, those of one date are the parts of a delivery, which needs no marker.
    """
    source, landing = feed.contract.source, Path(feed.environment.landing.location())
    DateRange(business_date).check(source.pattern)
    base = landing.joinpath(*source.pattern.folders)
    groups: dict[tuple[Folder, str, str, date | None], list[FileInfo]] = defaultdict(list)
    for path in sorted({path.parent.resolve() / path.name for path in paths}):
        # Through a link too, a file in the landing area must get the path that a listing gives it.
        if landing.is_absolute() and path.is_relative_to(base.resolve()):
            path = base / path.relative_to(base.resolve())
        folder, prefix = (Folder(landing), "") if path.is_relative_to(landing) else (Folder(Path(os.sep)), "manual/")
        key = path.relative_to(folder.root).as_posix()
        if (info := folder.info(key)) is None:
            raise UsageError(f"{path} is not a file")
        day = business_date or source.place(prefix + key).business_date
        groups[folder, prefix, with_date(source.path, day) if source.done and day else key, day].append(info)

    offers = []
    for (folder, prefix, key, day), files in groups.items():
        if source.done and day and prefix:  # parts from elsewhere are named after their common folder
            common = posixpath.commonpath([posixpath.dirname(file.key) for file in files])
            key = posixpath.join(common, posixpath.basename(key))
        landed = Landed(key, day, tuple(files), sender=source.place(prefix + key).sender)
        offers.append(Offered(folder, landed, prefix, named=True))
    return offers


def plan_offered(feed: Feed, state: TableState, offers: Sequence[Offered], *, again: bool = False) -> Manifest:
    """Makes a batch of these deliveries. With `again`, bytes that their path already has count as new too."""
    feed.shape(state)  # a contract that the table cannot follow is refused before anything is copied
    manifest = Manifest(feed=feed.name, contract=feed.contract)
    newest = state.ledger.newest(offered.path for offered in offers)
    arrivals, repeats = [], []
    unread: list[str] = []
    for taken in take_all(feed, manifest.batch, offers, newest, unread):
        if taken.follows and not again and newest[taken.path].is_repeated_by(taken):
            discard(feed, taken.parts)
            repeats.append(taken)
        else:
            arrivals.append(taken)
    arrivals.sort(key=lambda arrival: arrival.rank)
    if arrivals:
        write_receipt(feed, manifest.batch, arrivals)
    named = any(offered.named for offered in offers)
    return manifest.copy_with(arrivals=arrivals, repeats=repeats, unread=unread, named=named)
