"""The fast path for XML: records that differ only in their values are parsed once.

Arrow cuts a block at each `</`. A piece is then markup, and the text before an end tag. A record's template is its
markup without those texts and its attributes' values. The real parser reads each template, with numbered marks for the
values, which says where every column lies. A record that is unusual in any way is left to the real parser. Property
tests hold this module to one rule: it gives what that parser gives.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.problems import Code
from lakegate.readers.batch import bytes_match, empty_as_null, sums_before
from lakegate.readers.faults import Unreadable
from lakegate.readers.nested.records import Records
from lakegate.readers.nested.tree import Found
from lakegate.readers.xml.parser import NameTest, XmlParser

_FEWEST_RECORDS = 3  # Parsing a template pays only if so many records have it.

_VALUE, _SPACE = "\ue000", "\u2000"  # marks: a value goes here, and some whitespace does
_OPENS = r"<[^/!?<>](?:[^<>]*[^/<>])?$"  # the markup ends in a start tag, so the text after it is a value
_ILLEGAL = r"\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}"
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}  # &amp; must be last

Place = tuple[int, int]  # a piece of the record; and 0 for its text, or which part between its markup's quotes


@dataclass(frozen=True)
class Template:
    found: Found
    places: dict[str, Place | str]  # or the value itself, if it is part of the template
    line: int  # of the record's start tag, from 0


@dataclass(frozen=True)
class Block:
    """Text that is cut after each record's end tag, into stretches. The arrays have an item for each stretch."""

    text: bytes
    ends: list[int]
    templates: list[Template]
    template_of: pa.Array  # null if it is not one plain record
    lines_before: pa.Array  # and, last, the lines of the whole text
    cells: pa.Table


class Splitter:
    """Splits blocks into records, and keeps the templates that it has parsed."""

    def __init__(self, tag: str, records: Records, is_record: NameTest) -> None:
        self.end_tag = f"</{tag}>".encode()
        self._tag, self._records, self._is_record = tag, records, is_record
        self._template = lru_cache(maxsize=256)(self._read_template)
        keys = {step.by[-1][1:] for location in records.every_location for step in location.steps if step.by}
        kept = "|".join(key for key in keys if re.fullmatch(r"[\w-]+", key)) or "xmlns"
        # Empties comments and attributes, but for those that tell repeats apart.
        self._values = (
            rf"""(\s(?:[\w.-]+:)?(?i:{kept})="[^"]*")|(\s[^\s="'<>]+=")[^"'<>&\t\r\n{_ILLEGAL}]*(")"""
            rf"""|(<!--)(?:-?[^-"<>\r\n{_ILLEGAL}])*(-->)"""
        )

    def split(self, text: bytes) -> Block | None:
        if not text.endswith(self.end_tag):
            return None
        lead = self.end_tag[2:]  # so that the first piece, like all others, starts inside an end tag
        body = pa.array([lead + text[: -len(self.end_tag)]], pa.binary()).view(pa.string())
        pieces = pc.split_pattern(body, "</").values
        halves = pc.split_pattern(pieces, ">", max_splits=1, reverse=True).values
        if len(halves) != 2 * len(pieces):
            return None
        markup, texts = (halves.take(pa.arange(i, len(halves), 2)) for i in (0, 1))
        exact = pc.dictionary_encode(markup)
        emptied = pc.dictionary_encode(pc.replace_substring_regex(exact.dictionary, self._values, r"\1\2\3\4\5"))
        codes = emptied.indices.take(exact.indices)
        markups = emptied.dictionary

        begins = pc.or_(pc.equal(markups, self._tag), pc.starts_with(markups, f"{self._tag}>")).take(codes)
        starts = pc.indices_nonzero(begins).cast(pa.int32())
        bounds = pa.concat_arrays([starts, pa.array([len(pieces)], pa.int32())])
        texts, odd = _plain_texts(texts, pc.match_substring_regex(markups, _OPENS).take(codes))
        templates, template_of = self._templates_of(codes, bounds, markups)
        if pc.any(odd).as_py():
            odd_before = sums_before(odd).take(bounds)
            template_of = pc.if_else(pc.equal(odd_before[1:], odd_before[:-1]), template_of, None)
        if template_of.null_count == len(template_of):
            return None

        breaks = pc.count_substring_regex(markups, r"\r\n|\r|\n").take(codes)
        if bytes_match(texts, r"\n"):
            breaks = pc.add(breaks, pc.count_substring(texts, "\n"))
        ends = sums_before(pc.add(pc.binary_length(pieces), 2)).take(bounds).to_pylist()[1:]
        cells = {
            name: _column([template.places.get(name) for template in templates], template_of, starts, markup, texts)
            for name in self._records.own_columns
        }
        return Block(text, ends, templates, template_of, sums_before(breaks).take(bounds), pa.table(cells))

    def _templates_of(self, codes: pa.Array, bounds: pa.Array, markups: pa.Array) -> tuple[list[Template], pa.Array]:
        # Each stretch's codes, seen as one string of bytes.
        offsets = pc.multiply(bounds, pa.scalar(4, pa.int32())).buffers()[1]
        stretches = pa.Array.from_buffers(pa.binary(), len(bounds) - 1, [None, offsets, codes.buffers()[1]])
        distinct = pc.dictionary_encode(stretches)
        templates: list[Template] = []
        numbers: list[int | None] = [None] * len(distinct.dictionary)
        counts = pc.value_counts(distinct.indices)
        for i in counts.field("values").filter(pc.greater_equal(counts.field("counts"), _FEWEST_RECORDS)).to_pylist():
            own = memoryview(distinct.dictionary[i].as_py()).cast("i").tolist()
            if template := self._template(tuple(markups.take(own).to_pylist())):
                numbers[i] = len(templates)
                templates.append(template)
        return templates, pa.array(numbers, pa.int32()).take(distinct.indices)

    def _read_template(self, markups: tuple[str, ...]) -> Template | None:
        if re.search(rf"<!(?!---->)|<\?|&#|[{_VALUE}{_SPACE}]", "".join(f"{m}>" for m in markups)):
            return None
        text = "".join(_marked(markup, i) for i, markup in enumerate(markups)).encode()[len(self.end_tag) :]
        parser = XmlParser(self._is_record)
        try:
            parser.feed(f"<{self._tag}-parent>".encode())
            parser.feed(text + self.end_tag)
        except Unreadable:
            return None
        if not (parser.after_record and len(parser.records) == parser.elements == 1):
            return None
        record = parser.records[0][0]
        found = self._records.read(record)
        has_unread_text = any(fault.kind.code is Code.UNREAD_TEXT for fault in found.faults)
        depends_on_values = any(_VALUE in key or _SPACE in key for key in found.choices)
        if has_unread_text or depends_on_values or not re.match(rb"[ \t\r\n]*<[^/]", text):
            return None
        places: dict[str, Place | str] = {}
        for name, cell in found.cells.items():
            if mark := re.fullmatch(rf"{_VALUE}(\d+)\.(\d+){_VALUE}", cell or ""):
                places[name] = (int(mark[1]), int(mark[2]))
            elif cell and (_VALUE in cell or _SPACE in cell):
                return None
            elif cell:
                places[name] = cell
        return Template(found, places, record.line - 1)


