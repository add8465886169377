"""Compiles each column's `sql` into an expression that gives its result as text, to be checked like a cell."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import duckdb

from lakegate import sql
from lakegate.contract.columns import Column
from lakegate.contract.formats import FORMATS
from lakegate.contract.reading import Reading
from lakegate.contract.types import NUMBERS, TIMES, ColumnType
from lakegate.engines.duckdb import OFFLINE
from lakegate.engines.engine import Connection
from lakegate.errors import SettingError
from lakegate.staging.checks.column import ColumnCheck, column_check
from lakegate.staging.checks.conventions import without_context
from lakegate.staging.derived.exact import DECIMAL, GUARD_PLACES, MAX_DIGITS, NULL, WHOLE, Exact
from lakegate.staging.derived.marks import CELLS, marks_in
from lakegate.staging.derived.repeatable import columns_read
from lakegate.staging.derived.syntax import (
    ROWS,
    Node,
    Refused,
    Syntax,
    arguments_of,
    children_of,
    descendants_of,
    function_of,
    literal_of,
)

DOUBLE_DIGITS = 15  # that a double always gets right
_SPARE_DIGITS = 3  # past a column's scale, which must all be 0 before a double's error is taken for noise
_SHOWN_PLACES = 6  # past a column's scale, in the report on a quotient that does not fit
_OF_ONE_TYPE = ("COMPARE_IN", "COMPARE_NOT_IN", "OPERATOR_COALESCE")
_FROM_EPOCH = ("epoch_ms", "make_timestamp", "make_timestamp_ms", "make_timestamp_ns")  # of one number

# The kinds of column that each kind of result can fit, besides a string.
_FITS = {
    "whole number": (*NUMBERS, "boolean"),
    "decimal": NUMBERS,
    "double": NUMBERS,
    "boolean": ("boolean",),
    "timestamp": TIMES,
    "timestamptz": TIMES,
    "date": TIMES,
    "text": (*NUMBERS, *TIMES, "boolean"),
    "null": (*NUMBERS, *TIMES, "boolean"),
}
_RESULTS = {
    "whole number": WHOLE.pattern,
    "decimal": DECIMAL.pattern,
    "double": "DOUBLE|FLOAT",
    "boolean": "BOOLEAN",
    "timestamp": r"TIMESTAMP(_\w+)?",
    "timestamptz": r"TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ\w*",
    "date": "DATE",
    "text": r"VARCHAR( COLLATE .*)?|JSON|ENUM\(.*\)",
    "null": NULL,
    "nested value": r".*\]|(STRUCT|TUPLE|MAP|UNION)\(.*",
    "blob": "BLOB",
}


@dataclass(frozen=True)
class Derivation:
    name: str
    reads: tuple[str, ...]
    expression: str
    result: str  # the kind of its type
    timezone: str  # in which it takes an instant apart
    check: ColumnCheck
    has_files_mark: bool  # whether `source.decimal` says how its text is read as a number

    @property
    def may_be_imprecise(self) -> bool:
        """Whether a double is to go into a column that promises every digit."""
        return self.result == "double" and self.check.type.kind in NUMBERS and self.check.type.kind != "double"

    def query(self, *, trying: bool = False) -> str:
        """Gives `cell` for each of ROWS. If `trying`, a row in which the expression fails is `failed` and no error."""
        if not trying:
            return f"SELECT {self._as_cell} AS cell FROM (SELECT {self.expression} AS value FROM {ROWS})"
        # A struct is null only if TRY made it so.
        tried = f"SELECT TRY(struct_pack(value := {self.expression})) AS tried FROM {ROWS}"
        unpacked = f"SELECT tried.value AS value, tried IS NULL AS failed FROM ({tried})"
        return f"SELECT {self._as_cell} AS cell, failed FROM ({unpacked})"

    @property
    def _as_cell(self) -> str:
        kind, text = self.check.type, "CAST(value AS TEXT)"
        if self.may_be_imprecise:  # 0.1 + 0.2 is 0.3, but 10000000000000 / 3 must not become 3333333333333.33
            is_small = f"abs(value) < 1e{DOUBLE_DIGITS - _SPARE_DIGITS - kind.scale}"
            return f"CASE WHEN {is_small} THEN printf('%.{DOUBLE_DIGITS}g', CAST({text} AS DOUBLE)) ELSE {text} END"
        if self.result == "timestamptz" and kind.kind == "timestamptz":
            return "CAST(timezone('UTC', value) AS TEXT) || 'Z'"
        if self.result == "timestamptz" and kind.kind in TIMES:
            return "CAST(CAST(value AS TIMESTAMP) AS TEXT)"
        return f"nullif({text}, '')"


def derivations(reading: Reading) -> list[Derivation]:
    """In the order of the columns. Raises a SettingError for an expression that is refused."""
    if not any(column.sql for column in reading.declared.values()):
        return []
    columns = tuple((name, column.data_type, column.sql) for name, column in reading.declared.items())
    compiled, found = _compile_all(columns, reading.timezone), []
    marks: dict[str, frozenset[str]] = {}
    for name, column in reading.declared.items():
        if name in compiled:
            reads, expression, result, node = compiled[name]
            own = marks[name] = marks_in(node, marks)
            has_files_mark = own - {reading.source.decimal} == {CELLS}
            check = _check(reading, name, result, has_files_mark, may_presume=CELLS not in own)
            found.append(Derivation(name, reads, expression, result, reading.timezone, check, has_files_mark))
        if column.type != "string" or not column.sql:
            marks[name] = _marks_of(reading, column)
    return found


def derived_queries(reading: Reading) -> dict[str, str]:
    """For people to read, by title. They are DuckDB's own SQL, which another parser may not take."""
    return {f"Derived values of {each.name} ({each.check.type})": each.query() for each in derivations(reading)}


