"""Compares each contract with its table, to say which edits need a rebuild. It reads no rows, and writes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pyiceberg.catalog import Catalog

from lakegate.contract.columns import declared_name
from lakegate.contract.model import Contract
from lakegate.errors import LakegateError, TableError, UsageError
from lakegate.ledger.store import Ledger
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.outdated_dates import SAMPLE, new_dates
from lakegate.project import Project
from lakegate.services.patience import hurrying


@dataclass
class Edits:
    refused: list[str] = field(default_factory=list)  # by the next load
    notes: list[str] = field(default_factory=list)


def compare_with_tables(project: Project) -> Edits:
    """A project can be linted where its tables are out of reach, as in CI. A note then says so."""
    edits, contracts = Edits(), {}
    for name in project.feeds():
        try:
            contracts[name] = project.contract(name)
        except UsageError:
            continue  # already listed as a mistake
    try:
        with hurrying(), project.environment.catalog() as catalog:
            for name, contract in contracts.items():
                _compare(project, name, contract, catalog, edits)
    except (LakegateError, OSError) as error:
        edits.notes.append(f"The contracts were not compared with their tables: {error}")
    return edits


def _compare(project: Project, name: str, contract: Contract, catalog: Catalog, edits: Edits) -> None:
    feed = Feed.open(project, name, contract, catalog=catalog)
    try:
        state = feed.read()
    except (TableError, UsageError) as error:
        edits.notes.append(f"{name} was not compared with its table: {error}")
        return
    try:
        feed.shape(state)
    except UsageError as error:
        edits.refused.append(str(error))
        return
    ledger, remedy = state.ledger, f"lakegate rebuild {name}"
    if feed.mode.rank_decides and new_dates(feed, ledger, ledger.highest(SAMPLE)):
        message = f"it gives the loaded files other business dates, so new ones cannot be ranked against them: {remedy}"
        # With a date, a file that is later than all of them still loads.
        found = edits.notes if contract.source.pattern.dated else edits.refused
        found.append(str(project.mistake(name, message, "source", "path")))
    for column, is_new in _newly_worked_out(contract, ledger):
        message = "holds for new files only. To work it out for the earlier rows too: "
        message += remedy if is_new else f"{remedy} --reread"
        edits.notes.append(str(project.mistake(name, message, "columns", column)))


def _newly_worked_out(contract: Contract, ledger: Ledger) -> Iterator[tuple[str, bool]]:
    """The stored columns whose `sql` or path field is not what the oldest loaded delivery was read with.

    Each comes with whether it is new.
    """
    worked_out = {name: column for name, column in contract.columns.items() if column.keep and not column.is_in_file}
    if not (worked_out and (oldest := ledger.first_loaded())):
        return
    place = oldest.sender, oldest.layout_day(contract.timezone)
    then, now = (one.reading_of(*place).declared for one in (ledger.contract(oldest.contract_version), contract))
    for name, column in worked_out.items():
        before = then.get(name) or then.get(column.was or "")
        if not before or (before.sql, bool(before.path_field)) != (now[name].sql, bool(now[name].path_field)):
            yield declared_name(name, column), not before
