"""Working out, in the database, what some rows mean for a dimension: its new versions, and its changed ones."""

from collections.abc import Iterable
from dataclasses import field

from psycopg.sql import SQL, Composable, Identifier, Literal

from loadstone.database.catalog import Column, Table
from loadstone.database.compose import joined, q
from loadstone.database.session import Session
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.wording import listed
from loadstone.tables.version_marks import CurrentFlag
from loadstone.transformation.generated_keys import new_keys


@frozen
class Validity:
    """How a table says when each version holds: from `start` up to, but not at, `end`."""

    start: Column
    end: Column
    # What a key's first version begins at, if not at its row's time, and what stands for no end, if not NULL.
    first_start: str | None
    open_end: str | None
    # Whether each row brings its own time. Otherwise all have the time of the step.
    has_row_times: bool

    def is_open(self, alias: str) -> Composable:
        # By the day, since the table's type may have rounded the mark for no end.
        return q("({0} IS NULL OR {0}::date >= {1}::date) IS TRUE", Identifier(alias, self.end.name), self.open_end)


@frozen
class DimensionShape:
    """The part that each column plays. A table with no `validity` has one row for each key."""

    table: Table
    surrogate_key: Column
    keys: list[Column]
    tracked: list[Column] = field(default_factory=list)
    overwritten: list[Column] = field(default_factory=list)
    overwritten_in_all: list[Column] = field(default_factory=list)
    validity: Validity | None = None
    version: Column | None = None
    current_flags: list[CurrentFlag] = field(default_factory=list)
    inserted_at: list[Column] = field(default_factory=list)
    updated_at: list[Column] = field(default_factory=list)
    unknown_key: int | None = None
    sequence: str | None = None
    # The columns that a new version takes over from its key's current one.
    carried: list[Column] = field(default_factory=list)

    @property
    def attributes(self) -> list[Column]:
        return [*self.tracked, *self.overwritten, *self.overwritten_in_all]

    @property
    def fed(self) -> list[Column]:
        return [*self.keys, *self.attributes]

    @property
    def unnamed(self) -> list[Column]:
        """The table's columns that have no part."""
        times = [self.validity.start, self.validity.end] if self.validity else []
        flags = [each.column for each in self.current_flags]
        own = [self.surrogate_key, self.version, *flags, *times, *self.inserted_at, *self.updated_at]
        return [column for column in self.table.columns if column not in [*own, *self.fed]]


