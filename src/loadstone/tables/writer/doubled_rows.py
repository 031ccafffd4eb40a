"""Whether a table holds some rows more often than their file does."""

from collections.abc import Container, Iterable
from dataclasses import replace

import numpy as np
import psycopg
from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.catalog import Column, Table
from loadstone.database.compose import joined, q
from loadstone.database.constraints import Constraints
from loadstone.database.session import Session
from loadstone.formats.batch import Batch
from loadstone.runtime import sqltext
from loadstone.tables.target import Target
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.copy_writer import CopyWriter, Encoded, PendingBatch
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.source_types import SourceColumns
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.strategies.base import WriteStrategy

# Each file's rows are numbered from a multiple of this.
_ROWS_PER_FILE = 1 << 40
# The type categories in which all have an equality: boolean, date, enum, address, number, string and interval.
_COMPARABLE = "BDEINST"
_COUNTS = """
    SELECT file, min(CASE WHEN found > sent THEN first END) FROM (
        SELECT ext.file, ext.first, ext.sent, count(*) AS found FROM {rows} ext JOIN {table} into_table ON {same}
        GROUP BY ext.file, ext.first, ext.sent) counted GROUP BY file"""


class DoubledRows(WriteStrategy):
    """Filters and maps some rows of a few files as their write did, and writes none of them."""

    def __init__(self, session: Session, table: Table, target: Target, columns: SourceColumns) -> None:
        table = replace(table, lineage=[])
        plan = WritePlan(session, table, Constraints(session, table), target, columns, dry_run=True)
        super().__init__(session, plan, lambda reject: None)
        self._stage = Stage(session, plan, self._reject)
        self._files = 0

    @classmethod
    def supports(cls, session: Session, plan: WritePlan) -> bool:
        return True

    def add(self, batches: Iterable[Batch]) -> None:
        """For the next file. With each row, the batches must have all of the file's rows that are equal to it."""
        self.next_number = self._files * _ROWS_PER_FILE
        self._files += 1
        self.send(map(self.prepare, batches), lambda: None)

    def first_file(self, changed: Container[str]) -> tuple[int, int | None] | None:
        """The index of the first that has a doubled row, with that row's line. The `changed` columns do not count.

        A file none of whose rows can be found, as when a trigger has changed them, comes with no line.
        """
        if not (columns := [each for each in self._compared_columns() if each.name not in changed]):
            return 0, None
        session, rows = self._session, self._grouped(columns)
        is_full = (q("count(*) = count({})", _alias(number)) for number in range(len(columns)))
        (has_no_nulls,) = session.rows(q("SELECT {} FROM {}", joined(is_full), rows))
        # Arrays are equal even if they hold NULL, and unlike IS NOT DISTINCT FROM they can be joined by hash.
        tests = (
            q("ext.{} = {}" if is_plain else "ARRAY[ext.{}] = ARRAY[{}]", _alias(number), _value("into_table", column))
            for number, (column, is_plain) in enumerate(zip(columns, has_no_nulls, strict=True))
        )
        try:
            with session.savepoint():
                query = q(_COUNTS, rows=rows, table=self.plan.table.identifier, same=joined(tests, " AND "))
                doubled = dict(session.rows(query))
        except psycopg.errors.InsufficientPrivilege:
            doubled = {}
        for (file,) in session.rows(q("SELECT DISTINCT file FROM {} ORDER BY file", rows)):
            if file not in doubled:
                return file, None
            if doubled[file] is not None:
                return file, int(self._stage.lines(np.array([doubled[file]]))[0])
        return None

    def _compared_columns(self) -> list[Column]:
        """A value that does not come from the file, such as now(), differs between two loads of one row."""
        plan = self.plan
        read = {each.column.name for each in plan.expression_inputs}
        texts = {name: text for name, text in plan.expression_texts.items() if name not in plan.unknown}
        mapped = [plan.table.by_name[name] for name, text in texts.items() if read.intersection(sqltext.names_in(text))]
        return [each.column for each in plan.direct] + mapped

    def _grouped(self, columns: list[Column]) -> Identifier:
        name, values = self._session.temporary_name("sample"), [_value("ext", each) for each in columns]
        query = """CREATE TEMP TABLE {name} ON COMMIT DROP AS
                   SELECT {row} / {step} AS file, min({row}) AS first, count(*) AS sent, {named}
                   FROM {stage} ext GROUP BY 1, {values}; ANALYZE {name}"""
        named = joined(q("{} AS {}", value, _alias(number)) for number, value in enumerate(values))
        parts = {"stage": self._stage.table, "named": named, "values": joined(values)}
        self._session.run(q(query, name=name, row=ROW, step=_ROWS_PER_FILE, **parts))
        return name

    def _copy_writer(self) -> CopyWriter:
        return self._stage.copy_writer

    def _write(self, pending: PendingBatch, rows: Encoded, encoded_for: CopyWriter) -> None:
        self._stage.add(pending, rows)


def _alias(number: int) -> Identifier:
    return Identifier(f"c{number}")


def _value(alias: str, column: Column) -> Composable:
    has_equality = column.type.category in _COMPARABLE or column.type.builtin == "uuid"
    return q("{}{}", Identifier(alias, column.name), SQL("" if has_equality else "::text"))
