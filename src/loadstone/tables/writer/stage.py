"""The temporary table in which mapped rows wait until they are checked and applied."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.catalog import Column
from loadstone.database.compose import expression, joined, names, q
from loadstone.database.session import Session
from loadstone.database.time_zone import SessionZone, is_second_showing
from loadstone.database.types import TEXT
from loadstone.formats.batch import Origin, Reject
from loadstone.runtime.arrays import Positions
from loadstone.runtime.scratch import Spool
from loadstone.tables.writer.bisection import ROW, ROW_NAME, RowError, among, bisect_rows
from loadstone.tables.writer.copy_writer import CopyWriter, Encoded, Input, PendingBatch
from loadstone.tables.writer.evaluation import Computed, Evaluation
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.rounded_keys import RoundedKeys
from loadstone.tables.writer.rounding_check import RoundingCheck
from loadstone.tables.writer.row_checks import first_failed

# Every row may be one, so they come joined, many at a time. The mark that joins them is taken out of the values.
_SUSPECTS = """
    SELECT string_agg({0}::text, chr(31)), string_agg(replace({1}, chr(31), '?'), chr(31)),
           string_agg(replace({2}::text, chr(31), '?'), chr(31))
    FROM {3} WHERE {1} IS NOT NULL AND {2} IS NOT NULL GROUP BY {0} / 20000 ORDER BY {0} / 20000"""
# No place with this offset changes its clocks.
_OTHER_ZONE = "SET LOCAL TIME ZONE 14"


class _Origins:
    """The source text of every staged row. Only the current batch is in memory."""

    def __init__(self) -> None:
        self._firsts: list[int] = []
        # Each file, after the number of its first row.
        self.files: list[tuple[int, str]] = []
        self._spool: Spool[Origin] = Spool()
        # Where its batches start in the spool.
        self._offset = 0
        self._current: tuple[int, Origin] | None = None

    def add(self, first: int, origin: Origin) -> None:
        self._spill()
        self._current = len(self._firsts), origin
        self._firsts.append(first)
        self.files += [(first + index, file) for index, file in origin.file_starts()]

    def reject(self, number: int, column: str | None, reason: str) -> Reject:
        index = bisect_right(self._firsts, number) - 1
        return self._batch(index).reject(number - self._firsts[index], column, reason)

    def lines(self, numbers: Positions) -> Positions:
        batches, lines = np.searchsorted(self._firsts, numbers, "right") - 1, np.zeros(len(numbers), np.int64)
        for index in np.unique(batches).tolist():
            is_own = batches == index
            lines[is_own] = self._batch(index).lines[numbers[is_own] - self._firsts[index]]
        return lines

    def move_to(self, spool: Spool[Origin]) -> None:
        offset = len(spool)
        for index in range(len(self._firsts)):
            spool.append(self._batch(index))
        self._spool, self._offset, self._current = spool, offset, None

    def _batch(self, index: int) -> Origin:
        if not self._current or self._current[0] != index:
            self._spill()
            self._current = index, self._spool[self._offset + index]
        return self._current[1]

    def _spill(self) -> None:
        if self._current and len(self._spool) - self._offset < len(self._firsts):
            self._spool.append(self._current[1])


class Stage:
    """Holds rows after mapping, typed as the table's columns and numbered in the order that they were read.

    A row whose value does not fit its type, or on which a mapping fails, is rejected on the way in. `reject` takes
    out others later, and finds their source text by their number.
    """

    def __init__(
        self,
        session: Session,
        plan: WritePlan,
        on_reject: Callable[[Reject], None],
        rounding_check: RoundingCheck | None = None,
        first_number: int = 0,
    ) -> None:
        self._session, self.plan, self._on_reject = session, plan, on_reject
        self.value_columns = plan.loaded + [each.column for each in plan.carried]
        self._rounding_check = rounding_check
        # For a mapped column, the one that holds its value from before rounding, if it may have been rounded.
        rounded = plan.rounded_mappings if rounding_check else {}
        self._unrounded = {name: f"_loadstone_unrounded_{number}" for number, name in enumerate(rounded)}
        self.columns = self.value_columns + [Column(name, TEXT) for name in self._unrounded.values()]
        # Rows that will meet a stored row belong on its segment.
        key = plan.table.distribution_key
        self.key = key if key and set(key) <= set(plan.match) else []
        definitions = [q("{} bigint", ROW), *(column.definition for column in self.columns)]
        self.table = session.temporary_table("stage", definitions, self.key)
        # Other tables that hold staged rows, and must lose a row when the stage does.
        self.copies: list[Identifier] = []
        self.numbers = range(first_number, first_number)
        # By key column, the rows whose time has no offset and is one that the clocks show twice.
        self.unclear_times: dict[str, array[int]] = {}
        # With such a key, the rows that were rejected on the way in, and the first record that could not be read.
        self.unstaged = array("q")
        self.first_unread: Reject | None = None
        # Set if it is known that no key is empty or repeated.
        self.has_distinct_keys = False
        self._origins = _Origins()
        self._is_checked = self._is_indexed = False
        self._unmapped = plan.direct + plan.carried
        self._mapped_zoned_keys = [name for name in plan.zoned_keys if name in plan.expressions]
        if self._mapped_zoned_keys and SessionZone(session).is_utc:
            self._mapped_zoned_keys = []
        self._evaluation = self._mapping() if plan.expressions or plan.expression_inputs else None
        self.copy_writer = (
            self._evaluation.copy_writer
            if self._evaluation
            else CopyWriter(session, self.table, self._unmapped, numbered=True, segments=plan.segments)
        )

    @property
    def has_mapping(self) -> bool:
        """If not, `copy_writer` writes to the stage itself."""
        return self._evaluation is not None

    @property
    def rejected(self) -> "array[int]":
        assert self._rounding_check
        return self._rounding_check.rejected

    @property
    def rounded_keys(self) -> RoundedKeys:
        assert self._rounding_check
        return self._rounding_check.keys

    def add_unclear_times(self, column: str, numbers: Iterable[int]) -> None:
        self.unclear_times.setdefault(column, array("q")).extend(numbers)

    def register(self, pending: PendingBatch) -> None:
        """For a batch that the caller has written with `copy_writer`, in place of `add`."""
        self._origins.add(pending.numbers.start, pending.batch.origin)
        self.numbers = range((self.numbers or pending.numbers).start, pending.numbers.stop)
        self._is_checked = False

    def add(self, pending: PendingBatch, encoded: Encoded) -> None:
        self.register(pending)
        if self._evaluation:
            self._evaluation.run(pending, encoded, self._map)
        else:
            self.copy_writer.write(pending, encoded)

    def put_aside(self, spool: Spool[Origin]) -> None:
        """No more rows will come. Stages that wait share the spool, so that each keeps neither a batch nor a file."""
        self._origins.move_to(spool)

    def clear(self) -> None:
        self._session.run(q("TRUNCATE {}", self.table))
        self._origins, self.numbers = _Origins(), range(0)

    def errors_from(self, query: Composable) -> Iterator[Any]:
        """The rows of a query for row errors, a page at a time. Any error comes before the first row."""
        with self._session.savepoint(self.plan.dry_run):
            yield from self._session.paged(q("SELECT * FROM ({}) found ORDER BY 1", query))

    def report(self, found: Iterable[RowError]) -> "array[int]":
        numbers = array("q")
        for row_error in found:
            if not numbers or numbers[-1] != row_error[0]:
                numbers.append(row_error[0])
                self._on_reject(self._origins.reject(*row_error))
        if self._rounding_check:
            self._rounding_check.rejected += numbers
        return numbers

    def remove(self, numbers: "array[int]") -> int:
        for table in [self.table, *self.copies] if numbers else ():
            query = q("DELETE FROM {} WHERE {} IN (SELECT unnest(%b::bigint[]))", table, ROW)
            self._session.run(query, [numbers.tolist()])
        return len(numbers)

    def reject(self, found: Iterable[RowError]) -> int:
        return self.remove(self.report(found))

    def reject_failed_checks(self, with_merged_keys: bool = True) -> None:
        """Reject the rows that break a check of the job or its rule on rounding, or whose keys rounding has merged."""
        if self._is_checked:
            return
        self._is_checked = True
        if self.plan.checks:
            self._apply_checks()
        if check := self._rounding_check:
            for name in self._unrounded:
                self.reject(self._rounded_mappings(check, name))
        if check and with_merged_keys:
            self.reject(check.keys.merged(self.table, ROW, list(map(Identifier, self.plan.match)), skips_nulls=True))

    def _rounded_mappings(self, check: RoundingCheck, name: str) -> Iterator[RowError]:
        """Counts the column's rounded values or, if the job rejects such rows, gives those."""
        values, unrounded = check.computed[name], Identifier(self._unrounded[name])
        for page in self._session.paged(q(_SUSPECTS, ROW, unrounded, Identifier(name), self.table), page_rows=1):
            all_numbers, written, stored = (pc.split_pattern(pa.array([each]), "\x1f").flatten() for each in page)
            numbers, rows = all_numbers.cast(pa.int64()).to_numpy(), values.rounding.find(written)
            rows = rows[numbers[rows].argsort()]
            numbers, written = numbers[rows], written.take(rows)
            if check.rejects:
                for number, text in zip(numbers.tolist(), written.to_pylist(), strict=True):
                    yield number, name, values.reason(text)
                continue
            # Before PostgreSQL 12, a stored float's text lacks some of its digits.
            is_float = values.type.builtin in ("float4", "float8")
            values.add(numbers, written, written if is_float else stored.take(rows), self.place)
            if name in self.plan.match:
                check.keys.add(name, numbers, written)

    def place(self, number: int) -> tuple[str, int]:
        """A row's file and line."""
        return self.plan.place(self._origins.reject(number, None, ""))

    def _apply_checks(self) -> None:
        """A row on which a check cannot be computed is rejected too."""
        session, checks = self._session, self.plan.checks
        query = "SELECT * FROM (SELECT {}, {} AS failed FROM {} ext WHERE {} OFFSET 0) checked WHERE failed IS NOT NULL"

        def failures(rows: range) -> Composable:
            return q(query, ROW, first_failed(checks), self.table, among(rows, "ext"))

        def reject(rows: range) -> None:
            found = self.errors_from(failures(rows))
            self.reject((row, checks[index].column, checks[index].reason) for row, index in found)

        if not session.attempt(partial(reject, self.numbers)):
            return
        if not self._is_indexed:
            session.run(q("CREATE INDEX ON {} ({})", self.table, ROW))
            self._is_indexed = True
        errors = bisect_rows(
            session,
            self.numbers,
            lambda rows: session.run(q("SELECT count(*) FROM ({}) failures", failures(rows))),
            self.plan.dry_run,
        )
        self.reject((row, column, f"a check cannot be computed: {reason}") for row, column, reason in errors)
        reject(self.numbers)

    @property
    def files(self) -> list[tuple[int, str]]:
        """Each file, after the number of its first row."""
        return self._origins.files

    def lines(self, numbers: Positions) -> Positions:
        return self._origins.lines(numbers)

    def file_of(self, number: int) -> str:
        files = self._origins.files
        return files[bisect_right(files, number, key=lambda each: each[0]) - 1][1]

    def first_with_null(self, columns: list[str]) -> list[Reject]:
        """The first row, if any, that has no value in one of the columns. It is not rejected."""
        is_null = joined((q("{} IS NULL", Identifier(name)) for name in columns), " OR ")
        number = self._session.value(q("SELECT min({}) FROM {} WHERE {}", ROW, self.table, is_null))
        return [] if number is None else [self._origins.reject(number, None, "it is empty")]

    def _mapping(self) -> Evaluation:
        plan = self.plan
        # Under names of their own, since an expression's names mean the source's columns.
        hidden = [
            Input(each.source, replace(each.column, name=f"_loadstone_{number}"), each.column.name)
            for number, each in enumerate(self._unmapped)
        ]
        computed = [Computed(name, plan.table.by_name[name].type, value) for name, value in plan.expressions.items()]
        return Evaluation(self._session, hidden + plan.expression_inputs, computed, plan)

    def _map(self, among_rows: Composable) -> None:
        assert self._evaluation
        values: dict[str, Composable] = {ROW_NAME: ROW}
        values |= {each.column.name: Identifier(f"_loadstone_{n}") for n, each in enumerate(self._unmapped)}
        values |= self.plan.expressions
        stored: dict[str, Composable] = {name: Identifier(name) for name in values}
        for name, hidden in self._unrounded.items():
            mapping = self.plan.rounded_mappings[name]
            values[hidden], stored[hidden] = mapping.value, mapping.suspect(Identifier(hidden))
            if not mapping.is_time:
                stored[name] = mapping.wanted.cast(Identifier(hidden))
                del values[name]
        computed = joined(q("{} AS {}", value, Identifier(name)) for name, value in values.items())
        # OFFSET has a mapping computed once, although its value is used twice.
        rows = q(
            "SELECT {} FROM {} ext WHERE {} {}",
            computed,
            self._evaluation.table,
            among_rows,
            SQL("OFFSET 0" * bool(self._unrounded)),
        )
        query = "INSERT INTO {} ({}) SELECT {} FROM ({}) mapped"
        self._session.run(q(query, self.table, names(stored), joined(stored.values()), rows))
        for name in self._mapped_zoned_keys:
            self._find_unclear_times(name, among_rows)

    def _find_unclear_times(self, name: str, among_rows: Composable) -> None:
        """A mapped time had no offset if the mapping gives another moment in another zone.

        In a `timestamp`, an offset makes no difference: both moments become one key.
        """
        assert self._evaluation
        session, plan = self._session, self.plan
        is_local = plan.table.by_name[name].type.builtin == "timestamp"
        mapping = plan.expressions[name] if is_local else expression(plan.expression_texts[name])
        source = q("FROM {} ext WHERE {}", self._evaluation.table, among_rows)
        times = q("SELECT {} AS number, CAST({} AS timestamptz) AS moment {}", ROW, mapping, source)
        query = "SELECT number, extract(epoch FROM moment) FROM ({} OFFSET 0) times WHERE {}"
        found = dict(session.rows(q(query, times, is_second_showing(SQL("moment")))))
        unclear = list(found)
        if found and not is_local:
            with session.rolled_back():
                session.run(_OTHER_ZONE)
                elsewhere = session.rows(q(query, times, q("number IN (SELECT unnest({}::bigint[]))", str(set(found)))))
            unclear = [number for number, moment in elsewhere if moment != found[number]]
        if unclear:
            self.add_unclear_times(name, unclear)
