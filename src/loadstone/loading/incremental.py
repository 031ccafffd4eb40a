"""Reading only the rows that a source has gained since the last load."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
import pyarrow as pa

from loadstone.database.queries import QueryResult, Readable
from loadstone.files.content import Content
from loadstone.loading import marks
from loadstone.loading.database_source import QueryFile, SourceDatabase
from loadstone.loading.marks import Mark, Range, WindowCheck
from loadstone.loading.reload import Decision, when_loaded
from loadstone.runtime.context import Reload, SameContent
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError, did_you_mean
from loadstone.runtime.names import NameIndex
from loadstone.runtime.scratch import Spool
from loadstone.runtime.wording import counted
from loadstone.tables.audit.receipts import MARK, Receipt
from loadstone.tables.target import Target

# The receipt keeps a hash of each.
MAX_SHARING_ROWS = 2_000_000
# The window reaches back to the earlier mark, within these bounds. That covers any transaction that is shorter than
# the time between two loads, and keeps the receipt in proportion to the load.
FEWEST_WINDOW_ROWS, MOST_WINDOW_ROWS = 1000, 100_000


class _OrderedRows:
    """A source's rows in the order of one column. The server compares, since only it knows its collation."""

    def __init__(self, session: Readable, rows: str, column: str, type: str, highest: str) -> None:
        self._session, self._rows, self._column, self._type, self._highest = session, rows, column, type, highest
        self._key = session.sort_key(column, highest)

    def test(self, operator: str, value: str | None) -> str:
        """None is below every value."""
        if value is None:
            return "1 = 1" if ">" in operator else "1 = 0"
        constant = self._session.constant(value, self._type)
        return f"{self._key} {operator} {self._session.sort_key(constant, self._highest)}"

    def count(self, test: str) -> int:
        return int(self._session.read(f"SELECT count(*) FROM {self._rows} WHERE {test}").rows()[0][0] or 0)

    def range_number(self, ends: list[str | None]) -> str:
        """SQL for the place of the first of these values that is above the row's."""
        cases = " ".join(f"WHEN {self.test('<', end)} THEN {place}" for place, end in enumerate(ends))
        return f"CASE {cases} ELSE {len(ends)} END"

    def recounted(self, ranges: list[Range], end: str | None) -> list[Range]:
        if not ranges:
            return []
        starts = [start for start, _ in ranges]
        numbered = (
            f"SELECT {self.range_number([*starts[1:], end])} AS place FROM {self._rows} "
            f"WHERE {self.test('>=', starts[0])} AND {self.test('<', end)}"
        )
        found = self._session.read(f"SELECT place, count(*) FROM ({numbered}) n GROUP BY place").rows()
        counts = {row[0]: row[1] for row in found}
        return [(start, int(counts.get(str(place)) or 0)) for place, start in enumerate(starts)]

    def value_below(self, newer_rows: int, test: str) -> str | None:
        """The value that so many rows come after, or None if there are not that many."""
        session = self._session
        found = session.read(
            f"SELECT {session.exact_value(self._column, self._type)} FROM {self._rows} WHERE {test} "
            f"ORDER BY {self._key} DESC {session.one_row_after(newer_rows)}"
        ).rows()
        return found[0][0] if found else None


