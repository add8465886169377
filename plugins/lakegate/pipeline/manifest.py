"""What one step hands to the next. It describes rows and never holds them."""

import uuid
from datetime import UTC, datetime

from pydantic import Field

from lakegate.decisions.batch import Batch, Overlaps
from lakegate.engines.parquet import ParquetFile
from lakegate.findings import Problem, Record


class Staged(Record):
    folder: str  # in the feed's work area
    files: list[ParquetFile]
    fingerprint: str  # of the table's shape that the files were written for
    unkept: list[str] = []  # columns with `keep: false` that the files have, so that they cannot be stored as they are
    keys_distinct: bool = True  # no two rows of the whole batch share a key
    parts_with_rows: list[str] = []  # known only if some delivery has several parts


class Question(Record):
    """What a comparison of a batch's rows with the table's was asked. Its answer holds while this stays the same."""

    rows_version: str
    copies: list[str] = []
    doubtful_ranks: list[str] = []
    before_adoption: list[str] = []


class Comparison(Record):
    question: Question
    overlaps: Overlaps
    # The deliveries that were held for keys which others own, with those owners, and the rows in question.
    key_owners: dict[str, list[str]] = {}
    taken_keys: dict[str, Problem] = {}


def new_batch() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:12]}"


class Manifest(Batch):
    batch: str = Field(default_factory=new_batch)
    feed: str
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    unread: list[str] = []  # why some files could not be taken this time
    waiting: list[str] = []  # deliveries in parts whose marker is still to come
    left: int = 0  # new deliveries that did not fit in this batch
    staged: Staged | None = None
    comparison: Comparison | None = None
    evaluated: bool = False  # it has been through evaluate_quality
    used_glue: bool = False  # some step of it was a job run, which a new batch of the same files would pay for again

    @property
    def has_more(self) -> bool:
        """Whether to plan another batch. One of which nothing could be read would come again for ever."""
        return bool(self.left and (self.arrivals or self.repeats))
