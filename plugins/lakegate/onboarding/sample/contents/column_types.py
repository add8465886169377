"""Chooses a column's type from what the sample showed. In doubt it is a string, which loses nothing."""

import re
from typing import NamedTuple

import pyarrow as pa

from lakegate.contract.types import NUMBERS, parse_type
from lakegate.findings import excerpt
from lakegate.onboarding.sample.contents.evidence import (
    BOOLEAN,
    DECIMAL,
    DIGITS_TIME,
    DOUBLE,
    LONG,
    TIME,
    ColumnEvidence,
)

_CODE = re.compile(
    r"(?:^|_)(?:zip|postal|tel|fax|cd|ean|jan|isbn|sku|account_?(?:no|number))(?:_|\d|$)|(?:code|コード)$"
    r"|phone(?:_|\d|$|n[ou])|郵便|電話|口座番号"
)
_VERSION = re.compile(r"(?:(?:^|_)(?:ver|release|section)|(?<!con)version|バージョン)$")
_QUANTITY = re.compile(
    "amount|amt|price|cost|total|salary|balance|revenue|sales|quantity|qty|(?<!ac)count(?!r|y)|value|time|額|価|数|量"
    r"|(?:^|_)(?:fee|tax|rate|sum|weight)(?:_|$)"
)
_DATE = re.compile(r"date|datum|fecha|day|time|birth|ymd|(?:^|_)(?:dt|dob|ts)(?:_|$)|_(?:on|at)$|日")
_ID = re.compile(r"(?:(?<!pa|vo)(?<!val)id|_no|number|番号)$")
_OPPOSITES = ({"yes", "no"}, {"y", "n"}, {"t", "f"}, {"on", "off"})
_TEXTS = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_binary)


class Choice(NamedTuple):
    type: str
    doubt: str = ""  # the comment beside the column
    format: str | None = None

    @property
    def is_number(self) -> bool:
        return parse_type(self.type).kind in NUMBERS

    @property
    def options(self) -> dict[str, str]:
        return {"type": self.type, "format": self.format} if self.format else {"type": self.type}


UNDECIDED = Choice(
    "string",
    "nothing settles whether its mark separates thousands or decimals: infer with --decimal, for source.decimal",
)
MIXED_MARKS = Choice("string", "has decimal commas, where the file also has decimal points")


def _string(doubt: str = "") -> Choice:
    return Choice("string", doubt)


def choose(name: str, evidence: ColumnEvidence, stored: pa.DataType | None) -> Choice:
    if stored is not None and (own := _stored_type(stored, evidence)):
        return Choice(own)
    if not evidence.examples:
        return _string("always empty here, so its type is not known")
    formats = [candidate.format for candidate in evidence.candidates if candidate.type == "timestamp"]
    if formats and (_DATE.search(name) or not _QUANTITY.search(name) or LONG not in evidence.candidates):
        return _time(name, evidence, formats)
    if {LONG, DECIMAL, DOUBLE} & set(evidence.candidates):
        return _number(name, evidence)
    if BOOLEAN in evidence.candidates:
        # NO alone may be Norway, and ON beside NO is Ontario.
        if evidence.words <= {"true", "false"} or evidence.words in _OPPOSITES:
            return Choice("boolean")
        return _string("make it a boolean if its values mean yes and no")
    if evidence.near_miss:
        value, fault = evidence.near_miss
        return _string(f"text because of '{excerpt(value)}' ({fault.replace('not a double', 'not a number')})")
    return _string()


def names_a_row(name: str) -> bool:
    """Whether a column of this name may be a key."""
    return bool(_ID.search(name) or re.search(r"(?:^|_)(?:key|sku|ean|isbn|ref)$|(?:code|コード)$", name))


