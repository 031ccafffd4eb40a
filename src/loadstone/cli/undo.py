"""`loadstone undo` and `loadstone trace`."""

import json
import uuid
from typing import Annotated

import typer

from loadstone.cli import options
from loadstone.cli.fixes import as_audit_option
from loadstone.cli.options import flag, text
from loadstone.cli.terminal import near, paint, show, table
from loadstone.runtime.errors import UsageError


def undo(
    name: options.Table,
    db: options.Database = None,
    receipt: Annotated[int | None, text("N", "The receipt of the file to undo.")] = None,
    run: Annotated[uuid.UUID | None, text("ID", "The run to undo.")] = None,
    last: Annotated[bool, flag("Undo the table's last run that is not undone yet.", "--last")] = False,
    force: Annotated[bool, flag("Undo even if the rows have been changed since.", "--force")] = False,
    dry_run: Annotated[bool, flag("Show what would change, and change nothing.", "--dry-run")] = False,
    work_schema: options.WorkSchema = None,
    as_json: options.Json = False,
) -> int:
    """Undo a load: delete the rows that it added, and restore those that it changed or removed."""
    if [receipt is not None, run is not None, last].count(True) != 1:
        raise UsageError("Say what to undo, with one of --receipt N, --run ID and --last.")

    from loadstone.cli.summary import conclude
    from loadstone.loading.review import AuditedTable
    from loadstone.loading.undoing import run_undo
    from loadstone.tables.undo.choice import UndoRequest

    with options.run_context() as context:
        report = run_undo([AuditedTable(db, name, work_schema)], UndoRequest(receipt, run, force), context, dry_run)
    return conclude(report, as_json, style=as_audit_option)


def trace(
    name: options.Table,
    where: Annotated[str, text("EXPR", "The rows for which this SQL is true.")],
    db: options.Database = None,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="How many rows to list. 0 is all.")] = 100,
    work_schema: options.WorkSchema = None,
    as_json: options.Json = False,
) -> None:
    """Show the file, line, run and time that some rows came from."""
    from loadstone.loading import review

    with options.run_context() as context:
        found = review.traced_rows(review.AuditedTable(db, name, work_schema), context, where, limit and limit + 1)
    entries, has_more = [row.as_json() for row in found[: limit or None]], 0 < limit < len(found)
    if as_json:
        print(json.dumps({"status": "succeeded", "rows": entries, "has_more": has_more}))
        return
    if not entries:
        show(f"No row of {name} meets that condition.")
        return
    rows = [
        (
            near(each["file"]) if each["file"] else "(no receipt)",
            each["line"],
            each["receipt"],
            (each["loaded_at"] or "")[:19].replace("T", " "),
            each["run"],
            ", ".join("NULL" if value is None else value for value in each["values"].values()),
        )
        for each in entries
    ]
    show(table(["file", "line", "receipt", "loaded", "run", "row"], rows, most=80))
    if has_more:
        show(paint(f"These are the first {limit:,}. --limit 0 lists all.", "dim"))
