"""Checks and converts what a program passes to `Lake`, as the CLI's parser does for a person."""

import getpass
import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Literal, cast, get_args

from lakegate.contract.place import Sender
from lakegate.errors import UsageError

AnyPath = str | os.PathLike[str]
Files = AnyPath | Iterable[AnyPath]
Day = date | str | None
EngineName = Literal["duckdb", "spark"]


def as_paths(files: Files) -> list[Path]:
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]
    if not paths:  # a pattern that matched nothing must not pass for a load of the landing area
        raise UsageError("the list of files is empty")
    return paths


def as_date(day: Day) -> date | None:
    if isinstance(day, datetime):
        return day.date()
    if day is None or isinstance(day, date):
        return day
    try:
        return date.fromisoformat(day)
    except (TypeError, ValueError):
        raise UsageError(f"{day!r} is not a date such as 2025-04-01") from None


def as_sender(sender: Mapping[str, object] | None) -> Sender:
    if not isinstance(sender, Mapping | None):
        raise UsageError(f"a sender is the values of the path's fields, such as {{'store': 'S01'}}, not {sender!r}")
    return {field: str(value) for field, value in (sender or {}).items()}


def known_engine(engine: str) -> EngineName:
    if engine not in get_args(EngineName):
        raise UsageError(f"there is no engine {engine!r}. Give {' or '.join(get_args(EngineName))}")
    return cast(EngineName, engine)


def current_user() -> str:
    try:
        return os.environ.get("LAKEGATE_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"
