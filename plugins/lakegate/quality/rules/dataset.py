"""The rules on a delivery as a whole: how many rows it has, and which columns."""

import pyarrow as pa
import pyarrow.compute as pc

from lakegate.quality.model.check import ALL_ROWS, Check, Metric, Veto
from lakegate.quality.model.rule_type import MISSED_COUNT, NO_CONDITION, BoundRule, RuleType
from lakegate.quality.spark_sql.patterns import portable_pattern

ROW_COUNT = "Dataset.*.RowCount"


def row_count(rule: BoundRule) -> Check:
    return Check([Metric(ROW_COUNT, rule.count(), rule.condition)])


def column_count(rule: BoundRule) -> Check:
    return Check([Metric("Dataset.*.ColumnCount", len(rule.scope.primary.fields), rule.condition)])


def column_exists(rule: BoundRule) -> Check:
    exists = any(field.name == rule.parameters[0] for field in rule.scope.primary.fields)
    return Check([Metric(f"Dataset.{rule.parameters[0]}.ColumnExists", exists, ALL_ROWS)])


def column_names(rule: BoundRule) -> Check:
    names = pa.array([field.name for field in rule.scope.primary.fields])
    others = names.filter(pc.invert(pc.match_substring_regex(names, portable_pattern(rule.parameters[0])))).to_pylist()
    metric = Metric("Dataset.*.ColumnNamesPatternMatchRatio", (len(names) - len(others)) / len(names))
    veto = Veto(len(others), f"Columns that do not match the pattern: {', '.join(others)}")
    return Check([metric], vetoes=[veto])


TYPES = {
    "RowCount": RuleType(row_count, "> 0", parameters=[0], missed=MISSED_COUNT, judges_no_rows=True),
    "ColumnCount": RuleType(
        column_count, "= 12", parameters=[0], where=False, sees_all_columns=True, missed=MISSED_COUNT
    ),
    "ColumnExists": RuleType(column_exists, '"id"', kinds=NO_CONDITION, where=False),
    "ColumnNamesMatchPattern": RuleType(
        column_names, '"^[a-z_]+$"', kinds=NO_CONDITION, where=False, sees_all_columns=True
    ),
}