def fix_settings(cursor: Connection, timezone: str) -> None:
    """Leaves nothing to the machine's zone or locale, and makes a division by zero an error and not infinity."""
    settings = {"TimeZone": sql.text(timezone), "Calendar": "'gregorian'", "ieee_floating_point_ops": "false"}
    cursor.execute("; ".join(f"SET SESSION {name} = {value}" for name, value in settings.items()))


def cause_of(error: duckdb.Error) -> str:
    """Without DuckDB's advice on its settings, and without the query, which is not what the user wrote."""
    first = re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0])
    return "Division by zero" if "by zero" in first else first


def _marks_of(reading: Reading, column: Column) -> frozenset[str]:
    """Those that a column's value may have as text."""
    if column.type != "string":
        return frozenset("." if column.data_type.kind in ("decimal", "double") else "")
    if column.path_field:
        return frozenset(".,")
    # A real number in a string column may show a point, whatever the mark of the text beside it.
    may_differ = reading.source.decimal == "," and FORMATS[reading.source.format].stores_numbers
    return frozenset({CELLS, "."} if may_differ else {CELLS})


def _check(reading: Reading, name: str, result: str, has_files_mark: bool, *, may_presume: bool) -> ColumnCheck:
    check = column_check(reading, name)
    if result == "text" and check.decimal and has_files_mark:
        return replace(check, undecided=frozenset())
    if result == "text":
        return without_context(check, may_presume=may_presume)
    # Clock times that stay clock times lose nothing, even in an hour that the zone skips.
    zone = reading.timezone if check.type.kind == "timestamptz" else "UTC"
    return replace(check, decimal=".", undecided=frozenset(), timezone=zone)


# The columns that it reads, the expression, the kind of its result, and what the user wrote.
Compiled = tuple[tuple[str, ...], str, str, Node]


@lru_cache(maxsize=256)
def _compile_all(columns: tuple[tuple[str, ColumnType, str | None], ...], timezone: str) -> dict[str, Compiled]:
    above: dict[str, ColumnType] = {}
    compiled, below = {}, {name for name, _, _ in columns}
    with duckdb.connect(config={**OFFLINE, "enable_external_access": False, "threads": 1}) as connection:
        fix_settings(connection, "UTC")
        syntax = Syntax(connection)
        for name, kind, text in columns:
            try:
                if text:
                    compiled[name] = _compile(syntax, text, kind, above, below)
                    if timezone != "UTC":
                        _check_epochs(syntax, compiled[name][-1], timezone)
            except Refused as refused:
                raise SettingError(str(refused), "columns", name, "sql") from None
            except duckdb.Error as error:
                raise SettingError(cause_of(error), "columns", name, "sql") from None
            except RecursionError:
                raise SettingError("is nested too deeply. Split it over columns", "columns", name, "sql") from None
            above[name] = kind
            below.remove(name)
    return compiled


