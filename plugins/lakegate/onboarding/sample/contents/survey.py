"""One pass over samples under given settings: what their columns hold, and the type that each should have."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from lakegate.contract.formats import FORMATS
from lakegate.contract.model import Contract
from lakegate.contract.reading import Reading
from lakegate.contract.yaml_file import Model
from lakegate.engines.duckdb import DuckDB
from lakegate.errors import UsageError
from lakegate.findings import Problem, merged
from lakegate.onboarding.sample.contents.column_types import Choice, choose
from lakegate.onboarding.sample.contents.columns import Columns
from lakegate.onboarding.sample.contents.evidence import DECIMAL, ColumnEvidence, gather
from lakegate.pipeline.feed import Progress
from lakegate.readers.batch import TextBatch, in_groups
from lakegate.readers.read import read_texts
from lakegate.staging.checks.column import column_checks

_SHARED_BYTES, _SHARED_ROWS = 4 << 20, 60_000


@dataclass
class Surveyed:
    parts: dict[str, list[str]]  # the table's columns for each drafted one: a pivot has several
    evidence: dict[str, ColumnEvidence]
    choices: dict[str, Choice] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    rows: int = 0
    delimiter: str | None = None

    def numbers(self) -> set[str]:
        return {name for name, choice in self.choices.items() if choice.is_number}

    def drafted(self, table_columns: Set[str | None]) -> list[str]:
        """Gives the drafted columns that these come from."""
        return [name for name, parts in self.parts.items() if not table_columns.isdisjoint(parts)]


def survey(
    engine: DuckDB,
    paths: Sequence[Path],
    source: dict[str, Any],
    columns: Columns,
    progress: Progress,
    *,
    either_mark: bool = False,
    only: Set[str] | None = None,
) -> Surveyed:
    """With `either_mark`, 1,234 is a number although its mark is not known. That finds the columns of numbers.

    With `only`, no other columns get evidence.
    """
    declared = {name: {"type": "string"} | options for name, options in columns.options.items()}
    if source.get("decimal") == "," and FORMATS[source.get("format", "csv")].stores_numbers:
        # A reader spells a real 1.125 with the declared comma only for a column of numbers.
        for name in survey(engine, paths, source | {"decimal": None}, columns, progress, only=only).numbers():
            declared[name]["type"] = DECIMAL.type
    contract = trial_contract(source, declared)
    what = paths[0].name if len(paths) == 1 else f"{len(paths):,} files"
    advance = progress(f"Reading {what}", sum(path.stat().st_size for path in paths))
    # The columns of a pivot share one type.
    by_field = {options.get("from", name): name for name, options in columns.options.items()}
    parts = defaultdict(list)
    for name, column in contract.columns.items():
        parts[by_field[(column.headers or [name])[0]]].append(name)

    check = next(iter(column_checks(contract.reading).values()))
    found = Surveyed(parts, evidence={name: ColumnEvidence() for name in columns.options})
    if either_mark:
        check = replace(check, undecided=frozenset())

    wanted = {name: own for name, own in parts.items() if only is None or name in only}

    def tables() -> Iterator[pa.Table]:
        for batch in _batches(paths, contract.reading, advance):
            found.rows += batch.rows
            found.delimiter = found.delimiter or batch.delimiter
            found.problems = merged([*found.problems, *batch.problems])
            if cells := _without_headers(batch, columns):
                yield cells.select(list(contract.columns))

    for cells in tables() if len(paths) == 1 else _joined(tables()):
        chunks = {name: [c for part in own for c in cells[part].chunks] for name, own in wanted.items()}
        gather(engine, check, {found.evidence[name]: pa.concat_arrays(own) for name, own in chunks.items()})
    for name in columns.options:
        found.choices[name] = choose(name, found.evidence[name], columns.stored_types.get(name))
    return found


def _batches(paths: Sequence[Path], reading: Reading, advance: Callable[[int], None]) -> Iterator[TextBatch]:
    for stream, batches in read_texts(((path.open("rb"), path.name) for path in paths), reading):
        position = 0
        with stream:
            for batch in batches:
                yield batch
                advance(stream.tell() - position)
                position = stream.tell()


def _joined(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Small files share a batch, since each batch costs a query for each type."""
    groups = in_groups(tables, lambda table: (table.nbytes, len(table)), _SHARED_BYTES, _SHARED_ROWS)
    return map(pa.concat_tables, groups)


def _without_headers(batch: TextBatch, columns: Columns) -> pa.Table | None:
    """The reader reports a second header, but leaves it among rows of text, where it would rule out every type."""
    if batch.cells is None or not (batch.problems and columns.header):
        return batch.cells
    named = (pc.equal(pc.utf8_trim_whitespace(batch.cells[name]), cell) for name, cell in columns.header.items())
    return batch.cells.filter(pc.invert(pc.fill_null(reduce(pc.and_, named), False)))


def trial_contract(source: dict[str, Any], columns: dict[str, Any]) -> Contract:
    return validated(Contract, {"table": "draft.draft", "source": source, "columns": columns})


def validated(model: type[Model], settings: dict[str, Any]) -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        first: Any = error.errors()[0]
        cause: object = first.get("ctx", {}).get("error")
        setting = ".".join(map(str, [*first["loc"], *getattr(cause, "setting", ())]))
        raise UsageError(f"{setting}: {cause or first['msg']}") from None
