"""One consistent reading of a feed's table and its ledger, from which a change is decided and committed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from weakref import WeakKeyDictionary

from pyiceberg.catalog import Catalog
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table
from pyiceberg.table.snapshots import ancestors_of

from lakegate.contract.table import TableDefinition
from lakegate.contract.types import Partition
from lakegate.errors import SettingError, TableError, UsageError
from lakegate.iceberg.catalog import find_table
from lakegate.iceberg.read import has_rows_of
from lakegate.iceberg.shape import Shape, fit
from lakegate.iceberg.snapshot import commit
from lakegate.ledger.delivery import Delivery
from lakegate.ledger.head import Head, SetAside, Terms
from lakegate.ledger.store import Ledger
from lakegate.services.storage import Storage

POINTER = "lakegate.ledger"
WITNESSES = 20  # the ledger names this many of the deliveries that last came or went, by which a rollback shows

# A command or task opens one catalog and reads its table many times. The pointer is asked for each time, but the
# ledger's files only once.
_last_read: WeakKeyDictionary[Catalog, Ledger] = WeakKeyDictionary()


class CannotFollow(UsageError):
    """The contract changed in a way that the table's rows cannot follow."""

    def __init__(self, message: str, setting: tuple[str | int, ...]) -> None:
        super().__init__(message)
        self.setting = setting


@dataclass(frozen=True)
class RowChange:
    added: Sequence[DataFile] = ()
    removed: Sequence[DataFile] = ()
    came: Sequence[str] = ()  # deliveries that have rows in the table afterwards
    went: Sequence[str] = ()  # and that have none
    set_aside: Sequence[SetAside] | None = None  # the whole list, if it changes
    adopted: bool = False  # someone else changed the rows


NO_ROWS = RowChange()


@dataclass(frozen=True)
class TableState:
    definition: TableDefinition
    table: Table | None
    ledger: Ledger

    @cached_property
    def total_rows(self) -> int | None:
        """What the snapshot's summary says, if it says. Rows that another engine deleted may still count."""
        snapshot = self.table.current_snapshot() if self.table else None
        if snapshot is None:
            return 0
        total = snapshot.summary.get("total-records") if snapshot.summary else None
        return None if total is None else int(total)

    @property
    def rows_version(self) -> str:
        """Equal in two readings only if the rows are, and so is which of them other writers added."""
        if not self.table or self.total_rows == 0:
            return "no rows"
        for snapshot in ancestors_of(self.table.current_snapshot(), self.table.metadata):
            summary = snapshot.summary.additional_properties if snapshot.summary else {}
            if POINTER not in summary or "added-data-files" in summary or "deleted-data-files" in summary:
                break  # the later snapshots only moved the pointer
        return f"snapshot {snapshot.snapshot_id}, schema {self.table.schema().schema_id}, ledger {self.ledger.head.id}"

    @cached_property
    def is_blank(self) -> bool:
        """No row is in the table or can come back to it, so it can take any shape."""
        return self.total_rows == 0 and not self.ledger.head.set_aside and not self.ledger.has_passed_rows()

    @cached_property
    def shape(self) -> Shape:
        """The shape that today's contract gives the table. Raises if the table's rows cannot follow."""
        terms = self.ledger.head.terms
        shape = self.fit(self.definition.partitions, empty=self.is_blank)
        refusals = [*shape.refusals, *(_changed_terms(terms, self.definition) if terms and not self.is_blank else ())]
        if refusals:
            remedy = f"Take the change back, or load the archive again: lakegate rebuild {self.ledger.head.feed}"
            raise CannotFollow(
                f"{self.definition.name} cannot follow the contract: {'; '.join(map(str, refusals))}. "
                + (remedy if terms else "Make the contract agree with the table"),
                refusals[0].setting,
            )
        return shape

    @property
    def shape_without_rows(self) -> Shape:
        """Partitions wait for the first rows. Iceberg keeps each spec for ever, and a first draft may be wrong."""
        return self.fit((), empty=self.is_blank)

    def fit(self, partitions: Sequence[Partition], *, empty: bool) -> Shape:
        terms, metadata = self.ledger.head.terms, self.table.metadata if self.table else None
        own = terms.columns if terms else ()
        return fit(self.definition.columns_with_lineage, partitions, metadata, own=own, empty=empty)

    def commit(
        self, feed: str, changes: Sequence[Delivery], rows: RowChange = NO_ROWS, shape: Shape | None = None
    ) -> None:
        """Changes the rows and moves the pointer in one commit, if the table is still as it was read.

        With `shape`, the table follows the contract in that same commit.
        """
        assert self.table
        head: dict[str, object] = {"feed": feed, "written_at": datetime.now(UTC)}
        if shape:
            head["terms"] = Terms.of(self.definition)
        if rows.adopted and not self.ledger.head.version:
            head["adopted_at"] = head["written_at"]
        if rows.set_aside is not None:
            head["set_aside"] = list(rows.set_aside)
        if rows.added or rows.removed or rows.came or rows.went or rows.adopted:
            head["rows_changed_in"] = self.ledger.next_version
            head |= {"came": list(rows.came[-WITNESSES:]), "went": list(rows.went[-WITNESSES:])}
        commit(self.table, shape, rows.added, {POINTER: self.ledger.write_next(changes, **head)}, rows.removed)


