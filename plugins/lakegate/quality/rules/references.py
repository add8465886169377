"""The rules that compare a delivery with a reference table."""

import re
from collections.abc import Sequence
from functools import partial

from lakegate import sql
from lakegate.contract.types import NUMBERS
from lakegate.quality.model.check import Check, Measure, Metric, Veto, count, group_size, rows_failing, share
from lakegate.quality.model.rule_type import BoundRule, RuleType
from lakegate.quality.model.scope import Field, Refused, Scope, Source, Table
from lakegate.quality.rules.statistics import TOTALS
from lakegate.quality.rules.uniqueness import grouping_of
from lakegate.quality.spark_sql.types import family

_FOUND = '"#found"'
_MISSED_COLUMNS = "{percent:.2f} % of columns passed the threshold"


def row_count_match(rule: BoundRule) -> Check:
    (alias,) = rule.parameters
    theirs = f"(SELECT count(*) FROM {rule.scope.reference(alias).view})"
    by_zero = "CAST(CASE WHEN count(*) > 0 THEN 'Infinity' ELSE 'NaN' END AS DOUBLE)"
    ratio = f"coalesce(count(*) / nullif({theirs}, 0), {by_zero})"
    return Check([Metric(f"Dataset.{alias}.RowCountMatch", rule.measure(ratio), rule.condition)])


def aggregate_match(rule: BoundRule) -> Check:
    (first, a), (second, b) = (_aggregate(parameter, rule.scope) for parameter in rule.parameters)
    ratio = f"CASE WHEN {b} <> 0 THEN {a} / {b} WHEN {a} = 0 THEN 1 ELSE 0 END"
    name = f"Column.{','.join(dict.fromkeys([first, second]))}.AggregateMatch"
    return Check([Metric(name, rule.measure(ratio), rule.condition)])


def _aggregate(parameter: str, scope: Scope) -> tuple[str, str]:
    """The column that it names, and its SQL."""
    parts = re.fullmatch(r"(?i)(sum|avg)\((?:([^.]+)\.)?(.+)\)", parameter)
    if not parts:
        raise Refused(f"'{parameter}' must be sum(column) or avg(column), perhaps of reference.column")
    function, alias, column = parts.groups()
    table = scope.primary if alias in (None, "primary") else scope.reference(alias)
    field = table.field(column)
    if field.type.kind not in NUMBERS:
        raise Refused(f"'{column}' is a {field.type} column, not a number")
    value = TOTALS["Sum" if function.lower() == "sum" else "Mean"].format(field.sql)
    if function.lower() == "avg" and field.type.kind == "decimal":
        value = f"round({value}, {field.type.scale + 4})"  # as Spark's avg does
    if table is not scope.primary:
        value = f"(SELECT {value} FROM {table.view})"
    return column, f"coalesce({value}, 0)"


def schema_match(rule: BoundRule) -> Check:
    (alias,) = rule.parameters
    ours, theirs = (
        {(f.name, f.type) for f in table.fields} for table in (rule.scope.primary, rule.scope.reference(alias))
    )
    name = f"Dataset.{alias}.SchemaMatch"
    if len(ours) != len(theirs):
        # A dynamic rule that kept its metric would be judged again by that alone, and could pass.
        return Check([Metric(name, 0)], vetoes=[Veto(1, "Column counts do not match", voids_metrics=rule.is_dynamic)])
    return Check([Metric(name, len(ours & theirs) / len(ours), rule.condition)])


def referential_integrity(rule: BoundRule) -> Check:
    scope = rule.scope
    fields = [scope.primary.field(name.strip()) for name in rule.parameters[0].split(",")]
    alias, _, columns = rule.parameters[1].partition(".")
    names = [name.strip() for name in columns.removeprefix("{").removesuffix("}").split(",")]
    if not columns or len(names) != len(fields):
        raise Refused('name as many columns of the reference as of the delivery, as in "a,b" "reference.{x,y}"')
    reference = scope.reference(alias)
    source = _look_up(scope, reference, list(zip(fields, map(reference.field, names), strict=True)), len(fields))
    return _share_found(rule, f"Column.{alias}.ReferentialIntegrity", fields, source)


