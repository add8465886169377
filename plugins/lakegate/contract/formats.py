"""The formats of files. A new one is a reader in `readers/`, and an entry here.

The table is here and not beside the readers, since a contract is checked without loading any of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Format:
    reader: str  # its function's path. It is imported on first use, so a feed loads only its own format's libraries.
    suffixes: tuple[str, ...]  # by which `infer` knows a sample
    settings: tuple[str, ...] = ()  # those of `source` that not every format has
    nested: bool = False  # Records are trees, and a column's `from` is a path.
    stores_numbers: bool = False  # The file can hold a number as such, and not only as text.


FORMATS = {
    "csv": Format(
        "lakegate.readers.csv.reader:read_csv",
        suffixes=(),  # the default
        settings=("encoding", "header", "footer_rows", "delimiter", "quote"),
    ),
    "xml": Format(
        "lakegate.readers.xml.reader:read_xml", suffixes=("xml",), settings=("encoding", "record"), nested=True
    ),
    "excel": Format(
        "lakegate.readers.excel.reader:read_excel",
        suffixes=("xlsx", "xlsm", "xlsb", "xls", "ods"),
        settings=("header", "footer_rows", "sheet"),
        stores_numbers=True,
    ),
    "jsonl": Format(
        "lakegate.readers.jsonl.reader:read_jsonl",
        suffixes=("jsonl", "ndjson", "json"),
        settings=("encoding",),
        nested=True,
        stores_numbers=True,
    ),
    "parquet": Format("lakegate.readers.parquet.reader:read_parquet", suffixes=("parquet", "pq"), stores_numbers=True),
}


def formats_with(setting: str) -> list[str]:
    return [name for name, format_ in FORMATS.items() if setting in format_.settings]


def applying(source: Mapping[str, Any], format_: str) -> dict[str, Any]:
    """Without the settings that are for other formats."""
    return {name: value for name, value in source.items() if format_ in (formats_with(name) or [format_])}


TABLES = formats_with("header")  # Their files may have titles, a header, totals and a footer.
NESTED = [name for name, format_ in FORMATS.items() if format_.nested]
