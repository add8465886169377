"""Does things inside Airflow, in a process of its own, and writes each result as JSON.

Usage: in_airflow.py RESULT_FILE ACTION [ARGUMENT...]
Without an action, it does one for each JSON list on standard input, and writes a line for each.
"""

import asyncio
import json
import os
import sys
import time
from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest import mock

import pendulum
from airflow.dag_processing.dagbag import DagBag
from airflow.models.asset import AssetEvent
from airflow.plugins_manager import get_plugin_info
from airflow.serialization.serialized_objects import DagSerialization
from airflow.utils.session import create_session
from sqlalchemy import select

ENGINES = {"duckdb", "pyarrow", "pyiceberg", "pyspark"}


def parse(folder=None):
    connections = []
    sys.addaudithook(lambda event, details: event == "socket.connect" and connections.append(repr(details[1])))
    bag = DagBag(folder)
    return {
        "errors": bag.import_errors,
        "plugins": [plugin["name"] for plugin in get_plugin_info()],
        "engines": sorted(ENGINES & set(sys.modules)),
        "connections": connections,
        "dags": {
            dag_id: {
                "tasks": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
                "teardowns": [task.task_id for task in dag.teardowns],
                "description": dag.description,
                "doc": dag.doc_md,
                "owner": dag.owner,
                "tags": sorted(dag.tags),
                "schedule": repr(dag.timetable),
                "params": list(dag.params),
                "form": [param.schema for param in map(dag.params.get_param, dag.params)],
                "run_types": list(dag.allowed_run_types or ()),
                "starts_unpaused": dag.is_paused_upon_creation is False,
            }
            for dag_id, dag in bag.dags.items()
        },
    }


def run(dag_id, conf="{}", saves=(), triggered_at=None):
    """`saves` are (task, file, text): each is written just before that task, so after the DAG was parsed."""
    dag = DagBag().dags[dag_id]
    for task, file, text in saves:
        dag.get_task(task).on_execute_callback.append(lambda _, file=file, text=text: Path(file).write_text(text))
    return _outcome(dag.test(run_conf=json.loads(conf), run_after=triggered_at and pendulum.parse(triggered_at)))


def run_on_event(dag_id):
    """`dag.test()` makes only manual runs, so the tasks are told otherwise. Their retries do not wait."""
    dag = DagBag().dags[dag_id]
    for task in dag.tasks:
        task.retry_delay, task.retry_exponential_backoff = timedelta(0), 0
        task.on_execute_callback.append(lambda context: setattr(context["dag_run"], "run_type", "asset_triggered"))
    return _outcome(dag.test())


def run_as(run_type, dag_id, due, late=()):
    """A scheduled or backfill run of the time `due`. Its trigger runs in this process, and is noted in the result.

    `late` are (file, text): each lands a moment after the trigger has started.
    """
    from lakegate.airflow.triggers.landing import FileTrigger

    dag, waits, plain = DagBag().dags[dag_id], [], FileTrigger.run

    async def noted(trigger):
        for file, text in late:
            asyncio.get_running_loop().call_later(0.2, _land, Path(file), text)
        async for event in plain(trigger):
            waits.append(event.payload)
            yield event

    for task in dag.tasks:
        task.on_execute_callback.append(lambda context: setattr(context["dag_run"], "run_type", run_type))
    with mock.patch.object(FileTrigger, "run", noted):
        return _outcome(dag.test(run_after=pendulum.parse(due), logical_date=None)) | {"waits": waits}


def _land(file, text):
    file.write_text(text)
    os.utime(file, (time.time() - 60,) * 2)


def _outcome(dag_run):
    tasks = {task.task_id: task.state for task in dag_run.get_task_instances()}
    with create_session() as session:
        source = {"source_dag_id": dag_run.dag_id, "source_run_id": dag_run.run_id}
        events = session.scalars(select(AssetEvent).filter_by(**source))
        return {
            "state": dag_run.state,
            "tasks": tasks,
            "events": {event.asset.name: event.extra for event in events},
        }


def ticks(feed, first, last):
    """When Airflow would run the feed, and the business date that each run would expect."""
    from lakegate.airflow.scheduling.run_dates import expected_date
    from lakegate.project import Project

    dag, contract = DagBag().dags[f"load_{feed}"], Project.find().heading(feed)
    scheduled = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    infos = scheduled.iter_dagrun_infos_between(pendulum.parse(first), pendulum.parse(last))
    runs = [SimpleNamespace(run_type="scheduled", logical_date=i.logical_date, run_after=i.run_after) for i in infos]
    return {f"{run.run_after:%m-%d %H:%M}": str(expected_date(contract, {"dag_run": run})) for run in runs}


def dates(feed, run_type, logical_date, conf):
    """The business dates that such a run would load, or why it would refuse."""
    from lakegate.airflow.scheduling.run_dates import dates_to_load
    from lakegate.errors import UsageError
    from lakegate.project import Project

    run = SimpleNamespace(run_type=run_type, logical_date=pendulum.parse(logical_date), conf=conf)
    try:
        chosen = dates_to_load(Project.find().heading(feed), {"dag_run": run, "params": {}})
    except UsageError as error:
        return str(error)
    return [str(chosen.first), str(chosen.last)]


def hints(bodies):
    """The feeds that each message on the arrivals queue would name."""
    from lakegate.airflow.triggers.landing import watcher_for
    from lakegate.project import Project

    watcher = watcher_for(Project.find().environment, Project.find().headings())
    return [watcher.feeds_named_in([body]) for body in bodies]


def watcher():
    """What Airflow stores of the trigger that watches the landing area."""
    from lakegate.airflow.triggers.landing import watcher_for
    from lakegate.project import Project

    return watcher_for(Project.find().environment, Project.find().headings()).serialize()


def page_internals(params):
    """Starts one operation twice, as a double click does, and asks all that the page asks of the API server."""
    from airflow.api_fastapi.app import init_auth_manager
    from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser

    from lakegate.airflow.page import _internals as server

    before = server.find_operation("clicked")
    for _ in range(2):
        server.start_operation("clicked", "dana", params)
    run = server.find_operation("clicked")
    init_auth_manager()
    users = [SimpleAuthManagerUser(username="dana", role=role) for role in ("viewer", "user")]
    return {
        "run": [before, run.conf, run.state, run.run_after.tzinfo is not None],
        "readable": [sorted(server.readable_dags(user, ["probe"])) for user in users],
        "reads_logs": [server.may_read_logs(user, "probe") for user in users],
        "triggers": [server.may_trigger(user, "probe") for user in users],
        "paused": sorted(server.paused_dags()),
        "folder": server.dags_folder(),
        "has_key": bool(server.signing_key()),
    }


def limit(module, name, value):
    setattr(resolve_name(module), name, value)


def between_ticks():
    """No scheduler is there to move a DAG on to its next tick."""
    limit("lakegate.airflow.scheduling.sweeper", "is_between_ticks", lambda dag_id: True)


ACTIONS = {
    action.__name__: action
    for action in (parse, run, run_on_event, run_as, ticks, dates, hints, watcher, page_internals, limit, between_ticks)
}

if __name__ == "__main__":
    result_file, *request = sys.argv[1:]
    with Path(result_file).open("w") as results:
        for action, *arguments in [request] if request else map(json.loads, sys.stdin):
            print(json.dumps(ACTIONS[action](*arguments)), file=results, flush=True)
