"""What every mode answers. The defaults are those of a mode in which a delivery is in the table whole or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from lakegate.contract.model import Contract
from lakegate.contract.table import TableDefinition
from lakegate.engines.engine import RowFile, View
from lakegate.errors import SettingError, UsageError
from lakegate.iceberg.edit import Edit
from lakegate.iceberg.rows import TableRows
from lakegate.ledger.delivery import Arrival, Delivery, Merged
from lakegate.ledger.store import Ledger
from lakegate.staging.keys import KEY_REPEATED, key_owners, repeated_rows


@dataclass(frozen=True)
class Incoming:
    """The deliveries that a load adds, from the lowest rank to the highest."""

    deliveries: Sequence[Delivery]
    files: Sequence[RowFile]  # their staged rows
    keys_distinct: bool


@dataclass(frozen=True)
class Loaded:
    use_staged_files: bool = True  # False if the mode has written the incoming rows itself
    merged: dict[str, Merged] = field(default_factory=dict)


class Mode(ABC):
    # Of two deliveries that compete, the higher rank wins. If not, the first one stays until someone replaces it.
    rank_decides = True
    # Two revisions of a path can both be loaded, with `on_change: append` or `release --keep-both`.
    can_keep_both = False
    # Different files of one business date are all loaded, so they may be from senders that the path does not show.
    accumulates = False
    # Each delivery is all of its sender's rows, so only one of a sender's is ever loaded.
    takes_snapshots = False
    # The table holds one delivery and nothing else, not even other writers' rows.
    replaces_table = False
    # A key belongs to the delivery that brought it, and any other that has it is held.
    owns_keys = True
    # Rows compete one by one, so a loaded delivery may have only some of its rows in the table.
    merges_rows = False
    needs_business_date = False
    taken_key_advice = ""  # follows "key is already in the table"

    def check(self, contract: Contract) -> None:
        """Raises if the contract's other settings do not go with this mode."""
        name = contract.mode
        if self.merges_rows and not contract.key:
            raise SettingError(f"{name} needs a `key`, which says what rows are versions of each other", "mode")
        if contract.order_by and not self.merges_rows:
            raise SettingError("ranks the versions of a key, which only `mode: merge` has", "order_by")
        if self.needs_business_date and not contract.source.pattern.dated:
            raise SettingError(f"{name} needs {{date}} in source.path", "mode")
        if contract.on_change == "append" and not self.can_keep_both:
            raise SettingError(f"'append' goes only with `mode: append`, not {name}", "on_change")

    def for_senders(self) -> "Mode":
        """The mode for a feed whose path has fields."""
        return self

    # Which deliveries compete

    @abstractmethod
    def slot(self, arrival: Arrival) -> Hashable:
        """A sender's deliveries with the same slot can supersede each other."""

    def competes_for_a_file(self, arrival: Arrival, other: Arrival) -> bool:
        """Whether two deliveries compete, whatever their slots, because they have a file's path in common."""
        return False

    def read_rivals(self, ledger: Ledger, arrivals: Sequence[Arrival]) -> list[Delivery]:
        """The entries that verdicts on these arrivals need, besides those with their paths or bytes."""
        return ledger.of_senders(arrivals).loaded_on({arrival.business_date for arrival in arrivals} - {None})

    def read_for_undo(self, ledger: Ledger, target: Delivery) -> list[Delivery]:
        """At least the entries that compete with the target, and the loaded copies of their bytes."""
        paths = [target.path, *(part.path for part in target.parts)]
        near = ledger.of_senders([target]).with_any(path=paths, business_date={target.business_date} - {None})
        return ledger.with_bytes_of(near)

    # Which rows change

    def repeated_keys(self, definition: TableDefinition, staged: View) -> tuple[str, str]:
        """A SELECT of the rows that may not share their key within a delivery but do, and the problem's message."""
        return repeated_rows(staged, definition.key), KEY_REPEATED

    def load(self, edit: Edit, incoming: Incoming, superseded: Sequence[str]) -> Loaded:
        edit.remove(superseded)
        return Loaded()

    def undo(self, edit: Edit, target: Delivery, returning: Sequence[Delivery]) -> None:
        """Takes out the target's rows, and restores those that it had taken the place of."""
        edit.remove([target.id])
        if returning:
            rows = sum(delivery.findings.rows for delivery in returning)
            restore(edit, target, edit.add_archived("restored", returning), rows)

    def reload(self, edit: Edit, deliveries: Sequence[Delivery]) -> None:
        """Some loaded deliveries have been read again. Unless the mode `merges_rows`, their staged files follow."""
        edit.remove([delivery.id for delivery in deliveries])

    def refill(self, edit: Edit, deliveries: Sequence[Delivery], foreign: View) -> None:
        """Like `reload`, for a table that has been emptied. It is given all loaded deliveries, and others' rows."""
        edit.write(f"SELECT * FROM {foreign}")

    # What the table should hold

    def expected_rows(self, rows: TableRows, loaded: Sequence[Delivery], foreign: View) -> View | None:
        """The ROW_ID of those rows of the loaded deliveries that belong in the table, or None if all do."""
        return None

    def explain(self, definition: TableDefinition) -> dict[str, str]:
        """The mode's own SQL, by title."""
        return {}


def restore(edit: Edit, target: Delivery, rows: View, expected: int | None = None) -> None:
    """Writes the rows that the undo of `target` brings back. Raises if one has a key that stays in the table."""
    pairs = key_owners(edit.engine, rows, edit.add_keys_near(rows), edit.terms.key) if edit.terms.key else []
    for id_, owner in sorted(pairs, key=str):
        if owner != target.id:
            names = {d.id: d.named for d in edit.state.ledger.with_any(id=[id_, owner])}
            foreign = "a row that someone else wrote"
            in_the_way = f"{names[owner]}. Undo that first" if owner in names else foreign
            raise UsageError(
                f"undoing {target.id} would bring back {names.get(id_, foreign)}, which has a key of {in_the_way}"
            )
    edit.write(f"SELECT * FROM {rows}", expected)
