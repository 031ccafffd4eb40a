"""One table's receipts and rejects. Both are numbered from 1 for each table, under the table's lock."""

import datetime
import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from psycopg.sql import SQL, Composable, Literal

from loadstone.database.catalog import Table
from loadstone.database.compose import joined, names, q
from loadstone.formats.batch import Reject
from loadstone.runtime.frozen import frozen
from loadstone.tables.audit.identity import IdentityStore, TableIdentity
from loadstone.tables.audit.schema import AuditTables

_REMEMBERED_RECEIPTS = 500
# The mode of a receipt for rows that a transformation rejected before they came to the table's own step.
UNREPLAYABLE = "upstream"
# The modes of the receipts that act on the one in their `replay_of`, and load nothing.
DISMISSAL, UNDO = "dismiss", "undo"
# In the details of an incremental load: how far it has read its source.
MARK = "mark"
# In the details of a sheet's load: a hash of its rows.
ROWS_SHA256 = "rows_sha256"
# In the details of a file's load: hashes of some of its rows, and a digest of them all.
ROW_SAMPLE = "row_sample"


@dataclass
class Receipt:
    """The record of one file's load, committed with its rows."""

    run: uuid.UUID
    file: str
    mode: str
    # The parts of the job that a replay needs.
    job: dict[str, Any]
    layout: dict[str, Any]
    rows_read: int
    rows_rejected: int
    size: int | None = None
    version: str | None = None
    content_length: int | None = None
    content_sha256: str | None = None
    # Where the file's last record starts.
    last_line: int = 0
    samples: list[str] = field(default_factory=list)
    # The date and number formats that were detected. Each field has the name of its column in the audit table.
    spellings: dict[str, str] = field(default_factory=dict)
    voids_earlier: bool = False
    # Whether the table held any row when the run ended.
    left_rows: bool = True
    replay_of: int | None = None
    # The rejects that this run has dealt with.
    closes: list[int] = field(default_factory=list)
    # The first receipt that a sink writes has its "counts", "removed" and "checks". A skipped copy has "same_as".
    details: dict[str, Any] = field(default_factory=dict)
    # A few hashes of its row sample, which can be searched without reading the details.
    row_hashes: list[int] = field(default_factory=list)
    number: int = 0
    loaded_at: datetime.datetime | None = None
    loaded_by: str | None = None

    def as_json(self) -> dict[str, Any]:
        assert self.loaded_at
        return {
            **{key: getattr(self, key) for key in ("number", "file", "mode", "size", "loaded_by", "replay_of")},
            "run": str(self.run),
            "loaded_at": self.loaded_at.astimezone().isoformat(),
            "sha256": self.content_sha256,
            "rows": self.rows_read,
            "rejected": self.rows_rejected,
            "checks": self.details.get("checks", []),
            **({MARK: {key: mark[key] for key in ("column", "value")}} if (mark := self.details.get(MARK)) else {}),
        }

    @property
    def stored_path(self) -> str:
        """The file, without the #SHEET that a load of several sheets adds."""
        return self.file.removesuffix(f"#{self.layout['sheet']}") if self.layout["sheet"] else self.file


@frozen
class StoredReject:
    number: int
    receipt: int
    reject: Reject


_COLUMNS = [each.name for each in fields(Receipt)]
_SET_BY_SERVER = ("loaded_at", "loaded_by")
_REJECT_COLUMNS = ["number", "receipt", "file", "line", "column_name", "reason", "source_text", "source_bytes"]


def _is_among(paths: list[str]) -> Composable:
    """Whether a receipt's `stored_path` is."""
    test = """(file = ANY({0}::text[])
               OR strpos(file, '#') > 0 AND left(file, -1 - length(layout->>'sheet')) = ANY({0}::text[]))"""
    return q(test, Literal(paths))


