"""Options that several commands share, and how they become a job document."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loadstone.cli.progress import watching
from loadstone.cli.repeats import refuse_repeats
from loadstone.formats.registry import FORMATS
from loadstone.runtime.addresses import known_connections, without_secrets
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import UsageError
from loadstone.runtime.events import Level

if TYPE_CHECKING:
    from loadstone.loading.document import Load

# Where a flag is not simply its key with hyphens.
_FLAGS = {"mapping": "--map", "path": "SOURCE", "source": "The file options", "target": "--mode"}


def text(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def flag(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, show_default=False)


Database = Annotated[
    str | None, text("URL", "The database. Without it, libpq's settings (PGHOST, .pgpass) apply.", "--db")
]
Table = Annotated[str, text("[SCHEMA.]TABLE", "The table.", "--table")]
WorkSchema = Annotated[str | None, text("SCHEMA", "Where receipts and rejects are kept. Default: the table's schema.")]
Json = Annotated[bool, flag("Write the result to standard output as one JSON object.", "--json")]
DryRun = Annotated[bool, flag("Predict the counts and rejects, and write nothing.", "--dry-run")]
Create = Annotated[bool, flag("Make the table if it is missing, with types that fit all the input.", "--create")]
Again = Annotated[bool, flag("Load files that have been loaded before. The same as --reload always.", "--again")]
Reload = Annotated[
    str | None, text("WHEN", "For a file that was loaded before: always, changed, never, or replace its rows.")
]
SameContent = Annotated[
    str | None, text("skip|load", "What to do with a file whose content has been inserted under another name.")
]
ErrorLimit = Annotated[str | None, text("N|P%", "Bad rows to allow, in all or as a share of each file. Default: 0.")]
Rejects = Annotated[Path | None, text("FILE", "Also write the rejects to a CSV or .jsonl file.")]
RunDate = Annotated[str | None, text("DATE", "The day that the run is for, as RUN_DATE. Default: today.")]
Parameters = Annotated[list[str] | None, text("NAME=VALUE", "A parameter's value.", "-p", "--param")]
Mappings = Annotated[
    list[str] | None, text("COL=EXPR", "Fill a column with a SQL expression. Blank leaves it out.", "--map")
]
Where = Annotated[str | None, text("EXPR", "Load only rows for which this SQL is true.")]

SourceConnection = Annotated[str | None, text("URL|NAME", "The login and settings for a bucket or a server.")]
DecryptKey = Annotated[str | None, text("FILE|NAME", "The private key for PGP-encrypted files, or its connection.")]
Format = Annotated[str | None, text("NAME", f"One of {', '.join(FORMATS)}. Default: from the file.", "--format")]
Delimiter = Annotated[str | None, text("C", "What separates fields, such as ; or tab. Default: from the file.")]
Quote = Annotated[str | None, text("C", 'What encloses a field, or none. Default: ".')]
Escape = Annotated[str | None, text("C", "What escapes a quote inside quotes. Default: the quote.")]
Null = Annotated[str | None, text("TEXT", "The text that means NULL. Default: an empty field.")]
QuotedEmpty = Annotated[
    str | None, text("text|null", 'What "" is in a text column. Default: NULL if the file quotes every field.')
]
Encoding = Annotated[str | None, text("NAME", "The files' encoding, such as cp1252. Default: UTF-8.")]
Header = Annotated[bool | None, flag("Whether files have a header. Default: they do.", "--header/--no-header")]
Skip = Annotated[int | None, text("N", "Lines to skip before the header. Default: from the file.")]
Sheet = Annotated[list[str] | None, text("NAME", "A workbook's sheet, or a wildcard. Repeat it. Default: the first.")]
SheetColumn = Annotated[str | None, text("COL", "Add a source column with each row's sheet name.")]
FillMerged = Annotated[
    list[str] | None,
    text("[COL=]all|labels|none", "Which merged cells fill each of their rows. Default: labels. An amount asks."),
]
Records = Annotated[str | None, text("PATH", "Where the records are in JSON or XML, such as data.items.")]
Unnest = Annotated[str | None, text("PATH", "Load the items of this list in each record, with their parent's key.")]
Flatten = Annotated[bool, flag("Make columns such as address_city of nested JSON objects.", "--flatten")]
Widths = Annotated[str | None, text("NAME:WIDTH,...", "The fields of a fixed-width file. The name - leaves one out.")]
HeaderRows = Annotated[int | None, text("N", "Rows in the header, whose names are joined. Default: from the file.")]
SkipAfterHeader = Annotated[int | None, text("N", "Lines to skip below each header, blank ones included.")]
Footer = Annotated[int | None, text("N", "Rows at the end that are not data. Default: from the file.")]
CountOffset = Annotated[int | None, text("N", "Lines other than rows that a footer's count includes. Default: 0.")]
Comment = Annotated[str | None, text("TEXT", "Skip lines that start with this, such as #.")]
Columns = Annotated[
    str | None, text("'COL [TYPE],...'", "The source's columns, with SQL types if they are to be checked.")
]
DateFormat = Annotated[list[str] | None, text("[COL=]FORMAT", "How dates are written, such as DD/MM/YYYY.")]
Decimal = Annotated[list[str] | None, text("[COL=]C", "The decimal mark: . or ,")]
Percent = Annotated[list[str] | None, text("[COL=]number|fraction", "Whether 12% is 12 or 0.12.")]
MixedCurrencies = Annotated[str | None, text("COL,...", "Columns that may take amounts in more than one currency.")]


def day(given: str | None, option: str) -> str | None:
    try:
        return given and date.fromisoformat(given).isoformat()
    except ValueError:
        raise UsageError(f"{option} {given} is not a date. Write it as 2026-01-31.") from None


def pairs(items: list[str] | None, option: str, lone_key: str | None = None) -> dict[str, str]:
    """NAME=VALUE items. With a `lone_key`, a bare VALUE is allowed, and goes under it."""
    found = []
    for item in items or ():
        name, is_pair, value = item.partition("=")
        if not lone_key and not (is_pair and name.strip()):
            raise UsageError(f"{option} takes NAME=VALUE, but {without_secrets(item)} has no name before an =.")
        found.append((name.strip(), value) if is_pair else (lone_key or "", item))
    refuse_repeats(option if name == lone_key else f"{option} {name}" for name, _ in found)
    return dict(found)


def names(listing: str | None) -> list[str]:
    """Split at the commas that are outside brackets and double quotes."""
    parts, depth, is_quoted = [""], 0, False
    for character in listing or "":
        is_quoted ^= character == '"'
        depth += 0 if is_quoted else (character == "(") - (character == ")")
        if character == "," and not depth and not is_quoted:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def source_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a document that the file options among a command's arguments stand for."""
    from loadstone.formats.options import ReadOptions
    from loadstone.runtime import sqltext

    source: dict[str, Any] = {key: given.get(key) for key in ReadOptions.model_fields}
    source["connection"] = given.get("source_connection")
    if key := given.get("decrypt_key"):
        source["decrypt_key"] = os.path.abspath(key) if os.path.isfile(key) else key  # noqa: PTH100, PTH113
    source["date_format"] = pairs(given.get("date_format"), "--date-format", "*")
    source["decimal"] = pairs(given.get("decimal"), "--decimal", "*")
    source["percent"] = pairs(given.get("percent"), "--percent", "*")
    source["fill_merged"] = pairs(given.get("fill_merged"), "--fill-merged", "*")
    source["force_not_null"] = names(given.get("force_not_null"))
    source["mixed_currencies"] = names(given.get("mixed_currencies"))
    columns = []
    for column in names(given.get("columns")):
        name = sqltext.tokens(column)[0].text if column.startswith('"') else column.split()[0]
        columns.append((sqltext.folded(name) if column.startswith('"') else name, column[len(name) :].strip() or None))
    refuse_repeats(f"--columns {name}" for name, _ in columns)
    source["columns"] = dict(columns)
    return stated(source)


