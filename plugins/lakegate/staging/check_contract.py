"""Finds the mistakes in a contract's columns that only staging's libraries can find, in every layout."""

import duckdb
import pyarrow as pa

from lakegate.contract.model import Contract
from lakegate.contract.reading import Reading
from lakegate.engines.duckdb import OFFLINE
from lakegate.errors import SettingError
from lakegate.readers.batch import LINE, ROW
from lakegate.staging.cells import TypedBatch
from lakegate.staging.checks.column import check_patterns
from lakegate.staging.derived.compile import derivations
from lakegate.staging.derived.evaluate import derive, tally_failures
from lakegate.staging.inputs import FILE


def check_columns(contract: Contract) -> None:
    _check_reading(contract.reading)
    for i, reading in enumerate(contract.layout_readings):
        try:
            _check_reading(reading)
        except SettingError as error:
            raise SettingError(str(error), "layouts", i, *error.setting) from None


def _check_reading(reading: Reading) -> None:
    check_patterns(reading)
    if not (constants := [derivation for derivation in derivations(reading) if not derivation.reads]):
        return
    batch = TypedBatch(pa.table({FILE: [0], ROW: [1], LINE: [1]}))
    with duckdb.connect(config=OFFLINE) as connection:
        tally_failures(connection, batch, derive(connection, batch, constants), ())
    for problem in batch.tallies[0].problems.values():
        sample = problem.samples[0]
        fault = sample.note or f"{'NULL' if sample.value is None else repr(sample.value)}: {problem.message}"
        raise SettingError(f"would hold every file. {fault}", "columns", problem.column or "", "sql")
