"""Drafts a contract from whatever samples are named."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lakegate.engines.duckdb import DuckDB
from lakegate.errors import UsageError
from lakegate.onboarding.sample.inferred import Inferred
from lakegate.onboarding.sample.one_file import infer_from_one
from lakegate.onboarding.sample.paths.listing import list_samples
from lakegate.onboarding.sample.several.drafting import infer_from_several
from lakegate.onboarding.sample.several.encodings import Encodings
from lakegate.pipeline.feed import Progress
from lakegate.services.environment import Environment


def infer(paths: Sequence[Path], declared: dict[str, Any], environment: Environment, progress: Progress) -> Inferred:
    """`declared` has the settings of `source` that the user gave. Its `encoding` is a list."""
    encodings = Encodings.parse(declared.get("encoding", ()))
    with DuckDB(environment.settings.memory_mb) as engine:
        if len(paths) > 1 or not paths[0].is_file():
            others = {name: value for name, value in declared.items() if name != "encoding"}
            landing = Path(environment.settings.landing or environment.home / "landing")  # On S3 it has no samples.
            return infer_from_several(engine, list_samples(paths, landing), others, encodings, progress)
        if encodings.by_sender:
            raise UsageError("--encoding SENDER=NAME is for several files. For one, give only the encoding's name")
        given = declared | {"encoding": encodings.usual} if encodings.usual else declared
        return infer_from_one(engine, paths[0], given, progress)
