"""Works out what a layout must say, so that today's contract reads a delivery as an earlier one did."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from lakegate.contract.base import Settings
from lakegate.contract.columns import Column, declared_name
from lakegate.contract.formats import NESTED
from lakegate.contract.layouts import KEPT_BY_SQL, TABLE_OPTIONS, UNSET, Changes, Layout, applies_to
from lakegate.contract.reading import Reading
from lakegate.contract.source import LANDING_SETTINGS, USUAL_QUOTE, Source
from lakegate.contract.types import ColumnType
from lakegate.errors import SettingError
from lakegate.problems import Code
from lakegate.readers.names import folded
from lakegate.staging.checks.column import check_patterns
from lakegate.staging.derived.compile import derivations

Faults = Collection[tuple[Code, str | None]]  # what today's reading finds in a delivery, and in which columns

_REORDERED = "it has no header, and the order of the columns has changed"


class NoLayout(Exception):
    """Its message says why none would do."""


def old_way(then: Reading, now: Reading, base: Reading, renames: Mapping[str, str], faults: Faults) -> Reading:
    """Today's columns, each read as it was then.

    `base` is today's reading without a layout, and `renames` leads from a column's name to its next one.
    """
    source = _old_source(then.source, now.source, faults)
    # Columns that only today's layout adds belong to today's way, unless a new column is worked out from them.
    if not any(column.sql for name, column in now.declared.items() if name not in then.declared):
        now = replace(now, declared={name: now.declared[name] for name in base.declared})
    pairs = _former_names(then, now, renames)
    today = {old: new for new, old in pairs.items()}
    declared = {}
    for name in now.declared:
        if name in pairs:
            declared[name] = _old_column(then, pairs[name], replace(now, source=source), name)
        else:
            declared[name] = _new_column(then, now, name, faults)
        if name in pairs and _in_todays_names(declared[name].sql, today) == now.declared[name].sql:
            declared[name] = declared[name].model_copy(update={"sql": now.declared[name].sql})
    declared |= {name: _unkept(then, name) for name in _still_needed(then, today.keys())}
    wanted = replace(now, source=source, declared=declared, timezone=then.timezone)
    if source.header:
        return wanted
    return _in_order(wanted, [today.get(name, name) for name in then.columns])


def layout_changes(base: Reading, wanted: Reading) -> Changes:
    """The keys of a layout, all but its condition, that turn the contract's own reading into the wanted one."""
    source = _difference(base.source, wanted.source)
    # A layout's format takes the settings of other formats away.
    source = {name: value for name, value in source.items() if applies_to(name, wanted.source.format)}
    changes = {
        "timezone": wanted.timezone if wanted.timezone != base.timezone else None,
        "source": _with_unset(source),
        "columns": _column_changes(base.declared, wanted.declared),
    }
    return {name: value for name, value in changes.items() if value}


def check_changes(base: Reading, changes: Changes, wanted: Reading) -> None:
    """Raises unless the contract would take such a layout, and then read as wanted."""
    try:
        reading = Layout.model_validate({"until": date.max, **changes}).apply(base)
        reading.check()
        check_patterns(reading)
        derivations(reading)
    except SettingError as error:
        setting = ".".join(map(str, error.setting))
        raise NoLayout(f"its earlier settings do not go with today's columns ({setting}: {error})") from None
    if not (wanted.source.header or list(reading.columns) == list(wanted.columns)):
        raise NoLayout(_REORDERED)
    if reading != wanted:
        raise NoLayout("a layout cannot state its earlier settings")


def _old_source(then: Source, now: Source, faults: Faults) -> Source:
    old = {name: getattr(then, name) for name in Source.model_fields if name not in LANDING_SETTINGS}
    # Release 0.1.0 stored the usual quote in every contract. Stating it only turns off the check for stray ones.
    if then.quote == USUAL_QUOTE and (Code.SUSPECT_QUOTE, None) not in faults:
        old["quote"] = USUAL_QUOTE if now.quote and then.format == "csv" else None
    return now.model_copy(update=old)


def _former_names(then: Reading, now: Reading, renames: Mapping[str, str]) -> dict[str, str]:
    """Of today's columns. One that was renamed without `was` is known by its header."""
    pairs = {name: name for name in now.declared if name in then.declared}
    for old in then.declared:
        name, passed = old, set()
        while name not in now.declared and name in renames and name not in passed:
            passed.add(name)
            name = renames[name]
        if name in now.declared:
            pairs.setdefault(name, old)
    for old in then.columns.keys() - set(pairs.values()):
        for name in now.columns.keys() - pairs.keys():
            shares_a_name = not set(folded(then.names(old))).isdisjoint(folded(now.names(name)))
            if shares_a_name and then.columns[old].pivot == now.columns[name].pivot and old not in pairs.values():
                pairs[name] = old
    return pairs


def _answers_to(reading: Reading, name: str) -> tuple[str, ...]:
    column = reading.declared[name]
    takes_was = column.is_in_file and not (reading.source.format in NESTED and (column.headers or column.pivot))
    return tuple(dict.fromkeys([*reading.names(name), *([column.was] if column.was and takes_was else [])]))


