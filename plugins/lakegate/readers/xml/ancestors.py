"""Gives records the values of their ancestors, which may come before them in the document, or after."""

import os
import pickle
from collections import deque
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.readers.batch import LINE, ROW, TextBatch
from lakegate.readers.limits import BATCH_BYTES
from lakegate.readers.nested.records import Records
from lakegate.readers.xml.parser import Ancestors, Outer

Runs = list[tuple[Ancestors, int]]  # the ancestors of each run of rows, and its length


class Inheritance:
    """Rows wait until the ancestors that they read have ended. All but the newest wait on disk."""

    def __init__(self, records: Records, spool: IO[bytes]) -> None:
        self._records, self._spool = records, spool
        self._levels = [up for up in records.branches if up]  # how far above the record columns are read
        self._waiting: deque[tuple[pa.Table | int, Runs]] = deque()  # rows, or where they are in the spool
        self._latest: dict[int, tuple[Outer, dict[str, str | None]]] = {}

    def add(self, rows: pa.Table, runs: Runs) -> None:
        if not len(rows):
            return
        if self._waiting:
            last_rows, last_runs = self._waiting.pop()
            self._waiting.append((self._spool.seek(0, os.SEEK_END), last_runs))
            pickle.dump(last_rows, self._spool)
        self._waiting.append((rows, runs if self._levels else []))

    def ready(self, *, ended: bool = False) -> Iterator[TextBatch]:
        while self._waiting and (ended or self._is_ready(self._waiting[0][1])):
            rows, runs = self._waiting.popleft()
            if isinstance(rows, int):
                self._spool.seek(rows)
                rows = pickle.load(self._spool)
            for completed in self._completed(rows, runs):
                yield TextBatch(completed, len(completed))

    def _is_ready(self, runs: Runs) -> bool:
        return all(
            ancestors[-up].closed for ancestors, _ in reversed(runs) for up in self._levels if up <= len(ancestors)
        )

    def _completed(self, rows: pa.Table, runs: Runs) -> Iterator[pa.Table]:
        """Adds the ancestors' values. It gives slices, since a long value is repeated on each row."""
        if not self._levels:
            yield rows
            return
        inherited: dict[str, list[str | None]] = {}
        for up in self._levels:
            values = [self._values(ancestors[-up], up) if up <= len(ancestors) else {} for ancestors, _ in runs]
            for name in self._records.columns_at(up):
                others = inherited.get(name) or [None] * len(runs)  # from another of the column's paths
                inherited[name] = [found.get(name) or other for found, other in zip(values, others, strict=True)]
        row_bytes = sum(max(len(text or "") for text in texts) for texts in inherited.values())
        step = max(1, BATCH_BYTES // max(1, row_bytes))
        run_of = [i for i, (_, count) in enumerate(runs) for _ in range(count)]
        for start in range(0, len(rows), step):
            part, own = rows.slice(start, step), run_of[start : start + step]
            positions = pc.subtract(pa.array(own), own[0])
            for name, texts in inherited.items():
                cells = pa.array(texts[own[0] : own[-1] + 1], pa.string()).take(positions)
                if name in self._records.own_columns:
                    cells, part = pc.coalesce(part[name], cells), part.drop_columns(name)
                part = part.append_column(name, cells)
            yield part.select([*self._records.locations, ROW, LINE])

    def _values(self, ancestor: Outer, up: int) -> dict[str, str | None]:
        if up not in self._latest or self._latest[up][0] is not ancestor:
            found = self._records.branches[up].read(ancestor, strict=False)
            self._records.note(found, None)
            self._latest[up] = (ancestor, found.cells)
        return self._latest[up][1]
