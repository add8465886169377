"""What one step hands to the next. It describes rows and never holds them."""

from datetime import datetime

from lakegate.contract.model import Contract
from lakegate.engines.parquet import ParquetFile
from lakegate.findings import Findings, Record
from lakegate.table.delivery import Arrival


class Staged(Record):
    folder: str  # in the feed's work area
    files: list[ParquetFile]
    fingerprint: str  # of the table's shape that the files were written for
    keys_distinct: bool  # no two rows of the whole batch share a key


class Manifest(Record):
    feed: str
    contract: Contract  # pinned, since the file can be redeployed during a run
    batch: str
    started_at: datetime
    arrivals: list[Arrival]  # new bytes, in rank order
    repeats: list[Arrival]  # bytes that their path already had, written again
    unread: list[str]  # why some files could not be taken this time
    staged: Staged | None = None
    findings: dict[str, Findings] = {}
