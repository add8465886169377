"""Chooses each column's type from all the samples, with the decimal mark and date format of each."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from lakegate.contract.formats import TABLES
from lakegate.onboarding.sample.contents.column_types import MIXED_MARKS, UNDECIDED, Choice, choose
from lakegate.onboarding.sample.contents.evidence import LONG, Candidate, ColumnEvidence, combined
from lakegate.onboarding.sample.contents.survey import survey
from lakegate.onboarding.sample.several.habits import PADDING, note_habits, orders_giving
from lakegate.onboarding.sample.several.matching import Family, SharedColumn
from lakegate.onboarding.sample.several.samples import SampleFile, some_files
from lakegate.onboarding.sample.several.settling import Need, Settled, describe, settle
from lakegate.onboarding.sample.several.sorting import Group
from lakegate.staging.checks.steps import Convention

_MARKS = {Convention.DECIMAL_POINT: ".", Convention.DECIMAL_COMMA: ","}
_LONE = {Convention.LONE_POINT, Convention.LONE_COMMA}


@dataclass
class Types:
    choices: dict[str, Choice] = field(default_factory=dict)
    emptiness: dict[str, str] = field(default_factory=dict)
    decimal: Settled | None = None  # None if the contract need not or cannot say it
    formats: dict[str, Settled] = field(default_factory=dict)  # of the columns of dates and times
    notes: list[str] = field(default_factory=list)


Parts = list[tuple[list[SampleFile], ColumnEvidence]]  # of a column, in each sort of files that write it alike


def choose_types(family: Family, declared_mark: str | None) -> Types:
    files = [file for group in family.groups for file in group.files]
    first_look = {column.name: combined(column.evidence) for column in family.columns}
    for evidence in first_look.values():
        evidence.signs.difference_update(PADDING)
    numbers = {c.name for c in family.columns if choose(c.name, first_look[c.name], _stored_type(c)).is_number}
    for group in family.groups:
        note_habits(group, numbers)

    types = Types()
    whole = {name for name in numbers if LONG in first_look[name].candidates}
    marks = {} if declared_mark else _decide_marks(files, numbers, whole, types)
    sorts = {group: _survey_sorts(group, marks, numbers) for group in family.groups}
    for column in family.columns:
        name = column.name
        parts = [part for group, own in column.own_names.items() for part in sorts[group][own]]
        evidence = combined([part for _, part in parts])
        if not _pads_unevenly(files, name):
            evidence.signs.difference_update(PADDING)
        types.emptiness[name] = evidence.emptiness
        if name not in types.choices:
            choice = _choose(column, evidence, [pair for pair in parts if pair[1].examples], types)
            types.choices[name] = UNDECIDED if choice.is_number and name not in numbers else choice
    return types


def _stored_type(column: SharedColumn) -> pa.DataType | None:
    kinds = {group.shape.columns.stored_types.get(own) for group, own in column.own_names.items()}
    return kinds.pop() if len(kinds) == 1 else None


def _pads_unevenly(files: Sequence[SampleFile], name: str) -> bool:
    senders = [{file.who for file in files if (name, sign) in file.signs} for sign in PADDING]
    return bool(senders[0] & senders[1])


def _decide_marks(
    files: Sequence[SampleFile], numbers: set[str], whole: set[str], types: Types
) -> dict[SampleFile, str]:
    """Gives the decimal mark of each file that it matters to. Columns for which it stays open become text."""
    for file in files:
        if len(_marks_shown(file, numbers)) > 1:
            for name in numbers & file.conventions.keys():
                if Convention.DECIMAL_COMMA in file.conventions[name]:
                    types.choices[name] = MIXED_MARKS
                elif Convention.DECIMAL_POINT not in file.conventions[name]:
                    types.choices[name] = UNDECIDED
    while True:
        typed = numbers - types.choices.keys()
        with_commas = {file.look for file in files if "," in _marks_shown(file, typed)}
        needs = [need for file in files if (need := _mark_needed(file, typed, whole, file.look in with_commas))]
        settled = settle(needs)
        unsettled = settled.unsettled if settled else [need.file for need in needs if need.in_doubt]
        if not unsettled:
            break
        for name in typed:
            if own := [file for file in unsettled if file.conventions.get(name)]:
                types.choices[name] = Choice("string", f"in {some_files(own)}, {UNDECIDED.doubt}")
                types.notes.append(f"{name} is a string: {types.choices[name].doubt}.")
    if not settled:  # A load finds each file's own.
        return {need.file: need.values[0] for need in needs}
    if "," in settled.values or any(need.in_doubt for need in needs):
        types.decimal = settled
    if settled.presumed:
        types.notes.append(_presumed("The decimal mark", settled))
    return {need.file: settled.value(need.file.sender, need.file.day) for need in needs}


def _marks_shown(file: SampleFile, numbers: set[str]) -> set[str]:
    seen = [own for name, own in file.conventions.items() if name in numbers]
    return {mark for convention, mark in _MARKS.items() if any(convention in own for own in seen)}


def _mark_needed(file: SampleFile, numbers: set[str], whole: set[str], others_have_commas: bool) -> Need | None:
    if shown := _marks_shown(file, numbers):
        return Need(file, tuple(shown))
    lone = {name: own for name, own in file.conventions.items() if name in numbers and own & _LONE}
    if not lone:
        return None
    # What a load presumes, in XML, JSON and Parquet and where commas separate the fields
    presumed = all(
        own == {Convention.LONE_COMMA if name in whole and file.format in TABLES else Convention.LONE_POINT}
        for name, own in lone.items()
    )
    if presumed and (file.format not in TABLES or file.delimiter == ",") and not others_have_commas:
        return Need(file, (".",))
    return Need(file, (".", ","), in_doubt=True)


def _presumed(what: str, settled: Settled) -> str:
    return f"{what} of {some_files(settled.presumed)} is taken from other senders' files, since these do not show it."


def _survey_sorts(group: Group, marks: dict[SampleFile, str], numbers: set[str]) -> dict[str, Parts]:
    """Reads those columns again that the files write in several ways, or with a decimal comma."""
    shape = group.shape
    alike: dict[tuple[str | None, Hashable], list[SampleFile]] = defaultdict(list)
    usual = next((marks[file] for file in group.files if file in marks), shape.source.get("decimal"))
    for file in group.files:
        alike[marks.get(file, usual), frozenset(file.date_styles.items())].append(file)
    has_commas = any(marks.get(file) == "," for file in group.files)
    again = {
        own
        for own, name in group.names.items()
        if (has_commas and name in numbers) or len({file.date_styles.get(name) for file in group.files}) > 1
    }
    parts = {own: [] if own in again else [(group.files, shape.found.evidence[own])] for own in group.names}
    for (mark, _), files in alike.items() if again else ():
        paths, source = [file.path for file in files], shape.source | {"decimal": mark}
        found = survey(shape.engine, paths, source, shape.columns, shape.progress, only=again)
        for own in again:
            parts[own].append((files, found.evidence[own]))
    return parts


def _choose(column: SharedColumn, evidence: ColumnEvidence, parts: Parts, types: Types) -> Choice:
    name = column.name
    formats = [tuple(one.format for one in part.candidates if one.type == "timestamp") for _, part in parts]
    if not all(formats) or not any(name in file.date_styles for files, _ in parts for file in files):
        choice = choose(name, evidence, _stored_type(column))
        odd = [file for files, part in parts if not part.candidates for file in files]
        if odd and not choice.doubt and any(part.candidates for _, part in parts):
            return Choice("string", f"text because of {some_files(odd)}")
        return choice

    sorts = zip((files for files, _ in parts), formats, strict=True)
    needs = [_format_needed(file, name, own) for files, own in sorts for file in files if name in file.filled]
    if all(len(need.values) > 1 for need in needs) and evidence.candidates:
        return choose(name, evidence, _stored_type(column))
    settled = settle(needs)
    if not settled:
        doubt = f"its dates follow neither the sender nor the day: {describe(needs, 'year first')}"
    elif settled.unsettled:
        doubt = f"day or month first? Nothing settles it for {some_files(settled.unsettled)}"
    else:
        if settled.presumed:
            types.notes.append(_presumed(f"In {name}, the order of day and month", settled))
        evidence.candidates = [Candidate("timestamp", needs[0].values[0])]
        choice = choose(name, evidence, None)
        if choice.type != "string":
            types.formats[name] = settled
        return choice._replace(format=None)
    types.notes.append(f"{name} is a string: {doubt}.")
    return Choice("string", doubt)


def _format_needed(file: SampleFile, name: str, formats: tuple[str | None, ...]) -> Need:
    """A column that repeats the date of the file's name shows its order by that."""
    if len(formats) == 1 or None in formats:  # 01/01/2025 needs no order
        return Need(file, formats)
    starts = tuple(orders_giving(file.only_values.get(name, ""), file.day))
    named = tuple(format_ for format_ in formats if format_ and format_.startswith(starts))
    return Need(file, named) if len(named) == 1 else Need(file, formats, in_doubt=True)
