"""Stages every sample under the draft, as a load would, and looks at the rows for a key."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pyarrow as pa

from lakegate.contract.model import Contract
from lakegate.engines.duckdb import DuckDB
from lakegate.engines.engine import RowFile
from lakegate.engines.parquet import WriteSpec
from lakegate.findings import Findings
from lakegate.onboarding.sample.several.samples import SampleFile
from lakegate.pipeline.feed import Progress
from lakegate.services.local.folder import Folder
from lakegate.staging.arrow_casts import arrow_type
from lakegate.staging.inputs import Input
from lakegate.staging.stage_files import stage_files


@dataclass
class Trial:
    findings: dict[SampleFile, Findings]
    key: Sequence[str] | None  # the first of those that were tried which no two rows share


def try_draft(
    engine: DuckDB,
    contract: Contract,
    files: Sequence[SampleFile],
    folder: str,
    keys: Sequence[Sequence[str]],
    progress: Progress,
) -> Trial:
    """`folder` is the feed's, in the landing area."""
    now, inputs = datetime.now(UTC), []
    for number, file in enumerate(files):
        place = contract.source.place(path := folder + file.name)
        reading = contract.reading_of(place.sender, place.business_date or now.date())
        inputs.append(Input(str(number), path, file.open, reading, place))
    schema = pa.schema((column.name, arrow_type(column.type)) for column in contract.definition.columns_with_lineage)
    advance = progress("Checking the draft", sum(file.path.stat().st_size for file in files))
    with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch:
        work = Folder(Path(scratch))
        written, findings = stage_files(engine, inputs, WriteSpec(schema), work, now, advance)
        rows = engine.add_files(
            "samples", [RowFile(str(work.root / file.key), partial(work.open, file.key)) for file in written], schema
        )
        passed = not any(found.problems for found in findings.values())
        key = next((key for key in keys if passed and not engine.has_repeats(rows, key)), None)
    return Trial({file: findings[str(number)] for number, file in enumerate(files)}, key)
