"""The commands about tables: query and summarize."""

from typing import Any

from lakegate.cli.output import DATA_WAS_HELD, note, print_table, to_json
from lakegate.errors import UsageError
from lakegate.project import Project
from lakegate.warehouse.checks import CheckResult, run_check
from lakegate.warehouse.local import MissingTable, Snapshots
from lakegate.warehouse.query import query as run_query
from lakegate.warehouse.statements import in_dependency_order, read_check, read_summary
from lakegate.warehouse.summaries import refresh

MAX_TABLE_ROWS = 1000


def query(text: str, as_json: bool) -> None:
    with run_query(Project.find().environment, text) as batches:
        names = batches.schema.names
        if as_json:
            if len(set(names)) < len(names):
                raise UsageError("two columns have the same name, and JSON can keep only one. Rename one with AS")
            opening = "["
            for batch in filter(len, batches):
                print(opening + to_json(batch.to_pylist())[1:-1], end="")
                opening = ",\n"
            print("[]" if opening == "[" else "]")
            return
        rows: list[tuple[Any, ...]] = []
        for batch in batches:
            rows += zip(*(column.to_pylist() for column in batch.slice(0, MAX_TABLE_ROWS + 1).columns), strict=True)
            if len(rows) > MAX_TABLE_ROWS:
                break
    print_table(names, rows[:MAX_TABLE_ROWS])
    if len(rows) > MAX_TABLE_ROWS:
        print(f"Only the first {MAX_TABLE_ROWS:,} rows are shown. --json gives them all.")


def summarize(name: str | None, as_json: bool) -> int:
    project = Project.find()
    summaries = in_dependency_order(
        [read_summary(project, n) for n in ([name] if name else project.sql_files("summaries"))]
    )
    checks = [read_check(project, check) for check in project.sql_files("checks")]
    if name:
        checks = [check for check in checks if check.is_about(summaries[0])]

    refreshed: list[dict[str, Any]] = []
    results: list[CheckResult] = []
    skipped: list[str] = []
    snapshots: dict[str, Snapshots] = {}
    for statement in [*summaries, *checks]:
        try:
            if statement.writes:
                done = refresh(project, statement)
                refreshed.append({"name": statement.name, "table": statement.writes, "rows": done.rows})
                snapshots[statement.writes] = done.snapshots
            else:
                pinned = {t: id_ for read in sorted(statement.reads) for t, id_ in snapshots.get(read, {}).items()}
                results.append(run_check(project, statement, pinned))
        except MissingTable as error:
            if name == statement.name:
                raise
            skipped.append(str(error))

    if as_json:
        verdicts = [{"outcome": "failed" if result.count else "passed", **result.model_dump()} for result in results]
        print(to_json({"summaries": refreshed, "checks": verdicts, "skipped": skipped}))
    else:
        for summary in refreshed:
            print(f"{summary['table']} has {summary['rows']:,} rows.")
        for result in results:
            print(result.describe())
    for reason in skipped:
        note(f"Skipped: {reason}.")
    return DATA_WAS_HELD if any(result.count for result in results) else 0
