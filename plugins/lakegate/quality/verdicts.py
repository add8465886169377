"""From a rule's measured metrics to its result, in Glue's words."""

from collections.abc import Mapping
from decimal import Decimal

from lakegate.findings import RuleResult
from lakegate.quality.conditions import holds
from lakegate.quality.rules import CompiledRule

# Aggregates by their grouping and SQL. A delivery without rows has none.
Measured = Mapping[tuple[tuple[str, ...], str], float | None]


def judge(rule: CompiledRule, measured: Measured) -> RuleResult:
    values, reasons = {}, []
    has_nulls = rule.nulls and measured.get(((), rule.nulls))
    for metric in rule.metrics:
        value = measured.get((metric.grouping, metric.aggregate), 0.0 if metric.whole else None)
        if value is not None:
            values[metric.name] = value
            if not holds(metric.condition, value):
                reasons.append(_missed(str(int(value)) if metric.whole else java_double(value)))
        elif not has_nulls:
            analyzer = f"{metric.name.rpartition('.')[2]}({','.join(rule.columns)})"
            reasons.append(f"Empty state for analyzer {analyzer}, all input values were NULL.")
    if has_nulls:
        reasons.append(_missed("NULL"))
    message = "\n".join(dict.fromkeys(reasons)) or None
    return RuleResult(rule=rule.text, result="FAIL" if reasons else "PASS", metrics=values, message=message)


def _missed(value: str) -> str:
    return f"Value: {value} does not meet the constraint requirement!"


def java_double(value: float) -> str:
    """As Java prints it: with an exponent below a thousandth and from ten million up."""
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    mantissa, exponent = f"{Decimal(repr(value)).normalize():E}".split("E")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}"
