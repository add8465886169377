"""Tells people what happened: a log line, and a line of JSON in a file."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notification:
    subject: str
    message: str
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Notifier:
    path: Path

    def send(self, notifications: Sequence[Notification]) -> None:
        if not notifications:
            return
        now = datetime.now(UTC).isoformat()
        lines = []
        for note in notifications:
            log.info("%s\n%s", note.subject, note.message)
            record = {"subject": note.subject, "message": note.message, "sent_at": now, **note.details}
            lines.append(json.dumps(record, ensure_ascii=False) + "\n")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # One appending write, so that the lines of two processes never mix.
        with self.path.open("ab") as stream:
            stream.write("".join(lines).encode())
            stream.flush()
            os.fsync(stream.fileno())
