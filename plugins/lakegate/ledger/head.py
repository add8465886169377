"""The head of a ledger: what its table's rows were loaded under, and which files hold its entries."""

from datetime import datetime
from typing import Self

from lakegate.contract.source import Source
from lakegate.contract.table import TableDefinition
from lakegate.findings import Record

FORMAT = 2


class Terms(Record):
    """The parts of the contract that the table's rows were loaded under."""

    columns: list[str]
    key: list[str]
    order_by: list[str]
    mode: str
    timezone: str
    key_sql: list[str] = []

    @classmethod
    def of(cls, definition: TableDefinition) -> Self:
        return cls(
            columns=list(definition.columns),
            key=list(definition.key),
            order_by=list(definition.order_by),
            mode=definition.mode,
            timezone=definition.timezone,
            key_sql=list(definition.key_sql),
        )


class Naming(Record):
    """The parts of the contract that gave the deliveries their senders."""

    path: str
    expect: dict[str, tuple[str, ...]]

    @classmethod
    def of(cls, source: Source) -> Self | None:
        return cls(path=source.path, expect=source.expect) if source.pattern.fields else None


class SetAside(Record):
    """Archived rows that another writer had put in the table, until a load replaced them."""

    key: str
    ledger_version: int


class Segment(Record):
    key: str
    entries: int


class Head(Record):
    format: int = FORMAT
    id: str | None = None  # a ledger that is begun anew has another
    version: int = 0
    rows_changed_in: int = 0  # the last version whose commit changed the table's rows
    written_at: datetime | None = None
    adopted_at: datetime | None = None  # when it was begun for a table that had rows
    feed: str | None = None
    terms: Terms | None = None
    naming: Naming | None = None  # None while the path has no fields
    first_expected: dict[str, tuple[str, ...]] = {}  # source.expect when the ledger was begun
    segments: list[Segment] = []
    set_aside: list[SetAside] = []
    # Some deliveries whose rows came and went in `rows_changed_in`. A rollback shows in whether the table has them.
    came: list[str] = []
    went: list[str] = []
