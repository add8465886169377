"""The contract's JSON Schema, for editors."""

import json
from typing import Any

from lakegate.contract.model import CATALOG_NAME, Contract
from lakegate.contract.types import KINDS

_MEANINGS = {
    "table": "namespace.name. One feed writes one table.",
    "timezone": "The zone of the schedule and of timestamp columns.",
    "path": "A pattern under the landing area, with *, **, {date:%Y%m%d} and fields such as {store}.",
    "expect": "The values of the path's fields, such as {store: [S01, S02]}. Another value holds the file.",
    "encoding": "Declared, never detected.",
    "header": "With false, columns are taken by position.",
    "record": "The XML element that is one row.",
    "done": "The name of the marker file that completes a business date.",
    "columns": "In order, `name: type` or `name: {type, options}`.",
    "max_length": "In characters.",
    "pattern": "An RE2 expression that the whole value must match.",
    "from": "The name in the header, or the path in XML or JSON, or a list of them. Or a field of source.path.",
    "sql": "A DuckDB expression over the columns above this one.",
    "keep": "With false, the column is read and checked, but not stored.",
    "layouts": "Other ways to read a file. The first that fits it is taken.",
    "until": "The layout's last business date or, in a feed without dates, its last day of first sight.",
    "for": "The senders, by the values of the path's fields.",
    "was": "The column's former name.",
    "key": "Columns that are required, and unique together.",
    "order_by": "Ranks the versions of a key in a merge.",
    "partition_by": "Columns, or transforms such as month(order_date).",
    "rules": "A DQDL ruleset.",
    "schedule": "Without one, files load on arrival.",
    "wait": "A duration such as 45m or 3h.",
}
# lakegate reads every scalar as text. An editor reads 2024 as a number, and must not mind.
_TEXT = ["string", "number", "boolean"]


def contract_schema() -> str:
    schema = Contract.model_json_schema()
    for model in (schema, *schema["$defs"].values()):
        for name, setting in model["properties"].items():
            model["properties"][name] = _as_written(setting)
            if name in _MEANINGS and (model["title"], name) != ("Layout", "columns"):
                model["properties"][name]["description"] = _MEANINGS[name]

    simple = [kind for kind in KINDS if kind != "decimal"]
    schema["$defs"]["Type"] = {
        "anyOf": [{"enum": simple}, {"type": "string", "pattern": r"^decimal ?\( ?\d+, ?\d+ ?\)$"}]
    }
    schema["$defs"]["Column"]["properties"]["type"] = {"$ref": "#/$defs/Type"}
    settings = schema["properties"]
    settings["columns"]["additionalProperties"] = {"anyOf": [{"$ref": "#/$defs/Type"}, {"$ref": "#/$defs/Column"}]}
    settings["table"] |= {"type": "string", "pattern": rf"^{CATALOG_NAME}\.{CATALOG_NAME}$"}
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "lakegate contract"}
    return json.dumps(heading | schema | heading, indent=2) + "\n"  # it comes first, and its title wins


def _as_written(setting: dict[str, Any]) -> dict[str, Any]:
    """Turns what the model holds into what a file may say: no nulls, and one name for a list of one."""
    kept = {key: value for key, value in setting.items() if key not in ("title", "anyOf", "format")}
    for choice in setting.get("anyOf", ()):
        if choice != {"type": "null"}:
            kept |= choice
    if kept.get("default", "") in (None, [], {}) or setting.get("format") == "duration":
        kept.pop("default", None)
    if isinstance(values := kept.get("additionalProperties"), dict) and values.get("type") == "array":
        return kept | {"additionalProperties": _as_written(values)}
    if kept.get("type") == "array" and "$ref" not in kept["items"]:
        return kept | {"type": ["array", *_TEXT], "items": {"type": _TEXT}}
    return kept | {"type": _TEXT} if kept.get("type") == "string" and "enum" not in kept else kept
