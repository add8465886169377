"""How the commands print: results on standard output, progress on standard error."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lakegate.findings import visible

DATA_WAS_HELD = 3


def to_json(document: Any) -> str:
    is_utf8 = sys.stdout.encoding.lower() == "utf-8"
    return json.dumps(_finite(document), default=_text, ensure_ascii=not is_utf8)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(row) for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for i, name in enumerate(columns):
        numeric = any(type(row[i]) in (int, float, Decimal) for row in cells)
        table.add_column(Text(visible(name)), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(Text("" if value is None else visible(_text(value))) for value in row))
    # Squeezed into a narrow terminal, a wide table's values would be cut into pieces. Let its lines run on instead.
    console = Console()
    natural = console.measure(table, options=console.options.update_width(1_000_000)).maximum
    Console(width=max(natural, console.width)).print(table)


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int], Callable[[int], None]]]:
    """Shown only on a terminal, and gone when the work ends."""
    columns = [*progress.Progress.get_default_columns(), progress.DownloadColumn()]
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:

        def start(description: str, total: int) -> Callable[[int], None]:
            task = bar.add_task(description, total=total)
            return lambda done: bar.advance(task, done)

        yield start


def _text(value: object) -> str:
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
