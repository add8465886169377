"""Builds SQL as sqlglot trees, which an engine renders in its own dialect.

Templates are written in DuckDB's dialect. A user's text enters one only through `name` or `text`.
"""

from collections.abc import Container, Iterable

import sqlglot
from sqlglot import exp

Query = exp.Query


def name(identifier: str) -> str:
    return exp.to_identifier(identifier, quoted=True).sql("duckdb")


def names(identifiers: Iterable[str]) -> str:
    return ", ".join(map(name, identifiers))


def text(value: str) -> str:
    return exp.Literal.string(value).sql("duckdb")


def texts(values: Iterable[str]) -> str:
    return ", ".join(map(text, values))


def whole(key: Iterable[str]) -> str:
    """A row that lacks part of its key has its own fault, and repeats nothing."""
    return " AND ".join(f"{name(column)} IS NOT NULL" for column in key)


def digest(columns: Iterable[str], decimals: Container[str]) -> str:
    """64 bits of hash. DuckDB hashes a long decimal by its halves, and -0.01 would come out as 0.00 does."""
    values = (f"CAST({name(column)} AS TEXT)" if column in decimals else name(column) for column in columns)
    return f"hash({', '.join(values)})"


def query(template: str) -> Query:
    tree = sqlglot.parse_one(template, read="duckdb")
    assert isinstance(tree, Query)
    return tree
