"""Recognises a revision that completes an earlier one, which was taken while its upload paused."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from lakegate.pipeline.feed import Feed
from lakegate.services.storage import CHUNK, Storage
from lakegate.table.delivery import Arrival, Delivery, Part
from lakegate.threads import map_ahead

TAIL = 4096


def with_their_starts(feed: Feed, arrivals: Sequence[Arrival], known: Sequence[Delivery]) -> list[Arrival]:
    """The arrivals, each with the earlier revisions that it `completes`. `known` has all those of their paths."""
    revisions = defaultdict(list)
    for delivery in sorted(known, key=lambda delivery: delivery.recency, reverse=True):
        revisions[delivery.path].append(delivery)

    def with_starts(arrival: Arrival) -> Arrival:
        starts = set(arrival.completes)
        for earlier in revisions[arrival.path]:
            if earlier.id == arrival.id or earlier.seen_at > arrival.seen_at or not earlier.passed:
                continue
            if not (earlier.id in starts or _completes(feed, arrival, earlier)):
                break
            starts.add(earlier.id)
        standing = [d.id for d in revisions[arrival.path] if d.id in starts and d.passed]
        return arrival.model_copy(update={"completes": standing})

    revised = [arrival for arrival in arrivals if arrival.path in revisions]
    found = {arrival.id: arrival for arrival in map_ahead(with_starts, revised, 8)}
    return [found.get(arrival.id, arrival) for arrival in arrivals]


def _completes(feed: Feed, arrival: Arrival, earlier: Delivery) -> bool:
    now = {part.path: part for part in arrival.parts}
    if arrival.business_date != earlier.business_date or any(part.path not in now for part in earlier.parts):
        return False
    if changed := [part for part in earlier.parts if part.sha256 != now[part.path].sha256]:
        return all(_was_cut(feed, part, now[part.path]) for part in changed)
    return len(now) > len(earlier.parts) and arrival.marked_at == (earlier.marked_at or earlier.modified_at)


def _was_cut(feed: Feed, earlier: Part, later: Part) -> bool:
    """Whether the earlier bytes end inside a line, and are the start of the later ones."""
    if later.size <= earlier.size or not feed.archive.info(earlier.original):
        return False
    tail = _tail(feed.archive, earlier.original, earlier.size)  # UTF-16 and UTF-32 pad a line break with zeros
    if _is_line_break(tail.rstrip(b"\0")[-1:]) or tail != _tail(feed.originals, later.original, earlier.size):
        return False
    digest = hashlib.sha256()
    with feed.originals.open(later.original) as stream:
        for start in range(0, earlier.size, CHUNK):
            digest.update(stream.read(min(CHUNK, earlier.size - start)))
        # Many a whole file has no line break after its last row.
        return digest.hexdigest() == earlier.sha256 and not _is_line_break(stream.read(4).lstrip(b"\0")[:1])


def _is_line_break(byte: bytes) -> bool:
    return byte in (b"\n", b"\r")


def _tail(storage: Storage, key: str, end: int) -> bytes:
    with storage.open(key) as stream:
        stream.seek(max(end - TAIL, 0))
        return stream.read(min(end, TAIL))
