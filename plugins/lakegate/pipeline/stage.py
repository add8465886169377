"""Checks the planned files against the contract, and writes their typed rows to the work area."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from lakegate.contract.model import Contract
from lakegate.engines.engine import Engine, stored_files
from lakegate.iceberg.shape import Shape
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest, Staged
from lakegate.problems import Code
from lakegate.quality.parse import ruleset_of
from lakegate.quality.rules import columns_needed
from lakegate.staging.arrow_casts import arrow_type
from lakegate.staging.keys import key_problems
from lakegate.staging.lines import LINES_FILE, LINES_SCHEMA
from lakegate.staging.samples import StagedViews
from lakegate.staging.stage_files import stage_files


def stage(feed: Feed, manifest: Manifest, shape: Shape | None = None, *, all_columns: bool = False) -> Manifest:
    """`shape` is for a rebuild. A load writes for the shape that the table can follow.

    A column that is not kept is written only if a rule needs it, or for `all_columns`.
    """
    if not manifest.arrivals:
        return manifest
    shape, contract = shape or feed.shape(feed.read()), feed.contract
    folder = f"{manifest.batch}/rows/{uuid.uuid4().hex}"  # a retry never meets an earlier attempt's files
    inputs = [file for arrival in manifest.arrivals for file in feed.inputs(arrival)]
    advance = feed.progress("Checking", sum(arrival.size for arrival in manifest.arrivals))
    unkept = [name for name, column in contract.columns.items() if not column.keep]
    if unkept and not all_columns:
        unkept = columns_needed(ruleset_of(contract), unkept)
    write_spec = shape.write_spec
    write_spec = replace(write_spec, schema=pa.schema([*write_spec.schema, *_fields(contract, unkept)]))
    with feed.engine() as engine:
        files, findings = stage_files(engine, inputs, write_spec, feed.work / folder, manifest.started_at, advance)
        layouts = {file.id: file.reading.layout for file in inputs if file.reading.layout}
        findings |= {id_: findings[id_].copy_with(layout=layout) for id_, layout in layouts.items()}
        pa.default_memory_pool().release_unused()  # the key check needs that memory, through another allocator
        staged = Staged(folder=folder, files=files, fingerprint=shape.fingerprint, unkept=unkept)
        views = add_staged(engine, feed, staged)
        if contract.key and engine.has_repeats(views.rows, contract.key):
            staged = staged.copy_with(keys_distinct=False)
            if len(manifest.arrivals) == 1 or engine.has_repeats(views.rows, [*contract.key, "delivery_id"]):
                rows, message = feed.mode.repeated_keys(contract.definition, views.rows)
                repeated = key_problems(engine, views.lines, rows, contract.key, Code.REPEATED_KEY, message)
                findings |= {id_: findings[id_].plus([problem]) for id_, problem in repeated.items()}
        if len(inputs) > len(manifest.arrivals):
            parts = engine.rows(f"SELECT DISTINCT source_file FROM {views.lines}")
            staged = staged.copy_with(parts_with_rows=[row["source_file"] for row in parts])
    return manifest.copy_with(staged=staged, findings=findings)


def add_staged(engine: Engine, feed: Feed, staged: Staged) -> StagedViews:
    folder = feed.work / staged.folder
    stored = [(column.name, arrow_type(column.type)) for column in feed.contract.definition.columns_with_lineage]
    columns = pa.schema([*stored, *_fields(feed.contract, staged.unkept)])
    return StagedViews(
        rows=engine.add_files("staged", stored_files(folder, (file.key for file in staged.files)), columns),
        lines=engine.add_files("lines", stored_files(folder, [LINES_FILE]), LINES_SCHEMA),
    )


def _fields(contract: Contract, names: Sequence[str]) -> list[pa.Field]:
    return [pa.field(name, arrow_type(contract.columns[name].data_type)) for name in names]
