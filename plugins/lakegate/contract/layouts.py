"""`layouts`: other ways in which the same table is written, until some day or by some senders."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from lakegate.contract.base import Names, Settings, TimeZone
from lakegate.contract.columns import Column, declared_name
from lakegate.contract.formats import TABLES, applying
from lakegate.contract.place import Sender, sender_key
from lakegate.contract.reading import Reading
from lakegate.contract.source import LANDING_SETTINGS, Source
from lakegate.contract.table import LINEAGE
from lakegate.contract.yaml_file import Model, reword
from lakegate.errors import SettingError
from lakegate.text import did_you_mean

UNSET = "unset"  # lists the settings that go back to their defaults
TABLE_OPTIONS = ("type", "required", "keep", "was", "description")  # of a column. They are the same for every file.
KEPT_BY_SQL = (*TABLE_OPTIONS, "max_length", "pattern")  # when a layout gives a column `sql`
_VALUES_NAMED = 5  # of each field, when a layout is described

Changes = dict[str, Any]


def _iso_day(value: Any) -> Any:
    """Pydantic would take 20250331 for a number of seconds."""
    if isinstance(value, str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        raise ValueError(f"'{value}' must be a date such as 2025-03-31")
    return value


def _type_alone(options: Any) -> Any:
    return {"type": options} if isinstance(options, str) else options


class Layout(Settings):
    until: Annotated[date | None, BeforeValidator(_iso_day)] = None  # its last day
    senders: dict[str, Names] = Field({}, alias="for")
    timezone: TimeZone | None = None  # of the times in its files
    source: Changes = {}
    columns: dict[str, Annotated[Changes, BeforeValidator(_type_alone)]] = {}

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not (self.until or self.senders):
            raise SettingError("needs `until` or `for`. What holds for every file belongs in the contract itself")
        return self

    def fits(self, sender: Sender, day: date) -> bool:
        return day <= (self.until or date.max) and all(
            sender_key(sender.get(field, "")) in keys for field, keys in self.sender_keys.items()
        )

    @cached_property
    def sender_keys(self) -> dict[str, frozenset[str]]:
        """A rebuild asks for each delivery, and a layout may list hundreds of senders."""
        return {field: frozenset(map(sender_key, values)) for field, values in self.senders.items()}

    @property
    def condition(self) -> str:
        """Such as `for site berlin, until 2025-03-31`. Unlike its position, that outlasts an edit of the list."""
        parts = []
        for field, values in self.senders.items():
            others = [f"{len(values) - _VALUES_NAMED:,} more"] if len(values) > _VALUES_NAMED else []
            parts.append(f"for {field} {' or '.join([*values[:_VALUES_NAMED], *others])}")
        return ", ".join([*parts, f"until {self.until}"] if self.until else parts)

    def apply(self, reading: Reading) -> Reading:
        with _within("source"):
            source = _changed_source(reading.source, self.source)
        with _within("columns"):
            columns = _changed_columns(reading.declared, self.columns)
        timezone = self.timezone or reading.timezone
        return replace(reading, source=source, declared=columns, timezone=timezone, layout=self.condition)


def check_layouts(layouts: Sequence[Layout], reading: Reading) -> None:
    source = reading.source
    for i, layout in enumerate(layouts):
        with _within("layouts", i):
            source.check_listed(layout.senders, "for")
            if not layout.until:  # A sender that has left is no longer expected, but its files may be read again.
                _check_expected(layout, source)
            if is_hidden(layout, layouts[:i], source):
                raise SettingError(
                    "can never apply: the first layout that fits a file is taken, and those above this one fit all "
                    "of its files. Put narrower layouts and earlier days first"
                )
            layout.apply(reading).check()


def _check_expected(layout: Layout, source: Source) -> None:
    for field, values in layout.senders.items():
        for i, value in enumerate(values):
            if source.unexpected({field: value}):
                raise SettingError(
                    f"source.expect does not list '{value}'.{did_you_mean(value, source.expect[field])} "
                    "For a sender that has left, give the layout an `until`",
                    *("for", field, i),
                )


@contextmanager
def _within(*setting: str | int) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise SettingError(str(error), *setting, *error.setting, line=error.line) from None


def is_hidden(layout: Layout, earlier: Sequence[Layout], source: Source) -> bool:
    """Tries its last day, with each sender that it fits. No layout lists the empty value, which stands for any."""
    day = layout.until or date.max
    rivals = [other for other in earlier if day <= (other.until or date.max)]
    choices = {}
    for field in {field for other in rivals for field in other.senders}:
        listed = [other.sender_keys.get(field, ()) for other in rivals]
        values = layout.senders.get(field) or source.expect.get(field) or ("",)
        # One value of each kind will do: those that the same layouts list fare alike.
        choices[field] = {tuple(sender_key(value) in keys for keys in listed): value for value in values}.values()
    senders = (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))
    return all(any(other.fits(sender, day) for other in rivals) for sender in senders)


def inherited(source: Changes, format_: str) -> Changes:
    """Those of the contract's settings that hold for a layout with this format.

    A table's encoding and decimal mark say nothing of the XML or JSON that another sender's program writes.
    """
    to_a_program = source.get("format", "csv") in TABLES and format_ not in TABLES
    kept = applying(source, format_)
    return {name: value for name, value in kept.items() if not (to_a_program and name in ("encoding", "decimal"))}


def _changed_source(source: Source, changes: Changes) -> Source:
    for setting in LANDING_SETTINGS:
        if setting in (*changes, *_unset(changes)):
            raise SettingError("a layout says how a file is read, and not where it lands", setting)
    if not changes:
        return source
    settings, format_ = source.model_dump(exclude_defaults=True), changes.get("format", source.format)
    if "format" in _unset(changes):
        format_ = Source.model_fields["format"].default
    return _changed(Source, inherited(settings, format_), changes)


def _changed_columns(columns: Mapping[str, Column], changes: Mapping[str, Changes]) -> dict[str, Column]:
    """A column that only the layout has is last in a file without a header, and above every `sql` of the contract."""
    changed, added = dict(columns), {}
    # What is said of one column of a pivot counts over what is said of all.
    for name in sorted(changes, key=columns.__contains__):
        with _within(name):
            pivoted = (own for own, column in columns.items() if declared_name(own, column) == name)
            meant = [name] if name in columns else list(pivoted)
            changed |= {own: _changed_column(changed[own], changes[name]) for own in meant}
            if not meant:
                added[name] = _added_column(name, changes[name], columns)
    if not added:
        return changed
    return {name: column for name, column in changed.items() if not column.sql} | added | changed


def _changed_column(column: Column, changes: Changes) -> Column:
    options = column.model_dump(exclude_defaults=True)
    if "sql" in changes:  # it is no longer text that some file spells
        options = {name: value for name, value in options.items() if name in KEPT_BY_SQL}
    if "from" in changes:
        options.pop("sql", None)
    if "format" in (*changes, *_unset(changes)) and "%y" not in str(changes.get("format")):
        options.pop("century_from", None)
    if "pivot" in options and isinstance(changes.get("pivot"), dict):
        changes = changes | {"pivot": options["pivot"] | changes["pivot"]}
    _check_same_table(column, changes)
    return _changed(Column, options, changes)


def _check_same_table(column: Column, changes: Changes) -> None:
    """This comes first, since with another type the column's other options may well be wrong too."""
    if isinstance(changes.get("pivot"), dict) and "values" in changes["pivot"]:
        raise SettingError("a layout cannot change which columns a pivot gives. Leave out `values`", "pivot")
    stated = {name: value for name, value in changes.items() if name in TABLE_OPTIONS}
    stated_column = _changed(Column, {"type": column.type}, stated)
    for name in TABLE_OPTIONS:
        if name in _unset(changes) or (name in stated and getattr(stated_column, name) != getattr(column, name)):
            raise SettingError(f"a layout cannot change a column's `{name}`: that is the table's, for every file", name)


