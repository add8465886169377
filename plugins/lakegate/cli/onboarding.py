"""The commands that set up projects and contracts: init, import, infer, lint and explain."""

import shlex
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.common import BusinessDate, FeedName, Json, SenderFields, as_fields, importing, open_lake
from lakegate.cli.output import WRONG_USAGE, exit_unless, note, print_json, progress_bar
from lakegate.errors import UsageError
from lakegate.text import visible

app = typer.Typer()
_FILES_SHOWN = 20


@app.command()
def init(folder: Annotated[Path | None, typer.Argument(metavar="[FOLDER]")] = None, as_json: Json = False) -> None:
    """Start a project with the example feeds. Files that exist are left alone."""
    with importing():
        from lakegate.onboarding.starter import start_project
        from lakegate.project import Project
    project = Project(folder.resolve()) if folder else Project.find()
    if project.root.is_file():
        raise UsageError(f"{project.root} is a file. Name a folder")
    started = start_project(project)
    if as_json:
        print_json({"folder": str(project.root), "created": started.created, "kept": started.kept})
        return
    print(f"Created {len(started.created)} files in {project.root}")
    for name in started.kept:
        print(f"Left {name} as it is")
    if started.landed:
        print("A sample has landed. Try:")
        if project.root != Path.cwd():
            print(f"  cd {shlex.quote(str(folder or project.root))}")
        print('  lakegate load orders\n  lakegate query "SELECT * FROM analytics.orders"')
        print("  lakegate check orders include/samples/raw/orders/bad_orders.csv")


@app.command("import")
def import_(
    workbook: Annotated[Path, typer.Argument(metavar="WORKBOOK")],
    mapping: Annotated[
        Path | None, typer.Option(metavar="FILE", help="More labels and types. By default include/import.yaml.")
    ] = None,
    namespace: Annotated[str, typer.Option(metavar="NAME", help="The namespace of the tables.")] = "analytics",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Write a contract for each definition in an Excel workbook, or update it and keep your changes."""
    with importing():
        from lakegate.onboarding.workbook.importing import plan_import, write_contracts
        from lakegate.project import Project
    project = Project.find()
    planned, passed_over = plan_import(project, workbook, mapping, namespace)
    mistakes = [] if dry_run else write_contracts(project, planned)
    if as_json:
        feeds = [imported.as_json() for imported in planned]
        print_json({"feeds": feeds, "other_sheets": passed_over, "mistakes": mistakes})
    else:
        print("\n\n".join(imported.report() for imported in planned))
        if passed_over:
            print(f"\nSheets that define no fields: {visible(', '.join(passed_over))}")
    if dry_run:
        note("Nothing was written.")
    for mistake in mistakes:
        note(f"Error: {mistake}")
    exit_unless(not mistakes, WRONG_USAGE)


@app.command()
def infer(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Sample files, or folders of them.")],
    format: Annotated[
        str | None, typer.Option(help="csv, xml, excel, jsonl or parquet. By default from the file's name.")
    ] = None,
    encoding: Annotated[
        list[str] | None,
        typer.Option(
            help="Such as cp932. It is never detected. By default UTF-8. "
            "Among several files it is for those that are not UTF-8, and may be repeated as SENDER=NAME."
        ),
    ] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first row has the names, or is data.")
    ] = None,
    delimiter: Annotated[str | None, typer.Option(help="One character, or tab.")] = None,
    quote: Annotated[str | None, typer.Option(help="One character, or none.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: '.' or ','.")] = None,
    null_values: Annotated[
        list[str] | None, typer.Option("--null-value", help="A text that means null, such as NA. May be repeated.")
    ] = None,
    footer_rows: Annotated[int | None, typer.Option(help="Rows at the end that are not data.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    record: Annotated[str | None, typer.Option(help="The XML element that is one row.")] = None,
    extra_columns: Annotated[
        str | None, typer.Option(help="With `ignore`, fields that no column can hold are left out.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a draft contract that one or more sample files pass."""
    # Every other parameter is a setting of `source`, under its own name.
    given = {name: value for name, value in locals().items() if name not in ("files", "as_json") and value is not None}
    with importing():
        from lakegate.onboarding.sample.infer import infer as infer_contract
        from lakegate.project import Project
    with progress_bar() as progress:
        inferred = infer_contract(files, given, Project.find().environment, progress)
    text = inferred.draft.text() if inferred.draft else None
    if as_json:
        problems = [p.model_dump() | {"file": str(file)} for file, found in inferred.problems.items() for p in found]
        print_json(
            {"contract": text, "problems": problems, "notes": inferred.notes, "differences": inferred.differences}
        )
    elif text:
        sys.stdout.buffer.write(text.encode())  # a contract is UTF-8, whatever the terminal is
    for remark in inferred.notes:
        note(visible(remark))
    for file, found in islice(inferred.problems.items(), _FILES_SHOWN):
        for problem in found:
            line = next((f":{sample.line}" for sample in problem.samples if sample.line), "")
            note(visible(": ".join(filter(None, [f"{file}{line}", problem.column, problem.message]))))
    if held := len(inferred.problems):
        which = "this file" if held == 1 else f"{held:,} files{', which --json lists' * (held > _FILES_SHOWN)}"
        note(f"A load would hold {which}. To declare a setting of `source`, see: lakegate infer --help")
    for difference in inferred.differences:
        note(visible(difference))
    if inferred.differences:
        note("No one contract can take all these files. Name those of one feed at a time.")
    exit_unless(not (inferred.problems or inferred.differences))


@app.command()
def lint(as_json: Json = False) -> None:
    """Check all contracts, environments and SQL files."""
    lake = open_lake()
    project, linted = lake.project, lake.lint()
    mistakes = linted.mistakes
    if as_json:
        print_json({"mistakes": mistakes, "notes": linted.notes})
    elif mistakes:
        print("\n".join(mistakes))
    else:
        statements = len(project.sql_files("summaries")) + len(project.sql_files("checks"))
        print(f"No mistakes. Contracts: {len(project.feeds())}. SQL files: {statements}.")
    for text in () if as_json else linted.notes:
        note(text)
    exit_unless(not mistakes, WRONG_USAGE)


@app.command()
def explain(
    feed: FeedName,
    delivery: Annotated[str | None, typer.Option("--delivery", metavar="ID", help="Only for this delivery.")] = None,
    file: Annotated[Path | None, typer.Option("--file", metavar="FILE", help="Only for this file.")] = None,
    day: BusinessDate = None,
    sender: SenderFields = None,
    as_json: Json = False,
) -> None:
    """Print the SQL that checks a feed's values and rules, and merges its rows."""
    queries = open_lake().explain(feed, delivery=delivery, file=file, date=day, sender=as_fields(sender))
    if as_json:
        print_json({"queries": [{"title": title, "sql": text} for title, text in queries.items()]})
    else:
        print("\n\n".join(f"-- {visible(title)}\n{text};" for title, text in queries.items()))
