"""`loadstone load`: a job from flags."""

from typing import Annotated

import typer

from loadstone.cli import options
from loadstone.cli.options import flag, names, stated, text


def load(
    context: typer.Context,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE",
            help="Files, folders, wildcards, s3:// sftp:// ftp:// ftps://, - for input, or a database's URL.",
        ),
    ],
    table: options.Table,
    db: options.Database = None,
    from_table: Annotated[str | None, text("TABLE", "With a database as the source, the table to read.")] = None,
    query: Annotated[str | None, text("SQL", "With a database as the source, a query in its own SQL.")] = None,
    incremental: Annotated[
        str | None, text("COL", "Read only the rows that are new by this column, such as an ID or a time.")
    ] = None,
    recheck_rows: Annotated[
        int | None, text("N", "With --incremental, look for late rows only among the newest N. Default: among all.")
    ] = None,
    mode: Annotated[str | None, text("MODE", "insert (the default), replace, update, merge or history.")] = None,
    match: Annotated[str | None, text("COL,...", "The columns that identify a row. Default: the primary key.")] = None,
    order_by: Annotated[str | None, text("COL,...", "If a key repeats, take the row that sorts last by these.")] = None,
    file_order: Annotated[
        str | None,
        text("ORDER", "name, number, listed, date, day_first or month_first. Default: ask, if a key depends on it."),
    ] = None,
    repeated_hour: Annotated[
        str | None, text("ask|in_order|later", "For a key that comes twice as the clocks go back. Default: ask.")
    ] = None,
    update_columns: Annotated[
        str | None, text("COL,...", "The columns to update. Default: all that are loaded.")
    ] = None,
    update_when: Annotated[
        str | None, text("EXPR", "Update only if true. ext is the input, into_table the stored row.")
    ] = None,
    delete_when: Annotated[str | None, text("EXPR", "In a merge, delete the stored row if true.")] = None,
    delete_missing: Annotated[
        bool, flag("In merge or history, remove rows whose key the input lacks.", "--delete-missing")
    ] = False,
    max_missing: Annotated[str | None, text("N|N%", "The most rows to remove as missing. Default: 50%.")] = None,
    replace_by: Annotated[
        str | None, text("COL,...", "Replace only the rows with the input's values in these.")
    ] = None,
    replace_where: Annotated[str | None, text("EXPR", "Replace only the rows for which this SQL is true.")] = None,
    combine_files: Annotated[
        bool, flag("Let several files have rows of one replaced part, or one key of a snapshot.", "--combine-files")
    ] = False,
    track_columns: Annotated[
        str | None, text("COL,...", "In history, the columns that make a new version. Default: all.")
    ] = None,
    valid_from: Annotated[str | None, text("COL", "In history, when a version begins. Default: valid_from.")] = None,
    valid_to: Annotated[str | None, text("COL", "In history, when a version ends. Default: valid_to.")] = None,
    current_flag: Annotated[
        str | None, text("COL", "In history, what marks the current version, or none. Default: such as is_current.")
    ] = None,
    as_of: Annotated[
        str | None, text("TIME", "In history, the date or time that the input is for. Default: now.")
    ] = None,
    check: Annotated[
        list[str] | None, text("EXPR", "Reject a row for which this SQL is false. Can be repeated.")
    ] = None,
    expect_rows: Annotated[
        str | None, text("MIN..MAX", "Fail unless the input has this many rows, as in 1000..")
    ] = None,
    assertions: Annotated[
        list[str] | None, text("QUERY", "Fail unless this gives true for the table as it would be.", "--assert")
    ] = None,
    mappings: options.Mappings = None,
    where: options.Where = None,
    ignore: Annotated[str | None, text("COL,...", "Source columns to leave out.")] = None,
    error_limit: options.ErrorLimit = None,
    rounding: Annotated[
        str | None, text("report|reject", "For a value that its column's type rounds or cuts. Default: report.")
    ] = None,
    rejects: options.Rejects = None,
    dry_run: options.DryRun = False,
    create: options.Create = False,
    add_columns: Annotated[bool, flag("Add the source's new columns to the table.", "--add-columns")] = False,
    distributed_by: Annotated[str | None, text("COL,...", "The distribution key of a new Greenplum table.")] = None,
    lineage: Annotated[
        bool, flag("Add the columns that trace and undo need, if the table lacks them.", "--lineage")
    ] = False,
    keep_undo: Annotated[
        str | None, text("TIME", "With lineage, how long changed rows are kept for an undo. Default: 7d.")
    ] = None,
    again: options.Again = False,
    reload: options.Reload = None,
    same_content: options.SameContent = None,
    allow_missing: Annotated[
        str | None, text("COL,...", "Columns that a file may lack although earlier files from its folder had them.")
    ] = None,
    commit: Annotated[str | None, text("run|file", "Commit once (the default), or after each file.")] = None,
    before: Annotated[str | None, text("SQL", "Run this first, in the same transaction.")] = None,
    after: Annotated[str | None, text("SQL", "Run this last, in the same transaction.")] = None,
    allow_nothing: Annotated[bool, flag("Succeed if there is no file, or only empty ones.", "--allow-nothing")] = False,
    allow_empty: Annotated[bool, flag("Let replace leave the table empty.", "--allow-empty")] = False,
    as_json: options.Json = False,
    source_connection: options.SourceConnection = None,
    decrypt_key: options.DecryptKey = None,
    format: options.Format = None,
    delimiter: options.Delimiter = None,
    quote: options.Quote = None,
    escape: options.Escape = None,
    null: options.Null = None,
    quoted_empty: options.QuotedEmpty = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    skip: options.Skip = None,
    header_rows: options.HeaderRows = None,
    skip_after_header: options.SkipAfterHeader = None,
    footer: options.Footer = None,
    count_offset: options.CountOffset = None,
    comment: options.Comment = None,
    sheet: options.Sheet = None,
    sheet_column: options.SheetColumn = None,
    fill_merged: options.FillMerged = None,
    records: options.Records = None,
    unnest: options.Unnest = None,
    flatten: options.Flatten = False,
    widths: options.Widths = None,
    columns: options.Columns = None,
    force_not_null: Annotated[str | None, text("COL,...", "Text columns in which the null text is data.")] = None,
    fill_missing_fields: Annotated[bool, flag("Fill a short row with NULLs.", "--fill-missing-fields")] = False,
    drop_extra_fields: Annotated[bool, flag("Leave out a long row's last fields.", "--drop-extra-fields")] = False,
    skip_blank_lines: Annotated[
        bool, flag("Whether a line of only delimiters is a row.", "--skip-blank-lines/--keep-blank-lines")
    ] = True,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    percent: options.Percent = None,
    mixed_currencies: options.MixedCurrencies = None,
    time_zone: Annotated[str | None, text("NAME", "The zone of the input's times. Default: the server's.")] = None,
    file_column: Annotated[str | None, text("COL", "Add a source column with each row's file name.")] = None,
    work_schema: options.WorkSchema = None,
    no_receipts: Annotated[bool, flag("Keep no receipts or rejects in the database.", "--no-receipts")] = False,
    lock_timeout: Annotated[str | None, text("TIME", "How long to wait for a lock. Default: 5m.")] = None,
    serve_at: Annotated[
        str | None, text("HOST[:PORT]", "Have Greenplum's segments read the rows from this address of this machine.")
    ] = None,
    serve_certificates: Annotated[
        str | None, text("FOLDER", "Serve over gpfdists, with its server.crt, server.key and root.crt.")
    ] = None,
    serve_unencrypted: Annotated[
        bool, flag("Serve in the clear although the database link is encrypted.", "--serve-unencrypted")
    ] = False,
    serve_fallback: Annotated[
        bool, flag("Go through the coordinator if the segments cannot read from here.", "--serve-fallback")
    ] = False,
) -> int:
    """Load files into a table."""
    source = options.source_options(context.params)
    source |= stated(
        {
            **options.origin(sources, from_table, query, incremental),
            "recheck_rows": recheck_rows,
            "allow_nothing": allow_nothing,
            "file_column": file_column,
            "allow_missing": names(allow_missing),
        }
    )
    lists = {"match": match, "order_by": order_by, "update_columns": update_columns, "ignore": ignore}
    lists |= {"distributed_by": distributed_by, "replace_by": replace_by, "track_columns": track_columns}
    target = {key: names(value) for key, value in lists.items()}
    removal = {"replace_where": replace_where, "delete_missing": delete_missing, "max_missing": max_missing}
    removal |= {"combine_files": combine_files}
    versions = {"valid_from": valid_from, "valid_to": valid_to, "current_flag": current_flag, "as_of": as_of}
    conditions = {"update_when": update_when, "delete_when": delete_when, "where": where}
    shaping = {"create": create, "add_columns": add_columns, "allow_empty": allow_empty}
    undoing = {"lineage": lineage, "keep_undo": keep_undo}
    data = {
        "source": source,
        "target": stated(
            {
                "table": table,
                "mode": mode,
                "mapping": options.pairs(mappings, "--map"),
                **target,
                **conditions,
                **removal,
                **versions,
                "check": check,
                "file_order": file_order,
                "repeated_hour": repeated_hour,
                "rounding": rounding,
                "expect_rows": expect_rows,
                "assert": assertions,
                **shaping,
                **undoing,
            }
        ),
        "error_limit": error_limit,
        "reload": "always" if again else reload,
        "same_content": same_content,
        "commit": commit,
        "before": before,
        "after": after,
        "work_schema": work_schema,
        "receipts": not no_receipts,
        "time_zone": time_zone,
        "lock_timeout": lock_timeout,
        "serve_at": serve_at,
        "serve_certificates": serve_certificates,
        "serve_unencrypted": serve_unencrypted,
        "serve_fallback": serve_fallback,
    }
    job = options.job_from_flags(stated(data))

    from loadstone.cli.summary import conclude
    from loadstone.loading.engine import run_load

    with options.run_context(db) as run:
        report = run_load(job, run, dry_run, rejects)
    return conclude(report, as_json, "" if no_receipts else options.where_rejects_are(table, db, work_schema))
