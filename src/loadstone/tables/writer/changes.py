"""What each staged row does to the table, and the statements that do it."""

from collections.abc import Callable
from functools import partial

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.tables.counts import Counts
from loadstone.tables.writer.bisection import ROW, ROW_NAME, among, bisect_rows
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.stages import has_values
from loadstone.tables.writer.stored_rows import StoredRows

# Holds the name of the count that a row will go to.
ACTION = Identifier("_loadstone_action")
# Types whose values are equal only if their bytes are.
_EXACT_TYPES = ("int2", "int4", "int8", "bool", "date", "timestamp", "timestamptz", "uuid")
_EXACT_IN_C = ("text", "varchar")


def is_same(plan: WritePlan, columns: list[str] | None = None) -> Composable:
    """Whether an update, or one of only these columns, would store the very bytes that are there."""
    tests, others = [], []
    for name in columns or plan.updates:
        builtin = plan.table.by_name[name].type.builtin
        if builtin in _EXACT_TYPES + _EXACT_IN_C:
            collation = SQL('COLLATE "C"' if builtin in _EXACT_IN_C else "")
            new, old = Identifier("ext", name), Identifier("into_table", name)
            tests.append(q("{} {} IS NOT DISTINCT FROM {}", new, collation, old))
        else:
            others.append(name)
    if others:
        # This is slower, but = calls 1.0 and 1.00 the same, and does not exist for json.
        tests.append(q("record_image_eq(ROW({}), ROW({}))", names(others, "ext"), names(others, "into_table")))
    return q("({})", joined(tests or [SQL("true")], " AND "))


def is_older(plan: WritePlan) -> Composable:
    """Whether the stored row is greater by the order columns, and so supersedes the input row."""
    result: Composable = SQL("false")
    if plan.compares_order_with_stored:
        template = """({new} < {old} OR ({new} IS NULL AND {old} IS NOT NULL)
                       OR ({new} IS NOT DISTINCT FROM {old} AND {rest}))"""
        for name in reversed(plan.order):
            result = q(template, new=Identifier("ext", name), old=Identifier("into_table", name), rest=result)
    return result


def best_first(order: list[str], first_wins: bool) -> Composable:
    """Sorts the rows of one key, so that the one that wins comes first."""
    by_columns = [q("{} DESC NULLS LAST", Identifier(name)) for name in order]
    return joined([*by_columns, ROW if first_wins else q("{} DESC", ROW)])


def assignments(plan: WritePlan) -> Composable:
    return joined(q("{} = {}", Identifier(name), Identifier("ext", name)) for name in plan.assigned)


def overriding(plan: WritePlan) -> Composable:
    """COPY gives an identity column the file's value, and so must an INSERT."""
    return SQL("OVERRIDING SYSTEM VALUE" if any(column.identity == "a" for column in plan.loaded) else "")


class Inserts:
    """Insert and replace: every staged row is added."""

    def __init__(self, session: Session, plan: WritePlan, stage: Stage) -> None:
        self._session, self._plan, self._stage = session, plan, stage
        # The rows with their actions, and the table that holds them.
        self.pending: Composable = q("(SELECT *, 'inserted'::text AS {} FROM {})", ACTION, stage.table)
        self.table = stage.table

    def classify(self, keep_superseded: bool = False) -> None:
        pass

    def counts(self) -> Counts:
        return Counts(inserted=self._session.value(q("SELECT count(*) FROM {}", self.table)))

    def apply(self, rows: range) -> Counts:
        """Apply the rows with these numbers, and return the server's own counts."""
        return Counts(inserted=self._insert(rows))

    def _insert(self, rows: range) -> int:
        plan = self._plan
        columns = names(column.name for column in plan.loaded)
        # Of two rows with one unique key the first must win, and a sequence should number rows as they were read.
        is_in_order = self.table is self._stage.table or not self._session.server.keeps_row_order
        order = SQL("") if is_in_order else q("ORDER BY {}", ROW)
        query = "INSERT INTO {} ({}) {} SELECT {} FROM {} ext WHERE {} = 'inserted' AND {} {}"
        source = (columns, self.pending, ACTION, among(rows, "ext"), order)
        return self._session.run(q(query, plan.table.identifier, columns, overriding(plan), *source)).rowcount


