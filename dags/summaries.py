"""One Airflow DAG, summarize_NAME, for each file in sql/summaries. It runs the checks in sql/checks too."""

from lakegate.airflow.dags import summary_dags

globals().update(summary_dags(__file__))
