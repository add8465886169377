"""Recognises a revision that completes an earlier one, which was taken while its upload paused."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from lakegate.services.storage import CHUNK, Storage
from lakegate.table.delivery import Delivery, Part


def completed(originals: Storage, previous: Delivery, parts: Sequence[Part], marked_at: datetime | None) -> list[str]:
    """The ids of the path's earlier revisions that these parts show to have been unfinished."""
    # One that was kept out has not taken the place of those that it completed.
    earlier = [] if previous.passed else previous.completes
    return [*earlier, previous.id] if _completes(originals, previous, parts, marked_at) else earlier


def _completes(originals: Storage, previous: Delivery, parts: Sequence[Part], marked_at: datetime | None) -> bool:
    now = {part.path: part for part in parts}
    if any(part.path not in now for part in previous.parts):
        return False
    if changed := [part for part in previous.parts if part.sha256 != now[part.path].sha256]:
        return all(_was_cut(originals, part, now[part.path]) for part in changed)
    return len(parts) > len(previous.parts) and marked_at == (previous.marked_at or previous.modified_at)


def _was_cut(originals: Storage, earlier: Part, later: Part) -> bool:
    """Whether the earlier bytes are the start of the later ones, and end inside a line."""
    if later.size <= earlier.size:
        return False
    with originals.open(later.original) as stream:
        stream.seek(max(earlier.size - 4, 0))
        # UTF-16 and UTF-32 pad a line break with zeros.
        if stream.read(min(earlier.size, 4)).rstrip(b"\0").endswith((b"\n", b"\r")):
            return False
        stream.seek(0)
        digest = hashlib.sha256()
        for start in range(0, earlier.size, CHUNK):
            digest.update(stream.read(min(CHUNK, earlier.size - start)))
    return digest.hexdigest() == earlier.sha256