class Increment(QueryFile):
    """The rows that an earlier mark lacks, up to the highest value that the source has when the reading starts."""

    def __init__(
        self, database: SourceDatabase, earlier: Mark | None, target: Target, target_key: list[str], reload: Reload
    ) -> None:
        super().__init__(database)
        self._target, self._target_key, self._reload = target, target_key, reload
        self.column = database.source.incremental or ""
        self._earlier = earlier or Mark(self.column)
        # The new mark. Its hashes and its last count grow as the rows are read.
        self.mark, self._hashes, self._rows_leaving_window = self._earlier, bytearray(), 0
        self.has_rows = False
        # How many rows have turned up below the earlier window.
        self.late_rows = 0

    @property
    def receipt_details(self) -> dict[str, object]:
        ranges = list(self.mark.ranges)
        if ranges:
            ranges[-1] = (ranges[-1][0], ranges[-1][1] + self._rows_leaving_window)
        return {MARK: asdict(replace(self.mark, hashes=marks.packed(self._hashes), ranges=marks.compacted(ranges)))}

    def result(self) -> QueryResult:
        session = self.database.open()
        with self.database.errors_attributed():
            rows = f"({self.database.query_in(session)}\n) s"
            shape = session.read(f"SELECT * FROM {rows} WHERE 1 = 0")
            shape.rows()
            type = self._find_column(shape)
            self._choose_identity(session, shape.names)
            column = f"s.{session.column_sql(self.column)}"
            type, high = self._highest(session, rows, column, type)
            if high is None:
                return QueryResult(shape.names, shape.types, iter(()))
            ordered = _OrderedRows(session, rows, column, type, high)
            self._check_older_rows(ordered)
            earlier = self._earlier
            wanted = f"{ordered.test('>=', earlier.window)} AND {ordered.test('<=', high)}"
            counted_from = self._move_window(ordered, wanted, high)
            is_below, is_last = (ordered.test(operator, earlier.value) for operator in "<=")
            age = f"CASE WHEN {is_below} THEN 0 WHEN {is_last} THEN 1 ELSE 2 END"
            place = ordered.range_number([counted_from, self.mark.window])
            result = session.read(f"SELECT s.*, {age}, {place} FROM {rows} WHERE {wanted}")
        return QueryResult(shape.names, result.types[:-2], self._new_rows(shape.names, result.pages))

    def _check_older_rows(self, ordered: _OrderedRows) -> None:
        """A merge reads again from the first range that has grown. An insert cannot tell which of its rows are new."""
        earlier = self._earlier
        ranges = ordered.recounted(earlier.ranges, earlier.window)
        gains = [max(0, now - then) for (_, now), (_, then) in zip(ranges, earlier.ranges, strict=True)]
        self._earlier, self.late_rows = replace(earlier, ranges=ranges), sum(gains)
        if self.late_rows and self._target.is_keyed:
            first = next(place for place, gain in enumerate(gains) if gain)
            self._earlier = Mark(self.column, window=ranges[first][0], ranges=ranges[:first])
        elif self.late_rows and self._reload != "never":
            raise LoadstoneError(
                f"It has gained {counted(self.late_rows, 'row')} with {self.column} below {earlier.window}, which is "
                "too far back to tell a new row from one that was loaded. Choose one:",
                Fix("mode", "read the older rows again, and add those that are missing, by a key", "merge"),
                Fix("reload", "go on without them", "never"),
            )

    def _move_window(self, ordered: _OrderedRows, wanted: str, high: str) -> str | None:
        """Starts the new mark. Gives the value from which the rows that leave the window are counted."""
        earlier = self._earlier
        new_rows = ordered.count(f"{wanted} AND {ordered.test('>', earlier.value)}")
        window = ordered.value_below(min(max(new_rows, FEWEST_WINDOW_ROWS), MOST_WINDOW_ROWS), wanted)
        if window is not None and ordered.count(f"{wanted} AND {ordered.test('>=', window)}") > MAX_SHARING_ROWS:
            window = high
        ranges, start = earlier.ranges, earlier.window
        if window is None or window == start:
            window = start
        elif new_rows > marks.COUNTED_ROWS:
            start = ordered.value_below(marks.COUNTED_ROWS, wanted)
            ranges = [(start, 0)]
        else:
            ranges = [*ranges, (start, 0)]
        self.mark = replace(self.mark, value=high, window=window, ranges=ranges)
        return start

    def _find_column(self, shape: QueryResult) -> str:
        """Its type."""
        if not (name := NameIndex(shape.names).find(self.column)):
            raise UsageError(f"It has no column {self.column}.{did_you_mean(self.column, shape.names)}")
        self.column, type = name, shape.types[shape.names.index(name)]
        if type in ("real", "double precision", "boolean", "uuid"):
            raise UsageError(
                f"{name} has the type {type}, which cannot mark how far a load has come. Choose an ID or a time."
            )
        return type

    def _choose_identity(self, session: Readable, names: list[str]) -> None:
        """A merge must see a row again whenever it changes. An insert must not, if a key shows that it is the same."""
        table, index = self.database.source.table, NameIndex(names)
        stated = [] if self._target.is_keyed else (table and session.primary_key(table)) or self._target_key
        key = [index.find(name) or "" for name in stated]
        is_key = bool(key) and all(key)
        self.mark = replace(self.mark, column=self.column, identity=key if is_key else names, is_key=is_key)

    def _highest(self, session: Readable, rows: str, column: str, type: str) -> tuple[str, str | None]:
        """The column's type, which SQLite knows only from a value, and its highest value."""
        if session.read(f"SELECT count(*) FROM {rows} WHERE {column} IS NULL").rows() != [("0",)]:
            raise LoadstoneError(
                f"Some rows have NULL in {self.column}, so no later load would find them. Fill it in, or load a query "
                "that gives every row a value, as coalesce(updated_at, created_at) does."
            )
        result = session.read(f"SELECT {session.exact_value(f'max({column})', type)} FROM {rows}")
        ((high,),) = result.rows()
        key = session.sort_key(column, high or "")
        if key != column:
            ((high,),) = session.read(
                f"SELECT max({column}) FROM {rows} WHERE {key} = (SELECT max({key}) FROM {rows})"
            ).rows()
        type = result.types[0] if type == "text" else type
        if high is not None and key == column and re.match(r"text|varchar|character varying", type):
            other = f"SELECT min({column}) FROM {rows} WHERE {column} NOT LIKE '{'_' * len(high)}'"
            if (example := session.read(other).rows()[0][0]) is not None:
                raise UsageError(
                    f"{self.column} is text of more than one length, such as {example!r} and {high!r}. Text does not "
                    "sort as numbers do, since '10' comes before '9', so new rows would be missed. Load a query that "
                    "casts the column to a number or a time."
                )
        return type, high

    def _new_rows(self, names: list[str], pages: Iterator[list[pa.Array]]) -> Iterator[list[pa.Array]]:
        check, held = WindowCheck(self._earlier), Spool[list[pa.Array]]()
        for *page, ages, places in pages:
            columns = dict(zip(names, page, strict=True))
            age, place = (np.asarray(each.cast(pa.int8())) for each in (ages, places))
            self._rows_leaving_window += int((place == 1).sum())
            self._hashes += b"".join(marks.row_hashes(columns, self.column, self.mark.identity, place == 2))
            if len(self._hashes) > MAX_SHARING_ROWS * marks.HASH_BYTES:
                raise LoadstoneError(
                    f"Over {MAX_SHARING_ROWS:,} rows share the last value of {self.column}, which is the limit. "
                    "Choose a finer column, such as an ID."
                )
            is_old = age < 2
            is_unknown = is_old.copy()
            hashes = marks.row_hashes(columns, self.column, self._earlier.identity, is_old)
            is_unknown[is_old] = list(map(check.is_unknown, hashes, age[is_old] == 1))
            if is_unknown.any():
                held.append([values.filter(is_unknown) for values in page])
            if not is_old.all():
                self.has_rows = True
                yield [values.filter(~is_old) for values in page]
        verdicts = check.verdicts()
        for page in held:
            is_taken = np.array([self._takes(verdict) for verdict in islice(verdicts, len(page[0]))])
            if is_taken.any():
                self.has_rows = True
                yield [values.filter(is_taken) for values in page]

    def _takes(self, verdict: str) -> bool:
        if self._target.is_keyed or verdict == "new":
            return True
        if verdict == "unclear" and self._reload == "ask":
            raise LoadstoneError(
                f"Of the rows whose {self.column} is {self._earlier.value} or just below, some have gone or changed "
                "since the last load, and others are unknown. With no primary key, a changed row looks like a new "
                "one. Choose one:",
                Fix("mode", "update the stored rows, by a key", "merge"),
                Fix("reload", "add them as new rows", "changed"),
                Fix("reload", "take them for rows that were loaded before", "never"),
            )
        return verdict == "unclear" and self._reload != "never"


