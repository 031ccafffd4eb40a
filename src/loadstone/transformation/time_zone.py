"""A transformation's time zone, and the macros that keep DuckDB's casts from dropping a time's offset."""

import duckdb

from loadstone.database.faults import TIME_ZONE_FIX
from loadstone.runtime.errors import LoadstoneError
from loadstone.tables.writer.mapped_times import KEEPS_NO_OFFSET, UTC_OFFSET
from loadstone.transformation.sql_types import AFTER_TIME

IS_UTC = "current_setting('TimeZone') IN ('UTC', 'Etc/UTC', 'GMT', 'Etc/GMT')"
# DuckDB would take an offset after a space for the name of a zone.
_MOMENT = r"TRY_CAST(regexp_replace(t, '\s+([-+][\d:]+\s*)$', '\1') AS TIMESTAMPTZ)"
# These two give text for a cast to read, and put a ? before text that the cast must refuse.
_MACROS = [
    f"__timestamp_text(t VARCHAR) AS CASE WHEN regexp_matches(t, '{AFTER_TIME}') "
    f"THEN coalesce(CAST(__on_clock(t, {_MOMENT}, TRY_CAST(t AS TIMESTAMP)) AS VARCHAR), '?' || t) ELSE t END, "
    "(t) AS t",
    f"__time_text(t VARCHAR) AS CASE WHEN regexp_matches(t, '{AFTER_TIME}') "
    f"AND NOT ({IS_UTC} AND regexp_matches(t, '{UTC_OFFSET}')) THEN '?' ELSE t END, (t) AS t",
]
_CLOCK = "CAST(moment AS TIMESTAMP)"
_UNLESS_OTHER_OFFSET = f"CASE WHEN __ask_for_zone(CASE WHEN {_CLOCK} <> written THEN t END) IS NULL THEN {_CLOCK} END"


class JobZone:
    """As in a load, a time with another zone's offset becomes a `timestamp` only if the job states its zone."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, is_stated: bool) -> None:
        self._connection, self.is_stated = connection, is_stated
        self._refused: str | None = None
        # Each gives a text with another zone's offset that has become a timestamptz, if there is one.
        self.offset_queries: list[str] = []
        # By view, the timestamptz columns that it makes from other types, each with its own of those queries.
        self.made_columns: dict[str, dict[str, list[str]]] = {}
        # Whether a time in the hour that the clocks repeat may have been read as the later of its two moments.
        self.has_repeated_times = False
        self._offsets: dict[str, str | None] = {}
        if not is_stated:
            connection.create_function("__ask_for_zone", self._refuse, ["VARCHAR"], "VARCHAR")
        macros = [f"__on_clock(t, moment, written) AS {_CLOCK if is_stated else _UNLESS_OTHER_OFFSET}", *_MACROS]
        connection.execute(";".join(f"CREATE MACRO {each}" for each in macros)).fetchall()

    @property
    def name(self) -> str:
        with self._connection.cursor() as cursor:
            return str(cursor.execute("SELECT current_setting('TimeZone')").fetchall()[0][0])

    def _refuse(self, text: str) -> str:
        # An exception here would only make a bad row, since steps work under TRY.
        self._refused = self._refused or text
        self._connection.interrupt()
        return text

    def raise_if_needed(self) -> None:
        """Call this after each query, also one that has failed."""
        if self._refused:
            raise self.error(f'"{self._refused}" has')

    def note_offsets(self, query: str) -> None:
        """The query is run only if a timestamptz later becomes a timestamp."""
        if not self.is_stated:
            self.offset_queries.append(query)

    def other_offset(self, queries: list[str]) -> str | None:
        """The first text that any of these offset queries finds."""
        for query in queries:
            if query not in self._offsets:
                self._offsets[query] = next((text for (text,) in self._connection.execute(query).fetchall()), None)
            if self._offsets[query]:
                return self._offsets[query]
        return None

    def error(self, subject: str) -> LoadstoneError:
        return LoadstoneError(
            f"{subject} an offset that is not that of the default zone, {self.name}, {KEEPS_NO_OFFSET}", TIME_ZONE_FIX
        )
