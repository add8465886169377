"""The rule types, a file for each family. A type is its entry in its family's TYPES, and the function named there."""

import re
from collections.abc import Sequence
from datetime import time

from lakegate.quality.dqdl.ruleset import Now, Rule, Ruleset
from lakegate.quality.model.rule_type import NO_CONDITION, RuleType
from lakegate.quality.rules import (
    anomalies,
    column_values,
    custom_sql,
    dataset,
    files,
    references,
    statistics,
    uniqueness,
)
from lakegate.quality.spark_sql.queries import calls_now

_FAMILIES = (anomalies, column_values, custom_sql, dataset, files, references, statistics, uniqueness)

RULE_TYPES: dict[str, RuleType] = {name: kind for family in _FAMILIES for name, kind in family.TYPES.items()}
ANALYZER_TYPES = {name: kind for name, kind in RULE_TYPES.items() if kind.kinds != NO_CONDITION} | statistics.ANALYZERS


def type_of(leaf: Rule) -> RuleType:
    return (ANALYZER_TYPES if leaf.is_analyzer else RULE_TYPES)[leaf.type]


def reads_files(rule: Rule) -> bool:
    return any(type_of(leaf).reads == "files" for leaf in rule.leaves)


def reads_the_clock(rule: Rule) -> bool:
    for leaf in rule.leaves:
        reads = type_of(leaf).reads
        values = leaf.condition.values if leaf.condition else ()
        text = leaf.parameters[0] if reads == "query" else leaf.where
        if reads == "clock" or any(isinstance(value, Now | time) for value in values) or (text and calls_now(text)):
            return True
    return False


def columns_needed(ruleset: Ruleset, names: Sequence[str]) -> list[str]:
    """At least those of the columns that the rules read, here or on Glue."""
    leaves = [leaf for rule in (*ruleset.rules, *ruleset.analyzers) for leaf in rule.leaves]
    text = " ".join(part for leaf in leaves for part in (*leaf.parameters, leaf.where or "")).lower()
    if "*" in text.replace("count(*)", "") or any(type_of(leaf).sees_all_columns for leaf in leaves):
        return list(names)
    words = set(re.findall(r"\w+", text))
    return [name for name in names if name in words]
