"""One consistent reading of a feed's table and its ledger, from which a change is decided and committed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import pyarrow.compute as pc
from pyiceberg.catalog import Catalog
from pyiceberg.manifest import DataFile
from pyiceberg.table import Table
from pyiceberg.table.snapshots import ancestors_of

from lakegate.contract.model import Contract
from lakegate.errors import TableError, UsageError
from lakegate.services.storage import Folder
from lakegate.table.commit import commit, find_table
from lakegate.table.delivery import Delivery
from lakegate.table.ledger import Head, Ledger, Terms
from lakegate.table.shape import Shape, fit, wanted_columns

POINTER = "lakegate.ledger"


@dataclass(frozen=True)
class TableState:
    contract: Contract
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

    @cached_property
    def shape(self) -> Shape:
        """The shape that today's contract gives the table. Raises if the table's rows cannot follow."""
        terms, empty = self.ledger.head.terms, self.total_rows == 0
        shape = fit(
            wanted_columns(self.contract),
            self.contract.partitions,
            self.table.metadata if self.table else None,
            own=terms.columns if terms else (),
            empty=empty,
        )
        refusals = [*shape.refusals, *(_changed_terms(terms, self.contract) if terms and not empty else ())]
        if refusals:
            raise UsageError(
                f"{self.contract.table} cannot follow the contract: {'; '.join(refusals)}. "
                "Take the change back, or give the contract a new `table` and load the files again"
            )
        return shape

    def commit(self, feed: str, changes: Sequence[Delivery], added: Sequence[DataFile]) -> None:
        """Adds the rows and moves the pointer in one commit, if the table is still as it was read."""
        assert self.table
        contract = self.contract
        # A held file leaves a table that has rows exactly as it is, shape included.
        reshape = bool(added) or self.total_rows == 0
        terms = Terms(
            columns=list(contract.columns), key=list(contract.key), mode=contract.mode, timezone=contract.timezone
        )
        pointer = self.ledger.write_next(
            changes,
            feed=feed,
            written_at=datetime.now(UTC),
            terms=terms if reshape else self.ledger.head.terms,
            table_rows=None if self.total_rows is None else self.total_rows + sum(f.record_count for f in added),
        )
        commit(self.table, self.shape if reshape else None, added, {POINTER: pointer})


def read_state(catalog: Catalog, archive: Folder, contract: Contract) -> TableState:
    table = find_table(catalog, contract.table)
    if table is None or not (POINTER in table.properties or table.snapshots()):
        return TableState(contract, table, Ledger(archive, Head()))
    if POINTER not in table.properties:
        raise TableError(
            f"{contract.table} has snapshots but no ledger, so lakegate cannot tell what is loaded. If the table "
            f"property {POINTER} was removed, put it back; if the table is someone else's, name another `table`"
        )
    state = TableState(contract, table, Ledger.open(archive, table.properties[POINTER]))
    if _was_rolled_back(table, state):
        raise TableError(
            f"{contract.table} was rolled back: it lacks rows that its ledger lists as loaded. Make its newest "
            "snapshot current again, or give the contract a new `table` and load the files again"
        )
    return state


def _was_rolled_back(table: Table, state: TableState) -> bool:
    """A rollback restores the rows but not the pointer, so the ledger would skip files whose rows are gone."""
    if table.current_snapshot() is None:
        return True
    for snapshot in ancestors_of(table.current_snapshot(), table.metadata):
        if snapshot.summary and (pointer := snapshot.summary.get(POINTER)):
            return bool(pointer != table.properties[POINTER])

    # All of lakegate's snapshots have expired. Others may add and delete rows, so only a wholly absent delivery tells.
    absent = {delivery for delivery, rows in state.ledger.loaded_rows().items() if rows}
    if state.total_rows is not None and state.total_rows == state.ledger.head.table_rows:
        return False
    for batch in table.scan(selected_fields=("delivery_id",)).to_arrow_batch_reader():
        absent.difference_update(pc.unique(batch["delivery_id"]).to_pylist())
    return bool(absent)


def _changed_terms(terms: Terms, contract: Contract) -> list[str]:
    renamed = {column.was: name for name, column in contract.columns.items() if column.was}
    compared = {
        "key": (sorted(renamed.get(name, name) for name in terms.key), sorted(contract.key)),
        "mode": (terms.mode, contract.mode),
        "timezone": (terms.timezone, contract.timezone),
    }
    return [f"its rows were loaded with {name} {old}, not {new}" for name, (old, new) in compared.items() if old != new]