class ReceiptStore:
    """Reads and adds the receipts and rejects of one table.

    A table that has none of its own inherits those of the last table that had its name. They are undecided until
    `settle_inherited` says whether they still hold.
    """

    def __init__(self, tables: AuditTables, schema: str, name: str, table: Table | None) -> None:
        self._tables, self._session, self._key = tables, tables.session, (schema, name)
        # Format 1 has no identities, and goes by the table's name alone.
        self._identities = IdentityStore(tables) if tables.format > 1 else None
        own = self._identities and table and self._identities.of_table(table)
        self._stored = own or (self._identities and self._identities.of_name(schema, name)) or None
        self._identity = self._stored or TableIdentity(uuid.uuid4(), 0, schema, name)
        self._reserved = 0
        self._is_inherited = not own and self._identity.relation is not None
        if self._is_inherited:
            self._identity = replace(self._identity, undecided_through=self._next_number(tables.receipts) - 1)

    @property
    def _is_ours(self) -> Composable:
        if self._identities:
            return q("table_id = {}", str(self._identity.table_id))
        return q("table_schema = {} AND table_name = {}", *self._key)

    @property
    def details(self) -> Composable:
        """The SQL for a receipt's details, which format 1 keeps in its job."""
        return SQL("details" if self._identities else "coalesce(job->'details', '{}')")

    @property
    def has_receipts(self) -> bool:
        return self._next_number(self._tables.receipts) > 1

    @property
    def valid_from(self) -> int:
        """Receipts with a lower number are void."""
        return max(self._last_voiding, self._identity.void_through + 1)

    @cached_property
    def _last_voiding(self) -> int:
        return self._last_voiding_among(self._is_ours)

    def _last_voiding_among(self, receipts: Composable) -> int:
        query = "SELECT coalesce(max(number), 0) FROM {} WHERE {} AND voids_earlier AND number <> ALL({}::bigint[])"
        cancelled = [each.replay_of for each in self._undos if each.details.get("revives")]
        return int(self._session.value(q(query, self._tables.receipts, receipts, Literal(cancelled))))

    @cached_property
    def _undos(self) -> list[Receipt]:
        return self.receipts(q("mode = {}", UNDO))

    @cached_property
    def undone(self) -> frozenset[int]:
        """The numbers of the receipts whose loads have been undone."""
        return frozenset(each.replay_of for each in self._undos if each.replay_of)

    @property
    def _holds(self) -> Composable:
        """Whether a receipt stands for a file whose rows are in the table."""
        test = "number >= {} AND number <> ALL({}::bigint[]) AND content_sha256 IS NOT NULL"
        return q(test, self.valid_from, Literal(list(self.undone)))

    def reserve_number(self, above: int = 0) -> int:
        """The number for a receipt that will be added in this transaction."""
        self._reserved = max(
            self._reserved + 1 if self._reserved else self._next_number(self._tables.receipts), above + 1
        )
        return self._reserved

    def highest_among(self, tables: list[tuple[str, str]]) -> int:
        """The highest receipt number of these other tables, each given by its schema and name."""
        query = "SELECT coalesce(max(number), 0) FROM {} WHERE table_schema || '.' || table_name = ANY({}::text[])"
        dotted = Literal([".".join(each) for each in tables])
        return int(self._session.value(q(query, self._tables.receipts, dotted))) if tables else 0

    def is_undecided(self, receipt: Receipt) -> bool:
        return receipt.number <= self._identity.undecided_through

    def settle_inherited(self, still_hold: bool) -> None:
        identity = self._identity
        void_through = max(identity.void_through, 0 if still_hold else identity.undecided_through)
        self._identity = replace(identity, undecided_through=0, void_through=void_through)

    def save_identity(self, table: Table | None, voids_earlier: bool) -> bool:
        """Tie the receipts to the table as it is now. Whether that changed anything."""
        if not self._identities:
            return False
        if self._is_inherited and self._stored and self._identities.is_alive(self._stored):
            self._fork(copies=not voids_earlier)
        self._is_inherited = False
        identity = self._identities.tied(self._identity, *self._key, table)
        if identity == self._stored:
            return False
        self._identity = self._stored = replace(identity, number=identity.number + 1)
        self._identities.add(self._identity)
        return True

    def _fork(self, copies: bool) -> None:
        """The earlier table lives on under another name and keeps its receipts, so this one needs its own."""
        table_id = uuid.uuid4()
        for table, columns in [(self._tables.receipts, _COLUMNS), (self._tables.rejects, _REJECT_COLUMNS)] * copies:
            listing = names(["table_schema", "table_name", *columns])
            query = "INSERT INTO {0} (table_id, {1}) SELECT {2}::uuid, {1} FROM {0} WHERE {3}"
            self._session.run(q(query, table, listing, str(table_id), self._is_ours))
        kept = self._identity if copies else TableIdentity(table_id, 0, *self._key)
        self._identity = replace(kept, table_id=table_id, number=0)

    def receipts(self, where: Composable | None = None, most: int | None = None) -> list[Receipt]:
        """The latest first, void ones included."""
        query = "SELECT {} FROM {} WHERE {} AND {} ORDER BY number DESC LIMIT {}"
        columns = joined(map(self._column, _COLUMNS))
        parts = (columns, self._tables.receipts, self._is_ours, where or SQL("true"), most or SQL("ALL"))
        return [Receipt(*row) for row in self._session.rows(q(query, *parts))]

    def _column(self, name: str) -> Composable:
        if name == "row_hashes" and not self._identities:
            return SQL("'{}'::bigint[]")
        return self.details if name == "details" else names([name])

    def with_content(self, hashes: list[str]) -> list[Receipt]:
        """The valid receipts of files that had rows and one of these hashes."""
        return self.receipts(
            q("{} AND last_line > 0 AND content_sha256 = ANY({}::text[])", self._holds, Literal(hashes))
        )

    def latest_with_mark(self) -> Receipt | None:
        return next(iter(self.receipts(q("{} AND ({} -> {}) IS NOT NULL", self._holds, self.details, MARK), 1)), None)

    def prune_hashes(self) -> None:
        """Call it just before the commit, since on Greenplum it locks their table."""
        if self._identities and (series := self._unused_series()):
            self._tables.prune(q("{} WHERE series = ANY({}::text[]::uuid[])", self._tables.hashes, Literal(series)))

    def _unused_series(self) -> list[str]:
        """The series of hashes that neither a source's next load can need, nor one that follows an undo."""
        receipts, series, is_ours = self._tables.receipts, q("(details #>> '{{mark,series}}')"), self._is_ours
        query = "SELECT DISTINCT series::text FROM {}"
        if not (stored := {each for (each,) in self._session.rows(q(query, self._tables.hashes))}):
            return []
        is_live = q("{} AND number <> ALL({}::bigint[])", is_ours, Literal(list(self.undone)))
        query = "SELECT min(number) FROM {} WHERE {} AND (details #>> '{{write,expires_at}}')::timestamptz > now()"
        undoable = self._session.value(q(query, receipts, is_live)) or self._next_number(receipts)
        voiding = self._last_voiding_among(q("{} AND number < {}", is_ours, undoable))
        query = """SELECT series FROM (
                       SELECT series, number, is_live, max(CASE WHEN is_live AND number < {undoable} THEN number END)
                              OVER (PARTITION BY file) AS latest
                       FROM (SELECT {series} AS series, file, number, {is_live} AND number >= {valid_from} AS is_live
                             FROM {receipts} WHERE {is_ours}) marks WHERE series = ANY({stored}::text[])) marks
                   GROUP BY series HAVING NOT bool_or(is_live AND number >= coalesce(latest, 0))"""
        parts = {"receipts": receipts, "series": series, "is_ours": is_ours, "is_live": is_live, "undoable": undoable}
        valid_from = max(voiding, self._identity.void_through + 1)
        found = self._session.rows(q(query, valid_from=valid_from, stored=Literal(list(stored)), **parts))
        if not (unused := [each for (each,) in found]):
            return []
        # A table that has taken over a renamed table's receipts shares its hashes.
        query = "SELECT DISTINCT {0} FROM {1} WHERE NOT ({2}) AND {0} = ANY({3}::text[])"
        shared = {each for (each,) in self._session.rows(q(query, series, receipts, is_ours, Literal(unused)))}
        return [each for each in unused if each not in shared]

    def has_file_of_size(self, size: int) -> bool:
        return bool(self.receipts(q("number >= {0} AND {1} IN (size, content_length)", self.valid_from, size), 1))

    def headers(self) -> list[tuple[str, dict[str, Any]]]:
        """The path and the layout of the files that were loaded with a header, the latest first, void ones included."""
        query = """SELECT file, layout FROM {} WHERE {} AND replay_of IS NULL AND last_line > 0
                   AND (layout->>'header_line') IS NOT NULL AND number <> ALL({}::bigint[])
                   ORDER BY number DESC LIMIT {}"""
        return self._session.rows(
            q(query, self._tables.receipts, self._is_ours, Literal(list(self.undone)), _REMEMBERED_RECEIPTS)
        )

    def lists(self) -> list[str]:
        """The elements that earlier XML files had as lists."""
        layouts = [each.layout for each in self.receipts(q("(layout->>'lists') <> '[]'"), _REMEMBERED_RECEIPTS)]
        return sorted({name for layout in layouts for name in layout["lists"]})

    def starting_with(self, samples: list[str]) -> list[Receipt]:
        """The valid receipts of files whose first row has one of these hashes."""
        return self.receipts(q("{} AND samples[1] = ANY({}::text[])", self._holds, Literal(samples)))

    def row_samples(self, most: int, hashes: list[int]) -> dict[int, dict[str, Any]]:
        """By number, from the latest valid receipts, and from as many with the most of these among `row_hashes`."""
        query = """SELECT number, {sample} FROM {receipts} WHERE {is_valid} AND number IN (
                       (SELECT number FROM {receipts} WHERE {is_valid} ORDER BY number DESC LIMIT {most}) UNION ALL
                       (SELECT number FROM (SELECT number, unnest({own}) AS hash FROM {receipts} WHERE {is_valid}) h
                        WHERE hash IN (SELECT unnest({hashes}::bigint[]))
                        GROUP BY number ORDER BY count(*) DESC, number DESC LIMIT {most}))"""
        parts = {
            "sample": q("{} -> {}", self.details, ROW_SAMPLE),
            "receipts": self._tables.receipts,
            "is_valid": q("{} AND {}", self._is_ours, self._holds),
            "most": Literal(most),
            "own": self._column("row_hashes"),
            "hashes": Literal(hashes),
        }
        return {number: sample for number, sample in self._session.rows(SQL(query).format(**parts)) if sample}

    def of_files(self, paths: list[str]) -> list[Receipt]:
        return self.receipts(_is_among(paths))

    def latest_for(self, paths: list[str]) -> list[Receipt]:
        """The latest valid receipt of each part of these files, such as a sheet. The earliest comes first."""
        query = """SELECT max(number) FROM {} WHERE {} AND {} AND {}
                   GROUP BY file, layout->>'sheet', layout->>'records', layout->>'unnest'"""
        found = self._session.rows(q(query, self._tables.receipts, self._is_ours, self._holds, _is_among(paths)))
        return self.numbered(number for (number,) in found)

    def numbered(self, numbers: Iterable[int]) -> list[Receipt]:
        """The earliest first."""
        return self.receipts(q("number = ANY({}::bigint[])", Literal(list(numbers))))[::-1]

    def value_formats(self, only_valid: bool = False) -> list[tuple[str, dict[str, str]]]:
        """The date and number formats of earlier files, the latest first."""
        query = "SELECT file, spellings FROM {} WHERE {} AND spellings::text <> {} AND {} ORDER BY number DESC LIMIT {}"
        is_live = self._holds if only_valid else q("number <> ALL({}::bigint[])", Literal(list(self.undone)))
        return self._session.rows(q(query, self._tables.receipts, self._is_ours, "{}", is_live, _REMEMBERED_RECEIPTS))

    def receipt_of_reject(self, number: int) -> Receipt | None:
        latest = q(
            "number = (SELECT max(receipt) FROM {} WHERE {} AND number = {})",
            self._tables.rejects,
            self._is_ours,
            number,
        )
        return next(iter(self.receipts(latest)), None)

    def tag(self) -> str:
        """Tells this table's rejects from those of any other, in any database."""
        query = "SELECT table_schema, table_name, run FROM {} WHERE {} ORDER BY number LIMIT 1"
        first = self._session.rows(q(query, self._tables.receipts, self._is_ours))
        name = first[0][:2] if first else self._key
        return hashlib.sha256(repr((name, [run for *_, run in first])).encode()).hexdigest()[:6]

    def of_run(self, run: uuid.UUID, paths: list[str] | None = None) -> list[Receipt]:
        is_wanted = SQL("true") if paths is None else q("file = ANY({}::text[])", Literal(paths))
        return self.receipts(q("run = {} AND {}", str(run), is_wanted))[::-1]

    def open_rejects(self, file: str | None = None, of_run: uuid.UUID | None = None) -> Iterator[StoredReject]:
        """Those that no replay or later load has dealt with, by receipt and line. It needs a transaction."""
        tests = [q("file = {}", file) if file else SQL("true")]
        if of_run:
            numbers = [receipt.number for receipt in self.of_run(of_run)]
            first_seen = "number IN (SELECT number FROM {} WHERE {} AND receipt = ANY({}::bigint[]))"
            tests.append(q(first_seen, self._tables.rejects, self._is_ours, Literal(numbers)))
        query = q(
            """SELECT number, receipt, file, line, column_name, reason, source_text, source_bytes FROM (
                   SELECT DISTINCT ON (number) * FROM {rejects}
                   WHERE {is_ours} AND receipt >= {valid_from} AND {is_wanted}
                   ORDER BY number, receipt DESC) r
               WHERE NOT EXISTS (
                   SELECT 1 FROM (SELECT unnest(closes) AS number FROM {receipts}
                                  WHERE {is_ours} AND number <> ALL({undone}::bigint[])) closed
                   WHERE closed.number = r.number)
               ORDER BY receipt, line, number""",
            rejects=self._tables.rejects,
            receipts=self._tables.receipts,
            is_ours=self._is_ours,
            valid_from=self.valid_from,
            undone=Literal(list(self.undone)),
            is_wanted=joined(tests, " AND "),
        )
        for number, of_receipt, path, line, column, reason, text, raw in self._session.paged(query):
            yield StoredReject(
                number, of_receipt, Reject(path, line, column, reason, text.encode() if raw is None else raw)
            )

    def add_receipts(self, receipts: list[Receipt]) -> None:
        """Each has a number from `reserve_number`."""
        columns = [name for name in _COLUMNS if name not in _SET_BY_SERVER]
        if not self._identities:
            columns = [name for name in columns if name not in ("details", "row_hashes")]
            receipts = [replace(each, job=each.job | {"details": each.details}) for each in receipts]
        values = ([getattr(receipt, name) for name in columns] for receipt in receipts)
        rows = ([json.dumps(value) if isinstance(value, dict) else value for value in row] for row in values)
        self._copy(self._tables.receipts, columns, rows)

    def add_rejects(self, rejects: Iterable[StoredReject]) -> None:
        """A reject that fails a replay is added again under its old number, and the later row counts."""
        encoding = self._session.server_codec

        def row(stored: StoredReject) -> list[Any]:
            reject = stored.reject
            # The database may lack a character, which is one reason for a reject.
            reason, text = (
                each.replace("\0", "\\x00").encode(encoding, "backslashreplace").decode(encoding)
                for each in (reject.reason, reject.text)
            )
            raw = None if text.encode() == reject.record else reject.record
            return [stored.number, stored.receipt, reject.file, reject.line, reject.column, reason, text, raw]

        self._copy(self._tables.rejects, _REJECT_COLUMNS, map(row, rejects))

    def reject_numbers(self, receipts: list[int]) -> dict[int, list[int]]:
        """By receipt, the numbers of its rejects, open or not."""
        query = "SELECT receipt, array_agg(number) FROM {} WHERE {} AND receipt = ANY({}::bigint[]) GROUP BY 1"
        return dict(self._session.rows(q(query, self._tables.rejects, self._is_ours, Literal(receipts))))

    def next_reject_number(self) -> int:
        return self._next_number(self._tables.rejects)

    def _next_number(self, table: Composable) -> int:
        return int(self._session.value(q("SELECT coalesce(max(number), 0) + 1 FROM {} WHERE {}", table, self._is_ours)))

    def _copy(self, table: Composable, columns: list[str], rows: Iterable[list[Any]]) -> None:
        key: dict[str, Any] = dict(zip(("table_schema", "table_name"), self._key, strict=True))
        key |= {"table_id": self._identity.table_id} if self._identities else {}
        statement = q("COPY {} ({}) FROM STDIN", table, names([*key, *columns]))
        self._session.copy_rows(statement, ([*key.values(), *row] for row in rows))
