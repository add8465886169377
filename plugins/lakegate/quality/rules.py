"""Compiles each rule into the metrics that decide it. A rule gets Glue's answer or is refused, never a third answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from difflib import get_close_matches

from lakegate import sql
from lakegate.contract.model import Contract
from lakegate.contract.types import NUMBERS, TIMES, ColumnType
from lakegate.quality.conditions import predicate
from lakegate.quality.syntax import Condition, Keyword, Rule, Value, parse_rules

Columns = dict[str, ColumnType]

ALL_ROWS = Condition("=", (Decimal(1),))
GROUP_SIZE = '"#rows"'


@dataclass(frozen=True)
class Metric:
    name: str  # as Glue names it
    aggregate: str  # SQL over a delivery's rows or, with `grouping`, over its groups of GROUP_SIZE rows
    condition: Condition
    grouping: tuple[str, ...] = ()
    whole: bool = False  # a count, which prints without a decimal point


@dataclass(frozen=True)
class CompiledRule:
    text: str
    metrics: tuple[Metric, ...]
    columns: tuple[str, ...] = ()
    failing_rows: str | None = None  # a SELECT over `staged`
    nulls: str | None = None  # an aggregate that counts the NULLs which fail the rule whatever its metrics say


def compile_rules(contract: Contract) -> list[CompiledRule]:
    compiled = []
    for rule in parse_rules(contract.rules) if contract.rules else []:
        if rule.type not in _RULE_TYPES:
            nearest = "".join(f" Did you mean {name}?" for name in get_close_matches(rule.type, _RULE_TYPES, 1, 0.8))
            raise rule.refusal(f"{rule.type} is not supported.{nearest} The rule types are {', '.join(_RULE_TYPES)}")
        if rule.clauses:
            raise rule.refusal(f"`{rule.clauses[0]}` is not supported")
        if rule.threshold and rule.type != "ColumnValues":
            raise rule.refusal(f"{rule.type} takes no threshold")
        compiled.append(_RULE_TYPES[rule.type](rule, contract.column_types))
    return compiled


def repeated_rows(columns: tuple[str, ...], among: str) -> str:
    """A SELECT of the rows that satisfy `among` and share their `columns` with another row of their delivery."""
    same = " AND ".join(f"r.{name} IS NOT DISTINCT FROM s.{name}" for name in map(sql.name, ("delivery_id", *columns)))
    return f"""
        SELECT s.* FROM staged AS s SEMI JOIN (
            SELECT delivery_id, {sql.names(columns)} FROM staged WHERE {among}
            GROUP BY delivery_id, {sql.names(columns)} HAVING count(*) > 1
        ) AS r ON {same}
    """


def any_present(columns: tuple[str, ...]) -> str:
    """Glue leaves a row out of a grouping only when all its columns are NULL."""
    return "(" + " OR ".join(f"{sql.name(column)} IS NOT NULL" for column in columns) + ")"


def _row_count(rule: Rule, columns: Columns) -> CompiledRule:
    if rule.parameters:
        raise rule.refusal("RowCount takes no column")
    return CompiledRule(
        rule.text, (Metric("Dataset.*.RowCount", "count(*)", _numeric(rule, rule.condition), whole=True),)
    )


def _is_complete(rule: Rule, columns: Columns) -> CompiledRule:
    (column,) = _columns(rule, columns)
    return _share_of_rows(rule, column, "Completeness", f"{sql.name(column)} IS NOT NULL")


def _is_unique(rule: Rule, columns: Columns) -> CompiledRule:
    grouping = _columns(rule, columns, several=True)
    name = f"{'Multicolumn' if grouping[1:] else 'Column'}.{','.join(rule.parameters)}.Uniqueness"
    metric = Metric(name, f"count_if({GROUP_SIZE} = 1) / sum({GROUP_SIZE})", ALL_ROWS, grouping)
    return CompiledRule(rule.text, (metric,), grouping, repeated_rows(grouping, any_present(grouping)))


def _column_values(rule: Rule, columns: Columns) -> CompiledRule:
    (column,) = _columns(rule, columns, condition=True)
    condition, subject, kind = rule.condition, sql.name(column), columns[column].kind
    assert condition
    comparison = condition.operator
    if comparison.endswith("matches"):
        raise rule.refusal("`matches` is not supported. Give the column a `pattern`")
    listing = comparison in ("=", "!=", "in", "not in")
    if not listing and (kind == "string" or any(isinstance(value, Keyword) for value in condition.values)):
        raise rule.refusal(f"`{comparison}` compares numbers or dates")
    literals = [_literal(rule, value, kind) for value in condition.values if not isinstance(value, Keyword)]
    if kind in NUMBERS and literals and comparison in (">", ">=", "<", "<=", "between", "="):
        return _extremes(rule, column, condition, literals)

    if kind in TIMES:
        subject = f"CAST({subject} AS DATE)"  # Glue compares days
    if kind in NUMBERS:
        # Left to itself, an engine picks a common type for the column and the number, which can overflow.
        exact = all(_fits(value, columns[column]) for value in condition.values if isinstance(value, Decimal))
        common = {"int": "BIGINT", "long": "BIGINT"}.get(kind, str(columns[column])) if exact else "DOUBLE"
        subject, *literals = (f"CAST({term} AS {common})" for term in (subject, *map(sql.text, literals)))
    if Keyword.EMPTY in condition.values and Keyword.NULL not in condition.values:
        raise rule.refusal("an empty cell is read as NULL, so EMPTY never matches. Use NULL, or IsComplete")
    if not listing:
        return _share_of_rows(rule, column, "ColumnValues.Compliance", predicate(comparison, subject, literals))
    tests = [f"{subject} IN ({', '.join(literals)})"] if literals else []
    tests += [_keyword_test(rule, value, subject, kind) for value in condition.values if isinstance(value, Keyword)]
    listed = f"coalesce({' OR '.join(tests)}, FALSE)"
    passes = listed if comparison in ("=", "in") else f"NOT {listed}"
    return _share_of_rows(rule, column, "ColumnValues.Compliance", passes)


def _extremes(rule: Rule, column: str, condition: Condition, literals: list[str]) -> CompiledRule:
    """Glue judges a numeric range by the column's minimum and maximum, as doubles."""
    if rule.threshold:
        raise rule.refusal(f"Glue's answer to a threshold on a numeric `{condition.operator}` is not known")
    subject = sql.name(column)
    ends = {">": ["Minimum"], "<": ["Maximum"]}.get(condition.operator[0], ["Minimum", "Maximum"])
    metrics = tuple(Metric(f"Column.{rule.parameters[0]}.{end}", f"{end[:3]}({subject})", condition) for end in ends)
    passes = predicate(condition.operator, f"CAST({subject} AS DOUBLE)", literals)
    return CompiledRule(rule.text, metrics, (column,), _rows_failing(passes), nulls=f"count(*) - count({subject})")


