"""Watch a landing folder from the triggerer, so that waiting takes no worker."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import date
from pathlib import Path
from typing import Any

from airflow.triggers.base import BaseEventTrigger, BaseTrigger, TriggerEvent

from lakegate.contract.paths import PathPattern
from lakegate.landing import is_being_written, is_ready, landed_files
from lakegate.services.storage import FileInfo, Folder

POLL_SECONDS = 2.0


class ArrivalTrigger(BaseEventTrigger):
    """Fires whenever a feed's files are new or changed, and once at its start, for those that came while it was down.

    An event is only a hint. The run lists the landing area for itself.
    """

    def __init__(self, landing: str, pattern: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.landing = landing
        self.pattern = pattern

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.ArrivalTrigger", {"landing": self.landing, "pattern": self.pattern}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        folder, pattern = Folder(Path(self.landing)), PathPattern(self.pattern)
        seen: set[FileInfo] = set()
        while True:
            began = time.monotonic()
            files = {
                file for file in await asyncio.to_thread(landed_files, folder, pattern) if not is_being_written(file)
            }
            listing_seconds = time.monotonic() - began
            if new := files - seen:
                yield TriggerEvent({"files": len(new)})
            seen = files
            await asyncio.sleep(max(POLL_SECONDS, 10 * listing_seconds))  # a huge folder must not hog the triggerer


class ReadyTrigger(BaseTrigger):
    """Fires once: when the feed's files are ready (see `is_ready`), or at the deadline."""

    def __init__(self, landing: str, pattern: str, expected: str | None, deadline: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.landing = landing
        self.pattern = pattern
        self.expected = expected
        self.deadline = deadline

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {name: getattr(self, name) for name in ("landing", "pattern", "expected", "deadline")}
        return f"{__name__}.ReadyTrigger", arguments

    def poll(self) -> bool:
        expected = date.fromisoformat(self.expected) if self.expected else None
        return is_ready(Folder(Path(self.landing)), PathPattern(self.pattern), expected)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        while not await asyncio.to_thread(self.poll) and time.time() < self.deadline:
            await asyncio.sleep(POLL_SECONDS)
        yield TriggerEvent({"expected": self.expected})
