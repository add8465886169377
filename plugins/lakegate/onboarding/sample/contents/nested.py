"""Finds the records and columns of an XML or JSON Lines sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lakegate.contract.record_paths import local_name, locate
from lakegate.contract.source import Source
from lakegate.onboarding.draft import column_name
from lakegate.onboarding.sample.contents.ancestors import add_outer_columns
from lakegate.onboarding.sample.contents.columns import Columns, opened
from lakegate.problems import Code
from lakegate.readers.decode import decode, whole_lines
from lakegate.readers.faults import Unreadable, check_width
from lakegate.readers.jsonl.reader import BadLine, as_node, line_parser
from lakegate.readers.limits import MAX_NODES
from lakegate.readers.nested.tree import Node, is_data, local_attribute
from lakegate.readers.xml.parser import XmlParser, xml_text

MAX_PIVOT_VALUES = 300  # a day in steps of five minutes fits


def likely_record(stream: BinaryIO, encoding: str) -> str:
    """Guesses which XML element is a row: the one that repeats most, of those with several fields."""
    parser = XmlParser(lambda _: True)
    start = next(xml_text(stream, encoding))
    parser.feed(start[: 3 * MAX_NODES])  # the whole document is one record here, and no tag is shorter
    root = parser.records[0][0] if parser.records else parser.unfinished
    if root is None:
        raise Unreadable(Code.EMPTY_FILE, "the file has no XML in it")
    repeats: Counter[str] = Counter()
    widths: dict[str, int] = defaultdict(int)
    parents = [root]
    for parent in parents:
        parents += [child for child in parent.children if child.children]
        siblings = Counter(child.name for child in parent.children)
        for child in parent.children:
            repeats[child.name] += siblings[child.name] > 1
            fields = {grandchild.name for grandchild in child.children}
            widths[child.name] = max(widths[child.name], len(fields) or len(child.attributes))
    several = [name for name in repeats if widths[name] > 1]
    return max(several or repeats, key=lambda name: (repeats[name] * widths[name], widths[name]), default=root.name)


def leaves_in(stream: BinaryIO, source: Source) -> dict[str, bool]:
    """The paths that a file's records have, each with whether all of them have it."""
    present: Counter[str] = Counter()
    records = 0
    for record in _records(stream, source):
        records += 1
        present.update(dict(_values(record)).keys())
        check_width(len(present))
    return {leaf: count == records for leaf, count in present.items()}


def nested_columns(files: Sequence[Path], source: Source) -> Columns:
    paths = _Paths()
    for stream in opened(files):
        for record in _records(stream, source):
            paths.add(record)

    # An element that is empty in one record, and has children in another, is no leaf. Attributes are no children.
    xml = source.format == "xml"
    parents = {leaf[: step.start()] for leaf in paths.present for step in re.finditer("/(?!@)" if xml else "/", leaf)}
    leaves = [leaf for leaf in paths.present if leaf not in parents]
    pivots = _pivots(leaves, paths.repeated, paths.labels)
    keys = {key for _, key in pivots.values()}
    columns = Columns()
    for leaf in leaves:
        label = (source.record or "value") if leaf == "." else leaf
        absent = paths.present[leaf] < paths.records
        if not _is_a_path(leaf, xml):
            columns.unfit.append(f"{leaf}, which no path can name")
        elif leaf in pivots:
            by, key = pivots[leaf]
            columns.add(label, leaf, exact=True, absent=absent, pivot={"by": by, "values": list(paths.labels[key])})
        elif leaf not in keys:  # the reader says which of these have more than one value
            columns.add(label, leaf, exact=True, absent=absent)
    if xml and (flags := [leaf for leaf in leaves if leaf not in paths.filled and paths.present[leaf] < paths.records]):
        columns.skipped.append(f"which records have {', '.join(flags)}: an empty element is null, as an absent one is")
    if xml and paths.records:
        add_outer_columns(columns, opened(files), source, paths.records)
    return columns


