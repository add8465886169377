"""What only a whole file can say: which mark is its decimal one, and whether it keeps to one convention.

A first pass takes the point for the decimal mark of 1.000 and 1,000, and notes each column's conventions. If those
do not bear it out, the file gets a second pass, with the checks that are decided here.
"""

from collections.abc import Mapping, Set
from dataclasses import replace

from lakegate.contract.formats import TABLES
from lakegate.contract.reading import Reading
from lakegate.contract.types import ColumnType
from lakegate.staging.checks.column import Checks, ColumnCheck, column_checks
from lakegate.staging.checks.steps import Convention

_MARKS = {Convention.DECIMAL_POINT, Convention.DECIMAL_COMMA}
_ORDERS = {Convention.DAY_FIRST, Convention.MONTH_FIRST}
_EITHER_MARK = frozenset({Convention.LONE_POINT, Convention.LONE_COMMA, Convention.WHOLE_COMMA})


def first_checks(reading: Reading) -> Checks:
    return {name: replace(check, undecided=frozenset()) for name, check in column_checks(reading).items()}


def without_context(check: ColumnCheck, *, may_presume: bool = True) -> ColumnCheck:
    """The check for a value that stands outside the file. It is read as the only cell of a comma-separated one."""
    settled = {Convention.LONE_POINT} if may_presume and _presumes_a_point(check.type, "csv", ",") else set()
    return replace(check, decimal=None, undecided=_EITHER_MARK - settled)


def checks_after_seeing(checks: Checks, seen: Mapping[str, Set[str]], format_: str, delimiter: str | None) -> Checks:
    """The checks for a file whose columns have these conventions. They equal `checks` if the first pass was right."""
    presumed = {name for name, check in checks.items() if _presumes_a_point(check.type, format_, delimiter)}
    marks = {mark for mark in _MARKS if any(mark in conventions for conventions in seen.values())}
    has_comma = Convention.DECIMAL_COMMA in marks
    contradicted = has_comma and any(Convention.LONE_POINT in seen.get(name, ()) for name in presumed)
    # One number decides another's mark only in a table. In JSON, a real 12.5 says nothing of the text "1,000".
    decided = len(marks) == 1 and format_ in TABLES and not contradicted

    def after(name: str, check: ColumnCheck) -> ColumnCheck:
        own = seen.get(name, frozenset())
        ambiguous = _EITHER_MARK.intersection(own)
        if decided:
            decimal = "," if ambiguous and has_comma else check.decimal
            return replace(check, decimal=decimal, undecided=frozenset(), both_date_orders=own >= _ORDERS)
        if not has_comma:
            ambiguous -= {Convention.WHOLE_COMMA}
            if name in presumed:
                ambiguous -= {Convention.LONE_POINT}
        return replace(check, undecided=ambiguous, both_marks=own >= _MARKS, both_date_orders=own >= _ORDERS)

    return {name: after(name, check) for name, check in checks.items()}


def _presumes_a_point(kind: ColumnType, format_: str, delimiter: str | None) -> bool:
    """Whether 1.250 is taken as a fraction in a file that shows no decimal comma.

    Programs write XML, JSON and Parquet with a point. Those who write a decimal comma do not separate fields by commas.
    """
    return format_ not in TABLES or (delimiter == "," and (kind.kind == "double" or kind.scale >= 3))
