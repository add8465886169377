"""What a feed's table is: all that the modes and Iceberg know of a contract. It is the same for every delivery."""

from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.contract.types import ColumnType, Partition, parse_type

# The columns that lakegate adds to every table.
LINEAGE = {"source_file": "string", "source_row": "long", "delivery_id": "string", "loaded_at": "timestamptz"}


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: ColumnType
    required: bool = False
    doc: str | None = None
    was: str | None = None


@dataclass(frozen=True)
class TableDefinition:
    name: str
    columns: dict[str, TableColumn]
    partitions: Sequence[Partition]
    mode: str
    key: Sequence[str]
    order_by: Sequence[str]
    timezone: str
    key_sql: Sequence[str] = ()  # the expressions that `key` and `order_by` depend on

    @property
    def columns_with_lineage(self) -> list[TableColumn]:
        return [*self.columns.values(), *(TableColumn(name, parse_type(kind)) for name, kind in LINEAGE.items())]
