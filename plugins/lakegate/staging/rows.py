"""Gives a batch of a file's text all its typed columns: those of its cells, of its path, and of its `sql`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import pyarrow as pa

from lakegate.contract.reading import Reading
from lakegate.engines.engine import Connection, Engine
from lakegate.staging.cells import TypedBatch, type_batch
from lakegate.staging.checks.column import Checks
from lakegate.staging.derived.compile import Derivation, derivations
from lakegate.staging.derived.evaluate import Failure, derive, tally_failures
from lakegate.staging.inputs import FILE, Input
from lakegate.staging.path_columns import NO_PATH_VALUES, PathValues, path_columns, read_paths
from lakegate.staging.tally import Tallies


@dataclass(frozen=True)
class RowTyper:
    """What is worked out once for some inputs, and sent to every task. An input's number is its position."""

    readings: Sequence[Reading]
    derivations: Sequence[Sequence[Derivation]]
    paths: PathValues

    @classmethod
    def of(cls, engine: Engine, inputs: Sequence[Input]) -> Self:
        readings = {id(file.reading): file.reading for file in inputs}  # by identity, since they cannot be hashed
        derived = {identity: derivations(reading) for identity, reading in readings.items()}
        paths = NO_PATH_VALUES
        if any(map(path_columns, readings.values())):
            (paths,) = engine.run([partial(read_paths, inputs)])
        return cls([file.reading for file in inputs], [derived[id(file.reading)] for file in inputs], paths)

    def typed(self, connection: Connection, cells: pa.Table, checks: Checks) -> tuple[TypedBatch, list[Failure]]:
        """The cells are of inputs with one reading. The failures are those of derived columns, and are tallied too."""
        number = cells[FILE][0].as_py()
        reading = self.readings[number]
        key_cells = tuple(part for part in reading.key if part in reading.columns)
        batch = type_batch(connection, cells, checks, key_cells)
        batch.values |= self.paths.columns(reading, cells[FILE])
        failures = derive(connection, batch, self.derivations[number])
        tally_failures(connection, batch, failures, key_cells)
        batch.complete_keys(reading.key)
        return batch, failures

    def finish(self, tallies: Tallies) -> None:
        """Adds the problems of the paths, and drops those that only follow from a column which could not be read."""
        tallies.add_checked(self.paths.tallies)
        for number, tally in tallies.items():
            unread = tally.unread | self.paths.unread(number)
            following: set[str] = set()
            for derivation in self.derivations[number] if unread else ():
                if not (unread | following).isdisjoint(derivation.reads):
                    following.add(derivation.name)
            tally.drop_problems(following)
