"""`columns`: each column's type and options."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from lakegate.contract.base import Names, Settings, accepted_by
from lakegate.contract.time_format import EPOCH, POSIX_CENTURY, parse_format
from lakegate.contract.types import TIMES, WHOLE_NUMBERS, ColumnType, parse_type
from lakegate.errors import SettingError

_READING_OPTIONS = ("format", "century_from", "null_values", "trim", "may_be_absent")

# A contract's version is a hash of its JSON, where one name is text. A serializer on the field would add `from: null`.
_Headers = Annotated[Names, PlainSerializer(lambda names: names[0] if len(names) == 1 else list(names))]


class Pivot(Settings):
    """Tells repeats of an element apart by the value at `by`. `values` stands for one column with each `value`."""

    by: str
    values: Names = ()
    value: str | None = None

    @model_validator(mode="after")
    def _has_values(self) -> Self:
        if bool(self.values) == bool(self.value):
            raise SettingError("needs either `values`, which gives a column for each, or one `value`")
        return self


class Column(Settings):
    type: Annotated[str, AfterValidator(lambda spelling: str(parse_type(spelling)))]
    required: bool = False
    max_length: Annotated[int, Field(gt=0)] | None = None
    pattern: str | None = None
    format: Annotated[str, accepted_by(lambda spelling: spelling == EPOCH or parse_format(spelling))] | None = None
    century_from: Annotated[int, Field(ge=1000, le=9900)] | None = None  # the first of the hundred years of %y
    null_values: Names | None = None  # in place of the source's
    trim: bool = False
    description: str | None = None
    was: str | None = None
    may_be_absent: bool = False
    headers: _Headers | None = Field(None, alias="from")  # A file has one of them.
    pivot: Pivot | None = None
    sql: str | None = None  # an expression over the columns above it
    keep: bool = True  # False if it is read and checked, but not stored

    @property
    def path_field(self) -> str | None:
        """`store` for a column that is `from: "{store}"`, and `date` for the business date."""
        found = (re.fullmatch(r"\{(\w+)\}", header) for header in self.headers or ())
        return next((match[1] for match in found if match), None)

    @property
    def is_in_file(self) -> bool:
        return not (self.sql or self.path_field)

    @property
    def data_type(self) -> ColumnType:
        return parse_type(self.type)

    @property
    def has_two_digit_year(self) -> bool:
        return "%y" in (self.format or "")

    @property
    def century(self) -> range:
        """The years that %y stands for."""
        first = self.century_from or POSIX_CENTURY
        return range(first, first + 100)

    @model_validator(mode="before")
    @classmethod
    def _type_alone(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _options_fit_the_type(self) -> Self:
        if self.max_length and self.type != "string":
            raise SettingError(f"applies to a string, not to {self.type}", "max_length")
        if self.path_field == "date" and self.type not in (*TIMES, *WHOLE_NUMBERS, "string"):
            raise SettingError(
                f"{{date}} fits a date, a timestamp, a string, an int or a long, not {self.type}", "from"
            )
        writes_the_date = self.path_field == "date" and self.format != EPOCH
        if self.format and self.type not in TIMES and not writes_the_date:
            raise SettingError(f"applies to a date or timestamp, not to {self.type}", "format")
        if self.century_from and not self.has_two_digit_year:
            raise SettingError("applies to a `format` with %y, a two-digit year", "century_from")
        return self

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.headers == ():
            raise SettingError("lists no name", "from")
        if self.sql and (self.headers or self.pivot):
            raise SettingError("a column is either worked out by `sql`, or read with `from` and `pivot`", "sql")
        if self.sql is not None and not self.sql.strip():
            raise SettingError("is empty. For a column without values, write NULL", "sql")
        for option in _READING_OPTIONS if self.sql else ():
            if getattr(self, option) not in (None, False):
                raise SettingError("says how a file's cell is read, so it means nothing with `sql`", option)
        if self.path_field and (len(self.headers or ()) > 1 or self.pivot):
            raise SettingError("a field of the path stands alone. If only some files have it, use a layout", "from")
        return self


def declared_name(name: str, column: Column) -> str:
    """The name that a column has in the contract's file, from before its pivot was expanded."""
    return name.removesuffix(_suffix(column.pivot.value)) if column.pivot and column.pivot.value else name


def _suffix(value: str) -> str:
    return "_" + re.sub(r"\W+", "_", value.lower().replace(":", "")).strip("_")


def expand_pivots(declared: dict[str, Column]) -> dict[str, Column]:
    """`kwh` with the values 00:00 and 00:30 becomes `kwh_0000` and `kwh_0030`. A second call changes nothing."""
    columns: dict[str, Column] = {}
    for name, column in declared.items():
        if not (column.pivot and column.pivot.values):
            columns[name] = column
            continue
        for value in column.pivot.values:
            suffix = _suffix(value)
            if suffix == "_" or name + suffix in columns or name + suffix in declared:
                raise SettingError(f"'{value}' gives no column name of its own: {name + suffix}", name, "pivot")
            pivot = Pivot(by=column.pivot.by, value=value)
            changes = {"headers": column.headers or (name,), "was": column.was and column.was + suffix, "pivot": pivot}
            columns[name + suffix] = column.model_copy(update=changes)
    return columns