def _records(stream: BinaryIO, source: Source) -> Iterator[Node]:
    if source.format == "xml":
        record = local_name(source.record or "", xml=True)
        parser = XmlParser(lambda name: name == record)
        for chunk in xml_text(stream, source.encoding):
            parser.feed(chunk)
            yield from (node for node, _ in parser.records)
            parser.records.clear()
        return
    parse = line_parser(source)
    for block in whole_lines(decode(stream, source.encoding)):
        for line in block.splitlines():
            with suppress(BadLine):  # the check of the file against its draft reports it
                yield as_node(parse(line), 0)


def _values(node: Node, path: str = "") -> Iterator[tuple[str, str | None]]:
    """Gives the path and text of each leaf and attribute. A path comes as often as its element is repeated."""
    prefix = f"{path}/" if path else ""
    # On a leaf, xsi:type only names a type such as xsd:int. Above fields, it says which kind of thing they describe.
    own = {n: text for n, text in node.attributes.items() if is_data(n) or (n == "xsi:type" and node.children)}
    for name, text in own.items():
        yield f"{prefix}@{local_attribute(name)}", text
    if not node.children and (node.text or (path and not own)):
        yield path or ".", node.text
    for child in node.children:
        yield from _values(child, prefix + child.name if child.name else path)


class _Paths:
    """What the records of an XML or JSON Lines file have at each path."""

    def __init__(self) -> None:
        self.records = 0
        self.present: Counter[str] = Counter()  # in how many records
        self.filled: set[str] = set()
        self.repeated: set[str] = set()  # elements that a record has several times
        self.labels: dict[str, dict[str, None]] = defaultdict(dict)  # values that may tell such repeats apart
        self._no_labels: set[str] = set()

    def add(self, record: Node) -> None:
        self.records += 1
        found = defaultdict(list)
        for leaf, text in _values(record):
            found[leaf].append((text or "").strip())
        self.present.update(found.keys())
        self.filled.update(leaf for leaf, texts in found.items() if any(texts))
        if any(len(texts) > 1 for texts in found.values()):
            self.repeated.update(_repeats(record, ""))
        check_width(len(self.present))
        for leaf, texts in found.items():
            if leaf not in self._no_labels:
                self.labels[leaf].update(dict.fromkeys(texts))
                if len(set(texts)) < len(texts) or "" in texts or len(self.labels[leaf]) > MAX_PIVOT_VALUES:
                    self._no_labels.add(leaf)
                    del self.labels[leaf]


def _repeats(node: Node, prefix: str) -> Iterator[str]:
    yield from (prefix + name for name, count in Counter(child.name for child in node.children).items() if count > 1)
    for child in node.children:
        yield from _repeats(child, f"{prefix}{child.name}/")


def _is_a_path(leaf: str, xml: bool) -> bool:
    try:
        locate(leaf, None, xml=xml)
    except ValueError:
        return False
    return "[" not in leaf


def _pivots(leaves: list[str], repeated: set[str], labels: dict[str, dict[str, None]]) -> dict[str, tuple[str, str]]:
    """Gives each leaf in an element that repeats the `by` that tells the repeats apart, and the path of that."""
    pivots: dict[str, tuple[str, str]] = {}
    pivoted: list[str] = []
    candidates = [leaf for leaf in leaves if leaf.rpartition("/")[0] in repeated and leaf in labels]
    for key in sorted(candidates, key=lambda leaf: (leaf.count("/"), "@" not in leaf)):
        element, _, by = key.rpartition("/")
        suffixes = {column_name(value.replace(":", ""), ()) for value in labels[key]}
        nameable = len(suffixes) == len(labels[key]) and all(re.search(r"[^\W_]", value) for value in labels[key])
        if nameable and not key.startswith(tuple(pivoted)):
            pivoted.append(f"{element}/")
            for leaf in leaves:
                if f"{leaf}/".startswith(f"{element}/") and leaf != key:
                    depth = leaf.count("/") - element.count("/")
                    beside = depth == 0 or (depth == 1 and ("@" in leaf or "@" not in by))
                    pivots[leaf] = (by if beside else "../" * depth + by, key)
    return pivots
