"""What a DQDL condition means, for a metric and for a row. `between` leaves out both ends."""

import operator
from collections.abc import Sequence

from lakegate.quality.syntax import Condition

_COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def holds(condition: Condition, metric: float) -> bool:
    values = [float(str(value)) for value in condition.values]
    if condition.operator in _COMPARISONS:
        return bool(_COMPARISONS[condition.operator](metric, values[0]))
    inside = values[0] < metric < values[1] if condition.operator.endswith("between") else metric in values
    return inside != condition.operator.startswith("not")


def predicate(comparison: str, subject: str, values: Sequence[str]) -> str:
    """SQL over SQL expressions, for a comparison or a `between`."""
    if comparison in _COMPARISONS:
        return f"{subject} {comparison} {values[0]}"
    inside = f"({subject} > {values[0]} AND {subject} < {values[1]})"
    return inside if comparison == "between" else f"NOT {inside}"
