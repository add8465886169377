"""Does one thing inside Airflow, in a process of its own, and writes the result as JSON.

Usage: in_airflow.py RESULT_FILE parse | RESULT_FILE run DAG_ID [CONF]
"""

import json
import sys
from pathlib import Path

from airflow.dag_processing.dagbag import DagBag
from airflow.models.asset import AssetEvent
from airflow.plugins_manager import get_plugin_info
from airflow.utils.session import create_session
from sqlalchemy import select


def parse(bag):
    return {
        "errors": bag.import_errors,
        "plugins": [plugin["name"] for plugin in get_plugin_info()],
        "engines": sorted({"duckdb", "pyarrow", "pyiceberg"} & set(sys.modules)),
        "dags": {
            dag_id: {
                "tasks": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
                "description": dag.description,
                "schedule": repr(dag.timetable),
                "params": list(dag.params),
            }
            for dag_id, dag in bag.dags.items()
        },
    }


def run(bag, dag_id, conf="{}"):
    dag_run = bag.dags[dag_id].test(run_conf=json.loads(conf))
    tasks = {task.task_id: task.state for task in dag_run.get_task_instances()}
    with create_session() as session:
        events = session.scalars(select(AssetEvent).filter_by(source_dag_id=dag_id, source_run_id=dag_run.run_id))
        return {
            "state": dag_run.state,
            "tasks": tasks,
            "events": {event.asset.name: event.extra for event in events},
        }


if __name__ == "__main__":
    result_file, action, *arguments = sys.argv[1:]
    Path(result_file).write_text(json.dumps({"parse": parse, "run": run}[action](DagBag(), *arguments)))
