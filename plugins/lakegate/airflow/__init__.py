"""The only package that imports Airflow. Parsing a DAG imports no engine: tasks import theirs when they run."""
