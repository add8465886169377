"""How large a piece of work is, and how many of Glue's workers it gets.

A size is in bytes of CSV that would take as long. It comes from the ledger and the tables' metadata, so no row is read.
"""

import math
from collections.abc import Iterable

from pyiceberg.table import Table

from lakegate.iceberg.catalog import find_table
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.glue.definitions import MIN_WORKERS
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.steps import Step
from lakegate.services.settings import GlueSettings

BYTES_PER_EXECUTOR = 2 << 30  # about a minute's work, and Glue bills a minute at least
KEY_BYTES = 20
PACKING = 8  # of gzip and Parquet
_WEIGHTS = {"parquet": PACKING, "excel": 30}


def workers_for(size: int, glue: GlueSettings) -> int:
    return max(MIN_WORKERS, min(1 + math.ceil(size / BYTES_PER_EXECUTOR), glue.workers))


def is_small(size: int, glue: GlueSettings) -> bool:
    """Whether Airflow's own worker does it in seconds."""
    return size <= glue.threshold_mb << 20


def size_of_files(files: Iterable[tuple[str, int]], format_: str) -> int:
    """Each file is its path and its bytes."""
    unpacked = sum(size * (PACKING if path.lower().endswith(".gz") else 1) for path, size in files)
    return unpacked * _WEIGHTS.get(format_, 1)


def size_of_table(table: Table | None) -> int:
    return PACKING * _total(table, "total-files-size")


def size_of_step(step: Step, feed: Feed, manifest: Manifest) -> int:
    """The batch, and the most that the step may read of tables."""
    contract = feed.contract
    size = sum(
        size_of_files([(part.path, part.size)], file.reading.source.format)
        for arrival in manifest.arrivals
        for part, file in zip(arrival.parts, feed.inputs(arrival), strict=True)
    )
    if step == "stage" or not manifest.arrivals:
        return size
    if step == "evaluate_quality":
        size += sum(size_of_table(find_table(feed.catalog, name)) for name in contract.references.values())
    table = find_table(feed.catalog, contract.table)
    if step == "load" and feed.mode.merges_rows:
        return size + size_of_table(table)
    return size + KEY_BYTES * len(contract.key) * _total(table, "total-records")


def _total(table: Table | None, name: str) -> int:
    """Iceberg does not oblige a writer to keep these totals."""
    snapshot = table.current_snapshot() if table else None
    if not (table and snapshot):
        return 0
    if total := snapshot.summary and snapshot.summary.get(name):
        return int(total)
    files = (task.file for task in table.scan().plan_files())
    return sum(file.record_count if name == "total-records" else file.file_size_in_bytes for file in files)
