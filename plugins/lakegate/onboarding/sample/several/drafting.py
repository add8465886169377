"""Drafts the one contract that several samples pass.

Their paths give each a sender and a date. They are then sorted by header, their columns are matched and given types,
the ways in which they are written become layouts, and each is tried under the draft.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

from lakegate.contract.formats import applying
from lakegate.contract.model import Contract
from lakegate.contract.place import Sender
from lakegate.engines.duckdb import DuckDB
from lakegate.errors import UsageError
from lakegate.onboarding.draft import Draft, column_name
from lakegate.onboarding.sample.contents.column_types import names_a_row
from lakegate.onboarding.sample.contents.survey import validated
from lakegate.onboarding.sample.inferred import DECIMAL_COMMA, Inferred, new_draft, remarks
from lakegate.onboarding.sample.paths.listing import Listing
from lakegate.onboarding.sample.paths.pattern import DraftedPath, draft_path
from lakegate.onboarding.sample.paths.words import is_revision, tokens
from lakegate.onboarding.sample.several.encodings import UTF_8, Encodings
from lakegate.onboarding.sample.several.habits import orders_giving, spells
from lakegate.onboarding.sample.several.layouts import Writing, draft_layouts
from lakegate.onboarding.sample.several.matching import Family, SharedColumn, families
from lakegate.onboarding.sample.several.samples import SampleFile, some, some_files
from lakegate.onboarding.sample.several.settling import Need, Settled, describe, settle
from lakegate.onboarding.sample.several.shared_types import Types, choose_types
from lakegate.onboarding.sample.several.sorting import Settings, Sorter
from lakegate.onboarding.sample.several.trial import try_draft
from lakegate.pipeline.feed import Progress
from lakegate.problems import Code

# The settings of `source` in which files may differ, apart from the decimal mark
_DEFAULTS = {"format": "csv", "encoding": UTF_8, "record": None, "header": True}
_NOT_UTF_8 = (
    "An encoding is never detected. Give that of the files which are not UTF-8 with --encoding NAME, "
    "or for each sender with --encoding SENDER=NAME."
)
_KEYS_TRIED = 3


def infer_from_several(
    engine: DuckDB, listing: Listing, declared: Settings, encodings: Encodings, progress: Progress
) -> Inferred:
    notes = [f"Passed over {what}: {some(map(listing.name, paths))}." for what, paths in listing.others.items()]
    if not listing.files:
        raise UsageError(" ".join([f"{listing.root} has no file of data.", *notes]))
    names = list(map(listing.name, listing.files))
    path = draft_path(names)
    files = [
        SampleFile(file, name, *place) for file, name, place in zip(listing.files, names, path.places, strict=True)
    ]
    encodings.check_senders(files)

    sorter = Sorter(engine, declared, encodings, progress)
    groups = sorter.sort(files)
    problems = {file.path: found for file, found in sorter.unreadable.items()}
    if any(problem.code is Code.WRONG_ENCODING for found in problems.values() for problem in found):
        notes.append(_NOT_UTF_8)
    # The newest header, or else the commonest, gives the columns their names and order.
    groups.sort(key=lambda group: (max(f.day or date.min for f in group.files), len(group.files)), reverse=True)
    related = families(groups)
    if len(related) != 1:
        differences = ["The files have different columns:", *(f"  {family.describe()}" for family in related)]
        return Inferred(None, problems, notes, differences if related else [])

    (family,) = related
    needs = _source_needs(family)
    settled = {setting: found for setting, own in needs.items() if (found := settle(own, _DEFAULTS[setting]))}
    if differences := [
        f"source.{setting} follows neither the sender nor the date: {describe(own)}."
        for setting, own in needs.items()
        if setting not in settled
    ]:
        return Inferred(None, problems, notes, differences)

    types = choose_types(family, declared.get("decimal"))
    feed = _Feed(listing, path, family, types, settled, declared)
    draft = feed.draft()
    trial = try_draft(engine, validated(Contract, draft.settings), files, feed.folder, feed.keys(), progress)
    if trial.key:
        draft.suggestions["key"] = list(trial.key)
        draft.comments["key"] = "no two rows of these files share it"
    # What kept a file from being read says more than what the draft then makes of it.
    problems = {f.path: problems.get(f.path, found.problems) for f, found in trial.findings.items() if found.problems}
    headless = some_files(file for group in groups if "source.header" in group.shape.comments for file in group.files)
    notes += [*feed.notes(), *remarks([group.shape for group in groups], f"There is no header in {headless}")]
    return Inferred(draft, problems, notes)


def _source_needs(family: Family) -> dict[str, list[Need]]:
    needs: dict[str, list[Need]] = {setting: [] for setting in _DEFAULTS}
    for group in family.groups:
        for setting, value in applying(_DEFAULTS, group.shape.format).items():
            own = (group.shape.source.get(setting, value),)
            needs[setting] += [Need(file, file.encodings if setting == "encoding" else own) for file in group.files]
    return needs


class _Feed:
    """Puts together what the steps have found."""

    def __init__(
        self,
        listing: Listing,
        path: DraftedPath,
        family: Family,
        types: Types,
        settled: dict[str, Settled],
        declared: Settings,
    ) -> None:
        self._listing, self._path, self._family, self._types, self._declared = listing, path, family, types, declared
        self._settled = settled | ({"decimal": types.decimal} if types.decimal else {})
        self._files = sorted((file for group in family.groups for file in group.files), key=lambda file: file.name)
        self._origins = {
            format_: {column.name: column.origin(format_) for column in family.columns}
            for format_ in {file.format for file in self._files}
        }
        self.name = column_name(path.subject or listing.root.name, ())
        self.folder = f"raw/{self.name}/" if listing.landed_in is None else listing.landed_in
        self._holders: dict[str, str] = {}  # the column that has each field of the path, and its date
        self._path_columns: dict[str, Settings] = {}
        for field in [*path.values, *(["date"] if path.places[0].business_date else [])]:
            self._holders[field] = self._column_with(field) or self._add_path_column(field)

    def _column_with(self, field: str) -> str | None:
        def has_it(name: str, file: SampleFile) -> bool:
            value = file.only_values.get(name, "")
            return bool(orders_giving(value, file.day)) if field == "date" else spells(value, file.sender[field])

        filled = [file for file in self._files if file.rows]
        fitting = (name for name, choice in self._types.choices.items() if field != "date" or choice.type == "date")
        return next((name for name in fitting if filled and all(has_it(name, file) for file in filled)), None)

    def _add_path_column(self, field: str) -> str:
        """A sender is a name, so it is a string even if it has only digits."""
        taken = {*self._types.choices, *self._path_columns}
        name = "business_date" if field == "date" else field
        name = column_name(f"path_{name}" if name in taken else name, taken)
        self._path_columns[name] = {"type": "date" if field == "date" else "string", "from": f"{{{field}}}"}
        return name

    def _writing(self, sender: Sender, day: date | None) -> Writing:
        values = {setting: settled.value(sender, day) for setting, settled in self._settled.items()}
        source = {name: value for name, value in values.items() if value != _DEFAULTS.get(name)} | self._declared
        if any("extra_columns" in group.shape.source for group in self._family.groups):
            source.setdefault("extra_columns", "ignore")
        columns = {}
        for name, origin in self._origins.get(values["format"], next(iter(self._origins.values()))).items():
            formats = self._types.formats.get(name)
            format_ = formats.value(sender, day) if formats else self._types.choices[name].format
            columns[name] = ({"format": format_} if format_ else {}) | origin
        return Writing(applying(source, values["format"]), columns)

    def draft(self) -> Draft:
        types, path, files = self._types, self._path, self._files
        base, layouts = draft_layouts(files, [*self._settled.values(), *types.formats.values()], self._writing)
        columns = {c.name: self._options(c, base.columns[c.name]) for c in self._family.columns} | self._path_columns
        comments = {column.name: self._comments(column) for column in self._family.columns}
        expect = {"expect": path.values} if path.needs_expect else {}
        source = {"path": self.folder + path.pattern} | expect | base.source
        heading = [
            f"A draft from {len(files):,} file{'s' * (len(files) > 1)} (rows: {sum(file.rows for file in files):,}). "
            f"Save it as include/feeds/{self.name}.yaml.",
            "Samples cannot show what must always hold. Add `required`, `key`, `mode` and `rules` where they apply.",
            *self._doubts(),
        ]
        draft = new_draft(self.name, heading, [group.shape for group in self._family.groups], source, columns, comments)
        if base.source.get("decimal") == ",":
            draft.comments["source.decimal"] = DECIMAL_COMMA
        if base.source.get("header", True):
            draft.comments.pop("source.header", None)
        if layouts:
            draft.settings["layouts"] = [layout.settings for layout in layouts]
            draft.comments.update({f"layouts.{i}": layout.comment for i, layout in enumerate(layouts)})
        self._suggest(draft)
        return draft

    def _options(self, column: SharedColumn, written: Settings) -> dict[str, Any]:
        options = [group.shape.columns.options[own] for group, own in column.own_names.items()]
        absent = len(options) < len(self._family.groups) or any("may_be_absent" in own for own in options)
        return {"type": self._types.choices[column.name].type} | written | ({"may_be_absent": True} if absent else {})

    def _comments(self, column: SharedColumn) -> list[str]:
        without = [file for group in self._family.groups if group not in column.own_names for file in group.files]
        return [
            self._types.emptiness[column.name],
            f"not in {some_files(without)}" if without else "",
            *(f"the same as {{{field}}}" for field, name in self._holders.items() if name == column.name),
            self._types.choices[column.name].doubt,
            *column.remarks,
        ]

    def _suggest(self, draft: Draft) -> None:
        if self._path.needs_expect:
            draft.comments["source.expect"] = "Without it, some names could be split in two ways. List every sender."
        elif self._path.values:
            draft.suggestions["source.expect"] = self._path.values
            draft.comments["source.expect"] = "reports a sender that is missing, and holds one that is unknown"
        if marker := self._listing.marker(self._path.places):
            draft.suggestions["source.done"] = marker
            draft.comments["source.done"] = "waits for this marker, and loads the files before it as one delivery"

    def keys(self) -> list[list[str]]:
        """Those worth trying: a column with the name of an id, alone and with the sender and date."""
        ids = [
            column.name
            for column in self._family.columns
            if names_a_row(column.name)
            and self._types.emptiness[column.name] == "never empty"
            and not self._options(column, {}).get("may_be_absent")
            and not any("pivot" in origins[column.name] for origins in self._origins.values())
            and column.name not in self._holders.values()
        ]
        place = list(self._holders.values())
        senders = [name for field, name in self._holders.items() if field != "date"]
        keys = dict.fromkeys((*start, name) for name in ids[:_KEYS_TRIED] for start in ([], senders, place))
        return list(map(list, keys))

    def _doubts(self) -> list[str]:
        return [*self._path.notes, *self._types.notes, *self._revisions(), *self._unknown_orders()]

    def _revisions(self) -> Iterator[str]:
        by_place = defaultdict(list)
        for file in self._files:
            by_place[file.who, file.day].append(file)
        for (_, day), own in by_place.items():
            words = [set(tokens(file.name)) for file in own]
            if day and any(map(is_revision, words[0].union(*words) - words[0].intersection(*words))):
                yield (
                    f"{some_files(own)} look like revisions of one file, and this draft loads them all. For the last "
                    "to count, set `mode: replace_date` and `on_change: replace`."
                )
                return

    def _unknown_orders(self) -> Iterator[str]:
        groups = self._family.groups
        headless = [file for group in groups if not group.shape.source.get("header", True) for file in group.files]
        orders = {tuple(group.names.values()) for group in groups}
        if headless and len(orders) > 1:
            taken = ", ".join(column.name for column in self._family.columns)
            yield f"The headers differ in order, and {some_files(headless)} has none. Check that it has {taken}."

    def notes(self) -> list[str]:
        notes = self._doubts()
        notes += [f"{column.name}: {remark}." for column in self._family.columns for remark in column.remarks]
        others = (self._listing.name(path) for paths in self._listing.others.values() for path in paths)
        if matching := some(filter(self._path.matches, others)):
            notes.append(f"source.path also matches {matching}. Keep such files out of the landing area, or narrow it.")
        return notes
