"""Recognises a revision that completes an earlier one, which was taken while its upload paused."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from lakegate.ledger.delivery import Arrival, Delivery, Part
from lakegate.pipeline.feed import Feed
from lakegate.services.storage import CHUNK, Storage
from lakegate.threads import map_ahead

TAIL = 4096  # bytes that are compared before a whole start is hashed


def with_their_starts(feed: Feed, arrivals: Sequence[Arrival], known: Sequence[Delivery]) -> list[Arrival]:
    """The arrivals, each with the earlier revisions that it `completes`. `known` has all those of their paths."""
    revisions = defaultdict(list)
    for delivery in sorted(known, key=lambda delivery: delivery.recency, reverse=True):
        revisions[delivery.path].append(delivery)

    def with_starts(arrival: Arrival) -> Arrival:
        passed = [d for d in revisions[arrival.path] if d.passed and d.id != arrival.id]
        known_parts = {(part.path, part.sha256) for delivery in passed for part in delivery.parts}
        new_parts = {part.path for part in arrival.parts if (part.path, part.sha256) not in known_parts}
        starts = set(arrival.completes)
        for earlier in passed:
            if earlier.seen_at <= arrival.seen_at:
                if not (earlier.id in starts or _completes(feed, arrival, earlier, new_parts)):
                    break
                starts.add(earlier.id)
        return arrival.copy_with(completes=[delivery.id for delivery in passed if delivery.id in starts])

    revised = [arrival for arrival in arrivals if arrival.path in revisions]
    found = {arrival.id: arrival for arrival in map_ahead(with_starts, revised, 8)}
    return [found.get(arrival.id, arrival) for arrival in arrivals]


def _completes(feed: Feed, arrival: Arrival, earlier: Delivery, new_parts: set[str]) -> bool:
    """No earlier revision had the `new_parts`. Any other part that is added may come from a backup."""
    now = {part.path: part for part in arrival.parts}
    if arrival.place != earlier.place or any(part.path not in now for part in earlier.parts):
        return False
    if changed := [part for part in earlier.parts if part.sha256 != now[part.path].sha256]:
        return all(_was_cut(feed, part, now[part.path]) for part in changed)
    added = now.keys() - {part.path for part in earlier.parts}
    return bool(added) and added <= new_parts and arrival.marked_at == (earlier.marked_at or earlier.modified_at)


def _was_cut(feed: Feed, earlier: Part, later: Part) -> bool:
    """Whether the earlier bytes end inside a line, and are the start of the later ones."""
    if later.size <= earlier.size or not feed.archive.info(earlier.original):
        return False
    tail = _tail(feed.archive, earlier.original, earlier.size)
    ends_a_line = tail.rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 and UTF-32 pad a line break with zeros
    if ends_a_line or tail != _tail(feed.originals, later.original, earlier.size):
        return False
    digest = hashlib.sha256()
    with feed.originals.open(later.original) as stream:
        for start in range(0, earlier.size, CHUNK):
            digest.update(stream.read(min(CHUNK, earlier.size - start)))
    return digest.hexdigest() == earlier.sha256


def _tail(storage: Storage, key: str, end: int) -> bytes:
    with storage.open(key) as stream:
        stream.seek(max(end - TAIL, 0))
        return stream.read(min(end, TAIL))
