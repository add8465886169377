"""Tries each column of a sample against each type, with the checks that a load makes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.contract.time_format import OFFSET
from lakegate.contract.types import parse_type
from lakegate.engines.duckdb import DuckDB
from lakegate.problems import Code
from lakegate.staging.arrow_casts import cast_plain, plain_conventions
from lakegate.staging.cells import read_cells
from lakegate.staging.checks.column import SPACES, ColumnCheck, fault_codes
from lakegate.staging.checks.steps import Convention


class Candidate(NamedTuple):
    """A type that a column may have."""

    type: str
    format: str | None = None


LONG, DECIMAL, DOUBLE, BOOLEAN = map(Candidate, ("long", "decimal(38,18)", "double", "boolean"))
TIME, DIGITS_TIME = Candidate("timestamp"), Candidate("timestamp", "%Y%m%d%H%M%S")

_WITH_OFFSET = rf":\d\d(?:[.,]\d+)? *(?:[ap]m *)?(?:{OFFSET})$"
# What a column's text may show, which decides among the types that all accept it.
# Two more signs have no pattern: "no offset" and "beyond a double".
SIGNS = {
    "leading zero": r"^(?:[-+]?0\d|\+\d{8})",
    "plus": r"^\+",
    "minus": "^-",
    "exponent": r"\de[+-]?\d",
    "code with an e": r"^\d+e\d+$",
    "shortened": r"^\d(?:[.,]\d{1,5})?e\+1\d$",
    "fraction": r"[.,]\d",
    "cents": r"[.,]\d\d$",
    "one place": r"^\d+\.\d$",
    "zero in second place": r"^\d+\.[1-9]0$",
    "in groups": r"^\d+(?:[ .']\d{3}){2,}$|^\d+ \d{3}$",
    "not digits": r"\D",
    "clock": ":",
    "offset": _WITH_OFFSET,
    "span": r" \d\d?:\d\d *- *\d\d:\d\d$",
}
_FIRST_LOOK = 30  # values, enough to rule most types out before a whole batch is tried
_EITHER_ORDER = re.compile(
    r"\d\d?([-/.])\d\d?([-/.])\d{4}(?:([ T])\d\d?:\d\d(:\d\d)?(\.\d+)?( ?[AP]M)?)?", re.IGNORECASE
)


@dataclass(eq=False)
class ColumnEvidence:
    """What a column has shown so far. It stays small however long the file is."""

    candidates: list[Candidate] = field(default_factory=list)  # those that have accepted every value
    examples: list[str] = field(default_factory=list)
    signs: set[str] = field(default_factory=set)
    conventions: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # in lower case, while it may be a boolean
    sometimes_empty: bool = False
    widths: set[int] = field(default_factory=set)  # with the spaces that pad a code on its right
    places: int = 0
    largest: int = 0
    near_miss: tuple[str, str] | None = None  # a value that ruled out a type which most values fit, and its fault

    @property
    def emptiness(self) -> str:
        if not self.examples:
            return ""
        return "sometimes empty" if self.sometimes_empty else "never empty"

    def note_text(self, cells: pa.Array, decimal: str) -> None:
        text = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
        self.signs |= {sign for sign, regex in SIGNS.items() if pc.any(pc.match_substring_regex(text, regex)).as_py()}
        if not pc.all(pc.match_substring_regex(text, _WITH_OFFSET)).as_py():
            self.signs.add("no offset")
        if BOOLEAN in self.candidates:
            self.words.update(pc.unique(text).to_pylist())
        places = pc.struct_field(pc.extract_regex(text, rf"[{decimal}](?P<places>\d+)$"), "places")
        self.places = max(self.places, pc.max(pc.utf8_length(places)).as_py() or 0)

    def judge(self, candidate: Candidate, check: ColumnCheck, cells: pa.Array, result: pa.Table) -> None:
        """Drops the candidate unless `result`, of checking the cells, accepts them all."""
        conventions = set(pc.unique(result["convention"]).drop_null().to_pylist())
        wrong = pc.indices_nonzero(pc.is_valid(result["fault"]).combine_chunks()).to_pylist()
        # A column that shows an order of day and month needs a format, or tomorrow's 01/02 would be held.
        if wrong or conventions & {Convention.DAY_FIRST, Convention.MONTH_FIRST}:
            self.candidates.remove(candidate)
        else:
            self.note_values(candidate, cells, result["value"])
        self.conventions |= conventions
        if wrong and candidate not in (BOOLEAN, DIGITS_TIME):
            fault = result["fault"][wrong[0]].as_py()
            if 2 * len(wrong) <= len(cells) or fault_codes(check)[fault] is not Code.WRONG_TYPE:
                self.near_miss = (cells[wrong[0]].as_py(), fault)

    def note_values(self, candidate: Candidate, cells: pa.Array, values: pa.Array) -> None:
        if candidate == DECIMAL:
            self.largest = max(self.largest, int(pc.max(pc.abs(values)).as_py() or 0))
        if candidate == DOUBLE and not pc.all(pc.equal(_digits(cells), _digits(values.cast(pa.string())))).as_py():
            self.signs.add("beyond a double")


def combined(parts: Sequence[ColumnEvidence]) -> ColumnEvidence:
    """What a column has shown in several surveys."""
    filled = [part for part in parts if part.examples]
    whole = ColumnEvidence(sometimes_empty=any(part.sometimes_empty for part in parts))
    if filled:
        whole.candidates = [one for one in filled[0].candidates if all(one in part.candidates for part in filled)]
    whole.examples = list(dict.fromkeys(text for part in filled for text in part.examples))[:_FIRST_LOOK]
    for part in filled:
        whole.signs |= part.signs
        whole.conventions |= part.conventions
        whole.words |= part.words
        whole.widths |= part.widths
        whole.places, whole.largest = max(whole.places, part.places), max(whole.largest, part.largest)
        whole.near_miss = whole.near_miss or part.near_miss
    return whole


Cells = Mapping[ColumnEvidence, pa.Array]


def gather(engine: DuckDB, check: ColumnCheck, batch: Cells) -> None:
    """Adds a batch's cells to each column's evidence. `check` has the source's settings, for any column."""
    filled, first = {}, {}
    for column, cells in batch.items():
        text = pc.utf8_trim(cells, SPACES).fill_null("")
        empty = pc.is_in(text, pa.array(["", *check.null_values]))
        column.sometimes_empty |= empty.true_count > 0
        if not empty.false_count or (column.examples and not column.candidates):
            continue
        filled[column] = pc.unique(text.filter(pc.invert(empty)))
        padded = pc.utf8_ltrim(cells.filter(pc.invert(empty)), SPACES)
        column.widths.update(pc.min_max(pc.utf8_length(padded)).as_py().values())
        if not column.examples:
            first[column] = filled[column][:_FIRST_LOOK]
            column.examples = first[column].to_pylist()
            column.candidates = [LONG, DECIMAL, DOUBLE, BOOLEAN, TIME, DIGITS_TIME, *orders(column.examples[0])]
    _try_candidates(engine, check, first)
    rest = {column: cells for column, cells in filled.items() if column not in first or len(cells) > _FIRST_LOOK}
    _try_candidates(engine, check, rest)
    for column, cells in filled.items():
        if column.candidates:
            column.note_text(cells, check.decimal or ".")