def _old_column(then: Reading, old_name: str, now: Reading, name: str) -> Column:
    old, new = then.declared[old_name], now.declared[name]
    if not _holds_the_same(old.data_type, new.data_type):
        raise NoLayout(f"{name} was {old.type} and is now {new.type}, and a layout cannot change a type")
    if now.is_required(name) and not then.is_required(old_name):
        raise NoLayout(f"{name} is now required, and a layout cannot change that")
    options = {option: getattr(new, option) for option in TABLE_OPTIONS}
    if old.is_in_file and new.is_in_file:
        options["may_be_absent"] = old.may_be_absent or new.may_be_absent
        options["headers"] = new.headers if _finds_the_same(then, old_name, now, name) else _answers_to(then, old_name)
    elif old.is_in_file:
        options["headers"] = _answers_to(then, old_name)
    return _with_century(old).model_copy(update=options)


def _finds_the_same(then: Reading, old_name: str, now: Reading, name: str) -> bool:
    """More names do no harm if no such file can have had them."""
    old, new = set(_answers_to(then, old_name)), set(_answers_to(now, name))
    if not then.source.header or old == new:
        return True
    if not old < new or then.source.extra_columns == "ignore":
        return False
    others = tuple(header for other in then.columns if other != old_name for header in _answers_to(then, other))
    return set(folded(tuple(new - old))).isdisjoint(folded(others))


def _holds_the_same(old: ColumnType, new: ColumnType) -> bool:
    if old.kind == new.kind == "decimal":
        return old.scale == new.scale and old.precision <= new.precision
    return old == new or (old.kind, new.kind) == ("int", "long")


def _with_century(column: Column) -> Column:
    """Contracts of release 0.1.0 state none."""
    needs_one = column.has_two_digit_year and column.path_field != "date"
    return column.model_copy(update={"century_from": column.century.start}) if needs_one else column


def _new_column(then: Reading, now: Reading, name: str, faults: Faults) -> Column:
    """The file may have it all the same, if extra columns were ignored."""
    column = now.declared[name]
    if not column.is_in_file:
        return column
    if any(at == name and code is not Code.MISSING_COLUMN for code, at in faults) and then.source.header:
        raise NoLayout(f"it fails in {name}, which was not read before")
    if not now.is_required(name):
        return column.model_copy(update={"may_be_absent": True})
    if faults or then.source.extra_columns == "hold":
        raise NoLayout(f"the new column {name} is required, and a layout cannot change that")
    return column


def _in_todays_names(expression: str | None, today: Mapping[str, str]) -> str | None:
    """Only to tell that an expression has merely followed a rename. What is in single quotes is text."""
    return expression and re.sub(r"'[^']*'|\w+", lambda word: today.get(word[0], word[0]), expression)


def _still_needed(then: Reading, staying: Collection[str]) -> list[str]:
    """The removed columns that the file has, or that an expression may read."""
    needed: list[str] = []
    words: set[str] = set()
    for name, column in reversed(then.declared.items()):
        if name in staying or column.is_in_file or name in words:
            words.update(re.findall(r"\w+", (column.sql or "").lower()))
            needed.insert(0, name)
    return [name for name in needed if name not in staying]


def _unkept(then: Reading, name: str) -> Column:
    column, names = then.declared[name], _answers_to(then, name)
    headers = column.headers if names == then.names(name) else names
    return _with_century(column).model_copy(
        update={"keep": False, "was": None, "description": None, "headers": headers}
    )


def _in_order(wanted: Reading, order: list[str]) -> Reading:
    """Without a header, a new column would take the field of the next one. So it is not read from these files."""
    names, declared = list(wanted.columns), dict(wanted.declared)
    if [name for name in names if name in order] != order:
        raise NoLayout(_REORDERED)
    for name in set(names[: names.index(order[-1])]) - set(order):
        if wanted.is_required(name):
            raise NoLayout(_REORDERED)
        declared[name] = Column(**declared[name].model_dump(include=set(TABLE_OPTIONS)), sql="NULL")
    return replace(wanted, declared=declared)


def _column_changes(base: Mapping[str, Column], wanted: Mapping[str, Column]) -> dict[str, Changes]:
    """What holds for all columns of a pivot is said once."""
    by_declared: dict[str, dict[str, Changes]] = defaultdict(dict)
    for name, column in wanted.items():
        if name not in base:
            by_declared[name][name] = column.model_dump(mode="json", exclude_defaults=True)
            continue
        group = declared_name(name, base[name])
        by_declared[name if group in wanted else group][name] = _with_unset(_option_changes(base[name], column))
    changes: dict[str, Changes] = {}
    for group, members in by_declared.items():
        first, *others = members.values()
        changes |= {group: first} if all(other == first for other in others) else members
    return {name: options for name, options in changes.items() if options}


def _option_changes(base: Column, wanted: Column) -> dict[str, Any]:
    changes = _difference(base, wanted)
    if changes.get("sql"):  # A layout's `sql` takes the options of text away.
        kept = base.model_dump(include=set(KEPT_BY_SQL))
        return _difference(Column(**kept), wanted)
    if base.pivot and wanted.pivot and "pivot" in changes:
        changes["pivot"] = _difference(base.pivot, wanted.pivot)
    return changes


def _difference(base: Settings, wanted: Settings) -> dict[str, Any]:
    before = base.model_dump(mode="json")
    stated = wanted.model_dump(mode="json", exclude_defaults=True)
    after = wanted.model_dump(mode="json")
    return {name: stated.get(name, value) for name, value in after.items() if value != before[name]}


def _with_unset(changes: Mapping[str, Any]) -> Changes:
    unset = [name for name, value in changes.items() if value is None]
    return {name: value for name, value in changes.items() if value is not None} | ({UNSET: unset} if unset else {})