def _compile(syntax: Syntax, text: str, kind: ColumnType, above: Mapping[str, ColumnType], below: set[str]) -> Compiled:
    node = syntax.parse(text)
    reads = columns_read(syntax, node, above, below)
    syntax.columns = {name: above[name] for name in reads}
    expression = f"({text}\n)"  # it may end in a comment
    _check_quotes(syntax, text.strip(), kind)
    _check_fit(syntax.type_of(expression), kind)
    _check_literals(syntax, node)

    exact, quotient = Exact(syntax), None
    if kind.kind in NUMBERS and kind.kind != "double":
        spare = max(GUARD_PLACES, min(_SHOWN_PLACES, MAX_DIGITS - kind.precision))
        quotient = exact.as_decimal(node, kind.scale + spare)
    if quotient:
        expression = quotient
    elif (rewritten := exact.rewrite(node)) != node:
        expression = syntax.render(rewritten)
    return tuple(reads), expression, _kind_of(syntax.type_of(expression)), node


def _kind_of(duckdb_type: str) -> str:
    kinds = (kind for kind, pattern in _RESULTS.items() if re.fullmatch(pattern, duckdb_type, re.DOTALL))
    return next(kinds, duckdb_type.lower())


def _check_fit(duckdb_type: str, kind: ColumnType) -> None:
    result = _kind_of(duckdb_type)
    fits = result not in ("nested value", "blob") if kind.kind == "string" else kind.kind in _FITS.get(result, ())
    if not fits:
        raise Refused(f"gives {duckdb_type}, which no {kind} column can hold. Convert it, or change the type")


def _check_quotes(syntax: Syntax, text: str, kind: ColumnType) -> None:
    """To SQL, 2025-01-01 is 2023 and 007 is 7."""
    shape = r"[+-]?\d[\d_.+/-]*(e\d+)?" if kind.kind == "string" else r"\d{4}-\d\d-\d\d"
    if re.fullmatch(shape, text, re.IGNORECASE):
        ((value,),) = syntax.connection.sql(f"SELECT CAST({text} AS TEXT)").fetchall()
        if value != text:
            raise Refused(f"{text} is the number {value}. Text goes in single quotes: sql: \"'{text}'\"")


def _check_epochs(syntax: Syntax, node: Node, timezone: str) -> None:
    """They give UTC's clock time, which would be taken for the delivery's."""
    name, arguments = function_of(node), arguments_of(node)
    if name == "timezone" and len(arguments) == 2 and literal_of(arguments[0], "STRING") == "UTC":
        node = arguments[1]  # AT TIME ZONE 'UTC' makes it the right instant
    elif name in _FROM_EPOCH and len(arguments) == 1:
        kind = "TIMESTAMP"
        with suppress(duckdb.BinderException, duckdb.CatalogException):  # a lambda's parameter has no type here
            kind = syntax.type_of(syntax.render(node))
        if kind.startswith("TIMESTAMP"):  # epoch_ms() of a time is a number
            raise Refused(
                f"{name}() gives a clock time in UTC, which would be taken for one in {timezone}. "
                "Use to_timestamp(), which takes seconds, as in to_timestamp(ms / 1000)"
            )
    for child in children_of(node):
        _check_epochs(syntax, child, timezone)


def _check_literals(syntax: Syntax, expression: Node) -> None:
    """In `day < 'today'` the binder lets the text pass as a date, and every row would fail on it."""
    for node in descendants_of(expression):
        if node["class"] == "CAST" and not node["try_cast"]:
            operands, typed = [node["child"]], [node]
        elif node["class"] in ("COMPARISON", "BETWEEN") or node["type"] in _OF_ONE_TYPE:
            operands = list(children_of(node))
            typed = [operand for operand in operands if operand["class"] != "CONSTANT"]
        else:
            continue
        texts = [text for operand in operands if (text := literal_of(operand, "STRING")) is not None]
        if texts and typed:
            with suppress(duckdb.BinderException, duckdb.CatalogException):  # a lambda's parameter has no type here
                kind = syntax.type_of(syntax.render(typed[0]))
                if _kind_of(kind) in _FITS.keys() - {"text", "null"}:
                    syntax.connection.sql(f"SELECT CAST([{sql.texts(texts)}] AS {kind}[])").fetchall()
