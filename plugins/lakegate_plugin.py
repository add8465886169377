"""Registers lakegate with Airflow.

Airflow runs every file under plugins/ as a top-level module, so .airflowignore keeps it out of the package.
"""

from airflow.plugins_manager import AirflowPlugin


class LakegatePlugin(AirflowPlugin):
    name = "lakegate"
