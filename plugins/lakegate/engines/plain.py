"""The fast path: a column in which every cell is plainly spelled is cast by Arrow, without SQL.

Arrow accepts some text that the check does not (`0x10`, `1e3`, `nan`, the year 0000), so each cast has a guard.
Property tests hold this module to one rule: it gives what the SQL gives, or declines.
"""

from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.types import NUMBERS, ColumnType
from lakegate.formats.batch import bytes_match
from lakegate.values.column import ColumnCheck

_ARROW_TYPES = {
    "string": pa.string(),
    "int": pa.int32(),
    "long": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def arrow_type(column_type: ColumnType) -> pa.DataType:
    if column_type.kind == "decimal":
        return pa.decimal128(column_type.precision, column_type.scale)
    return _ARROW_TYPES[column_type.kind]


def cast_plain(cells: pa.Array, check: ColumnCheck) -> pa.Array | None:
    """The typed column if every cell plainly passes `check`, else None."""
    if check.pattern or check.format or check.trim or check.comma_in_file or (check.required and cells.null_count):
        return None
    if check.null_values and _may_spell_null(cells, check.null_values):
        return None
    try:
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), arrow_type(check.type))
        if check.type.kind == "string":
            too_long = check.max_length and pc.max(pc.utf8_length(cells)).as_py() > check.max_length
            return None if too_long else cells
        if check.type.kind in NUMBERS:
            return _numbers(cells, check)
        return cells.cast(pa.bool_()) if check.type.kind == "boolean" else _times(cells, check)
    except pa.ArrowException:
        return None


def _may_spell_null(cells: pa.Array, null_values: tuple[str, ...]) -> bool:
    return bool(pc.any(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(null_values))).as_py())


def _numbers(cells: pa.Array, check: ColumnCheck) -> pa.Array | None:
    if bytes_match(cells, f"[^0-9{check.decimal or '.'}-]"):
        return None
    if check.decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    kind = check.type.kind
    # Past 38 digits, scale included, Arrow's decimal parser overflows without an error.
    if kind in ("decimal", "double") and pc.max(pc.binary_length(cells)).as_py() + check.type.scale > 38:
        return None
    values = cells.cast(arrow_type(check.type))
    if kind == "double" and pc.max(pc.abs(values)).as_py() >= 1e15:
        return None
    return values


def _times(cells: pa.Array, check: ColumnCheck) -> pa.Array | None:
    kind = check.type.kind
    # The shortest spellings that the check takes: Arrow also takes an hour without its minutes.
    shortest = {"date": "2024-06-01", "timestamp": "2024-06-01 10:00", "timestamptz": "2024-06-01 10:00:00Z"}[kind]
    if pc.min(pc.binary_length(cells)).as_py() < len(shortest):
        return None
    values = cells.cast(arrow_type(check.type))
    first, last = (date(2, 1, 1), date.max) if kind == "date" else (datetime(2, 1, 1), datetime(9999, 1, 1))
    if kind == "timestamp" and check.timezone != "UTC":
        first, last = datetime(1970, 1, 1), datetime(2037, 1, 1)  # the years in which Arrow knows a zone's rules
        pc.assume_timezone(values, check.timezone)  # raises on a time that the zone skips or repeats
    bounds = pc.min_max(values)
    within = pa.scalar(first, values.type).value <= bounds["min"].value
    return values if within and bounds["max"].value <= pa.scalar(last, values.type).value else None
