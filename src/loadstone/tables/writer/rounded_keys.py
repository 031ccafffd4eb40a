"""Finding the keys that differ in the input, but are the same once their columns' types have rounded them."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.compose import joined, q
from loadstone.database.copy_rows import text_rows
from loadstone.database.session import Session
from loadstone.database.types import SqlType
from loadstone.runtime.arrays import Positions
from loadstone.runtime.scratch import Spool
from loadstone.tables.writer.bisection import RowError

# `written` is NULL for a row whose key was not rounded.
_MERGED = """
    SELECT number, part, value FROM (
        SELECT rounded.number, rounded.part, rounded.value,
               min(coalesce(rounded.written, '')) OVER same_key
                   <> max(coalesce(rounded.written, '')) OVER same_key AS is_merged
        FROM {table} ext LEFT JOIN (
            SELECT number, min(part) AS part, (array_agg(value ORDER BY part))[1] AS value,
                   string_agg(part || ' ' || plain, ',' ORDER BY part) AS written
            FROM {rounded} GROUP BY number) rounded ON rounded.number = ext.{number}
        WHERE {has_key} WINDOW same_key AS (PARTITION BY {key})) compared
    WHERE is_merged AND part IS NOT NULL ORDER BY number"""


class RoundedKeys:
    """Keeps the key values that were rounded. It costs nothing while there are none."""

    def __init__(self, session: Session, key: dict[str, SqlType]) -> None:
        self._session, self._key = session, key
        self._pieces: Spool[bytes] = Spool()

    @property
    def has_any(self) -> bool:
        return bool(self._pieces)

    def take_from(self, other: "RoundedKeys") -> None:
        for piece in other._pieces:
            self._pieces.append(piece)
        other._pieces = Spool()

    def add(self, column: str, numbers: Positions, written: pa.Array) -> None:
        if not len(numbers):
            return
        plain = written
        if not self._key[column].is_text:
            # So that 1.2340 is 1.234, and 10:30:00 is 10:30.
            for pattern, kept in [
                (r"(\.\d*?)0+(\D|$)", r"\1\2"),
                (r"(:\d\d):00\.?([^.\d]|$)", r"\1\2"),
                (r"(\d)T", r"\1 "),
            ]:
                plain = pc.replace_substring_regex(plain, pattern, kept)
        part = pa.repeat(list(self._key).index(column), len(numbers))
        self._pieces.append(bytes(text_rows([pa.array(numbers, pa.int64()), part, written, plain]).body()))

    def merged(
        self, table: Composable, number: Identifier, key: list[Identifier], skips_nulls: bool
    ) -> Iterator[RowError]:
        """In order, the rows of the table whose key was rounded to that of a row in which it is written otherwise."""
        if not self._pieces:
            return
        session, pieces, self._pieces = self._session, self._pieces, Spool()
        rounded = session.temporary_table("rounded_keys", [SQL("number bigint, part int, value text, plain text")])
        session.copy(q("COPY {} FROM STDIN", rounded), pieces)
        session.run(q("ANALYZE {}", rounded))
        columns: list[Composable] = [q("ext.{}", each) for each in key]
        has_key = joined((q("{} IS NOT NULL", each) for each in columns), " AND ") if skips_nulls else SQL("true")
        query = q(_MERGED, table=table, rounded=rounded, number=number, key=joined(columns), has_key=has_key)
        names = list(self._key)
        for row, part, value in session.paged(query):
            type = self._key[names[part]].short
            yield (
                row,
                names[part],
                f'"{value}" differs from another row\'s key, but the type {type} makes them the same',
            )
