"""`loadstone receipts` and `loadstone rejects`."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from loadstone.cli import options
from loadstone.cli.fixes import as_replay_option
from loadstone.cli.jobs import load_from_file
from loadstone.cli.options import flag, stated, text
from loadstone.cli.terminal import near, paint, say, show, table
from loadstone.runtime.errors import UsageError
from loadstone.runtime.wording import counted

File = Annotated[str | None, text("PATH", "Only the rejects of this file.", "--file")]
rejects = typer.Typer(help="List, export, replay or dismiss a table's rejects.", invoke_without_command=True)


def receipts(
    name: options.Table,
    db: options.Database = None,
    work_schema: options.WorkSchema = None,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="How many of the latest to list. 0 is all.")] = 50,
    as_json: options.Json = False,
) -> None:
    """List what was loaded into a table, and when."""
    from loadstone.loading import review

    with options.run_context() as context:
        entries = review.receipts(review.AuditedTable(db, name, work_schema), context, limit or None)
    if as_json:
        print(json.dumps({"status": "succeeded", "receipts": entries}))
    elif not entries:
        show(f"Nothing has been loaded into {name}.")
    else:
        rows = [
            (
                each["number"],
                each["loaded_at"][:19].replace("T", " "),
                _what(each),
                each["rows"],
                each["rejected"],
                near(each["file"]),
            )
            for each in entries
        ]
        show(table(["receipt", "loaded", "mode", "rows", "rejected", "file"], rows, most=200))


@rejects.callback()
def _list_by_default(
    context: typer.Context,
    name: Annotated[str | None, text("[SCHEMA.]TABLE", "The table whose rejects to list.", "--table")] = None,
    db: options.Database = None,
    work_schema: options.WorkSchema = None,
    file: File = None,
    as_json: options.Json = False,
) -> None:
    if context.invoked_subcommand:
        # Options that come before the subcommand are its defaults.
        context.default_map = {context.invoked_subcommand: stated(context.params)}
    elif name:
        list_rejects(name, db, work_schema, file, as_json=as_json)
    else:
        raise UsageError("Name the table with --table. `loadstone rejects --help` shows what else can be done.")


@rejects.command("list")
def list_rejects(
    name: options.Table,
    db: options.Database = None,
    work_schema: options.WorkSchema = None,
    file: File = None,
    each: Annotated[bool, flag("List every reject, not a few of each cause.", "--all")] = False,
    as_json: options.Json = False,
) -> None:
    """List the open rejects, grouped by cause."""
    from loadstone.loading import review

    with options.run_context() as context:
        found = review.open_rejects(review.AuditedTable(db, name, work_schema), context, _address(file))
        causes = review.by_cause(found, sys.maxsize) if each else review.by_cause(found)
    total = sum(cause.count for cause in causes)
    if as_json:
        print(json.dumps({"status": "succeeded", "count": total, "causes": [cause.as_json() for cause in causes]}))
        return
    show(paint(f"{name} has {counted(total, 'open reject')}.", "bold"))
    for cause in causes:
        show(f"\n{paint(f'{cause.count:,} x', 'yellow')} {f'{cause.column}: ' if cause.column else ''}{cause.reason}")
        rows = [
            (one.number, one.reject.file.rpartition("/")[2], one.reject.line, one.reject.text) for one in cause.examples
        ]
        show(table(["reject", "file", "line", "text"], rows, most=120))
    if total:
        arguments = options.table_arguments(name, db, work_schema)
        show(paint("\nTo fix them, export them to a file, edit it, and replay it:", "dim"))
        for action in ("export", "replay"):
            show(paint(f"  loadstone rejects {action} FILE {arguments}", "dim"))


@rejects.command()
def export(
    out: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write. It must not exist yet.")],
    name: options.Table,
    db: options.Database = None,
    work_schema: options.WorkSchema = None,
    file: File = None,
    as_json: options.Json = False,
) -> None:
    """Write the open rejects to a file, to correct and then load or replay."""
    from loadstone.loading import review

    with options.run_context() as context:
        count = review.export_rejects(review.AuditedTable(db, name, work_schema), context, out, _address(file))
    say(
        f"Wrote {counted(count, 'reject')} to {out}. Correct them, and keep the first column."
        if count
        else f"{name} has no open rejects."
    )
    if as_json:
        print(json.dumps({"status": "succeeded", "count": count}))


@rejects.command()
def replay(
    context: typer.Context,
    name: options.Table,
    corrected_file: Annotated[
        str | None, typer.Argument(metavar="FILE", help="An exported file that you have corrected.")
    ] = None,
    db: options.Database = None,
    work_schema: options.WorkSchema = None,
    file: File = None,
    texts: Annotated[list[str] | None, text("NUMBER=TEXT", "Replay this reject, with this text.", "--set")] = None,
    job_file: Annotated[
        Path | None, text("FILE", "Use this job file, not the settings saved in the receipt.", "--job")
    ] = None,
    parameters: options.Parameters = None,
    mappings: options.Mappings = None,
    where: options.Where = None,
    encoding: options.Encoding = None,
    null: options.Null = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    percent: options.Percent = None,
    mixed_currencies: options.MixedCurrencies = None,
    overwrite: Annotated[
        bool, options.flag("Let replayed rows change rows that a later load or line may have written.", "--overwrite")
    ] = False,
    error_limit: Annotated[str, text("N|P%", "Rows that may fail again, and stay rejects. Default: all.")] = "100%",
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> int:
    """Send open rejects through their job again: all of them, or those that you have corrected."""
    from loadstone.cli.summary import conclude
    from loadstone.loading import review
    from loadstone.loading.replay import Request
    from loadstone.tables.audit.export import Corrections

    corrected = options.pairs(texts, "--set")
    if not all(number.isdecimal() for number in corrected) or (corrected and corrected_file):
        raise UsageError("--set takes a reject's number and its new text, and cannot go with an exported file.")
    changes = options.source_options(context.params)
    options.job_from_flags({"source": changes | {"path": "none"}, "target": name})
    data: dict[str, Any] = {"source": "none", "target": name}
    if job_file:
        data = review.part_for_table(load_from_file(job_file, options.pairs(parameters, "-p"), db), name)
    job = options.job_from_flags(data | stated({"error_limit": error_limit, "work_schema": work_schema}))
    request = Request(
        file=_address(file),
        corrections=Corrections({int(number): os.fsencode(record) for number, record in corrected.items()}),
        uses_run_job=job_file is not None,
        overwrites=overwrite,
        source=changes,
        target=stated({"mapping": options.pairs(mappings, "--map"), "where": where}),
    )
    with options.run_context(db) as run:
        report = review.replay_rejects(job, run, request, corrected_file, dry_run)
    return conclude(report, as_json, "They are still open, under the same numbers.", as_replay_option)


@rejects.command()
def dismiss(
    name: options.Table,
    numbers: Annotated[list[int] | None, typer.Argument(metavar="NUMBER", help="The rejects' numbers.")] = None,
    db: options.Database = None,
    work_schema: options.WorkSchema = None,
    file: File = None,
    each: Annotated[bool, flag("Dismiss every open reject.", "--all")] = False,
    as_json: options.Json = False,
) -> None:
    """Close rejects that should never load, such as totals rows. Their text is kept."""
    from loadstone.loading import review

    if bool(numbers) == each:
        raise UsageError("Give the rejects' numbers, or --all.")
    with options.run_context() as context:
        count = review.dismiss(review.AuditedTable(db, name, work_schema), context, numbers or [], _address(file))
    say(f"Dismissed {counted(count, 'reject')}.")
    if as_json:
        print(json.dumps({"status": "succeeded", "count": count}))


def _address(file: str | None) -> str | None:
    """As receipts have it."""
    return (
        file
        if not file or "://" in file or file.startswith("<")
        else str(Path(file).parent.resolve() / Path(file).name)
    )


def _what(entry: dict[str, Any]) -> str:
    what = entry["mode"]
    if entry["replay_of"]:
        what = f"{ {'dismiss': 'dismissal', 'undo': 'undo'}.get(what, 'replay') } of {entry['replay_of']}"
    return f"{what} (undone)" if entry["undone"] else f"{what} (void)" if entry["void"] else str(what)