class Merges(Inserts):
    """Update and merge. Only 9.4's syntax is used, and no index is needed."""

    def __init__(self, session: Session, plan: WritePlan, stage: Stage) -> None:
        super().__init__(session, plan, stage)
        columns = [q("{} bigint", ROW), *(column.definition for column in stage.columns), q("{} text", ACTION)]
        # Unchanged rows, often nearly all, are left out of it.
        self.pending = self.table = session.temporary_table("changes", columns, stage.key)
        self._superseded_rows = session.temporary_table("superseded", [q("{} bigint", ROW)])
        stage.copies.append(self.table)
        self._superseded = 0
        self._is_analysed = False
        self._stored_rows = StoredRows(session, plan.table, plan.before_images)
        # Where a key has several stored rows, their count cannot show which input rows a trigger dropped.
        self._counts_input_rows = bool(plan.table.dropping_triggers) and not plan.match_is_unique

    def reject_null_keys(self) -> None:
        stage = self._stage
        if not self._is_analysed:
            if not stage.has_distinct_keys and not self._plan.target.insert_null_keys:
                stage.reject(stage.errors_from(self._null_keys()))
            self._session.run(q("ANALYZE {} ({})", stage.table, names(self._plan.match)))
            self._is_analysed = True

    def drop_superseded(self) -> int:
        """Call this in a savepoint: if a winning row is rejected, the rows that it superseded are needed again."""
        if count := self._find_superseded():
            self._session.run(
                q("DELETE FROM {0} WHERE {1} IN (SELECT {1} FROM {2})", self._stage.table, ROW, self._superseded_rows)
            )
        return count

    def classify(self, keep_superseded: bool = False) -> None:
        session, stage, plan = self._session, self._stage, self._plan
        self.reject_null_keys()
        while True:
            session.run(q("TRUNCATE {}, {}", self.table, self._superseded_rows))
            self._superseded = 0 if keep_superseded else self._find_superseded()
            if not session.attempt(partial(self._decide, stage.numbers), plan.dry_run):
                break
            # A condition fails on some row, whose place another row with its key may then take.
            if not stage.reject(bisect_rows(session, stage.numbers, self._decide, plan.dry_run)):
                break
        session.run(q("ANALYZE {} ({}, {})", self.table, ACTION, names([ROW_NAME, *plan.match])))

    def counts(self) -> Counts:
        by_action = dict(self._session.rows(q("SELECT {0}, count(*) FROM {1} GROUP BY {0}", ACTION, self.table)))
        staged = self._session.value(q("SELECT count(*) FROM {}", self._stage.table))
        unchanged = staged - self._superseded - sum(by_action.values())
        return Counts(**by_action) + Counts(unchanged=unchanged, superseded=self._superseded)

    def apply(self, rows: range) -> Counts:
        plan = self._plan
        steps: dict[str, Callable[[range], int]] = {}
        if plan.delete_when:
            steps["deleted"] = self._delete
        if plan.updates:
            steps["updated"] = self._update
        if plan.target.mode != "update":
            steps["inserted"] = self._insert
        # A deleted row frees its unique values for others; but in a tree, a parent must come before its use.
        order = reversed(steps) if plan.constraints.to_itself else steps
        return Counts(**{action: steps[action](rows) for action in order})

    def _null_keys(self) -> Composable:
        match = self._plan.match
        column = joined((q("WHEN {} IS NULL THEN {}::text", Identifier(name), name) for name in match), " ")
        is_null = joined((q("{} IS NULL", Identifier(name)) for name in match), " OR ")
        reason = "a match column is empty, so the row can never be found again"
        return q("SELECT {}, CASE {} END, {}::text FROM {} WHERE {}", ROW, column, reason, self._stage.table, is_null)

    def _find_superseded(self) -> int:
        if self._stage.has_distinct_keys:
            return 0
        order = best_first(self._plan.order, self._plan.target.first_wins)
        query = """INSERT INTO {superseded} SELECT {row} FROM (
            SELECT {row}, row_number() OVER (PARTITION BY {match} ORDER BY {order}) AS place
            FROM {stage} WHERE {has_key}
        ) ranked WHERE place > 1"""
        parts = {"match": names(self._plan.match), "order": order, "stage": self._stage.table}
        parts["has_key"] = has_values(self._plan.match)
        count = self._session.run(q(query, superseded=self._superseded_rows, row=ROW, **parts)).rowcount
        if count:
            self._session.run(q("ANALYZE {}", self._superseded_rows))
        return count

    def _decide(self, rows: range) -> None:
        plan = self._plan
        is_winner = q("NOT EXISTS (SELECT 1 FROM {0} lost WHERE lost.{1} = ext.{1})", self._superseded_rows, ROW)
        classified = q(
            "SELECT ext.*, {} AS {} FROM {} ext LEFT JOIN {} into_table ON {} WHERE {} AND {}",
            *(self._action(), ACTION, self._stage.table, plan.table.content, plan.matches_stored),
            *(among(rows, "ext"), is_winner if self._superseded else SQL("true")),
        )
        # Where a key has several stored rows, the input row counts once, by the most that it does to any of them.
        if plan.match_is_unique:
            query = "INSERT INTO {table} SELECT * FROM ({classified} OFFSET 0) classified WHERE {action} <> 'unchanged'"
        else:
            query = """INSERT INTO {table} SELECT DISTINCT ON ({row}) * FROM ({classified} OFFSET 0) classified
                WHERE {action} <> 'unchanged' ORDER BY {row}, {action} <> 'deleted', {action} <> 'updated'"""
        self._session.run(q(query, table=self.table, classified=classified, action=ACTION, row=ROW))

    def _action(self) -> Composable:
        plan = self._plan
        deletes = plan.delete_when.value if plan.delete_when else SQL("false")
        is_new = q("NOT {}", deletes) if plan.target.mode != "update" else SQL("false")
        return q(
            """CASE WHEN {stored_key} IS NULL THEN CASE WHEN {is_new} THEN 'inserted' ELSE 'unmatched' END
                    WHEN {is_older} THEN 'superseded' WHEN {deletes} THEN 'deleted'
                    WHEN {is_same} OR NOT {allowed} THEN 'unchanged' ELSE 'updated' END::text""",
            stored_key=Identifier("into_table", plan.match[0]),
            is_new=is_new,
            is_older=is_older(plan),
            deletes=deletes,
            is_same=is_same(plan),
            allowed=plan.update_when.value if plan.update_when else SQL("true"),
        )

    def _meets(self, rows: range, action: str) -> Composable:
        plan = self._plan
        tests = [plan.matches_stored, among(rows, "ext")]
        if plan.match_is_unique:
            tests.append(q("ext.{} = {}", ACTION, action))
        else:
            tests.append(q("ext.{} IN ('deleted', 'updated') AND {} = {}", ACTION, self._action(), action))
        return joined(tests, " AND ")

    def _delete(self, rows: range) -> int:
        return self._stored_rows.delete(self._meets(rows, "deleted"), self.table, self._counts_input_rows)

    def _update(self, rows: range) -> int:
        condition = self._meets(rows, "updated")
        return self._stored_rows.update(assignments(self._plan), condition, self.table, self._counts_input_rows)
