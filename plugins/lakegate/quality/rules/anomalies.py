"""DetectAnomalies, which asks Glue's own model. lakegate can only tell whether the rule is well written."""

from contextlib import suppress

from lakegate.contract.types import NUMBERS
from lakegate.quality.model.check import Check
from lakegate.quality.model.rule_type import NO_CONDITION, SEVERAL, BoundRule, RuleType
from lakegate.quality.model.scope import NoReference, OnlyOnGlue, Refused
from lakegate.quality.spark_sql.queries import translate_query

DETECT_ANOMALIES = "DetectAnomalies"

# The metrics that AWS's guide lists, each with how many parameters follow it and the kinds of column that they name.
_METRICS: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(("RowCount", "ColumnCount"), (0, ())),
    **dict.fromkeys(("Completeness", "Uniqueness", "UniqueValueRatio", "DistinctValuesCount", "Entropy"), (1, ())),
    **dict.fromkeys(("Mean", "Sum", "StandardDeviation", "ColumnValues"), (1, tuple(NUMBERS))),
    "ColumnLength": (1, ("string",)),
    "ColumnCorrelation": (2, tuple(NUMBERS)),
    "CustomSQL": (1, ()),
}


def detect_anomalies(rule: BoundRule) -> Check:
    metric, *parameters = rule.parameters
    if metric not in _METRICS:
        raise Refused(f"the first parameter is one of {', '.join(_METRICS)}")
    wanted, kinds = _METRICS[metric]
    if len(parameters) != wanted:
        raise Refused(f"{metric} takes {wanted} further parameters, not {len(parameters)}")
    if metric == "CustomSQL":
        with suppress(NoReference):
            translate_query(parameters[0], rule.scope)
    else:
        for column in parameters:
            rule.scope.primary.field(column, kinds)
    instead = "a dynamic rule, such as RowCount > avg(last(5)) * 0.8"
    raise OnlyOnGlue(f"{DETECT_ANOMALIES} is not supported by the built-in evaluator. Use {instead}")


TYPES = {
    DETECT_ANOMALIES: RuleType(
        detect_anomalies, '"RowCount"', SEVERAL, NO_CONDITION, where=False, sees_all_columns=True
    )
}
