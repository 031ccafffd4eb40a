"""`loadstone inspect`: what a source looks like."""

import json
from typing import Annotated

import typer

from loadstone.cli import options
from loadstone.cli.fixes import as_flag
from loadstone.cli.terminal import near, paint, show, table
from loadstone.runtime.wording import counted

# More columns than this are shown down the page, not across it.
_COLUMNS_ACROSS = 8


def inspect(
    context: typer.Context,
    place: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A source, as `load` takes it. Only the first file is read.")
    ],
    as_json: options.Json = False,
    from_table: Annotated[
        str | None, options.text("TABLE", "With a database as the source, the table to read.")
    ] = None,
    query: Annotated[str | None, options.text("SQL", "With a database as the source, a query in its own SQL.")] = None,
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
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    percent: options.Percent = None,
    mixed_currencies: options.MixedCurrencies = None,
) -> None:
    """Show a file's dialect, columns, types and first rows, and a CREATE TABLE for it."""
    from loadstone.loading import inspection

    job = options.job_from_flags(
        {
            "source": options.source_options(context.params) | options.origin([place], from_table, query),
            "target": "none",
        }
    )
    with options.run_context() as run:
        found = inspection.inspect(job.source, run)
    if as_json:
        print(json.dumps(found.as_json(as_flag)))
        return
    facts = [counted(found.size, "byte")] if found.size is not None else []
    facts += [f"the first of {found.files:,} files"] * (found.files > 1)
    show(f"{paint(near(found.path), 'bold')}  {', '.join(facts)}")
    show(f"  read as {'; '.join(found.read_as)}\n")
    if len(found.columns) <= _COLUMNS_ACROSS:
        show(table([column.source for column in found.columns], found.rows, most=28))
    else:
        rows = [[column.source, *(row[index] for row in found.rows[:3])] for index, column in enumerate(found.columns)]
        show(table(["column", *(f"row {number + 1}" for number in range(len(rows[0]) - 1))], rows, most=28))
    show(paint(f"\n-- From the first {counted(found.sampled_rows, 'row')}. --create looks at them all.", "dim"))
    show(found.create_table)
    for warning in found.warnings:
        show(f"\n{paint('Warning:', 'yellow')} {near(warning.describe(as_flag))}")
