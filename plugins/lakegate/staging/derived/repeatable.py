"""Refuses an expression that reads more than its row, or may give another answer at another time or place."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache

import duckdb

from lakegate.staging.derived.syntax import (
    Node,
    Refused,
    Syntax,
    arguments_of,
    children_of,
    descendants_of,
    function_of,
    literal_of,
)
from lakegate.text import did_you_mean

MAX_GROWTH = 1_000  # DuckDB cannot spill a batch's values, and does not count them all towards its memory limit

_UNREPEATABLE = "does not always give the same answer for the same row, so a rebuild would change the table"
_OTHER_ROWS = "an expression reads only its own row. Use a rule or a summary for what needs other rows"
_CONSTRUCTS = {
    "SUBQUERY": f"has a subquery, and {_OTHER_ROWS}",
    "WINDOW": f"has a window function, and {_OTHER_ROWS}",
    "STAR": "has * or COLUMNS. Name each column",
    "POSITIONAL_REFERENCE": "names a column by its position. Use its name",
    "PARAMETER": "has a parameter, which nothing would fill in",
}
# What DuckDB's catalogue does not tell.
_FUNCTIONS = {
    "error": "is not supported. Give NULL for such a row, and make the column `required`",
    "hash": "may change with DuckDB's version. Use sha256() or md5()",
    "unnest": f"gives rows, and {_OTHER_ROWS}",
    "unlist": f"gives rows, and {_OTHER_ROWS}",
    "version": _UNREPEATABLE,
    "getenv": _UNREPEATABLE,
    "json_serialize_plan": _UNREPEATABLE,
}
_SESSION_WORDS = re.compile(r"current_(date|time|timestamp|user|role|catalog|schema)|localtime(stamp)?|session_user")
_CLOCK_WORDS = ("now", "today", "tomorrow", "yesterday")
# The arguments that say how large a function's result is.
_SIZES = {
    **dict.fromkeys(("repeat", "lpad", "rpad", "bitstring", "list_resize", "array_resize"), slice(1, 2)),
    **dict.fromkeys(("range", "generate_series"), slice(0, 2)),
    **dict.fromkeys(("to_base", "equi_width_bins"), slice(2, 3)),
}
_LENGTHS = ("length", "len", "strlen", "char_length", "character_length", "strpos", "instr", "position")


@dataclass
class _Function:
    """All the overloads of one name."""

    kinds: set[str] = field(default_factory=set)
    # Overloads for timestamptz depend on the session's zone, which is fixed. So one repeatable overload will do.
    repeatable: bool = False
    macros: list[tuple[list[str], str]] = field(default_factory=list)  # parameters and definition


@cache
def _catalogue() -> dict[str, _Function]:
    functions: dict[str, _Function] = defaultdict(_Function)
    listing = "SELECT lower(function_name), function_type, stability, parameters, macro_definition"
    with duckdb.connect() as connection:
        for name, kind, stability, parameters, macro in connection.sql(f"{listing} FROM duckdb_functions()").fetchall():
            functions[name].kinds.add(kind)
            functions[name].repeatable |= kind == "scalar" and stability == "CONSISTENT"
            if kind == "macro":
                functions[name].macros.append(([parameter.lower() for parameter in parameters], macro))
    return dict(functions)


def columns_read(syntax: Syntax, node: Node, above: Collection[str], below: Collection[str]) -> list[str]:
    """Raises unless the expression is repeatable. `below` includes the expression's own column."""
    _check_constructs(syntax, node)
    _growth(node)
    names = list(dict.fromkeys(_names(node, above)))
    for name in names:
        if name in below:
            raise Refused(f"can use only the columns above it, and '{name}' is not above it")
        if name not in above and _SESSION_WORDS.fullmatch(name):
            raise Refused(f"{name} {_UNREPEATABLE}")
        if name not in above:
            hint = did_you_mean(name, above) or " Text goes in single quotes."
            raise Refused(f"'{name}' is not one of the columns.{hint}")
    return names


def _names(node: Node, columns: Collection[str]) -> Iterator[str]:
    """The names that are no lambda's parameters."""
    if node["class"] == "COLUMN_REF":
        yield node["column_names"][0].lower()
    elif node["class"] == "LAMBDA":
        left = list(_names(node["lhs"], columns))
        if node["syntax_type"] == "SINGLE_ARROW":  # it may as well be JSON's arrow
            yield from (name for name in left if name in columns)
        yield from (name for name in _names(node["expr"], columns) if name not in left)
    else:
        for child in children_of(node):
            yield from _names(child, columns)


