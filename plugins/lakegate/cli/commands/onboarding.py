"""Commands that set up projects and contracts."""

from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.commands.common import FeedName, Json, importing

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path | None, typer.Argument(metavar="[FOLDER]")] = None, as_json: Json = False) -> None:
    """Start a project with the example feeds. Files that exist are left alone."""
    with importing():
        from lakegate.cli import onboarding
    onboarding.init(folder, as_json)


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
        from lakegate.cli import onboarding
    raise typer.Exit(onboarding.import_workbook(workbook, mapping, namespace, dry_run, as_json))


@app.command()
def infer(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    kind: Annotated[
        str | None, typer.Option("--format", help="csv, xml, excel, jsonl or parquet. By default from the file's name.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp932. It is never detected. By default UTF-8.")] = None,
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
    """Print a draft contract for a sample file."""
    with importing():
        from lakegate.cli import onboarding
    source = {
        "format": kind,
        "encoding": encoding,
        "header": header,
        "delimiter": delimiter,
        "quote": quote,
        "decimal": decimal,
        "null_values": null_values or None,
        "footer_rows": footer_rows,
        "sheet": sheet,
        "record": record,
        "extra_columns": extra_columns,
    }
    raise typer.Exit(onboarding.infer(file, {k: v for k, v in source.items() if v is not None}, as_json))


@app.command()
def lint(as_json: Json = False) -> None:
    """Check all contracts, environments and SQL files."""
    with importing():
        from lakegate.cli import onboarding
    raise typer.Exit(onboarding.lint(as_json))


@app.command()
def explain(feed: FeedName, as_json: Json = False) -> None:
    """Print the SQL that checks a feed's values and rules, and merges its rows."""
    with importing():
        from lakegate.cli import onboarding
    onboarding.explain(feed, as_json)
