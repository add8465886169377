"""A feed's contract: where its files land, what they hold, and which table they load."""

import re
from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from lakegate.contract.base import Names, Settings, TimeZone, accepted_by
from lakegate.contract.columns import Column, expand_pivots, expressions_behind
from lakegate.contract.layouts import Layout, check_layouts
from lakegate.contract.place import Sender
from lakegate.contract.reading import Reading
from lakegate.contract.source import Source
from lakegate.contract.table import LINEAGE, TableColumn, TableDefinition
from lakegate.contract.types import parse_partition
from lakegate.errors import SettingError
from lakegate.text import fingerprint

# The strictest of the catalogs, S3 Tables, sets the rule, so that a contract that works here works there.
CATALOG_NAME = r"[a-z0-9](?:[a-z0-9_]{0,253}[a-z0-9])?"


def _check_table(table: str) -> None:
    if not re.fullmatch(rf"{CATALOG_NAME}\.{CATALOG_NAME}", table):
        raise ValueError(f"'{table}' must be namespace.name, in lower-case letters, digits and inner underscores")
    if re.match(r"aws|(temp|system|memory|information_schema|pg_catalog)\.", table):
        raise ValueError(f"the namespace of '{table}' is reserved by DuckDB or S3 Tables. Choose another")


def _duration(value: Any) -> Any:
    if not isinstance(value, str) or value.startswith("P"):  # ISO 8601, as a stored contract has it
        return value
    if not re.fullmatch(r"(\d{1,6} ?[dhms] ?){1,4}", value):
        raise ValueError(f"'{value}' is not a duration such as 45m, 3h or 1d")
    seconds = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    return timedelta(seconds=sum(int(n) * seconds[unit] for n, unit in re.findall(r"(\d+) ?(\w)", value)))


class Schedule(Settings):
    cron: str
    lag_days: Annotated[int, Field(ge=0)] = 0
    wait: Annotated[timedelta, BeforeValidator(_duration)] = timedelta(0)


class Contract(Settings):
    table: Annotated[str, accepted_by(_check_table)]
    description: str | None = None
    owner: str | None = None
    timezone: TimeZone = "UTC"
    source: Source
    columns: Annotated[dict[str, Column], Field(min_length=1), AfterValidator(expand_pivots)]
    mode: Literal["append", "replace", "replace_date", "merge"] = "append"  # see lakegate.modes
    on_change: Literal["hold", "replace", "append"] = "hold"
    key: Names = ()
    order_by: Names = ()
    partition_by: Names = ()
    rules: str | None = None
    references: dict[str, Annotated[str, accepted_by(_check_table)]] = {}  # tables that the rules read, by alias
    engine: Literal["duckdb", "spark", "glue", "auto"] | None = None  # by default, the environment's
    schedule: Schedule | None = None
    layouts: tuple[Layout, ...] = ()

    @cached_property
    def version(self) -> str:
        return fingerprint(self.model_dump_json(exclude_defaults=True), 16)

    @cached_property
    def definition(self) -> TableDefinition:
        columns = {
            name: TableColumn(name, column.data_type, self.reading.is_required(name), column.description, column.was)
            for name, column in self.columns.items()
            if column.keep
        }
        partitions = [parse_partition(spelling) for spelling in self.partition_by]
        key_sql = expressions_behind([*self.key, *self.order_by], self.columns)
        return TableDefinition(
            self.table, columns, partitions, self.mode, self.key, self.order_by, self.timezone, key_sql
        )

    @cached_property
    def reading(self) -> Reading:
        """That of a delivery which no layout fits."""
        return Reading(self.source, self.columns, self.timezone, self.key, self.order_by)

    @cached_property
    def layout_readings(self) -> list[Reading]:
        return [layout.apply(self.reading) for layout in self.layouts]

    @property
    def reads_sender(self) -> bool:
        """Whether a file's rows depend on its sender."""
        return bool(self._path_columns - {"date"}) or any(layout.senders for layout in self.layouts)

    @property
    def reads_date(self) -> bool:
        return "date" in self._path_columns or any(layout.until for layout in self.layouts)

    @cached_property
    def _path_columns(self) -> set[str]:
        columns = (column for reading in (self.reading, *self.layout_readings) for column in reading.declared.values())
        return {column.path_field for column in columns if column.path_field}

    def layout_of(self, sender: Sender, day: date) -> int | None:
        """The position of the first layout that fits."""
        return next((i for i, layout in enumerate(self.layouts) if layout.fits(sender, day)), None)

    def reading_of(self, sender: Sender, day: date) -> Reading:
        """Deliveries with one layout get the very same object, so that they can share batches."""
        position = self.layout_of(sender, day)
        return self.reading if position is None else self.layout_readings[position]

    @model_validator(mode="after")
    def _columns_are_sound(self) -> Self:
        former_names = [column.was for column in self.columns.values()]
        for name, column in self.columns.items():
            if not re.fullmatch(r"\w+", name) or name != name.lower():
                better = re.sub(r"\W+", "_", name.lower()).strip("_")
                message = f"Athena needs names of lower-case letters, digits and underscores. Call it '{better}'"
                raise SettingError(f"{message}, with `from: {name}` for its header", "columns", name)
            if name in LINEAGE:
                raise SettingError("lakegate adds a column of this name. Rename it, with `from`", "columns", name)
            if column.was and (column.was in {*self.columns, *LINEAGE} or former_names.count(column.was) > 1):
                raise SettingError(f"'{column.was}' is in use for another column", "columns", name, "was")
        return self

    @model_validator(mode="after")
    def _readings_are_sound(self, info: ValidationInfo) -> Self:
        if not any(column.keep for column in self.columns.values()):
            raise SettingError("the table needs a column that is kept", "columns")
        if info.mode != "json":  # a stored contract has been checked, and by the rules of its time
            self.reading.check()
            check_layouts(self.layouts, self.reading)
        return self

    @model_validator(mode="after")
    def _key_names_columns(self) -> Self:
        for setting, names in (("key", self.key), ("order_by", self.order_by)):
            for i, name in enumerate(names):
                if name not in self.columns:
                    raise SettingError(f"'{name}' is not one of the columns", setting, i)
                if not self.columns[name].keep:
                    raise SettingError(f"'{name}' has `keep: false`, and the table must have it", setting, i)
                if name in names[:i]:
                    raise SettingError(f"'{name}' is named twice", setting, i)
        return self

    @model_validator(mode="after")
    def _partitions_fit_columns(self) -> Self:
        seen = set()
        for i, spelling in enumerate(self.partition_by):
            try:
                partition = parse_partition(spelling)
            except ValueError as error:
                raise SettingError(str(error), "partition_by", i) from None
            column = self.columns.get(partition.column)
            if column is None:
                raise SettingError(f"'{partition.column}' is not one of the columns", "partition_by", i)
            if not column.keep:
                raise SettingError(f"'{partition.column}' has `keep: false`, so the table lacks it", "partition_by", i)
            if not partition.accepts(column.data_type):
                raise SettingError(f"'{spelling}' cannot partition a {column.type} column", "partition_by", i)
            if partition.column in seen:
                raise SettingError(f"'{partition.column}' is used twice", "partition_by", i)
            seen.add(partition.column)
        return self