def _try_candidates(engine: DuckDB, any_check: ColumnCheck, batch: Cells) -> None:
    """Runs one query for each candidate, on all columns together, since there may be hundreds."""
    for candidate in dict.fromkeys(candidate for column in batch for candidate in column.candidates):
        check = replace(any_check, type=parse_type(candidate.type), format=candidate.format)
        unusual = {}
        for column, cells in batch.items():
            if candidate not in column.candidates:
                continue
            if (plain := cast_plain(cells, check)) is None:
                unusual[column] = cells
                continue
            column.note_values(candidate, cells, plain)
            if candidate == DECIMAL and not check.decimal:
                column.conventions.update(kind for kind, at in plain_conventions(cells).items() if at.true_count)
        if not unusual:
            continue
        result = read_cells(engine.connection, pa.concat_arrays(list(unusual.values())), check)
        start = 0
        for column, cells in unusual.items():
            column.judge(candidate, check, cells, result.slice(start, len(cells)))
            start += len(cells)


def _digits(numbers: pa.Array) -> pa.Array:
    """Keeps only the significant digits."""
    return pc.utf8_trim(pc.replace_substring_regex(pc.utf8_normalize(numbers, "NFKC"), r"[eE].*|\D", ""), "0")


def orders(example: str) -> list[Candidate]:
    """Gives the day-first and month-first formats of a date that ends with its year."""
    found = _EITHER_ORDER.fullmatch(example)
    if not found:
        return []
    first, second, gap, seconds, fraction, half = found.groups()
    clock = ""
    if gap:
        clock = gap + ("%I:%M" if half else "%H:%M") + (":%S" if seconds else "") + (".%f" if fraction else "")
    if half:
        clock += f"{half[:-2]}%p"
    return [Candidate("timestamp", f"{a}{first}{b}{second}%Y{clock}") for a, b in (("%d", "%m"), ("%m", "%d"))]
