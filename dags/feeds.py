"""One Airflow DAG, load_FEED, for each contract in include/feeds."""

from lakegate.airflow.dags import feed_dags

globals().update(feed_dags(__file__))
