"""Contracts that are given as Python values, and what their tables hold."""

import yaml


def contract(lake, columns, path="in/*.csv", source=(), **settings):
    source = {"path": path, **dict(source)}
    content = {"table": "test.items", "source": source, "columns": columns, **settings}
    lake.contract(yaml.dump(content, sort_keys=False, width=1000))


def rows(lake, *columns):
    found = lake.table().scan().to_arrow().select(columns).sort_by([(name, "ascending") for name in columns])
    return [tuple(row.values()) for row in found.to_pylist()]
