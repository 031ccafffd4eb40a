"""Casting a time that a mapping computes, where a plain cast would change it silently."""

import re

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.catalog import Column
from loadstone.database.compose import expression, joined, names, q
from loadstone.database.faults import TIME_ZONE_FIX, ZONE_NEEDED
from loadstone.database.session import Session
from loadstone.database.time_zone import SessionZone
from loadstone.database.types import SqlType
from loadstone.runtime import sqltext
from loadstone.runtime.errors import LoadstoneError

# Both Arrow and the server read these two patterns.
OFFSET = r"(?i):[0-9.]+\s*([ap]m\s*)?(z|[-+][0-9][0-9:]*)\s*$"
UTC_OFFSET = r"(?i)(z|[-+]0[0:]*)\s*$"
KEEPS_NO_OFFSET = (
    "and a timestamp column keeps no offset. Say which zone the column's times are in, or make it a timestamptz."
)
NEEDS_TIMETZ = "has an offset, which only a timetz column would keep"

# A plain cast of a text to timestamp would drop its offset.
_ON_SESSION_CLOCK = """CASE WHEN {0}::timestamptz = {0}::timestamp::timestamptz THEN {0}::timestamp
                            ELSE {0}::timestamptz::timestamp END"""
# The server moves a skipped time forward. The margin allows for an expression that reads the clock.
_UNLESS_SKIPPED = r"""CASE WHEN {0}::timestamptz::timestamp > {0}::timestamp + interval '10 minutes'
                                AND {0}::text ~* ':[0-9.]+ *([ap]m)? *$' AND {0}::text !~ ':.*[-+]'
                           THEN {1}({0}::text) ELSE {0}::timestamptz END"""
_UNLESS_OTHER_OFFSET = """CASE WHEN {0} IS NULL OR {0}::timestamptz = {0}::timestamp::timestamptz
                                    OR {0}::timestamptz::timestamp = {0}::timestamp
                               THEN {0}::timestamp ELSE {1}({0}::text) END"""
# A time of day has no date, so no zone can convert its offset.
_UNLESS_OFFSET = "CASE WHEN {0}::text ~* {2} AND {0}::text !~* {3} THEN {1}({0}::text) ELSE {0}::time END"
_RAISE = "BEGIN RAISE USING ERRCODE = {}, MESSAGE = {} || $1 || {}; END"
_BAD_VALUE = "22008"
_NO_TEXT = "^$"

# A timestamptz no longer shows how its time was written. So the mapping is computed again, in a zone that skips no
# hour and whose offset no real zone has. A time with no offset then shows the same clock time, and any other does not.
_PROBE_ZONE = "ODD-0:17"
_PROBE = """#variable_conflict use_column
    BEGIN RETURN (SELECT {}::timestamp FROM (SELECT {}) ext); END"""
_HAD_NO_OFFSET = "{written}::timestamptz = {value}::timestamptz"
# Only these times can have been moved, so the others are spared the second computation.
_FOLLOWS_SKIP = "({value}::timestamptz - interval '25 hours')::timestamp + interval '25 hours' < {value}::timestamp"
_WAS_MOVED = f"CASE WHEN {_FOLLOWS_SKIP} THEN {_HAD_NO_OFFSET} AND {{written}} <> {{value}}::timestamp END"
_MAKES_TIMESTAMPTZ = {"timestamptz", "to_timestamp", "make_timestamptz", "zone"}


def mapped_time(
    session: Session, column: str, text: str, inputs: list[Column], own: SqlType, wanted: SqlType
) -> Composable:
    """The mapping `text` has the type `own`, and is for a time, timestamp or timestamptz column."""
    words = {token.name for token in sqltext.tokens(text) if token.kind != "string"}
    read = [each for each in inputs if each.name in words]
    mapping = _MappedTime(session, column, expression(text), wanted)
    if own.is_text or (own.builtin, wanted.builtin) == ("timestamp", "timestamptz"):
        return mapping.from_text()
    if read and (own.builtin == "timestamptz" or (own.builtin == "timestamp" and words & _MAKES_TIMESTAMPTZ)):
        # A function may read no table on Greenplum's segments, and a sequence must not move twice.
        may_have_offset = own.builtin == "timestamptz" and not _reads_clock_time(text)
        return mapping.from_moment(None if words & {"select", "nextval"} else read, may_have_offset)
    return expression(text)


