"""A contract that lakegate proposes, and its text."""

import re
import unicodedata
import zlib
from collections.abc import Container
from typing import Any

import yaml

from lakegate.contract.table import LINEAGE
from lakegate.findings import Record
from lakegate.text import visible


class Draft(Record):
    heading: list[str] = []  # comment lines at the top
    settings: dict[str, Any]
    comments: dict[str, str] = {}  # by setting, as in `columns.amount` or `layouts.0`
    suggestions: dict[str, Any] = {}  # settings that are written as comments, such as `key` or `source.done`

    def text(self) -> str:
        lines = [comment(line).lstrip() for line in self.heading]
        for name, value in self.settings.items():
            if name == "layouts":
                lines.append(f"{name}:{self.comment_on(name)}")
                lines += [f"  - {inline(item)}{self.comment_on(name, str(i))}" for i, item in enumerate(value)]
                continue
            if not isinstance(value, dict):
                lines.append(f"{name}: {inline(value)}{self.comment_on(name)}")
                continue
            lines.append(f"{name}:{self.comment_on(name)}")
            lines += [f"  {inline(key)}: {inline(inner)}{self.comment_on(name, key)}" for key, inner in value.items()]
            lines += [f"  {line}" for line in self._suggested(name)]
        return "\n".join([*lines, *self._suggested("")]) + "\n"

    def _suggested(self, section: str) -> list[str]:
        own = {setting: setting.rpartition(".") for setting in self.suggestions}
        return [
            f"# {name}: {inline(self.suggestions[setting])}{self.comment_on(setting)}"
            for setting, (parent, _, name) in own.items()
            if parent == section
        ]

    def comment_on(self, *setting: str) -> str:
        return comment(self.comments.get(".".join(setting), ""))


def comment(text: str) -> str:
    return f"  # {visible(text)}" if text else ""


def inline(value: Any, *, nested: bool = False) -> str:
    """Spells a value as one line of YAML. A column that has only a type is written as that type."""
    if isinstance(value, dict):
        if list(value) == ["type"]:
            return inline(value["type"], nested=nested)
        return "{" + ", ".join(f"{inline(k, nested=True)}: {inline(v, nested=True)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(inline(item, nested=True) for item in value) + "]"
    if not isinstance(value, str):
        return str(value).lower()
    plain = r"[^\W\d](?:[\w ./()*-]*[\w.)*])?" if nested else r"[^\W\d](?:[\w ./()*,-]*[\w.)*])?"
    # Editors type `no` and `null` as YAML does, so those are quoted.
    if re.fullmatch(plain, value) and value.lower() not in ("true", "false", "yes", "no", "on", "off", "null"):
        return value
    return yaml.dump(value, default_style='"', allow_unicode=True, width=1 << 30).rstrip("\n")


def column_name(label: str, taken: Container[str]) -> str:
    """Gives the nearest name that a table allows and that is still free."""
    name = unicodedata.normalize("NFKC", label).lower()
    if not re.fullmatch(r"\w+", name):
        name = re.sub(r"\W+", "_", name).strip("_") or "column"
    free, number = name, 1
    while free in taken or free in LINEAGE:
        number += 1
        free = f"{name}_{number}"
    return free


def ascii_name(label: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKC", label).lower()))[:200].rstrip("_")


def table_name(feed: str, namespace: str = "analytics") -> str:
    """Catalogs allow only ASCII. A name that loses letters gets a checksum, so that two feeds never share a table."""
    name = ascii_name(feed)
    if name != feed and not (name and feed.isascii()):
        name = f"{name or 'feed'}_{zlib.crc32(feed.encode()):08x}"
    if name[0].isdigit():  # SQL would need quotes around it
        name = f"feed_{name}"
    return f"{namespace}.{name}"