def _marked(markup: str, piece: int) -> str:
    parts = markup.split('"')
    for i in range(1, len(parts) - 1):
        if not parts[i] and parts[i - 1].endswith("="):
            parts[i] = f"{_VALUE}{piece}.{i}{_VALUE}"
    text = f"{_VALUE}{piece}.0{_VALUE}" if re.search(_OPENS, markup) else _SPACE
    return "</" + '"'.join(parts) + ">" + text


def _plain_texts(texts: pa.Array, is_value: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The texts as a parser gives them, and which of them only a parser can judge."""
    odd = pa.repeat(False, len(texts))
    if bytes_match(texts.filter(pc.invert(is_value)), r"[^ \t\r\n]"):
        odd = pc.and_not(pc.match_substring_regex(texts, r"[^ \t\r\n]"), is_value)
    if bytes_match(texts, r"\r"):
        texts = pc.replace_substring(pc.replace_substring(texts, "\r\n", "\n"), "\r", "\n")
    if bytes_match(texts, r"[<&\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]"):
        rest = pc.replace_substring_regex(texts, "|".join(_ENTITIES), "")
        odd = pc.or_(odd, pc.match_substring_regex(rest, f"[<&{_ILLEGAL}]"))
        for entity, character in _ENTITIES.items():
            texts = pc.replace_substring(texts, entity, character)
    return texts, odd


def _column(
    places: list[Place | str | None], template_of: pa.Array, starts: pa.Array, markup: pa.Array, texts: pa.Array
) -> pa.Array:
    """One column's cells, from where each template has it."""
    options = []
    if any(isinstance(place, str) for place in places):
        options.append(pa.array([place if isinstance(place, str) else None for place in places]).take(template_of))
    for part in {place[1] for place in places if isinstance(place, tuple)}:
        pieces = [place[0] if isinstance(place, tuple) and place[1] == part else None for place in places]
        at = pc.add(starts, pa.array(pieces, pa.int32()).take(template_of))
        options.append(pc.list_element(pc.split_pattern(markup.take(at), '"'), part) if part else texts.take(at))
    return empty_as_null(pc.coalesce(*options)) if options else pa.nulls(len(starts), pa.string())