def dataset_match(rule: BoundRule) -> Check:
    scope = rule.scope
    alias, key_mapping, *column_mapping = rule.parameters
    keys = _mapped(key_mapping, scope)
    key = [field for field, _ in keys]
    if column_mapping:
        compared = _mapped(column_mapping[0], scope)
    else:
        compared = [(field, field.name) for field in scope.primary.fields if field not in key]
    reference = scope.reference(alias)
    pairs = [(ours, reference.field(theirs)) for ours, theirs in [*keys, *compared]]
    their_key = sql.names(grouping_of([theirs for _, theirs in pairs[: len(keys)]]))
    their_repeats = f"SELECT 1 AS one FROM {reference.view} GROUP BY {their_key} HAVING count(*) > 1"
    repeats = f"{count(f'{group_size(None)} > 1')} + (SELECT count(*) FROM ({their_repeats}) AS r)"
    veto = Veto(
        Measure(repeats, scope.rows, grouping_of(key)),
        "The selected columns are not comparable due to duplicates present in the dataset.",
        voids_metrics=True,
    )
    return _share_found(rule, f"Dataset.{alias}.DatasetMatch", key, _look_up(scope, reference, pairs, len(keys)), veto)


def _mapped(mapping: str, scope: Scope) -> list[tuple[Field, str]]:
    """Reads "a->x, b" as the delivery's columns, each with its name in the reference."""
    pairs = (pair.partition("->") for pair in mapping.split(","))
    return [(scope.primary.field(ours.strip()), (theirs or ours).strip()) for ours, _, theirs in pairs]


def _look_up(scope: Scope, reference: Table, pairs: Sequence[tuple[Field, Field]], keys: int) -> Source:
    """The delivery's rows, each marked if the reference has it. The first `keys` pairs never match on NULL."""
    tests = []
    for i, (ours, theirs) in enumerate(pairs):
        if family(ours.type) != family(theirs.type):
            raise Refused(f"cannot compare '{ours.name}', a {ours.type}, with '{theirs.name}', a {theirs.type}")
        tests.append(f"s.{ours.sql} {'=' if i < keys else 'IS NOT DISTINCT FROM'} r.{theirs.sql}")
    columns = sql.names(grouping_of([theirs for _, theirs in pairs]))
    join = f"LEFT JOIN (SELECT DISTINCT {columns}, TRUE AS {_FOUND} FROM {reference.view}) AS r"
    return lambda ids: f"SELECT s.*, r.{_FOUND} FROM ({scope.rows(ids)}) AS s {join} ON {' AND '.join(tests)}"


def _share_found(rule: BoundRule, name: str, fields: Sequence[Field], source: Source, *vetoes: Veto) -> Check:
    metric = Metric(name, Measure(share(_FOUND), source), rule.condition, "Cannot evaluate: primary DataFrame is empty")
    return Check([metric], fields, rows_failing(source, _FOUND) if rule.blames_rows else None, vetoes)


_comparison = partial(RuleType, where=False, missed="Value: {double} does not meet the constraint requirement.")

TYPES = {
    "RowCountMatch": _comparison(row_count_match, '"reference" > 0.9'),
    "AggregateMatch": _comparison(aggregate_match, '"sum(paid)" "sum(billed)" > 0.9', [2], generic_metric=True),
    "SchemaMatch": _comparison(schema_match, '"reference" = 1', missed=_MISSED_COLUMNS, sees_all_columns=True),
    "ReferentialIntegrity": _comparison(referential_integrity, '"shop" "reference.id" = 1', [2], generic_metric=True),
    "DatasetMatch": _comparison(
        dataset_match, '"reference" "id" > 0.9', [2, 3], generic_metric=True, sees_all_columns=True
    ),
}
