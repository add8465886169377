"""Operators for summaries and checks."""

from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from lakegate.airflow.base import ProjectOperator
from lakegate.project import Project


class RefreshSummaryOperator(ProjectOperator):
    """Makes the SELECT in sql/summaries/`summary`.sql the whole of its table."""

    def __init__(self, *, summary: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.summary = summary

    def work(self, project: Project, context: Context) -> dict[str, Any]:
        from lakegate.warehouse.statements import read_summary
        from lakegate.warehouse.summaries import refresh

        done = refresh(project, read_summary(project, self.summary))
        # As text, since a snapshot id has more digits than a JSON number is sure to keep.
        return {"rows": done.rows, "snapshots": {table: str(id_) for table, id_ in done.snapshots.items()}}


class CheckOperator(ProjectOperator):
    """Fails, and alerts, if sql/checks/`check`.sql returns a row. It sees the tables as the task `after` left them."""

    def __init__(self, *, check: str, after: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.check = check
        self.after = after

    def work(self, project: Project, context: Context) -> None:
        from lakegate.warehouse.checks import run_check
        from lakegate.warehouse.statements import read_check

        refreshed = context["ti"].xcom_pull(task_ids=self.after) if self.after else None
        pinned = {table: int(id_) for table, id_ in refreshed["snapshots"].items()} if refreshed else {}
        result = run_check(project, read_check(project, self.check), pinned)
        if result.count:
            raise AirflowFailException(result.describe())
