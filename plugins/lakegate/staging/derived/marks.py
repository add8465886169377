"""Finds who wrote the points and commas in an expression's text, for when that text is read as a number."""

import re
from collections.abc import Mapping

from lakegate.staging.derived.syntax import Node, children_of, function_of, literal_of

CELLS = "cells"  # stands for the mark of the file's cells, whichever that is

# Their second argument is looked for, and is no part of the result.
_SEARCHES = re.compile(r"replace|translate|[lr]?trim|nullif|.*split.*|string_to_array|regexp_.*|json_.*|->>")


def marks_in(node: Node, columns: Mapping[str, frozenset[str]]) -> frozenset[str]:
    """Any of CELLS, the point and the comma. `columns` has those of each column's text."""
    if node["class"] == "COLUMN_REF":
        return columns.get(node["column_names"][0].lower(), frozenset())
    if node["class"] == "CONSTANT":
        return frozenset(literal_of(node, "STRING", "NUMERIC") or "") & {".", ","}
    name, parts = function_of(node), list(children_of(node))
    if node["class"] == "CASE":
        parts = [*(case["then_expr"] for case in node["case_checks"]), node["else_expr"]]
    elif name == "if":
        del parts[0]
    elif _SEARCHES.fullmatch(name):
        del parts[1:2]
    makes_a_fraction = name == "/" or (node["class"] == "TYPE" and _is_fraction(node["type_name"]))
    return frozenset("." if makes_a_fraction else "").union(*(marks_in(part, columns) for part in parts))


def _is_fraction(type_name: str) -> bool:
    return type_name.lower().startswith(("dec", "numeric", "double", "float", "real"))
