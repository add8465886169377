"""Engines run SQL and write Parquet. They decide nothing."""
