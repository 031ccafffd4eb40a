"""Surrogate keys for rows that are about to be inserted."""

from psycopg.sql import Composable, Identifier

from loadstone.database.catalog import Column, Table, sequence_of
from loadstone.database.compose import q
from loadstone.database.session import Session
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.tables.destination import Destination
from loadstone.transformation.context import StepContext
from loadstone.transformation.rows import ROW, Rows, all_quoted, quoted, unique_names
from loadstone.transformation.table_reading import QueryReader


def new_keys(
    session: Session, table: Table, column: Column, sequence: str | None, count: int, reserved: int | None = None
) -> Composable:
    """A query for `count` keys, as `key`, each with its number `n` from 1 on. None of them is `reserved`.

    With no sequence they follow the highest that is stored, which is safe while the table's lock is held.
    """
    if column.type.kind not in ("whole", "number"):
        raise LoadstoneError(f"A generated key is a number, and {column.name} of {table} is {column.type.short}.")
    if sequence:
        numbers = q("SELECT nextval({}::text::regclass) AS key FROM generate_series(1, {})", sequence, count)
        spare = q("coalesce(nullif(key, {}::bigint), nextval({}::text::regclass))", reserved, sequence)
        return q("SELECT row_number() OVER (ORDER BY key) AS n, {} AS key FROM ({}) drawn", spare, numbers)
    highest = q(
        "SELECT greatest(max({}), {}::bigint, 0)::bigint FROM {}", Identifier(column.name), reserved, table.identifier
    )
    return q("SELECT n, n + ({}) AS key FROM generate_series(1, {}) n", highest, count)


def with_keys(ctx: StepContext, keys: Rows, name: str) -> Rows:
    """The incoming rows, each with the `key` that `keys` has for its number `n`."""
    rows = ctx.rows
    added = f"CAST(k.key AS BIGINT) AS {quoted(unique_names([name], rows.columns)[0])}"
    picked = ", ".join([*all_quoted(rows.columns, "a"), added, f"a.{ROW}"])
    query = f"SELECT {picked} FROM {rows.view} a JOIN {keys.view} k ON a.{ROW} = CAST(k.n AS BIGINT)"
    return ctx.workspace.view(query, rows, is_in_order=False, depth=rows.depth + 2)


def with_generated_key(ctx: StepContext, destination: Destination, name: str) -> tuple[Rows, str]:
    """The incoming rows, each with the key that it is to get in the table's serial column, and that column's name."""
    destination.refresh()
    session, table, rows = destination.session, destination.require_table(), ctx.rows
    if not (column := next((each for each in table.columns if each.is_serial), None)):
        raise LoadstoneError(f"{table} generates no key, as it has no serial or identity column. Add one.")
    if rows.find(name):
        raise UsageError(f"The rows have a column {name} already. Give the returned key another name.")
    # A dry run must not use up a sequence's numbers.
    sequence = sequence_of(session, table, column) if ctx.mode == "run" else None
    query = new_keys(session, table, column, sequence, rows.count).as_string(session.connection)
    keys = QueryReader(ctx, session, query).all_rows(None)
    numbered = f"SELECT {ROW}, row_number() OVER (ORDER BY {ROW}) AS place FROM {rows.view}"
    query = f"SELECT r.{ROW} AS n, k.key, r.{ROW} FROM ({numbered}) r JOIN {keys.view} k ON CAST(k.n AS BIGINT) = place"
    return with_keys(ctx, ctx.workspace.view(query, rows), name), column.name
