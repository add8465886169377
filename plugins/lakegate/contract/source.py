"""`source`: where a feed's files land, and what they cannot say about themselves."""

import re
from functools import cached_property
from itertools import product
from math import prod
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from lakegate.contract.base import Names, Settings, accepted_by
from lakegate.contract.formats import FORMATS, formats_with
from lakegate.contract.path_pattern import PathPattern
from lakegate.contract.place import Place, Sender, sender_key, sender_options
from lakegate.errors import SettingError, UsageError

USUAL_QUOTE, NO_QUOTE = '"', "none"
MAX_EXPECTED = 100_000
LANDING_SETTINGS = ("path", "ignore", "done", "expect")  # They find files. The others say how to read one.


def _check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding '{encoding}'. Use a name such as utf-8, cp932 or cp1252") from None


def _mark(value: str, keyword: str = "tab") -> str:
    value = {"tab": "\t", "\\t": "\t"}.get(value, value)
    if len(value) != 1 or not value.isascii() or value.isalnum() or value in "\r\n\0":
        raise ValueError(f"must be one ASCII punctuation character or '{keyword}', not '{value}'")
    return value


def _quote(value: str) -> str:
    return value if value == NO_QUOTE else _mark(value, NO_QUOTE)


def _patterns(entries: tuple[str, ...]) -> tuple[str, ...]:
    for entry in entries:
        try:
            PathPattern(entry.strip("/"))
        except ValueError:
            raise ValueError(
                f"'{entry}' must be a name or a path, such as *.pdf or old/, "
                "with `*`, `**` and {date:%Y%m%d} as in source.path"
            ) from None
    return entries


def _element(name: str) -> str:
    if not re.fullmatch(r"(?:[\w.-]+:)?[\w.-]+", name):
        raise ValueError(f"must be an element's name, without brackets or a path, not '{name}'")
    return name


class Source(Settings):
    path: Annotated[str, accepted_by(PathPattern)]
    # Files in the feed's folder that match these patterns are not reported as unclaimed.
    ignore: Annotated[Names, AfterValidator(_patterns)] = ()
    format: Literal[*FORMATS] = "csv"  # type: ignore[valid-type]
    encoding: Annotated[str, accepted_by(_check_encoding)] = "utf-8"
    header: bool = True
    delimiter: Annotated[str, AfterValidator(_mark)] | None = None
    quote: Annotated[str, AfterValidator(_quote)] | None = None  # Setting it turns off the check for stray quotes.
    decimal: Literal[".", ","] | None = None
    null_values: Names = ()
    footer_rows: Annotated[int, Field(ge=0, le=100)] = 0
    sheet: str | None = None
    record: Annotated[str, AfterValidator(_element)] | None = None
    extra_columns: Literal["hold", "ignore"] = "hold"
    done: str | None = None
    expect: dict[str, Names] = {}  # the values of some or all of the path's fields

    @cached_property
    def pattern(self) -> PathPattern:
        return PathPattern(self.path, self.expect)

    def place(self, path: str) -> Place:
        """The sender and business date of a file. All that compares deliveries, or misses one, goes by this."""
        sender, day = self.pattern.places(path)[0]
        return Place(self.spelled(sender), day)

    def spelled(self, sender: Sender) -> Sender:
        """The sender in the letter case of `expect`, as far as that lists it."""
        return {field: self._spellings.get((field, sender_key(value)), value) for field, value in sender.items()}

    def given_sender(self, given: Sender, *, whole: bool = True) -> Sender:
        """One that a person gave, in the order of the path's fields."""
        fields = self.pattern.fields
        if given.keys() - set(fields) or (given and whole and len(given) < len(fields)):
            raise UsageError(f"give {sender_options(fields)}" if fields else "this feed's source.path has no fields")
        if any(not value or "/" in value for value in given.values()):
            raise UsageError("a sender's name is text without /")
        return {field: given[field] for field in fields if field in given}

    def unexpected(self, sender: Sender) -> Sender:
        """Those of its fields whose values `expect` does not list."""
        listed = {field: value for field, value in sender.items() if field in self.expect}
        return {field: value for field, value in listed.items() if (field, sender_key(value)) not in self._spellings}

    @cached_property
    def expected_senders(self) -> list[Sender]:
        """Every combination of the values in `expect`. A field that it leaves out may have any value."""
        fields = [field for field in self.pattern.fields if field in self.expect]
        combinations = product(*(self.expect[field] for field in fields)) if fields else ()
        return [dict(zip(fields, values, strict=True)) for values in combinations]

    @cached_property
    def _spellings(self) -> dict[tuple[str, str], str]:
        return {(field, sender_key(value)): value for field, values in self.expect.items() for value in values}

    def check_listed(self, listed: dict[str, tuple[str, ...]], *setting: str | int) -> None:
        """Raises unless a path could have each of these values in its field."""
        for field, values in listed.items():
            if field not in self.pattern.fields:
                fields = ", ".join(f"{{{name}}}" for name in self.pattern.fields) or "none besides {date}"
                raise SettingError(f"source.path has no field {{{field}}}. Its fields are {fields}", *setting, field)
            if not values:
                raise SettingError("lists no value", *setting, field)
            seen = set()
            for i, value in enumerate(values):
                if not value or "/" in value:
                    raise SettingError(f"no path has '{value}' here: a field is text without /", *setting, field, i)
                if sender_key(value) in seen:
                    raise SettingError(f"'{value}' is listed twice. Letter case does not count", *setting, field, i)
                seen.add(sender_key(value))

    @model_validator(mode="after")
    def _expects_fields_of_the_path(self) -> Self:
        self.check_listed(self.expect, "expect")
        if prod(map(len, self.expect.values())) > MAX_EXPECTED:
            raise SettingError(f"its values combine to more than {MAX_EXPECTED:,} senders, the limit", "expect")
        return self

    @model_validator(mode="after")
    def _settings_fit_the_format(self) -> Self:
        for setting, field in Source.model_fields.items():
            formats, value = formats_with(setting), getattr(self, setting)
            # Contracts of every format were stored with the usual quote.
            is_set = value != field.default and (setting, value) != ("quote", USUAL_QUOTE)
            if formats and is_set and self.format not in formats:
                message = f"applies to {' and '.join(formats)} files, and source.format is {self.format}"
                raise SettingError(message, setting)
        if self.format == "xml" and not self.record:
            raise SettingError("xml needs source.record, the name of the element that is one row", "format")
        return self

    @model_validator(mode="after")
    def _marker_is_a_name(self) -> Self:
        if self.done is None:
            return self
        if not self.pattern.dated:
            raise SettingError("needs {date} in the path, which says what files belong together", "done")
        try:
            if "/" in self.done or "*" in self.done:
                raise ValueError("must be a file's name, such as _SUCCESS or sales_{date:%Y%m%d}.done")
            if unknown := set(PathPattern(self.done).fields) - set(self.pattern.fields):
                raise ValueError(f"source.path has no field {{{min(unknown)}}}")
        except ValueError as error:
            raise SettingError(str(error), "done") from None
        return self

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if (self.quote or USUAL_QUOTE) == (self.delimiter or ","):
            raise SettingError("the quote and the delimiter must differ", "quote")
        return self
