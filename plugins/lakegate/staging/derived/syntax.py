"""Expressions as trees, from DuckDB's own parser. Another parser would see other things in them than DuckDB does."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from lakegate import sql
from lakegate.contract.types import ColumnType
from lakegate.engines.engine import Connection

Node = dict[str, Any]  # as json_serialize_sql gives it

ROWS = '"#rows"'  # what an expression is selected from. No column can have this name


class Refused(Exception):
    """The expression cannot be a column's `sql`."""


class Syntax:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.columns: Mapping[str, ColumnType] = {}  # those that the expression at hand reads

    def parse(self, text: str) -> Node:
        statements = self._statements(f"SELECT {text}")
        if len(statements) == 1:
            select = statements[0]["node"]
            is_bare = select | {"select_list": []} == self._select["node"] | {"select_list": []}
            if is_bare and len(select["select_list"]) == 1 and not select["select_list"][0]["alias"]:
                node: Node = select["select_list"][0]
                return node
        raise Refused("must be one expression, such as `qty * price`, without SELECT, FROM or AS")

    def render(self, node: Node) -> str:
        select = self._select | {"node": self._select["node"] | {"select_list": [node | {"alias": ""}]}}
        text = self._call("json_deserialize_sql", json.dumps({"error": False, "statements": [select]}))
        return f"({text.removeprefix('SELECT ')})"

    def type_of(self, expression: str) -> str:
        """As DuckDB spells it."""
        return str(self.connection.sql(self.on_nulls(expression)).types[0])

    def on_nulls(self, expression: str) -> str:
        nulls = (f"CAST(NULL AS {sql.type_name(kind)}) AS {sql.name(name)}" for name, kind in self.columns.items())
        return f"SELECT {expression} FROM (SELECT {', '.join(nulls) or '1'}) AS {ROWS}"

    @cached_property
    def _select(self) -> Node:
        return self._statements("SELECT 1")[0]

    def _statements(self, text: str) -> list[Node]:
        parsed = json.loads(self._call("json_serialize_sql", text))
        if parsed["error"] and parsed["error_type"] == "parser":
            raise Refused(f"is not an expression: {parsed['error_message']}")
        statements: list[Node] = parsed.get("statements", [])
        return statements

    def _call(self, function: str, text: str) -> str:
        return str(self.connection.execute(f"SELECT {function}(?)", [text]).fetchall()[0][0])


def function_of(node: Node) -> str:
    """Also an operator's sign. Empty for other nodes."""
    return str(node["function_name"]).lower() if node["class"] == "FUNCTION" else ""


def receiver_of(node: Node) -> list[str]:
    """`name.lower()` is a way to write `lower(name)`."""
    qualifiers = [part for part in (node["catalog"], node["schema"]) if part]
    return [] if qualifiers in (["main"], ["system", "main"]) else qualifiers


def arguments_of(node: Node) -> list[Node]:
    if node["class"] != "FUNCTION":
        return list(node.get("children", ()))
    receiver = receiver_of(node)
    first = [{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": receiver}] if receiver else []
    return first + [argument["expression"] for argument in node["arguments"]]


def literal_of(node: Node, *kinds: str) -> str | None:
    """The text of a constant of one of these kinds: INTEGER, NUMERIC or STRING."""
    return node["literal"]["text"] if node["class"] == "CONSTANT" and node["literal"]["kind"] in kinds else None


def children_of(node: Node) -> Iterator[Node]:
    if node["class"] == "FUNCTION":
        yield from arguments_of(node)
        return
    pending = list(node.values())
    while pending:
        part = pending.pop(0)
        if isinstance(part, dict) and "class" in part:
            yield part
        elif isinstance(part, dict | list):
            pending += part.values() if isinstance(part, dict) else part


def descendants_of(node: Node) -> Iterator[Node]:
    yield node
    for child in children_of(node):
        yield from descendants_of(child)


def with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    def changed(part: Any) -> Any:
        if isinstance(part, dict):
            return change(part) if "class" in part else {name: changed(inner) for name, inner in part.items()}
        return list(map(changed, part)) if isinstance(part, list) else part

    return {name: changed(part) for name, part in node.items()}