class DimensionPlan:
    """Fill `input`, call `work_out`, and read the queries. Only the keys that the input has are read from the table.

    The result is that of taking the rows one by one, by their time and then in their order. The server holds them in
    the table's own types, so a value that it would round is not a change. In the temporary tables, `member` numbers
    the keys, and `step` counts a key's new versions: 0 is the one that was current before.
    """

    def __init__(self, session: Session, shape: DimensionShape) -> None:
        self._session, self._shape = session, shape
        self._own = {column.name: Identifier(f"c{index}") for index, column in enumerate(shape.fed + shape.carried)}
        self._time_type = shape.validity.start.type.sql if shape.validity else SQL("timestamptz")
        # Not now(), which is from before any wait for the run that held the table.
        self._now = q("{}::timestamptz", session.value("SELECT clock_timestamp()::text"))
        columns = (q("{} {}", self._own[column.name], column.type.sql) for column in shape.fed)
        # Each row's number, its time, and its values for the shape's `fed` columns.
        self.input = session.temporary_table("dimension", [SQL("n bigint"), q("at {}", self._time_type), *columns])
        self.input_key = [self._own[column.name] for column in shape.keys]

    def work_out(self) -> None:
        self._rows = self._stored(
            q("SELECT *, dense_rank() OVER (ORDER BY {}) AS member FROM {}", self._list(self._shape.keys), self.input)
        )
        self._members = self._stored(
            q(
                "SELECT DISTINCT ON (member) member, {} FROM {} ORDER BY member, n",
                self._list(self._shape.keys),
                self._rows,
            )
        )
        self._old = self._stored(self._old_versions())
        self._timed = self._stored(self._timed_rows())
        self._stepped = self._stored(self._stepped_rows())
        self._new = self._stored(self._new_versions())
        shape, count = self._shape, self._session.value(q("SELECT count(*) FROM {}", self._new))
        self._keys = self._stored(
            new_keys(self._session, shape.table, shape.surrogate_key, shape.sequence, count, shape.unknown_key)
        )
        self._answers = self._stored(self._row_keys())

    def row_out_of_time(self) -> int | None:
        """The first row that is from before its key's current version, and fits none of the earlier ones."""
        query = "SELECT min(n) FROM {} r WHERE NOT EXISTS (SELECT 1 FROM {} a WHERE a.n = r.n)"
        number: int | None = self._session.value(q(query, self._rows, self._answers))
        return number

    def keys_by_row(self) -> Composable:
        return q("SELECT n, key::bigint AS key FROM {}", self._answers)

    def inserts(self, carrying: bool = False) -> Composable:
        """The new versions that have values to take over, or the others, which leave those columns to the table."""
        shape, values = self._shape, self._final_values("v")
        columns = {shape.surrogate_key: SQL("v.key")} | {each: self._of("v", each) for each in shape.fed} | values
        columns |= {each: self._now_for(each) for each in shape.inserted_at}
        if validity := shape.validity:
            start = q(
                "CASE WHEN v.is_first THEN coalesce({}::{}, v.at) ELSE v.at END", validity.first_start, self._time_type
            )
            columns |= {validity.start: start, validity.end: q("coalesce(v.ends_at, {})", self._open_end)}
            # A version that the same input ends has been changed too.
            ended = "CASE WHEN v.ends_at IS NOT NULL THEN {} END"
            columns = {each: q(ended, self._now_for(each)) for each in shape.updated_at} | columns
        if shape.version:
            columns[shape.version] = SQL("v.version")
        columns |= {each.column: each.value(SQL("v.ends_at IS NULL")) for each in shape.current_flags}
        versions = q("(SELECT v.*, k.key FROM {} v JOIN {} k ON k.n = v.place) v", self._new, self._keys)
        columns |= {each: self._of("o", each) for each in shape.carried if carrying}
        is_wanted = SQL(("o.member IS NOT NULL" if carrying else "o.member IS NULL") if shape.carried else "true")
        query = "SELECT {} FROM {} {} LEFT JOIN {} o ON o.member = v.member AND o.is_current WHERE {} ORDER BY v.place"
        return q(query, _named(columns), versions, self._last_rows("v"), self._old, is_wanted)

    def updates(self) -> Composable | None:
        """None for a table whose rows never change."""
        shape, values = self._shape, self._final_values("o")
        columns = {shape.surrogate_key: SQL("o.key")} | values
        tests = [_differ(value, self._of("o", column), column) for column, value in values.items()]
        if validity := shape.validity:
            is_ended = SQL("(o.is_current AND v.at IS NOT NULL)")
            columns[validity.end] = q("CASE WHEN {} THEN v.at ELSE o.ends_at END", is_ended)
            tests.append(is_ended)
            columns |= {each.column: each.value(SQL("o.is_current AND v.at IS NULL")) for each in shape.current_flags}
        columns |= {each: self._now_for(each) for each in shape.updated_at}
        query = "SELECT {} FROM {} o LEFT JOIN {} v ON v.member = o.member AND v.step = 1 {} WHERE {} ORDER BY o.key"
        return (
            q(query, _named(columns), self._old, self._new, self._last_rows("o"), joined(tests, " OR "))
            if tests
            else None
        )

    def unknown_row(self) -> Composable:
        """The row that facts with no match point at, if the table lacks it."""
        shape, key = self._shape, Identifier(self._shape.surrogate_key.name)
        columns: dict[Column, Composable] = {shape.surrogate_key: Literal(shape.unknown_key)}
        columns |= {shape.version: SQL("1")} if shape.version else {}
        query = "SELECT {} WHERE NOT EXISTS (SELECT 1 FROM {} WHERE {} = {})"
        return q(query, _named(columns), shape.table.identifier, key, shape.unknown_key)

    def check_unknown_row(self) -> None:
        shape = self._shape
        others = (each for each in shape.table.columns if each not in (shape.surrogate_key, shape.version))
        required = [each.name for each in others if each.not_null and not each.has_default]
        if required and self._session.rows(self.unknown_row()):
            raise LoadstoneError(
                f"{shape.table} lacks the row with the unknown key {shape.unknown_key}, and requires values for "
                f"{listed(required)} in it. Insert that row once, or give those columns a default."
            )

    def _now_for(self, column: Column) -> Composable:
        """In the column's own type, or the report would count it as a value that was rounded."""
        return q("{}::{}", self._now, column.type.sql) if column.type.kind == "date" else self._now

    @property
    def _open_end(self) -> Composable:
        validity = self._shape.validity
        return q("{}::{}", validity.open_end if validity else None, validity.end.type.sql if validity else SQL("date"))

    def _old_versions(self) -> Composable:
        shape, validity = self._shape, self._shape.validity
        key = Identifier("d", shape.surrogate_key.name)
        start, end = (
            (Identifier("d", validity.start.name), Identifier("d", validity.end.name))
            if validity
            else (SQL("NULL::timestamptz"), SQL("NULL::timestamptz"))
        )
        is_open = validity.is_open("d") if validity else SQL("true")
        # Arrays are equal even if they hold NULL, and unlike IS NOT DISTINCT FROM they can be joined by hash.
        same = (q("ARRAY[{}] = ARRAY[{}]", Identifier("d", each.name), self._of("m", each)) for each in shape.keys)
        kept = shape.attributes + shape.carried
        attributes = (q(", {} AS {}", Identifier("d", each.name), self._own[each.name]) for each in kept)
        return q(
            """SELECT m.member, {key} AS key, {start} AS starts_at, {end} AS ends_at, {version} AS version,
                      {is_open} AND row_number() OVER (PARTITION BY m.member ORDER BY {is_open} DESC, {order})
                          = 1 AS is_current, {is_open} AS is_open {attributes}
               FROM {table} d JOIN {members} m ON {same} WHERE {key} IS DISTINCT FROM {unknown}""",
            key=key,
            start=start,
            end=end,
            version=Identifier("d", shape.version.name) if shape.version else SQL("0"),
            is_open=is_open,
            order=q("{} DESC NULLS LAST, {} DESC", start, key) if validity else key,
            attributes=joined(attributes, ""),
            table=shape.table.identifier,
            members=self._members,
            same=joined(same, " AND "),
            unknown=Literal(shape.unknown_key),
        )

    def _timed_rows(self) -> Composable:
        """Each with its time, and whether that is before the end of its key's history."""
        validity = self._shape.validity
        now = q("greatest({}::{}, h.reaches)", self._now, self._time_type)
        return q(
            """SELECT r.n, r.member, {0} AS at, ({0} < h.reaches) IS TRUE AS is_past, h.member IS NULL AS is_new_member,
                      coalesce(h.version, 0) AS last_version, {1}
               FROM {2} r LEFT JOIN (
                   SELECT member, max(version) AS version,
                          max(greatest(starts_at, CASE WHEN NOT is_open THEN ends_at END)) AS reaches
                   FROM {3} GROUP BY member) h ON h.member = r.member""",
            SQL("r.at") if validity and validity.has_row_times else now,
            self._list(self._shape.fed, "r"),
            self._rows,
            self._old,
        )

    def _stepped_rows(self) -> Composable:
        """A row begins a version if it differs from the row before it, or as the first from the current version."""
        tracked, window = self._shape.tracked, SQL("OVER (PARTITION BY r.member ORDER BY r.at, r.n)")
        from_last = [
            _differ(self._of("r", each), q("lag({}) {}", self._of("r", each), window), each) for each in tracked
        ]
        from_stored = [_differ(self._of("r", each), self._of("o", each), each) for each in tracked]
        return q(
            """SELECT *, sum(begins::int) {window} AS step FROM (
                   SELECT r.*, o.key AS old_key,
                          CASE WHEN row_number() {window} = 1 THEN {from_stored} ELSE {from_last} END AS begins
                   FROM {rows} r LEFT JOIN {old} o ON o.member = r.member AND o.is_current WHERE NOT r.is_past) r""",
            window=window,
            from_stored=joined([SQL("o.member IS NULL"), *from_stored], " OR "),
            from_last=joined([SQL("false"), *from_last], " OR "),
            rows=self._timed,
            old=self._old,
        )

    def _new_versions(self) -> Composable:
        return q(
            """SELECT *, row_number() OVER (ORDER BY n) AS place, last_version + step AS version,
                      is_new_member AND step = 1 AS is_first,
                      lead(at) OVER (PARTITION BY member ORDER BY step) AS ends_at
               FROM {} WHERE begins""",
            self._stepped,
        )

    def _row_keys(self) -> Composable:
        agree = [q("NOT {}", _differ(self._of("r", each), self._of("o", each), each)) for each in self._shape.tracked]
        return q(
            """SELECT r.n, coalesce(k.key, r.old_key) AS key FROM {stepped} r
               LEFT JOIN {new} v ON v.member = r.member AND v.step = r.step LEFT JOIN {keys} k ON k.n = v.place
               UNION ALL
               SELECT r.n, max(o.key) FROM {timed} r JOIN {old} o ON o.member = r.member
               WHERE r.is_past AND (o.starts_at > r.at) IS NOT TRUE AND (r.at < o.ends_at OR r.at = o.starts_at)
                     AND {agree}
               GROUP BY r.n""",
            stepped=self._stepped,
            new=self._new,
            keys=self._keys,
            timed=self._timed,
            old=self._old,
            agree=joined([SQL("true"), *agree], " AND "),
        )

    def _last_rows(self, alias: str) -> Composable:
        """Joins that give a version its last input row, as `own`, and its key's last, as `latest`."""
        return q(
            """LEFT JOIN (SELECT DISTINCT ON (a.key) a.key, r.* FROM {timed} r JOIN {answers} a ON a.n = r.n
                          ORDER BY a.key, r.at DESC, r.n DESC) own ON own.key = {alias}.key
               LEFT JOIN (SELECT DISTINCT ON (member) * FROM {timed} WHERE NOT is_past
                          ORDER BY member, at DESC, n DESC) latest ON latest.member = {alias}.member""",
            timed=self._timed,
            answers=self._answers,
            alias=Identifier(alias),
        )

    def _final_values(self, alias: str) -> dict[Column, Composable]:
        """Of the columns that are overwritten, from the joins of `_last_rows`."""
        sources = dict.fromkeys(self._shape.overwritten, "own") | dict.fromkeys(
            self._shape.overwritten_in_all, "latest"
        )
        template = "CASE WHEN {}.n IS NULL THEN {} ELSE {} END"
        return {
            column: q(template, Identifier(source), self._of(alias, column), self._of(source, column))
            for column, source in sources.items()
        }

    def _of(self, alias: str, column: Column) -> Composable:
        return q("{}.{}", Identifier(alias), self._own[column.name])

    def _list(self, columns: Iterable[Column], alias: str = "") -> Composable:
        return joined(self._of(alias, each) if alias else self._own[each.name] for each in columns)

    def _stored(self, query: Composable) -> Identifier:
        session, name = self._session, self._session.temporary_name("dimension")
        session.run(q("CREATE TEMP TABLE {} ON COMMIT DROP AS {}; ANALYZE {}", name, query, name))
        return name


def _differ(one: Composable, other: Composable, column: Column) -> Composable:
    # These types have no equality.
    cast = SQL("::text" if column.type.builtin in ("json", "xml", "point") else "")
    return q("(({}){} IS DISTINCT FROM ({}){})", one, cast, other, cast)


def _named(columns: dict[Column, Composable]) -> Composable:
    return joined(q("{} AS {}", column.type.cast(value), Identifier(column.name)) for column, value in columns.items())
