"""Reads JSON Lines: one object a line. Numbers stay text, so that they keep their digits."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import count
from typing import Any, BinaryIO

import pyarrow as pa

from lakegate.contract.reading import Reading
from lakegate.contract.source import Source
from lakegate.problems import Code
from lakegate.readers.batch import TextBatch
from lakegate.readers.decode import decode, in_parallel, whole_lines
from lakegate.readers.faults import Kind, Unreadable
from lakegate.readers.jsonl.fast_path import flat_columns
from lakegate.readers.limits import BATCH_CELLS, MAX_NESTING, MAX_NODES
from lakegate.readers.nested.records import Fraction, Records
from lakegate.readers.nested.tree import Found, Node

Pairs = tuple[tuple[str, Any], ...]  # an object. A dict would hide a repeated key.

_INVALID = Kind(Code.INVALID_JSON, "not valid JSON: the line may be cut off, or an object be spread over several lines")
_NO_OBJECT = Kind(Code.INVALID_JSON, "not a JSON object: send one object a line, with no list around them")
_TOO_DEEP = Kind(Code.RECORD_TOO_LARGE, f"is nested more than {MAX_NESTING} levels deep, the limit")
_TOO_MANY_KEYS = Kind(Code.RECORD_TOO_LARGE, f"has more than {MAX_NODES:,} keys, the limit")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_SCALARS = {str, Fraction, bool, type(None)}
_WORDS = {True: "true", False: "false", "": None}
_BY_KEYS = (Code.EXTRA_COLUMN, Code.REPEATED_VALUE)  # faults that do not depend on the values


class BadLine(Exception):
    def __init__(self, kind: Kind) -> None:
        self.kind = kind


def read_jsonl(stream: BinaryIO, reading: Reading) -> Iterator[TextBatch]:
    records, parse = Records(reading), line_parser(reading.source)
    faults = records.faults
    step = max(1, BATCH_CELLS // len(reading.columns))

    @lru_cache(maxsize=1000)
    def places_of(keys: tuple[str, ...]) -> tuple[Found, list[tuple[str, int]]]:
        """Says which value each column takes in any flat object that has these keys."""
        found = records.read(Node("", 0, children=[Node(key, 0, str(i)) for i, key in enumerate(keys)]))
        return found, [(name, int(i)) for name, i in found.cells.items() if i]

    @lru_cache(maxsize=1000)
    def noted_places(keys: tuple[str, ...]) -> tuple[Found, list[tuple[str, int]]]:
        """Also notes that the file has these columns. It is cached so that each line need not do that."""
        records.present.update(places_of(keys)[0].cells)
        return places_of(keys)

    def only_counts(found: Found) -> bool:
        """Whether the keys say all: no value decides a path, and no fault needs another sample."""
        return not found.choices and all(
            kind.code in _BY_KEYS and faults.only_counts(kind) for kind, *_ in found.faults
        )

    def add(pairs: Pairs, line: int) -> None:
        keys, values = zip(*pairs, strict=True) if pairs else ((), ())
        if _SCALARS.issuperset(map(type, values)):
            found, places = noted_places(keys)
            if not (found.faults or found.choices) or only_counts(found):
                if found.faults:
                    records.count_faults(found, 1)
                if found.paths:
                    records.note_paths(found, records.count + 1, line)
                texts = list(map(_WORDS.get, values, values))
                records.add_row({name: texts[i] for name, i in places}, line)
                return
        records.add(as_node(pairs, line))

    def try_fast_path(block: bytes) -> tuple[bytes, tuple[str, ...], list[pa.Array] | None]:
        """Gives the block with its keys and columns, if all its lines are like its first."""
        try:
            keys = tuple(key for key, _ in parse(block[: block.find(b"\n")]))
        except BadLine:
            return block, (), None
        wanted = [i for _, i in places_of(keys)[1]]
        return block, keys, None if reading.source.decimal == "," else flat_columns(block, keys, wanted)

    line = 0
    try:
        for block, keys, columns in in_parallel(try_fast_path, whole_lines(decode(stream, reading.source.encoding))):
            if columns and only_counts(places_of(keys)[0]):
                found, places = noted_places(keys)
                rows = len(columns[0])
                records.count_faults(found, rows)
                records.note_paths(found, records.count + 1, line + 1)
                named = {name: column for (name, _), column in zip(places, columns, strict=True)}
                yield TextBatch(records.add_columns(named, rows, line + 1), rows)
                line += rows
                continue
            texts = block.splitlines()
            for start in range(0, len(texts), step):
                before = records.count
                for text in texts[start : start + step]:
                    line += 1
                    try:
                        if text and not text.isspace():
                            add(parse(text), line)
                    except BadLine as error:
                        records.count += 1
                        faults.add(error.kind, records.count, line, text.decode())
                yield TextBatch(records.take_rows(), records.count - before)
    except Unreadable as error:
        yield faults.batch()
        yield error.batch(line)
        return
    if not records.count:
        yield Unreadable(Code.EMPTY_FILE, "the file is empty").batch(0)
    yield from records.last_batches()


def line_parser(source: Source) -> Callable[[bytes], Pairs]:
    fraction = Fraction if source.decimal == "," else str
    decoder = json.JSONDecoder(object_pairs_hook=tuple, parse_float=fraction, parse_int=str, parse_constant=str)

    def parse(line: bytes) -> Pairs:
        try:
            value = decoder.decode(line.decode())
            if _SURROGATE.search(line):
                json.dumps(value, ensure_ascii=False).encode()  # half of a pair is no character
        except ValueError:
            raise BadLine(_INVALID) from None
        except RecursionError:
            raise BadLine(_TOO_DEEP) from None
        if not isinstance(value, tuple):
            raise BadLine(_NO_OBJECT)
        if len(value) > MAX_NODES:  # a flat object is never made a tree, where keys are counted
            raise BadLine(_TOO_MANY_KEYS)
        return value

    return parse


def as_node(pairs: Pairs, line: int) -> Node:
    made = count()

    def nodes(name: str, value: Any, depth: int) -> list[Node]:
        """A list of objects is its key, repeated. Any other list has a child without a name, which no path reaches."""
        if depth > MAX_NESTING:
            raise BadLine(_TOO_DEEP)
        if next(made) > MAX_NODES:
            raise BadLine(_TOO_MANY_KEYS)
        if not isinstance(value, tuple | list):
            return [Node(name, line, _WORDS.get(value, value))]
        if not value:
            return [Node(name, line, None)]
        if isinstance(value, tuple):  # the key "" must not pass for an item of a list
            return [Node(name, line, "", {}, [n for key, item in value for n in nodes(key or '""', item, depth + 1)])]
        if all(isinstance(item, tuple) for item in value):
            return [node for item in value for node in nodes(name, item, depth + 1)]
        for item in value[1:]:
            if isinstance(item, tuple | list):
                nodes("", item, depth + 1)  # only for the limits
        return [Node(name, line, "", {}, nodes("", value[0], depth + 1))]

    return nodes("", pairs, 0)[0]
