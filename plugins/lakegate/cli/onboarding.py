"""The commands that set up projects and contracts: init, import, infer, lint and explain."""

import os
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from lakegate.cli.output import DATA_WAS_HELD, note, progress_bar, to_json
from lakegate.errors import UsageError
from lakegate.findings import visible
from lakegate.onboarding.explain import explain as explain_contract
from lakegate.onboarding.importing import Imported, plan_import
from lakegate.onboarding.lint import lint as lint_project
from lakegate.onboarding.sample.infer import infer as infer_contract
from lakegate.onboarding.starter import start_project
from lakegate.project import Project

WRONG_CONTRACT = 2


def init(folder: Path | None, as_json: bool) -> None:
    project = Project(folder.resolve()) if folder else Project.find()
    if project.root.is_file():
        raise UsageError(f"{project.root} is a file. Name a folder")
    started = start_project(project)
    if as_json:
        print(to_json({"folder": str(project.root), "created": started.created, "kept": started.kept}))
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


def import_workbook(workbook: Path, mapping: Path | None, namespace: str, dry_run: bool, as_json: bool) -> int:
    project = Project.find()
    planned, passed_over = plan_import(project, workbook, mapping, namespace)
    mistakes = []
    for imported in [] if dry_run else planned:
        imported.write()
        try:
            project.contract(imported.definition.feed)  # a rule may name a column that is gone
        except UsageError as error:
            mistakes.append(str(error))
    if as_json:
        print(to_json({"feeds": list(map(_summary, planned)), "other_sheets": passed_over, "mistakes": mistakes}))
    else:
        print("\n\n".join(map(_report, planned)))
        if passed_over:
            print(f"\nSheets that define no fields: {visible(', '.join(passed_over))}")
    if dry_run:
        note("Nothing was written.")
    for mistake in mistakes:
        note(f"Error: {mistake}")
    return WRONG_CONTRACT if mistakes else 0


def infer(path: Path, source: dict[str, Any], as_json: bool) -> int:
    with progress_bar() as progress:
        inferred = infer_contract(path, source, Project.find().environment.settings.memory_mb, progress)
    text = inferred.draft.text() if inferred.draft else None
    if as_json:
        problems = [problem.model_dump() for problem in inferred.problems]
        print(to_json({"contract": text, "problems": problems, "notes": inferred.notes}))
    elif text:
        sys.stdout.buffer.write(text.encode())  # a contract is UTF-8, whatever the terminal is
    for remark in inferred.notes:
        note(visible(remark))
    for problem in inferred.problems:
        line = next((f":{sample.line}" for sample in problem.samples if sample.line), "")
        note(visible(": ".join(filter(None, [f"{path}{line}", problem.column, problem.message]))))
    if inferred.problems:
        note("A load would hold this file. To declare a setting of `source`, see: lakegate infer --help")
    return DATA_WAS_HELD if inferred.problems else 0


def lint(as_json: bool) -> int:
    project = Project.find()
    mistakes = lint_project(project)
    if as_json:
        print(to_json({"mistakes": mistakes}))
    elif mistakes:
        print("\n".join(mistakes))
    else:
        statements = len(project.sql_files("summaries")) + len(project.sql_files("checks"))
        print(f"No mistakes. Contracts: {len(project.feeds())}. SQL files: {statements}.")
    return WRONG_CONTRACT if mistakes else 0


def explain(name: str, as_json: bool) -> None:
    queries = explain_contract(Project.find().contract(name))
    texts = {title: query.sql("duckdb", pretty=True) for title, query in queries.items()}
    if as_json:
        print(to_json({"queries": [{"title": title, "sql": text} for title, text in texts.items()]}))
    else:
        print("\n\n".join(f"-- {visible(title)}\n{text};" for title, text in texts.items()))


def _summary(imported: Imported) -> dict[str, Any]:
    definition = imported.definition
    return {
        "feed": definition.feed,
        "sheet": definition.sheet,
        "path": str(imported.path),
        "outcome": imported.outcome,
        "notes": [{"sheet": n.cell.sheet, "cell": n.cell.address, "message": n.message} for n in definition.notes],
        "difference": imported.difference,
        "kept": imported.kept,
    }


def _report(imported: Imported) -> str:
    definition, places = imported.definition, defaultdict(list)
    for remark in definition.notes:
        places[remark.cell.sheet, remark.message].append(remark.cell.address)
    columns = len(definition.draft.settings["columns"])
    lines = [f"{os.path.relpath(imported.path)}: {imported.outcome}, {columns} columns from '{definition.sheet}'"]
    lines += [f"  '{sheet}'!{','.join(cells)}: {message}" for (sheet, message), cells in places.items()]
    lines += [f"  {kept}" for kept in imported.kept]
    return "\n".join(map(visible, [*lines, *imported.difference.splitlines()]))
