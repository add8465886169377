"""Where Redshift and DuckDB give different answers to the same SQL, and sqlglot does not make up for it."""

from sqlglot import exp

# Redshift's AVG keeps the scale of its argument and cuts off the rest. DuckDB's gives a double. Dividing the sum's
# digits as a whole number is exact. A sum of doubles has no scale, and is divided as it is.
MACROS = r"""
    CREATE MACRO redshift_avg(total, n) AS CASE
        WHEN typeof(total) IN ('DOUBLE', 'FLOAT') THEN cast_to_type(total / n, total)
        ELSE cast_to_type(
            CAST(TRY_CAST(replace(CAST(total AS TEXT), '.', '') AS HUGEINT) // n AS TEXT)
                || 'e-' || length(regexp_extract(CAST(total AS TEXT), '\.(\d+)', 1)),
            total
        )
    END
"""


def as_redshift_would(query: exp.Query) -> exp.Query:
    """A copy that gives Redshift's answers on a DuckDB that has MACROS."""
    query = query.copy()
    # Innermost first, since a rewrite copies its arguments.
    for node in reversed(list(query.find_all(exp.Avg, exp.Cast, exp.Concat))):
        if isinstance(node, exp.Avg):
            _average(node)
        elif isinstance(node, exp.Cast):
            _cast(node)
        else:
            node.set("coalesce", False)  # CONCAT of a NULL is NULL
    return query


def _average(average: exp.Avg) -> None:
    call: exp.Expr = average
    while isinstance(call.parent, exp.Window | exp.Filter) and call.arg_key == "this":
        call = call.parent
    parts = []
    for aggregate in (exp.Sum, exp.Count):
        replacement = aggregate(this=average.this.copy())
        part = replacement if call is average else call.copy()
        if call is not average:
            next(part.find_all(exp.Avg, bfs=False)).replace(replacement)
        parts.append(part)
    call.replace(exp.Anonymous(this="redshift_avg", expressions=parts))


def _cast(cast: exp.Cast) -> None:
    sizes = [size.name for size in cast.to.expressions]
    if cast.to.is_type("decimal") and not sizes:
        cast.set("to", exp.DataType.build("DECIMAL(18, 0)"))
    elif cast.to.is_type(*exp.DataType.TEXT_TYPES) and sizes and sizes[0].isdigit():
        cast.replace(exp.Left(this=cast.copy(), expression=exp.Literal.number(sizes[0])))  # a cast cuts the text
