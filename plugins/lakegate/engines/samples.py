"""Picks the rows that a report shows, from staged Parquet."""

from collections import defaultdict
from collections.abc import Sequence

from lakegate import sql
from lakegate.engines.duckdb import Engine
from lakegate.findings import MAX_SAMPLES, Sample, excerpt


def sample_rows(
    engine: Engine, rows: str, shown: Sequence[str], key: Sequence[str], note: str = "NULL"
) -> dict[str, tuple[int, list[Sample]]]:
    """For each delivery among `rows`, a SELECT over `staged`: how many they are, and the first of them.

    A sample's value is its columns `shown`. `note` is an expression over `rows`.
    """
    columns = list(dict.fromkeys([*shown, *key]))
    values = "".join(f', CAST({sql.name(column)} AS TEXT) AS "#{i}"' for i, column in enumerate(columns))
    picked = engine.rows(
        sql.query(f"""
            WITH "#rows" AS NOT MATERIALIZED ({rows}),
            "#counts" AS (SELECT delivery_id, count(*) AS total FROM "#rows" GROUP BY delivery_id),
            "#first" AS (
                SELECT delivery_id, source_row, {note} AS note {values} FROM "#rows"
                QUALIFY row_number() OVER (PARTITION BY delivery_id ORDER BY source_row) <= {MAX_SAMPLES}
            )
            SELECT f.*, c.total, f.source_row + (
                SELECT max(l.line - l.source_row) FROM lines AS l
                WHERE l.delivery_id = f.delivery_id AND l.source_row <= f.source_row
            ) AS line
            FROM "#first" AS f JOIN "#counts" AS c ON c.delivery_id = f.delivery_id
            ORDER BY f.source_row
        """)
    )
    samples = defaultdict(list)
    for row in picked:
        cells = {column: row[f"#{i}"] for i, column in enumerate(columns)}
        value = cells[shown[0]] if len(shown) == 1 else ", ".join(cells[column] or "" for column in shown)
        samples[row["delivery_id"]].append(
            Sample(
                row=row["source_row"],
                line=row["line"],
                value=excerpt(value),
                key={column: excerpt(cells[column]) for column in key},
                note=row["note"],
            )
        )
    return {row["delivery_id"]: (row["total"], samples[row["delivery_id"]]) for row in picked}