def origin(places: list[str], table: str | None, query: str | None, incremental: str | None = None) -> dict[str, Any]:
    """The part of a document that says where the rows come from: files, or one database."""
    from loadstone.database.external import external_kind

    is_database = external_kind(places[0]) or places[0].startswith(("postgres://", "postgresql://"))
    if not (is_database or table or query):
        return stated({"path": places, "incremental": incremental})
    if len(places) > 1 or bool(table) == bool(query):
        raise UsageError("With a database as the source, give one address, and either --from-table or --query.")
    return stated({"database": places[0], "table": table, "query": query, "incremental": incremental})


def stated(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None and value not in ([], {}, ())}


def job_from_flags(data: dict[str, Any]) -> "Load":
    from loadstone.loading.document import Load
    from loadstone.runtime.documents import KeyPath, validate

    def place(path: KeyPath) -> str:
        keys = [step for step in path if isinstance(step, str)]
        key = keys[min(1, len(keys) - 1)] if keys else "commit"
        return _FLAGS.get(key) or f"--{key.replace('_', '-')}"

    return validate(Load, data, place)


@contextmanager
def run_context(
    database: str | None = None, connections: list[str] | None = None, level: Level = "info", **others: Any
) -> Iterator[RunContext]:
    known = known_connections(pairs(connections, "--connection"))
    with watching(level) as emit:
        yield RunContext(emit, known, database, **others)


def table_arguments(table: str, database: str | None, work_schema: str | None) -> str:
    """As another command on the same table needs them, with no password."""
    options = {"--db": database and without_secrets(database), "--table": table, "--work-schema": work_schema}
    return shlex.join(part for option, value in options.items() if value for part in (option, value))


def where_rejects_are(table: str, database: str | None, work_schema: str | None) -> str:
    return f"To see, export and replay them: loadstone rejects {table_arguments(table, database, work_schema)}"
