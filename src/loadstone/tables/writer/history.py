"""History mode's own columns, and the time at which a write begins and ends versions."""

import psycopg
from psycopg.sql import SQL, Composable, Identifier, Literal

from loadstone.database import faults
from loadstone.database.catalog import Column, Table
from loadstone.database.compose import joined, q
from loadstone.database.constraints import Constraints
from loadstone.database.session import Session
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError
from loadstone.tables.target import Target
from loadstone.tables.version_marks import CurrentFlag, find_flags, mark_for_no_end, named_counter
from loadstone.tables.writer.before_images import Change
from loadstone.tables.writer.stored_rows import StoredRows


class EarlierTimeError(LoadstoneError):
    def __init__(self, table: Table, time: str, latest: str, valid_to: str) -> None:
        super().__init__(
            f"The history in {table} goes up to {latest}, which is after this load's time, {time}. "
            f"Versions can be added only at its end, and a current version must have NULL in {valid_to}.",
            Fix("as_of", "give the input a later time", None, "TIME"),
        )
        self.time, self.latest = time, latest


class History:
    """A version holds from `valid_from` up to, but not at, `valid_to`. The current version's `valid_to` is NULL.

    Making one fixes the time of the write, and raises if the table cannot take versions at that time.
    """

    def __init__(self, session: Session, table: Table, constraints: Constraints, target: Target) -> None:
        start, end = _columns(table, {"valid_from": target.valid_from, "valid_to": target.valid_to})
        if end.not_null:
            raise LoadstoneError(f"{end.name} of {table} is NULL for a current version, so drop its NOT NULL.")
        self.valid_from, self.valid_to = start.name, end.name
        self._start, self._end = Identifier("into_table", start.name), Identifier("into_table", end.name)
        text = _time_as_text(session, start, target.as_of)
        self._time = q("CAST({} AS {})", text, start.type.sql)
        self._session, self._table, self._stated_flag = session, table, target.current_flag
        self._is_referenced = bool(constraints.incoming or constraints.to_itself)
        self._flags: list[CurrentFlag] | None = None
        # The column that numbers a key's versions.
        self.counter: Column | None = None
        # The SQL that fills its own columns in a new row.
        self.values = {start.name: self._time.as_string(session.connection), end.name: "NULL"}
        self.is_current = q("{} IS NULL", self._end)
        # A version that began at the time of this write is corrected, since to close it would leave it no time.
        self.began_now = q("({} = {}) IS TRUE", self._start, self._time)
        query = "SELECT max(greatest({0}, {1}))::text FROM {2} into_table WHERE {0} > {3} OR {1} > {3}"
        if latest := session.value(q(query, self._start, self._end, table.content, self._time)):
            if mark := mark_for_no_end(session, table, end):
                raise LoadstoneError(
                    f"{end.name} of {table} is {mark} in some versions, but history mode needs NULL in a current one. "
                    "Set those to NULL, or keep the table with a transformation's dimension step."
                )
            raise EarlierTimeError(table, text, latest, end.name)

    def find_marks(self, free: list[Column]) -> None:
        """Adds the current flag and the version's number to `values`. The input does not fill the `free` columns."""
        if self._flags is not None:
            return
        self._flags = find_flags(self._session, self._table, self._stated_flag, free, self.is_current)
        self.values |= {each.column.name: sqltext.literal(each.yes) for each in self._flags}
        self.counter = named_counter(free)
        self.values |= {self.counter.name: "1"} if self.counter else {}

    def close(
        self,
        stored_rows: StoredRows,
        condition: Composable,
        changes: Composable | None = None,
        per_input_row: bool = False,
    ) -> int:
        """End the current versions that meet the condition, and count them."""
        deleted = 0
        # A version that would last no time is deleted, unless another row may refer to it.
        if not self._is_referenced:
            deleted = stored_rows.delete(q("{} AND {}", condition, self.began_now), changes, per_input_row)
        values = {self.valid_to: self._time} | {
            each.column.name: each.value(SQL("false")) for each in self._flags or ()
        }
        assignments = joined(q("{} = {}", Identifier(name), value) for name, value in values.items())
        return deleted + stored_rows.update(assignments, condition, changes, per_input_row, Change.CLOSED)


def _columns(table: Table, stated: dict[str, str]) -> list[Column]:
    """`stated` has each column's name, by the key that sets it."""
    fixes = {key: Fix(key, f"name the table's own column for {name}", None, "COLUMN") for key, name in stated.items()}
    found = {key: table.by_name[own] for key, name in stated.items() if (own := table.index.find(name))}
    if missing := {key: name for key, name in stated.items() if key not in found}:
        additions = ", ".join(f"ADD COLUMN {sqltext.quoted(name)} timestamptz" for name in missing.values())
        raise LoadstoneError(
            f"History mode needs {' and '.join(missing.values())}, which {table} lacks. "
            f"Run: ALTER TABLE {table} {additions}",
            *(fixes[key] for key in missing),
        )
    for key, column in found.items():
        if column.type.builtin not in ("date", "timestamp", "timestamptz"):
            raise LoadstoneError(
                f"History mode needs a date or a timestamp in {column.name}, not {column.type.short}.", fixes[key]
            )
    return list(found.values())


def _time_as_text(session: Session, column: Column, as_of: str | None) -> str:
    # Not now(), which is from before any wait for the load that held the table.
    query = q("SELECT coalesce({}::timestamptz, clock_timestamp())::{}::text", Literal(as_of or None), column.type.sql)
    try:
        with session.savepoint():
            return str(session.value(query))
    except psycopg.DataError as error:
        raise UsageError(
            f"The database refuses the time of the versions: {faults.reason_of(error)}.",
            Fix("as_of", "give a date or a time, such as 2024-03-31", None, "TIME"),
        ) from None
