"""A feed in one environment: all that the steps need to reach its files and table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from pyiceberg.catalog import Catalog

from lakegate.contract.model import Contract
from lakegate.contract.place import Place
from lakegate.engines.choice import open_engine
from lakegate.engines.engine import Engine
from lakegate.errors import UsageError
from lakegate.iceberg.catalog import find_table
from lakegate.iceberg.shape import Shape
from lakegate.iceberg.state import NO_ROWS, CannotFollow, RowChange, TableState, read_ledger, read_table
from lakegate.ledger.delivery import Arrival, Delivery
from lakegate.ledger.store import Ledger
from lakegate.modes import mode_of
from lakegate.modes.mode import Mode
from lakegate.pipeline.senders import check_senders, with_todays_senders
from lakegate.project import Project
from lakegate.project.heading import Heading
from lakegate.services.environment import Environment
from lakegate.services.local.folder import Folder
from lakegate.services.storage import Storage
from lakegate.staging.inputs import Input

# Starts a stretch of work, given its name and size in bytes, and returns the function that reports bytes done.
Progress = Callable[[str, int], Callable[[int], None]]


def no_progress(description: str, total: int) -> Callable[[int], None]:
    return lambda done: None


@dataclass(frozen=True)
class BaseFeed:
    """Enough of a feed to list its files, read its ledger and send what is due. That needs only a `Heading`."""

    name: str
    contract: Contract | Heading
    environment: Environment
    catalog: Catalog
    project: Project | None = field(default=None, kw_only=True)  # a Glue job has none

    @property
    def archive(self) -> Storage:
        return self.environment.archive / self.contract.table

    def read_ledger(self) -> Ledger:
        _, ledger = read_table(self.catalog, self.archive, self.contract.table)
        self.check_writer(ledger)
        return with_todays_senders(ledger, self.contract.source)

    def check_writer(self, ledger: Ledger) -> None:
        """Raises if another feed writes this table. One that is no longer in the project is taken to be renamed."""
        writer, project, table = ledger.head.feed, self.project, self.contract.table
        if not (project and writer and writer != self.name and writer in project.feeds()):
            return
        if project.parsed_contract(writer).table == table:
            raise UsageError(f"the feed '{writer}' already writes {table}. Give '{self.name}' its own table")


@dataclass(frozen=True)
class Feed(BaseFeed):
    contract: Contract
    originals: Storage  # where arrivals are copied to
    work: Storage
    engine_name: str = "duckdb"
    progress: Progress = no_progress

    @classmethod
    def at(cls, environment: Environment, name: str, contract: Contract, catalog: Catalog | None = None) -> Self:
        """Whoever looks at every feed passes a `catalog`, to open it only once."""
        archive, work = environment.archive / contract.table, environment.work / name
        return cls(name, contract, environment, catalog or environment.catalog(create=True), archive, work)

    @classmethod
    def open(
        cls,
        project: Project,
        name: str,
        contract: Contract | None = None,
        progress: Progress = no_progress,
        engine: str = "duckdb",
        catalog: Catalog | None = None,
    ) -> Self:
        """The feed, ready to be loaded. A run in progress passes the contract that it began with."""
        feed = cls.at(project.environment, name, contract or project.contract(name), catalog)
        return replace(feed, engine_name=engine, progress=progress, project=project)

    @classmethod
    def open_as_loaded(
        cls, project: Project, name: str, progress: Progress = no_progress, engine: str = "duckdb"
    ) -> Self:
        """The feed, for work on what is loaded already, which no mistake in today's contract should stop."""
        try:
            contract = project.parsed_contract(name)
        except UsageError:
            ledger = stored_ledger(project, name)
            if (last := ledger.last_seen()) is None:
                raise
            contract = ledger.contract(last.contract_version)
        return cls.open(project, name, contract, progress, engine)

    @classmethod
    def inspect(
        cls, project: Project, name: str, scratch: Path, progress: Progress = no_progress, engine: str = "duckdb"
    ) -> Self:
        """The feed, for looking only: whatever the steps write goes to `scratch`."""
        feed = cls.open(project, name, project.contract(name), progress, engine, project.environment.catalog())
        return replace(feed, originals=Folder(scratch), work=Folder(scratch))

    @property
    def mode(self) -> Mode:
        return mode_of(self.contract)

    def inputs(self, arrival: Arrival) -> list[Input]:
        """A delivery's archived files, and how to read them. Loads, releases, rebuilds and reports all ask here."""
        contract, inputs = self.contract, []
        for part in arrival.parts:
            # Parts that were grouped before the path had fields may be from several senders.
            sender = arrival.sender or contract.source.place(part.path).sender
            reading = contract.reading_of(sender, arrival.layout_day(contract.timezone))
            open_ = partial(self.originals.open, part.original)
            inputs.append(Input(arrival.id, part.path, open_, reading, Place(sender, arrival.business_date)))
        return inputs

    def engine(self) -> Engine:
        return open_engine(self.engine_name, self.environment)

    def read(self, *, mending: bool = False) -> TableState:
        table, ledger = read_table(self.catalog, self.archive, self.contract.table, mending=mending)
        self.check_writer(ledger)
        return TableState(self.contract.definition, table, with_todays_senders(ledger, self.contract.source))

    def commit(
        self, state: TableState, changes: Sequence[Delivery], rows: RowChange = NO_ROWS, shape: Shape | None = None
    ) -> None:
        if any(delivery.contract_version == self.contract.version for delivery in changes):
            state.ledger.write_contract(self.contract)
        state.commit(self.name, changes, rows, shape)

    def check_contract(self) -> None:
        """Raises for what compiling misses: a wrong schedule or evaluator, or a change the table cannot follow."""
        if self.project:
            self.project.check_schedule(self.name, self.contract)
            self.project.check_evaluator(self.name, self.contract)
        self.shape(self.read())

    def shape(self, state: TableState) -> Shape:
        """The table's shape under this contract. If the table cannot follow, the error gives the contract's line."""
        try:
            check_senders(state.ledger, self.contract.source)
            return state.shape
        except CannotFollow as error:
            raise self.project.mistake(self.name, str(error), *error.setting) if self.project else error from None


def stored_ledger(project: Project, feed: str) -> Ledger:
    """Skips the checks that a load makes first, since whoever is mending a table needs to see its ledger."""
    table, environment = project.table_name(feed), project.environment
    ledger = read_ledger(find_table(environment.catalog(), table), environment.archive / table)
    try:
        return with_todays_senders(ledger, project.heading(feed).source)
    except UsageError:
        return ledger
