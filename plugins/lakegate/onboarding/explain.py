"""The SQL that a contract compiles to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

from lakegate import sql
from lakegate.contract.model import Contract
from lakegate.contract.place import Place
from lakegate.contract.reading import Reading
from lakegate.engines.duckdb import DuckDB
from lakegate.modes import MODES
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.plan import name_files
from lakegate.quality.compile import rule_queries
from lakegate.staging.checks.column import Checks, column_checks, column_query
from lakegate.staging.derived.compile import derived_queries
from lakegate.staging.inputs import Input
from lakegate.staging.path_columns import path_checks
from lakegate.staging.stage_files import final_checks


def explain(contract: Contract) -> dict[str, str]:
    """Gives the queries by title, in the order in which a load runs them. A layout has those that differ."""
    checks, derived = _all_checks(contract.reading), derived_queries(contract.reading)
    queries = _value_queries(checks) | derived
    for number, reading in enumerate(contract.layout_readings, 1):
        own = _value_queries({name: check for name, check in _all_checks(reading).items() if check != checks.get(name)})
        own |= {title: query for title, query in derived_queries(reading).items() if query != derived.get(title)}
        queries |= _titled(f"Layout {number} ({reading.layout})", own)
    return queries | _table_queries(contract)


def explain_delivery(feed: Feed, wanted: str) -> dict[str, str]:
    """As today's contract reads its archived original."""
    arrival = feed.read_ledger().find(wanted).arrival
    return _explain_inputs(feed, replace(feed, originals=feed.archive).inputs(arrival))


def explain_file(feed: Feed, path: Path, given: Place) -> dict[str, str]:
    """As it would be read if it came now."""
    contract = feed.contract
    (offered,) = name_files(feed, [path], given)
    offered.check_place(contract.source, needs_sender=contract.reads_sender, needs_date=contract.reads_date)
    sender, day = offered.landed.sender, offered.landed.business_date
    reading = contract.reading_of(sender, day or datetime.now(UTC).astimezone(ZoneInfo(contract.timezone)).date())
    open_ = partial(offered.storage.open, offered.landed.files[0].key)
    return _explain_inputs(feed, [Input("", offered.path, open_, reading, Place(sender, day))])


def _explain_inputs(feed: Feed, inputs: Sequence[Input]) -> dict[str, str]:
    """Each file is read, since its own decimal marks and date orders have a part in its checks."""
    queries: dict[str, str] = {}
    shown = []
    with DuckDB(feed.environment.settings.memory_mb) as engine:
        for file in inputs:
            reading = file.reading
            own = _value_queries(path_checks(reading) | final_checks(engine, file)) | derived_queries(reading)
            if own not in shown:  # the parts of a delivery are mostly alike
                shown.append(own)
                queries |= _titled(f"{file.path} (layout {reading.layout})" if reading.layout else file.path, own)
    return queries | _table_queries(feed.contract)


def _all_checks(reading: Reading) -> Checks:
    return path_checks(reading) | column_checks(reading)


def _value_queries(checks: Checks) -> dict[str, str]:
    sharing = defaultdict(list)
    for name, check in checks.items():
        sharing[check].append(name)
    return {
        f"Values of {', '.join(names)} ({check.type})": _pretty(column_query(check)) for check, names in sharing.items()
    }


def _table_queries(contract: Contract) -> dict[str, str]:
    queries = rule_queries(contract) | MODES[contract.mode].explain(contract.definition)
    return {title: _pretty(query) for title, query in queries.items()}


def _titled(heading: str, queries: dict[str, str]) -> dict[str, str]:
    return {f"{heading}: {title}": query for title, query in queries.items()}


@lru_cache(maxsize=256)  # Many layouts have the same checks.
def _pretty(query: str) -> str:
    return sql.query(query).sql("duckdb", pretty=True)