def _added_column(name: str, options: Changes, columns: Mapping[str, Column]) -> Column:
    column = _changed(Column, {}, options) if "type" in options else None
    if column is None or column.keep or (column.pivot and column.pivot.values):
        raise SettingError(
            f"is not one of the columns.{did_you_mean(name, columns)} One that only this layout's files have needs "
            "its `type` and `keep: false`"
        )
    if not re.fullmatch(r"\w+", name) or name != name.lower() or name in LINEAGE:
        raise SettingError("needs a name of its own in lower-case letters, digits and underscores, with `from`")
    return column


def _unset(changes: Changes) -> list[str]:
    names = changes.get(UNSET, [])
    return [str(name) for name in names] if isinstance(names, list | tuple) else [str(names)]


def _changed(model: type[Model], settings: Changes, changes: Changes) -> Model:
    known = [field.alias or name for name, field in model.model_fields.items()]
    for name in _unset(changes):
        if name not in known:
            raise SettingError(f"'{name}' is no setting.{did_you_mean(name, known)}", UNSET)
    kept = {name: value for name, value in settings.items() if name not in _unset(changes)}
    try:
        return model.model_validate(kept | {name: value for name, value in changes.items() if name != UNSET})
    except ValidationError as error:
        raise reword(error.errors()[0], model) from None
