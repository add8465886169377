"""Decides which columns of different headers are the same one, and which files have too few in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lakegate.contract.formats import NESTED
from lakegate.onboarding.draft import column_name
from lakegate.onboarding.sample.contents.columns import as_from
from lakegate.onboarding.sample.contents.evidence import BOOLEAN, DECIMAL, DOUBLE, LONG, ColumnEvidence, orders
from lakegate.onboarding.sample.several.samples import some, some_files
from lakegate.onboarding.sample.several.sorting import Group
from lakegate.readers.names import folded


@dataclass(eq=False)
class SharedColumn:
    name: str
    own_names: dict[Group, str] = field(default_factory=dict)  # in the groups that have it
    remarks: list[str] = field(default_factory=list)  # what was guessed

    @property
    def evidence(self) -> list[ColumnEvidence]:
        return [group.shape.found.evidence[own] for group, own in self.own_names.items()]

    def origin(self, format_: str) -> dict[str, Any]:
        """Its `from` and `pivot` for the files of a format. A reader ignores case, spacing and punctuation."""
        groups = [group for group in self.own_names if _has_names(group)]
        headers: dict[str, str] = {}
        options: dict[str, Any] = {}
        for group in [group for group in groups if group.shape.format == format_]:
            own = self.own_names[group]
            headers.setdefault(_keys(group, exact=format_ in NESTED)[own], _header(group, own))
            if pivot := group.shape.columns.options[own].get("pivot"):
                options["pivot"] = pivot
        names = list(headers.values())
        if len(names) > 1:
            return {"from": names} | options
        is_own_name = not names or self.name == (names[0] if format_ in NESTED else names[0].lower())
        return ({} if is_own_name else {"from": names[0]}) | options


@dataclass
class Family:
    """Groups that have enough columns in common to be one feed."""

    groups: list[Group]
    columns: list[SharedColumn]

    def describe(self) -> str:
        files = some_files(file for group in self.groups for file in group.files)
        first = self.groups[0]
        names = [_header(first, own) for own in first.shape.columns.options]
        if not _has_names(first):
            return f"{files}: {len(names)} columns and no header"
        return f"{files}: {', '.join(names[:8])}{f' and {len(names) - 8} more' * (len(names) > 8)}"


def families(groups: Sequence[Group]) -> list[Family]:
    """The first group's columns come first and give the names."""
    found: list[Family] = []
    for group in sorted(groups, key=lambda group: not _has_names(group)):
        if not any(_join(family, group) for family in found):
            group.names = {own: own for own in group.shape.columns.options}
            found.append(Family([group], [SharedColumn(own, {group: own}) for own in group.names]))
    for family in found:
        _merge_renamed(family)
    return found


def _has_names(group: Group) -> bool:
    return bool(group.shape.source.get("header", True))


def _header(group: Group, own: str) -> str:
    columns = group.shape.columns
    return as_from(columns.header.get(own) or columns.options[own].get("from", own))


def _keys(group: Group, *, exact: bool = False) -> dict[str, str]:
    """What a column is known by. With `exact`, the steps of a path count."""
    headers = {own: _header(group, own) for own in group.shape.columns.options}
    keys = list(folded(tuple(headers.values())))
    if exact:
        keys = [
            f"{key}{'/' * path.count('/')}{'@' * path.count('@')}"
            for key, path in zip(keys, headers.values(), strict=True)
        ]
    if len(set(keys)) < len(keys):  # Then the reader goes by the spelling too.
        keys = [key if keys.count(key) == 1 else header for key, header in zip(keys, headers.values(), strict=True)]
    # Columns of other repeats are other columns.
    pivots = [group.shape.columns.options[own].get("pivot", {}).get("by", "") for own in headers]
    return {own: f"{key}[{by}]" for own, key, by in zip(headers, keys, pivots, strict=True)}


def _join(family: Family, group: Group) -> bool:
    own_columns, first = list(group.shape.columns.options), family.groups[0]
    if _has_names(group):
        keys = {other: _keys(other) for other in family.groups}
        known = {keys[other][own]: column for column in family.columns for other, own in column.own_names.items()}
        same = {own: known[key] for own, key in _keys(group).items() if key in known}
        if not any(_are_related(group, same, other) for other in family.groups):
            return False
    else:
        same = dict(zip(own_columns, family.columns, strict=False))
        kinds = (_same_kind([group.shape.found.evidence[own]], column.evidence) for own, column in same.items())
        if len(own_columns) != len(first.names) or (_has_names(first) and not all(kinds)):
            return False
    for own in own_columns:
        if own not in same:
            same[own] = SharedColumn(column_name(own, {column.name for column in family.columns}))
            family.columns.append(same[own])
        same[own].own_names[group] = own
        group.names[own] = same[own].name
    family.groups.append(group)
    return True


def _are_related(group: Group, same: dict[str, SharedColumn], other: Group) -> bool:
    """Most of the narrower header must be in the wider. Half will do if the rest may have been renamed."""
    own_columns, others = list(group.shape.columns.options), list(other.shape.columns.options)
    shared = sum(other in column.own_names for column in same.values())
    fewer, more = sorted([len(own_columns), len(others)])
    if 2 * shared == fewer == more:
        evidence = group.shape.found.evidence, other.shape.found.evidence
        return all(_same_kind([evidence[0][a]], [evidence[1][b]]) for a, b in zip(own_columns, others, strict=True))
    return 2 * shared > fewer and 3 * shared >= more


def _merge_renamed(family: Family) -> None:
    for column in list(family.columns):
        earlier = family.columns[: family.columns.index(column)]
        if former := next((other for other in earlier if _is_renamed(other, column)), None):
            headers = some(_header(group, own) for group, own in column.own_names.items())
            files = some_files(file for group in column.own_names for file in group.files)
            former.remarks.append(f"{headers} in {files} is taken for this column, since it stands in its place")
            former.own_names |= column.own_names
            family.columns.remove(column)
            for group, own in column.own_names.items():
                group.names[own] = former.name


def _is_renamed(one: SharedColumn, other: SharedColumn) -> bool:
    """They are never together, stand in the same place, and both have values of the same kind."""
    both = [*one.own_names.items(), *other.own_names.items()]
    if one.own_names.keys() & other.own_names.keys() or not all(_has_names(group) for group, _ in both):
        return False
    if any(group.shape.columns.options[own].keys() & {"pivot", "may_be_absent"} for group, own in both):
        return False
    places = [{list(group.names).index(own) for group, own in column.own_names.items()} for column in (one, other)]
    has_values = all(any(part.examples for part in column.evidence) for column in (one, other))
    return bool(places[0] & places[1]) and has_values and _same_kind(one.evidence, other.evidence)


def _same_kind(*columns: Sequence[ColumnEvidence]) -> bool:
    return len({_kind(part) for column in columns for part in column if part.examples}) <= 1


def _kind(evidence: ColumnEvidence) -> str:
    if {LONG, DECIMAL, DOUBLE} & set(evidence.candidates):
        return "number"
    if evidence.candidates == [BOOLEAN]:
        return "boolean"
    return "time" if evidence.candidates or orders(evidence.examples[0]) else "text"
