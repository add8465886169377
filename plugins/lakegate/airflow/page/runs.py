"""What the page asks of Airflow's database: which DAGs are paused, and the runs that release and undo."""

import hashlib
import json
from contextlib import suppress
from typing import Any

from airflow.api.common.trigger_dag import trigger_dag
from airflow.exceptions import DagNotFound, DagRunAlreadyExists
from airflow.models import DagModel, DagRun, Log
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from lakegate.errors import LakegateError
from lakegate.overview.html import Operation
from lakegate.overview.links import Addresses

OPERATIONS = "lakegate_operations"


def paused_dags() -> set[str]:
    with create_session() as session:
        return set(session.scalars(select(DagModel.dag_id).where(DagModel.is_paused)))


def run_id_of(token: str, params: dict[str, Any]) -> str:
    """The same for a form that is sent twice, so that it starts one run."""
    return f"page__{hashlib.sha256(json.dumps([token, params]).encode()).hexdigest()[:24]}"


def exists(run_id: str) -> bool:
    with create_session() as session:
        return session.scalar(select(DagRun.id).filter_by(dag_id=OPERATIONS, run_id=run_id)) is not None


def start_operation(run_id: str, user: str, params: dict[str, Any]) -> None:
    """Like a trigger from Airflow's own form, it names the user in the run and the audit log."""
    with suppress(DagRunAlreadyExists, IntegrityError), create_session() as session:  # the other click got there first
        dag = session.get(DagModel, OPERATIONS)
        try:
            if dag is None or dag.is_stale:
                raise DagNotFound(OPERATIONS)
            trigger_dag(
                OPERATIONS,
                run_id=run_id,
                triggered_by=DagRunTriggeredByType.UI,
                triggering_user_name=user,
                conf=params,
                session=session,
            )
        except DagNotFound:
            raise LakegateError(f"Airflow has no DAG {OPERATIONS}. Is dags/operations.py deployed?") from None
        except ValueError as error:  # such as a feed that is newer than the DAG's last parsing
            raise LakegateError(f"{OPERATIONS} refused the request: {error}") from None
        details = json.dumps(params)
        session.add(Log("trigger_dag_run", owner=user, extra=details, dag_id=OPERATIONS, run_id=run_id))


def find_operation(run_id: str, feed: str, delivery: str, links: Addresses) -> Operation | None:
    """The run, if it is about this delivery."""
    with create_session() as session:
        run = session.scalar(select(DagRun).filter_by(dag_id=OPERATIONS, run_id=run_id))
        if not (run and run.conf and (run.conf.get("feed"), run.conf.get("delivery")) == (feed, delivery)):
            return None
        action, state, asked_at = str(run.conf.get("action")), str(run.state), run.run_after
        seen = run.conf.get("seen")
    return Operation(action, state, asked_at, seen, links.dag(OPERATIONS, run_id), OPERATIONS in paused_dags())
