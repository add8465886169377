"""The values that an XML document has outside its records, such as a statement's account above its entries."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from lakegate.contract.record_paths import local_name
from lakegate.contract.source import Source
from lakegate.onboarding.sample.contents.columns import Columns
from lakegate.readers.faults import over_limit
from lakegate.readers.limits import MAX_COLUMNS
from lakegate.readers.nested.tree import Node, is_data, local_attribute
from lakegate.readers.xml.parser import Outer, XmlParser, xml_text

_FEED_BYTES = 1 << 14  # so few that no element gets more children than the parser allows before they are thinned


def add_outer_columns(columns: Columns, streams: Iterable[BinaryIO], source: Source, records: int) -> None:
    present: Counter[str] = Counter()  # by path from the record, the rows that have a value
    labels: dict[str, str] = {}  # the same paths, with their ancestor's name in front
    lists = set()  # elements that repeat, so that none of them belongs to a row
    holders = set()  # the names of the elements that have records in them
    for ancestor, up, rows in (found for stream in streams for found in _ancestors(stream, source)):
        holders.add(ancestor.name)
        for inner, repeats in _paths(ancestor, ""):
            leaf = "../" * up + inner
            if repeats:
                lists.add(leaf)
            else:
                present[leaf] += rows
                labels.setdefault(leaf, f"{ancestor.name}/{inner}")
        if len(present) + len(lists) > MAX_COLUMNS:
            raise over_limit(f"has more than {MAX_COLUMNS:,} values outside its records, the limit: check --record")

    # Where order lines are the records, an order without any is still an order, and no value of the others.
    for leaf in present:
        if (first := leaf.replace("../", "").partition("/")[0]) in holders:
            lists.add("../" * leaf.count("../") + first)
    in_a_list = tuple(f"{element}/" for element in lists)
    for leaf, rows in present.items():
        if not f"{leaf}/".startswith(in_a_list):
            columns.add(labels[leaf], leaf, absent=rows < records)
    if repeated := ", ".join(sorted(lists)):
        columns.skipped.append(f"{repeated}, which repeat outside the records: draft a feed for each with --record")


def _ancestors(stream: BinaryIO, source: Source) -> Iterator[tuple[Outer, int, int]]:
    """Gives each element that has records in it, once it has ended, with its height above them and their number."""
    record = local_name(source.record or "", xml=True)
    parser = XmlParser(lambda name: name == record, lambda _: True)
    unfinished: dict[tuple[int, int], Outer] = {}  # by identity and height
    rows: Counter[tuple[int, int]] = Counter()
    for chunk in xml_text(stream, source.encoding):
        for start in range(0, len(chunk), _FEED_BYTES):
            parser.feed(chunk[start : start + _FEED_BYTES])
            for _, ancestors in parser.records:
                for up, ancestor in enumerate(reversed(ancestors), 1):
                    unfinished[id(ancestor), up] = ancestor
                    rows[id(ancestor), up] += 1
            parser.records.clear()
            for key in [key for key, ancestor in unfinished.items() if ancestor.closed]:
                yield unfinished.pop(key), key[1], rows.pop(key)
            for ancestor in parser.ancestors:
                _thin(ancestor)


def _thin(element: Node) -> None:
    """Two children of a name are enough to show that it repeats."""
    seen: Counter[str] = Counter()
    kept = []
    for child in element.children:
        seen[child.name] += 1
        if seen[child.name] <= 2:
            kept.append(child)
    element.children = kept


def _paths(element: Node, prefix: str) -> Iterator[tuple[str, bool]]:
    """Gives the path of each attribute, leaf with text and repeated element, and whether it is repeated."""
    yield from ((f"{prefix}@{local_attribute(name)}", False) for name in element.attributes if is_data(name))
    counts = Counter(child.name for child in element.children)
    for child in element.children:
        if counts[child.name] > 1:
            yield prefix + child.name, True
            continue
        if not child.children and (child.text or "").strip():
            yield prefix + child.name, False
        yield from _paths(child, f"{prefix}{child.name}/")
