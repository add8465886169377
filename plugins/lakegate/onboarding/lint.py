"""Finds mistakes in a project's contracts, environments and SQL files, without reading any data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from sqlglot import exp
from sqlglot.errors import OptimizeError
from sqlglot.optimizer.qualify import qualify

from lakegate.contract.model import Contract
from lakegate.contract.table import LINEAGE
from lakegate.contract.yaml_file import YamlFile
from lakegate.errors import UsageError
from lakegate.iceberg.catalog import find_table
from lakegate.onboarding.path_overlap import shared_file
from lakegate.project import Project
from lakegate.services.settings import EnvironmentSettings
from lakegate.text import did_you_mean
from lakegate.warehouse.redshift_names import refuse_unreachable
from lakegate.warehouse.sources import expected_tables
from lakegate.warehouse.statements import OWN_TABLES, Statement, read_sample_rows, read_sql_files, summary_table

Tables = dict[str, list[str] | None]  # each table's columns, or None where they cannot be known


def lint(project: Project) -> list[str]:
    """Each mistake starts with its file and line."""
    mistakes = list(_misnamed_files(project))
    contracts = {}
    for feed in project.feeds():
        try:
            contracts[feed] = project.parsed_contract(feed)
            project.contract(feed)
        except UsageError as error:
            mistakes += str(error).splitlines()
    for feed, contract in contracts.items():
        try:
            project.check_schedule(feed, contract)
        except UsageError as error:
            mistakes.append(str(error))
    mistakes += map(str, _conflicts(project, contracts))

    environments = []
    paths = project.environments().values()
    for path in paths:
        try:
            environments.append(YamlFile(path).read(EnvironmentSettings))
        except UsageError as error:
            mistakes += str(error).splitlines()
    try:
        mistakes += _table_mistakes(project, contracts, environments)
    except UsageError:
        if len(environments) == len(paths):  # else the one in use is wrong, which is already listed
            raise
    return list(dict.fromkeys(mistakes))


def _misnamed_files(project: Project) -> Iterator[str]:
    """Finds files that look as if they were in use, and are not."""
    folder, feeds = project.root / "include" / "feeds", project.feeds()
    if not feeds:
        yield f"{folder}:1: there are no contracts. Run lakegate in a project folder, or start one with `lakegate init`"
    for path in sorted(folder.rglob("[!.]*")):
        if path.suffix.lower() in (".yaml", ".yml") and feeds.get(path.stem) != path:
            cause = f"{feeds[path.stem].name} has the same name" if path.parent == folder else "it is in a subfolder"
            yield f"{path}:1: is not read, since {cause}"
    for path in sorted((project.root / "include" / "environments").glob("[!.]*.yml")):
        yield f"{path}:1: is not read. Name it {path.stem}.yaml"


def _conflicts(project: Project, contracts: dict[str, Contract]) -> Iterator[UsageError]:
    for (first, earlier), (feed, contract) in combinations(contracts.items(), 2):
        if earlier.table == contract.table:
            yield project.mistake(feed, f"the feed '{first}' also writes {contract.table}", "table")
        one, other = earlier.source, contract.source
        if any(a.lower() != b.lower() for a, b in zip(one.pattern.folders, other.pattern.folders, strict=False)):
            continue
        # Two feeds may take different sheets or records from one file.
        apart = (one.sheet and other.sheet and one.sheet != other.sheet) or (
            one.record and other.record and one.record != other.record
        )
        if not apart and (path := shared_file(one.path, other.path)):
            yield project.mistake(feed, f"the feed '{first}' also claims files such as {path}", "source", "path")


def _table_mistakes(
    project: Project, contracts: dict[str, Contract], environments: Sequence[EnvironmentSettings]
) -> Iterator[str]:
    """Checks that summaries, checks and rules name tables and columns that exist."""
    files = read_sql_files(project)
    yield from map(str, [*files.wrong_summaries.values(), *files.wrong_checks.values()])
    tables: Tables = {summary_table(project, name): None for name in project.sql_files("summaries")}
    for feed, contract in contracts.items():
        if contract.table in tables and tables[contract.table] is None:
            yield str(project.mistake(feed, f"a summary also writes {contract.table}", "table"))
        tables[contract.table] = [*contract.definition.columns, *LINEAGE]

    for name in project.sql_files(OWN_TABLES):
        tables.setdefault(name, None)  # sample rows need not have all the columns of Redshift's table
        try:
            read_sample_rows(project, name)
        except UsageError as error:
            yield str(error)

    statements = [*files.summaries, *files.checks]
    wanted = {table for statement in statements for table in statement.reads}
    wanted |= {table for contract in contracts.values() for table in contract.references.values()}
    in_redshift = {schema for settings in environments if settings.redshift for schema in settings.redshift.own_schemas}
    expected = expected_tables(project)
    for name in sorted(wanted - tables.keys()):
        if table := find_table(project.environment.catalog(), name):
            tables[name] = table.schema().column_names
        elif name.split(".")[0] in in_redshift or name in expected:
            tables[name] = None  # Redshift's own, or that of a contract that could not be read

    for feed, contract in contracts.items():
        for alias, name in contract.references.items():
            if name not in tables:
                yield str(project.mistake(feed, _no_table(name, tables), "references", alias))
    for statement in statements:
        yield from _statement_mistakes(statement, tables)
    yield from _unreachable_tables(project, files.summaries, expected)


def _unreachable_tables(project: Project, summaries: Sequence[Statement], expected: set[str]) -> Iterator[str]:
    """Only for the environment in use: the others may be placeholders."""
    settings = project.environment.settings
    for summary in summaries if settings.redshift else ():
        try:
            refuse_unreachable(settings, summary, expected)
        except UsageError as error:
            yield str(error)


def _statement_mistakes(statement: Statement, tables: Tables) -> Iterator[str]:
    """Also notes the columns of a summary in `tables`, for the statements that read it."""
    for name in sorted(statement.reads - tables.keys()):
        node = next(t for t in statement.query.find_all(exp.Table) if f"{t.db}.{t.name}".lower() == name)
        yield f"{statement.path}:{node.this.meta.get('line', 1)}: {_no_table(name, tables)}"
    read = {name: columns for name in statement.reads if (columns := tables.get(name))}
    if len(read) < len(statement.reads):
        return
    unknown = list(_unknown_columns(statement, {column.lower() for columns in read.values() for column in columns}))
    if unknown:
        yield from unknown
        return

    schema: dict[str, Any] = defaultdict(dict)
    for name, columns in read.items():
        namespace, table, *_ = name.split(".")
        schema[namespace][table] = dict.fromkeys(columns, "unknown")
    try:
        query = qualify(statement.query.copy(), schema=schema, dialect="redshift" if statement.writes else "athena")
    except OptimizeError as error:
        yield f"{statement.path}:1: a column is ambiguous, or not in the table that it is read from: {error}"
        return
    if statement.writes and not query.is_star:
        tables[statement.writes] = query.named_selects


def _unknown_columns(statement: Statement, columns: set[str]) -> Iterator[str]:
    """Finds names that are neither columns of the tables nor aliases in the statement."""
    query = statement.query
    given = {alias.alias.lower() for alias in query.find_all(exp.Alias)}
    given |= {part.name.lower() for alias in query.find_all(exp.TableAlias) for part in (alias, *alias.columns)}
    for column in query.find_all(exp.Column, bfs=False):
        name = column.name.lower()
        if not column.is_star and name not in columns and name not in given:
            line, where = column.this.meta.get("line", 1), " or ".join(sorted(statement.reads)) or "any table"
            yield f"{statement.path}:{line}: no column '{name}' in {where}.{did_you_mean(name, columns)}"


def _no_table(name: str, tables: Tables) -> str:
    return f"no feed or summary writes {name}, and the catalog has no such table.{did_you_mean(name, tables)}"