def _share_of_rows(rule: Rule, column: str, metric: str, passes: str) -> CompiledRule:
    condition = _numeric(rule, rule.threshold) if rule.threshold else ALL_ROWS
    share = f"count_if(coalesce({passes}, FALSE)) / count(*)"
    metrics = (Metric(f"Column.{rule.parameters[0]}.{metric}", share, condition),)
    return CompiledRule(rule.text, metrics, (column,), _rows_failing(passes))


def _rows_failing(passes: str) -> str:
    return f"SELECT * FROM staged WHERE NOT coalesce({passes}, FALSE)"


def _columns(rule: Rule, columns: Columns, *, several: bool = False, condition: bool = False) -> tuple[str, ...]:
    if not rule.parameters or (rule.parameters[1:] and not several):
        raise rule.refusal(f"{rule.type} takes one column" + " or more" * several)
    if condition != bool(rule.condition):
        raise rule.refusal(f"{rule.type} {'needs a' if condition else 'takes no'} condition")
    for parameter in rule.parameters:
        if parameter.lower() not in columns:
            nearest = get_close_matches(parameter.lower(), columns, 1, cutoff=0)[0]
            raise rule.refusal(f"'{parameter}' is not one of the columns. The nearest is '{nearest}'")
    return tuple(dict.fromkeys(parameter.lower() for parameter in rule.parameters))


def _numeric(rule: Rule, condition: Condition | None) -> Condition:
    if not condition or condition.operator.endswith("matches") or {type(v) for v in condition.values} != {Decimal}:
        raise rule.refusal("needs a condition on a number, such as > 0")
    return condition


def _literal(rule: Rule, value: Value, kind: str) -> str:
    if isinstance(value, Decimal) and kind in NUMBERS:
        return f"{value:f}"
    is_date = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)
    if is_date and kind in TIMES:
        try:
            return f"DATE '{date.fromisoformat(str(value))}'"
        except ValueError:
            raise rule.refusal(f"{value} is not a date") from None
    if not isinstance(value, str) or kind != "string":
        raise rule.refusal(f"cannot compare a {kind} column with {value}")
    if is_date or re.fullmatch(r"\d{1,2}:\d\d( ?[AP]M)?", value):
        raise rule.refusal(f'Glue reads "{value}" as a date or time, never as text. Give the column a `pattern`')
    if "'" in value or "\\" in value:
        raise rule.refusal("Glue's answer for text with ' or \\ in it is not known. Give the column a `pattern`")
    return sql.text(value)


def _fits(number: Decimal, column_type: ColumnType) -> bool:
    limit = 10 ** (column_type.precision - column_type.scale) if column_type.kind == "decimal" else 2**63
    numerator, denominator = number.as_integer_ratio()
    return 10**column_type.scale % denominator == 0 and abs(numerator) < limit * denominator


def _keyword_test(rule: Rule, keyword: Keyword, subject: str, kind: str) -> str:
    if keyword is Keyword.NULL:
        return f"{subject} IS NULL"
    if kind != "string":
        raise rule.refusal(f"{keyword.name} applies to a string column")
    return f"{subject} = ''" if keyword is Keyword.EMPTY else f"regexp_full_match({subject}, ' +')"


_RULE_TYPES: dict[str, Callable[[Rule, Columns], CompiledRule]] = {
    "RowCount": _row_count,
    "IsComplete": _is_complete,
    "IsUnique": _is_unique,
    "ColumnValues": _column_values,
}
