"""What lakegate's operators share."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow.sdk import Asset, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from lakegate.errors import MissingTable, TableError, UsageError
from lakegate.project import Project


def table_asset(table: str) -> Asset:
    """Gets an event whenever the table's rows change."""
    return Asset(name=table, uri=f"lakegate://tables/{table}", group="table")


@contextmanager
def no_retry_for_mistakes() -> Iterator[None]:
    """Only an outage is worth a retry.

    A wrong contract or a damaged table waits for a person. A table that is still to come wakes its DAG when it does.
    """
    try:
        yield
    except (UsageError, TableError) as error:
        raise AirflowFailException(str(error)) from None
    except MissingTable as error:
        raise AirflowSkipException(str(error)) from None


class ProjectOperator(BaseOperator):
    """Runs `work` on the project in the folder `project`."""

    def __init__(self, *, project: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project = project

    def execute(self, context: Context) -> Any:
        with no_retry_for_mistakes():
            return self.work(Project(Path(self.project)), context)

    @abstractmethod
    def work(self, project: Project, context: Context) -> Any: ...


class MistakeOperator(BaseOperator):
    """Takes the place of a DAG's tasks when its contract or SQL is wrong, and fails with the reason."""

    ui_color = "#f8d0d0"

    def __init__(self, *, message: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.message = message

    def execute(self, context: Context) -> None:
        raise AirflowFailException(self.message)
