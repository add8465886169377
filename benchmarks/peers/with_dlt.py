"""Loads orders with dlt, by its quickest route: a typed Arrow table in, Iceberg out. It checks nothing.

Usage: with_dlt.py FILE FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import dlt
import pyarrow as pa
from dlt.destinations.adapters import iceberg_adapter, iceberg_partition
from pyarrow import csv

TYPES = {
    "quantity": pa.int32(),
    "unit_price": pa.decimal128(10, 2),
    "total_amount": pa.decimal128(12, 2),
    "created_at": pa.timestamp("us"),
    "discount_rate": pa.decimal128(5, 2),
}


def orders() -> Iterator[pa.Table]:
    yield csv.read_csv(sys.argv[1], convert_options=csv.ConvertOptions(column_types=TYPES, strings_can_be_null=True))


folder = Path(sys.argv[2])
destination = dlt.destinations.filesystem(str(folder / "tables"))
pipeline = dlt.pipeline("orders", str(folder / "state"), destination=destination, dataset_name="analytics")
resource = dlt.resource(orders, table_format="iceberg")
pipeline.run(iceberg_adapter(resource, partition=[iceberg_partition.month("order_date")]))