def _reads_clock_time(text: str) -> bool:
    """Whether it is one call of to_timestamp, with a format that has no offset. That spares each row the probe."""
    tokens = sqltext.tokens(text)
    if len(tokens) < 6 or tokens[0].name != "to_timestamp" or (tokens[-3].text, tokens[-2].kind) != (",", "string"):
        return False
    is_one_call = sqltext.is_one_expression(" ".join(token.text for token in tokens[2:-3]))
    return is_one_call and not re.search("(?i)tz|of", tokens[-2].text)


class _MappedTime:
    def __init__(self, session: Session, column: str, value: Composable, wanted: SqlType) -> None:
        self._session, self._column, self._value, self._wanted = session, column, value, wanted
        self._zone, self._is_zone_stated = SessionZone(session), session.time_zone is not None

    def from_text(self) -> Composable:
        value, zone = self._value, self._zone
        if self._wanted.builtin == "timestamp" and self._is_zone_stated:
            return q(_ON_SESSION_CLOCK, value)
        if self._wanted.builtin == "timestamp":
            why = f"whose offset is not that of the server's zone, {zone.name}, {KEEPS_NO_OFFSET}"
            return q(_UNLESS_OTHER_OFFSET, value, self._ask_for_zone(why))
        if self._wanted.builtin == "time":
            refuse = self._refusal(_BAD_VALUE, '"', f'" {NEEDS_TIMETZ}')
            return q(_UNLESS_OFFSET, value, refuse, OFFSET, UTC_OFFSET if zone.is_utc else _NO_TEXT)
        return value if zone.is_utc else q(_UNLESS_SKIPPED, value, self._refuse_skipped())

    def from_moment(self, read: list[Column] | None, may_have_offset: bool) -> Composable:
        """For a mapping that makes a timestamptz from the columns `read`, which are None if it cannot be repeated."""
        value, keeps_offset = self._value, self._wanted.builtin == "timestamptz"
        needs_zone = may_have_offset and not keeps_offset and not self._is_zone_stated
        why = f"which is a moment and not a clock time, {KEEPS_NO_OFFSET}"
        if needs_zone and not read:
            raise LoadstoneError(f"The mapping for {self._column} gives a timestamptz, {why}", TIME_ZONE_FIX)
        if not read or (self._zone.is_utc and not needs_zone):
            return value
        parts = {"value": value, "written": self._as_written(read)}
        if needs_zone:
            template = f"""CASE WHEN {_HAD_NO_OFFSET} THEN {{written}}
                                WHEN {{value}} IS NOT NULL THEN {{ask}}({{value}}::text) END"""
            return q(template, **parts, ask=self._ask_for_zone(why))
        if keeps_offset:
            template = f"CASE WHEN {_WAS_MOVED} THEN {{refuse}}({{written}}::text) ELSE {{value}} END"
            return q(template, **parts, refuse=self._refuse_skipped())
        return q(f"CASE WHEN {_WAS_MOVED} THEN {{written}} ELSE {{value}}::timestamp END", **parts)

    def _as_written(self, read: list[Column]) -> Composable:
        name = self._session.temporary_name("time_as_written")
        columns = joined(q(f"${number} AS {{}}", Identifier(each.name)) for number, each in enumerate(read, 1))
        types, body = joined(each.type.sql for each in read), q(_PROBE, self._value, columns)
        self._session.create_function(name, types, f"timestamp SET TimeZone = '{_PROBE_ZONE}'", body)
        return q("{}({})", name, names(each.name for each in read))

    def _ask_for_zone(self, why: str) -> Identifier:
        return self._refusal(ZONE_NEEDED, f'The mapping for {self._column} gives "', f'", {why}')

    def _refuse_skipped(self) -> Identifier:
        return self._refusal(_BAD_VALUE, '"', f'" does not exist in {self._zone.name}, whose clocks skip that time')

    def _refusal(self, code: str, before_value: str, after_value: str) -> Identifier:
        name = self._session.temporary_name("refused_time")
        returns = "timestamp" if code == ZONE_NEEDED else str(self._wanted.builtin)
        self._session.create_function(name, SQL("text"), returns, q(_RAISE, code, before_value, after_value))
        return name
