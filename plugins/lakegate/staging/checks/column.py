"""One column's whole check: nulls, its type's spellings, and its constraints."""

from dataclasses import dataclass
from functools import cache

from lakegate import sql
from lakegate.contract.columns import declared_name
from lakegate.contract.reading import Reading
from lakegate.contract.time_format import NARROW, POSIX_CENTURY, WIDE
from lakegate.contract.types import NUMBERS, TIMES, ColumnType
from lakegate.errors import SettingError
from lakegate.problems import Code
from lakegate.staging.checks.numbers import number_steps, plain_numbers
from lakegate.staging.checks.steps import Convention, Fault, Steps, matches
from lakegate.staging.checks.times import time_steps

SPACES = " \t\r\n\u00a0\u202f\u3000"
_TRUE, _FALSE = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")
_NO_CENTURY = (
    "%y does not say whether 57 is 1957 or 2057. Add century_from, the first of the hundred years that it stands for: "
    "with `century_from: 1930`, 30 is 1930 and 29 is 2029"
)


@dataclass(frozen=True)
class ColumnCheck:
    """All that decides how a column's text is read. Columns that agree in it share one compiled query."""

    type: ColumnType
    required: bool
    max_length: int | None
    pattern: str | None
    format: str | None
    trim: bool
    null_values: tuple[str, ...]
    decimal: str | None
    timezone: str
    century_from: int = POSIX_CENTURY
    null_numbers: tuple[str, ...] = ()  # null in any spelling
    # The rest depends on the file, and `conventions` decides it.
    undecided: frozenset[Convention] = frozenset({Convention.LONE_COMMA})  # the spellings that are ambiguous
    both_marks: bool = False
    both_date_orders: bool = False


Checks = dict[str, ColumnCheck]  # by column


def column_checks(reading: Reading) -> Checks:
    """Those of the columns that the file has."""
    return {name: column_check(reading, name) for name in reading.columns}


def column_check(reading: Reading, name: str) -> ColumnCheck:
    column = reading.declared[name]
    return ColumnCheck(
        type=column.data_type,
        required=reading.is_required(name),
        max_length=column.max_length,
        pattern=column.pattern,
        format=column.format,
        trim=column.trim,
        null_values=reading.null_values(name),
        decimal=reading.source.decimal,
        timezone=reading.timezone,
        century_from=column.century.start,
        # Not the source's: its -1 may be meant for ids, and must not take an amount of -1.00.
        null_numbers=plain_numbers(column.null_values or ()) if column.data_type.kind in NUMBERS else (),
    )


def check_patterns(reading: Reading) -> None:
    """Refuses a `format` with %y but no century, and a `pattern` that RE2, DuckDB's library, cannot compile.

    The model allows the first, since stored contracts have it.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    for name, column in reading.declared.items():
        setting = ("columns", declared_name(name, column))
        if column.has_two_digit_year and not column.century_from and column.path_field != "date":
            raise SettingError(_NO_CENTURY, *setting, "format")
        if column.pattern:
            try:
                pc.match_substring_regex(pa.array([""]), column.pattern)
            except pa.ArrowInvalid as error:
                message = f"{error}. Patterns use RE2's syntax, which has no look-around or back-references"
                raise SettingError(message, *setting, "pattern") from None


def column_query(check: ColumnCheck) -> str:
    """Reads `cells(position, cell)`, in order.

    Gives each cell's `value` and `convention`, then `fault`, why it has no value, and one `breach_*` column a
    constraint. Faults and breaches are messages, or NULL.
    """
    trimmed = f"nullif(trim(cell, {sql.text(SPACES)}), '')"
    kept = "cell" if check.type.kind == "string" and not check.trim else trimmed
    if check.null_values:
        kept = f"CASE WHEN coalesce({trimmed}, '') NOT IN ({sql.texts(check.null_values)}) THEN {kept} END"

    source = "cells"
    steps, faults = _type_steps(check)
    branches = " ".join(f"WHEN {condition} THEN {sql.text(message)}" for condition, _, message in faults)
    first_fault = f"CASE WHEN clean IS NULL THEN NULL {branches} END" if faults else "NULL"  # an empty cell has none
    for step in [{"kept": kept}, *steps, {"fault": first_fault}]:
        expressions = ", ".join(f"{expression} AS {sql.name(name)}" for name, expression in step.items())
        source = f"(SELECT *, {expressions} FROM {source})"
    value, kept = "value", "kept"
    if check.null_numbers:
        is_null = f"coalesce(fault IS NULL AND plain IN ({sql.texts(check.null_numbers)}), FALSE)"
        value, kept = (f"CASE WHEN NOT {is_null} THEN {name} END" for name in (value, kept))
    breaches = "".join(
        f", CASE WHEN {condition} THEN {sql.text(message)} END AS breach_{i}"
        for i, (condition, _, message) in enumerate(_constraints(check, kept))
    )
    return f"""
        SELECT CASE WHEN fault IS NULL THEN {value} END AS value, CAST(convention AS TEXT) AS convention,
            CAST(fault AS TEXT) AS fault {breaches}
        FROM {source} ORDER BY position
    """


@cache
def fault_codes(check: ColumnCheck) -> dict[str, Code]:
    """The code of each message that `column_query` may give."""
    _, faults = _type_steps(check)
    return {message: code for _, code, message in faults + _constraints(check, "kept")}


def _type_steps(check: ColumnCheck) -> tuple[Steps, list[Fault]]:
    kind = check.type.kind
    if kind == "string":
        return [{"value": "kept", "convention": "NULL"}], []
    narrow = f"translate(kept, {sql.text(WIDE)}, {sql.text(NARROW)})"  # slow, and seldom needed
    clean = {"clean": f"lower(CASE WHEN regexp_matches(kept, '[^ -~]') THEN {narrow} ELSE kept END)"}
    if kind in NUMBERS:
        steps, faults = number_steps(check.type, check.decimal, check.undecided, check.both_marks)
    elif kind in TIMES:
        steps, faults = time_steps(kind, check.format, check.century_from, check.timezone, check.both_date_orders)
    else:
        value = f"CASE WHEN clean IN ({sql.texts(_TRUE)}) THEN TRUE WHEN clean IN ({sql.texts(_FALSE)}) THEN FALSE END"
        steps, faults = [{"value": value, "convention": "NULL"}], [("value IS NULL", Code.WRONG_TYPE, "not a boolean")]
    return [clean, *steps], faults


def _constraints(check: ColumnCheck, kept: str) -> list[Fault]:
    constraints = []
    if check.required:
        constraints.append((f"{kept} IS NULL", Code.MISSING_VALUE, "empty, but a value is required"))
    if check.max_length:
        message = f"longer than {check.max_length} characters"
        constraints.append((f"length({kept}) > {check.max_length}", Code.TOO_LONG, message))
    if check.pattern:
        message = f"does not match the pattern {check.pattern}"
        constraints.append((f"NOT {matches(kept, check.pattern)}", Code.PATTERN_MISMATCH, message))
    return constraints