def starting_receipt(
    database: SourceDatabase, own: Receipt | None, other: Receipt | None, target: Target, same_content: SameContent
) -> Receipt | None:
    """The receipt whose mark a load goes on from. `own` is the source's latest, and `other` any source's with a mark.

    A source that starts afresh repeats its rows. That is harmless to a merge, and an insert asks first.
    """
    column = NameIndex([database.source.incremental or ""])

    def fits(receipt: Receipt) -> bool:
        return MARK in receipt.details and column.find(receipt.details[MARK]["column"]) is not None

    if own and fits(own):
        return own
    if target.is_keyed:
        return None
    if own:
        raise LoadstoneError(
            f"{own.file} was loaded {when_loaded(own)} with no mark for {database.source.incremental}, so its rows "
            "would be added twice. Empty the table, or choose one:",
            Fix("mode", "update the stored rows, by a key", "merge"),
            Fix("reload", "add every row all the same, for this one run", "always"),
        )
    if other and fits(other) and same_content == "ask":
        raise LoadstoneError(
            f"{database.path} is new to this table, which has rows from {other.file} up to "
            f"{other.details[MARK]['value']}. Is it the same source, with another address or query? Choose one:",
            Fix("same_content", "it is the same source: continue from that mark", "skip"),
            Fix("same_content", "it is not: read it from its start", "load"),
        )
    return other if other and fits(other) and same_content == "skip" else None


def decide(
    database: SourceDatabase, start: Receipt | None, target: Target, target_key: list[str], reload: Reload
) -> Decision:
    """Reads up to the first new row. With none, the source is skipped, and no receipt is written."""
    mark = Mark(**start.details[MARK]) if start else None
    increment = Increment(database, mark, target, target_key, reload)
    content = Content(increment, decompress=False)
    next(increment.chunks())
    if not mark:
        return Decision(content)
    if mark.value is None:
        return Decision(content, is_skipped=not increment.has_rows, reason="it has no rows" * (not increment.has_rows))
    late = f"{counted(increment.late_rows, 'row')} that came late with {mark.column} below {mark.window}"
    if increment.late_rows and target.is_keyed:
        return Decision(content, reason=f"older rows are read again, to find {late}")
    without = f", without {late}" * bool(increment.late_rows)
    if not increment.has_rows:
        fallen = f", and the source now reaches only {increment.mark.value}" * (increment.mark.value != mark.value)
        reason = f"no row is new since {mark.column} {mark.value}{fallen}{without}"
        return Decision(content, is_skipped=True, reason=reason)
    return Decision(content, reason=f"only the rows that are new since {mark.column} {mark.value}{without}")