def _is_unused(table: Table | None) -> bool:
    return table is None or not (POINTER in table.properties or table.snapshots())


def read_ledger(table: Table | None, archive: Storage) -> Ledger:
    if table is None or _is_unused(table):
        return Ledger(archive, Head())
    if POINTER not in table.properties:
        raise TableError(
            f"{'.'.join(table.name())} has snapshots but no ledger, so lakegate cannot tell what is loaded. To take it "
            "over with its rows, run `lakegate adopt FEED`. To leave it alone, name another `table`"
        )
    ledger = Ledger.open(archive, table.properties[POINTER], _last_read.get(table.catalog))
    _last_read[table.catalog] = ledger
    return ledger


def read_table(catalog: Catalog, archive: Storage, name: str, *, mending: bool = False) -> tuple[Table | None, Ledger]:
    """Raises if the table was rolled back or dropped, unless the caller is `mending` that."""
    table = find_table(catalog, name)
    if _is_unused(table) and (left := Ledger.left_in(archive)):
        table = find_table(catalog, name)  # a first load may have got there meanwhile
        if _is_unused(table):
            if mending:
                return table, left
            raise TableError(
                f"{name} was dropped or renamed, but its archive lists deliveries. To make it again from "
                f"them: lakegate rebuild {left.head.feed}. To start afresh, move {archive.location()} away"
            )
    ledger = read_ledger(table, archive)
    if table and POINTER in table.properties and not mending and was_rolled_back(table, ledger):
        raise TableError(
            f"{name} was rolled back, or its last load was deleted: its rows are not those that its ledger "
            f"lists. To put them back: lakegate rebuild {ledger.head.feed}. To keep the table as it is: lakegate "
            f"adopt {ledger.head.feed}"
        )
    return table, ledger


def was_rolled_back(table: Table, ledger: Ledger) -> bool:
    """A rollback restores the rows but not the pointer, so the ledger would skip files whose rows are gone."""
    if table.current_snapshot() is None:
        return True
    if pointer := snapshot_pointer(table):
        return bool(pointer != table.properties.get(POINTER))

    # lakegate's snapshots have all expired. Others may delete old rows, but any rollback that matters takes the newest.
    came, went = ledger.head.came, ledger.head.went
    return bool(came and not has_rows_of(table, came)) or bool(went and has_rows_of(table, went))


def snapshot_pointer(table: Table) -> str | None:
    """The ledger that lakegate's last snapshot named, unless that has expired."""
    summaries = (snapshot.summary for snapshot in ancestors_of(table.current_snapshot(), table.metadata))
    return next((pointer for summary in summaries if summary and (pointer := summary.get(POINTER))), None)


def _changed_terms(terms: Terms, definition: TableDefinition) -> list[SettingError]:
    renamed = {column.was: name for name, column in definition.columns.items() if column.was}
    compared = {
        "key": (sorted(renamed.get(name, name) for name in terms.key), sorted(definition.key)),
        "order_by": ([renamed.get(name, name) for name in terms.order_by], list(definition.order_by)),
        "mode": (terms.mode, definition.mode),
        "timezone": (terms.timezone, definition.timezone),
    }
    changes = [
        SettingError(f"its rows were loaded with {name} {old}, not {new}".replace("'", ""), name)
        for name, (old, new) in compared.items()
        if old != new
    ]
    if not changes and terms.key_sql != list(definition.key_sql):  # new rows might never meet their earlier versions
        changes.append(SettingError("the `sql` behind its key or order_by has changed", "key"))
    return changes
