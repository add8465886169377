"""The first step: find the deliveries that are new, and archive them."""

import os
import posixpath
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from lakegate.contract.path_pattern import PathPattern, with_place
from lakegate.contract.place import NOWHERE, Place, Sender, key_of, sender_key
from lakegate.decisions.senders import Spellings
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
    known = ledger.stamps()
    offers = (Offered(landing, landed) for landed in landed_deliveries(landing, source, dates, others, known))
    # The ledger spells a name that is not UTF-8 otherwise than the listing does.
    new = [offered for offered in offers if known.get(offered.path) != offered.landed.stamp]
    if not source.done:
        return new
    newest = ledger.newest(offered.path for offered in new)
    new = [offered for offered in new if not _is_being_removed(offered, newest.get(offered.path))]
    return _without_regrouped(new, ledger, newest) if source.pattern.fields else new


def _without_regrouped(new: list[Offered], ledger: Ledger, known_paths: Collection[str]) -> list[Offered]:
    """Parts that were taken before the path had its fields are now grouped under other paths, but are not new."""
    days = {offered.landed.business_date for offered in new if offered.path not in known_paths} - {None}
    earlier = [d for d in ledger.with_any(business_date=days) if not d.is_held] if days else []
    taken = {part.path: part for delivery in sorted(earlier, key=lambda d: d.seen_at) for part in delivery.parts}

    def was_taken(offered: Offered) -> bool:
        parts = ((taken.get(offered.path_of(file.key)), file) for file in offered.landed.files)
        return offered.path not in known_paths and all(part and part.is_as(f.size, f.modified) for part, f in parts)

    return [offered for offered in new if not was_taken(offered)]


def _is_being_removed(offered: Offered, previous: Delivery | None) -> bool:
    """Parts that expire one by one, or outlast their marker, are no new revision."""
    if previous is None:
        return False
    paths = {offered.path_of(file.key) for file in offered.landed.files}
    fewer = paths < {part.path for part in previous.parts} or not offered.landed.marker
    return fewer and offered.landed.modified <= max(previous.modified_at, previous.stamped_at).timestamp() + 1e-6


def name_files(feed: Feed, paths: Sequence[Path], given: Place = NOWHERE) -> list[Offered]:
    """Files that someone named, wherever they lie. Each takes from its path what is not `given`.

    In a feed with `source.done`, those of one sender and date are the parts of a delivery, which needs no marker.
    """
    source, landing = feed.contract.source, Path(feed.environment.landing.location())
    DateRange(given.business_date).check(source.pattern)
    by_hand = source.given_sender(given.sender)
    base = landing.joinpath(*source.pattern.folders)
    groups: dict[tuple[Folder, str, str, date | None], list[FileInfo]] = defaultdict(list)
    senders = {}
    for path in sorted({path.parent.resolve() / path.name for path in paths}):
        # Through a link too, a file in the landing area must get the path that a listing gives it.
        if landing.is_absolute() and path.is_relative_to(base.resolve()):
            path = base / path.relative_to(base.resolve())
        folder, prefix = (Folder(landing), "") if path.is_relative_to(landing) else (Folder(Path(os.sep)), "manual/")
        key = path.relative_to(folder.root).as_posix()
        if (info := folder.info(key)) is None:
            raise UsageError(f"{path} is not a file")
        shown = source.pattern.places(prefix + key)[0]
        sender = by_hand or shown.sender or _sender_in_folders(feed, prefix + key)
        day = given.business_date or shown.business_date
        groups[folder, prefix, with_place(source.path, sender, day) if source.done and day else key, day].append(info)
        senders[info.key] = source.spelled(sender)

    offers = []
    for (folder, prefix, key, day), files in groups.items():
        sender = senders[files[0].key]
        if source.done and day and prefix:  # parts from elsewhere are named after their common folder
            common = posixpath.commonpath([posixpath.dirname(file.key) for file in files])
            key = posixpath.join(common, posixpath.basename(key))
        landed = Landed(key, day, tuple(files), sender=sender)
        offers.append(Offered(folder, landed, prefix, named=True, sender_given_by="load" if by_hand else None))
    return offers


def _sender_in_folders(feed: Feed, path: str) -> Sender:
    """Outside the landing area, a folder names a sender only if that is known, or the whole pattern is there."""
    source = feed.contract.source
    sender = source.pattern.sender_in_folders(path)
    if not sender:
        return {}
    is_listed = source.expect.keys() >= sender.keys() and not source.unexpected(sender)
    is_whole = source.pattern.folders and PathPattern(f"**/{source.path}").matches(path)
    if is_listed or is_whole:
        return sender
    return sender if key_of(sender) in map(sender_key, feed.read_ledger().senders()) else {}


def _with_given_sender(offered: Offered, previous: Delivery | None) -> Offered:
    """Once a person has said whose a landed file is, that holds for its later revisions too."""
    if offered.sender_given_by or offered.prefix or not (previous and previous.sender_given_by):
        return offered
    landed = replace(offered.landed, sender=previous.sender)
    return replace(offered, landed=landed, sender_given_by=previous.sender_given_by)


def plan_offered(feed: Feed, state: TableState, offers: Sequence[Offered], *, again: bool = False) -> Manifest:
    """Makes a batch of these deliveries. With `again`, bytes that their path already has count as new too."""
    feed.shape(state)  # a contract that the table cannot follow is refused before anything is copied
    manifest = Manifest(feed=feed.name, contract=feed.contract)
    newest = state.ledger.newest(offered.path for offered in offers)
    offers = [_with_given_sender(offered, newest.get(offered.path)) for offered in offers]
    arrivals, repeats = [], []
    unread: list[str] = []
    spellings = Spellings(feed.contract.source, state.ledger.senders() if offers else ())
    for taken in take_all(feed, manifest.batch, offers, newest, unread):
        taken = taken.copy_with(sender=spellings.spelled(taken.sender)) if taken.sender else taken
        if not (taken.follows and newest[taken.path].is_repeated_by(taken)):
            arrivals.append(taken)
        elif again:  # its first sight chooses its layout
            arrivals.append(taken.copy_with(first_seen_at=newest[taken.path].first_sight))
        else:
            discard(feed, taken.parts)
            repeats.append(taken)
    arrivals.sort(key=lambda arrival: arrival.rank)
    if arrivals:
        write_receipt(feed, manifest.batch, arrivals)
    named = any(offered.named for offered in offers)
    return manifest.copy_with(arrivals=arrivals, repeats=repeats, unread=unread, named=named)