def _check_constructs(syntax: Syntax, expression: Node) -> None:
    for node in descendants_of(expression):
        if node["class"] in _CONSTRUCTS:
            raise Refused(_CONSTRUCTS[node["class"]])
        if node["class"] == "TYPE" and node["type_name"].lower() in ("timetz", "time with time zone"):
            raise Refused(f"a time with a zone but no date takes today's offset. It {_UNREPEATABLE}")
        if node["class"] == "CAST" and _is_clock_word(node["child"]):
            raise Refused(f"'{literal_of(node['child'], 'STRING')}' {_UNREPEATABLE}")
        if (name := function_of(node)) and (objection := _objection(syntax, name, len(arguments_of(node)))):
            raise Refused(f"{name}() {objection}")


def _is_clock_word(node: Node) -> bool:
    return (literal_of(node, "STRING") or "").strip().lower() in _CLOCK_WORDS


def _objection(syntax: Syntax, name: str, arguments: int, within: Collection[str] = ()) -> str | None:
    """`within` has the macros that led here. The binder reports a function that does not exist."""
    if name == "age" and arguments == 1:
        return f"of one time counts from today. It {_UNREPEATABLE}"
    function = _catalogue().get(name)
    if name in _FUNCTIONS or not function or function.repeatable:
        return _FUNCTIONS.get(name)
    if "aggregate" in function.kinds:
        return f"is an aggregate, and {_OTHER_ROWS}"
    if "scalar" in function.kinds or name in within:
        return _UNREPEATABLE
    if not function.macros:
        return f"gives rows, and {_OTHER_ROWS}"
    for parameters, definition in function.macros:
        body = syntax.parse(definition)
        if not set(_names(body, parameters)) <= set(parameters):  # such as current_timestamp
            return _UNREPEATABLE
        for node in descendants_of(body):
            inner = function_of(node)
            if node["class"] == "SUBQUERY":
                return _UNREPEATABLE
            if inner and (objection := _objection(syntax, inner, len(arguments_of(node)), {name, *within})):
                return objection
    return None


def _growth(node: Node) -> float:
    """By what factor the expression may enlarge a value. Raises if that is too much."""
    name, arguments = function_of(node), arguments_of(node)
    growth = max(map(_growth, children_of(node)), default=1)
    if name in _SIZES:
        sizes = arguments[_SIZES[name]]
        size = max([1, *map(_bound, sizes)])
        if name != "repeat":
            growth = max(growth, size)
        elif any(map(_has_a_length, sizes)):
            growth *= size if arguments[0]["class"] == "CONSTANT" else float("inf")  # it would square a length
        else:
            growth *= size
    elif name in ("printf", "format") and arguments:
        growth = max(growth, _widest_field(literal_of(arguments[0], "STRING")))
    if growth > MAX_GROWTH:
        raise Refused(
            f"{name}() could make a value too large for memory. Its size must be a constant of at most "
            f"{MAX_GROWTH:,}, a length(), or capped as in least(n, 100)"
        )
    return growth


def _bound(node: Node) -> float:
    """The most that a size can be. A text's length counts as 1, since the row has that much already."""
    name, arguments = function_of(node), arguments_of(node)
    if digits := literal_of(node, "INTEGER", "NUMERIC"):
        return abs(float(digits.replace("_", "")))
    if literal_of(node, "NULL_LITERAL") is not None:
        return 0
    if node["class"] == "CASE":
        return max(_bound(node["else_expr"]), *(_bound(case["then_expr"]) for case in node["case_checks"]))
    if name == "if" or node["type"] == "OPERATOR_COALESCE":
        return max(map(_bound, arguments[1:] if name else arguments), default=0)
    if name == "*" and not all(map(_has_a_length, arguments)):
        return math.prod(max(_bound(factor), 1) for factor in arguments)
    if name in ("/", "//") and literal_of(arguments[-1], "INTEGER", "NUMERIC") and _bound(arguments[-1]) >= 1:
        return _bound(arguments[0])
    if arguments and name in ("%", "floor", "ceil", "ceiling", "round"):
        return _bound(arguments[-1 if name == "%" else 0])
    if node["class"] == "CAST":
        return _bound(node["child"])
    if arguments and name in ("+", "-", "greatest", "least"):
        bounds = list(map(_bound, arguments))
        return min(bounds) if name == "least" else max(bounds) if name == "greatest" else sum(bounds)
    return 1 if name in _LENGTHS else float("inf")


def _has_a_length(node: Node) -> bool:
    return any(function_of(inner) in _LENGTHS for inner in descendants_of(node))


def _widest_field(template: str | None) -> float:
    """A width may also come from an argument, by %*d or {:{}}."""
    fields = re.findall(r"%[^a-zA-Z%]*|\{[^}]*", (template or "").replace("%%", "").replace("{{", ""))
    if template is None or any(re.search(r"^%.*\*|.\{", spec) for spec in fields):
        return float("inf")
    return max((float(width) for spec in fields for width in re.findall(r"[1-9]\d*", spec)), default=1)