def _time(name: str, evidence: ColumnEvidence, formats: list[str | None]) -> Choice:
    signs, spelling = evidence.signs, formats[0]
    has_clock = "clock" in signs or DIGITS_TIME in evidence.candidates
    kind = "timestamptz" if "offset" in signs else "timestamp" if has_clock else "date"
    if len(formats) > 1:
        day, month = formats[-2:]
        return _string(f'day or month first? Make it a {kind} with the format "{day}" or "{month}"')
    if {"offset", "no offset"} <= signs:
        return _string("only some times have an offset: make it a timestamptz, and set `timezone` for the others")
    if "span" in signs:
        return _string("10:00-11:00 is taken for a span of time: make it a timestamptz if -11:00 is an offset")
    is_code = _ID.search(name) or _CODE.search(name)
    if kind == "date" and "not digits" in signs and (is_code or _VERSION.search(name)) and not _DATE.search(name):
        return _string("taken for a code or a version: make it a date if it is one")
    if "not digits" not in signs:
        if all(text.isascii() for text in evidence.examples):
            spelling = spelling or "%Y%m%d"
        if is_code or not _DATE.search(name):
            remedy = f'make it one with the format "{spelling or "%Y%m%d"}"'
            return _string(f"taken for a code: if it is a {kind}, {remedy}")
    return Choice(kind, format=spelling)


def _number(name: str, evidence: ColumnEvidence) -> Choice:
    candidates, signs = evidence.candidates, evidence.signs
    if doubt := _why_no_number(name, evidence):
        return _string(doubt)
    if LONG in candidates and not (evidence.places > 1 and DECIMAL in candidates):  # pandas writes 17850.0
        return Choice("long")
    fits_a_double = DOUBLE in candidates and "beyond a double" not in signs
    noise = evidence.places > 9 and fits_a_double  # as in 0.30000000000000004
    if DECIMAL in candidates and "exponent" not in signs and not noise:
        places = min(evidence.places, 18)
        room = len(str(evidence.largest)) + places + 2  # for later files
        return Choice(f"decimal({18 if room <= 18 else 38},{places})")
    return Choice("double") if fits_a_double else _string("has more digits than a double keeps")


def _why_no_number(name: str, evidence: ColumnEvidence) -> str | None:
    """Says why a column stays a string, although all its values are spelled like numbers."""
    signs = evidence.signs
    only_digits = "not digits" not in signs
    is_quantity = _QUANTITY.search(name)
    if "leading zero" in signs or ("plus" in signs and not (signs & {"minus", "fraction"} or is_quantity)):
        return "a code: as a number it would lose its leading zeros or sign"
    if "shortened" in signs:
        return "has values like 1.23457E+15, in which a spreadsheet may have cut an id short"
    if "code with an e" in signs or (only_digits and LONG not in evidence.candidates):
        return "taken for a code"
    if _CODE.search(name) and (only_digits or not (is_quantity or "cents" in signs)):
        return "taken for a code"
    # A program pads all of a column's fractions, or none.
    unevenly_padded = {"one place", "zero in second place"} <= signs and not is_quantity
    if not only_digits and (_VERSION.search(name) or unevenly_padded):
        return "taken for a version, in which 1.10 is not 1.1: make it a decimal if it is a quantity"
    widths = evidence.widths
    many = len(evidence.examples) > 4 and only_digits
    if (many or "in groups" in signs) and len(widths) == 1 and min(widths) > 4 and not is_quantity:
        return "digits of one width, taken for a code: make it a long if it is a quantity"
    return None


def _stored_type(kind: pa.DataType, evidence: ColumnEvidence) -> str | None:
    fitting = evidence.candidates if evidence.examples else [TIME, DOUBLE, LONG]  # an empty column fits any type
    if any(is_text(kind) for is_text in _TEXTS):
        return "string"
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_date(kind) and TIME in fitting:
        return "date"
    if pa.types.is_timestamp(kind) and not evidence.examples:  # else its text tells, as an INT96 has no zone
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= 38:
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_floating(kind) and DOUBLE in fitting:
        return "double"
    return "long" if pa.types.is_integer(kind) and LONG in fitting else None
