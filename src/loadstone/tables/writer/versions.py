"""The changes of history mode: a merge with the current versions, in which an update adds a version."""

from psycopg.sql import Composable, Identifier

from loadstone.database.compose import equal, joined, names, q
from loadstone.database.defaults import without_varying_default
from loadstone.database.session import Session
from loadstone.runtime.errors import LoadstoneError
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.changes import Merges, assignments, is_same, overriding
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.stage import Stage


class Versions(Merges):
    """A row counts as updated if it changes its key's current version, or follows it with a new one."""

    def __init__(self, session: Session, plan: WritePlan, stage: Stage) -> None:
        super().__init__(session, plan, stage)
        assert plan.history
        self._history = plan.history
        # A column that the job does not fill keeps its value, unless its default varies, as a surrogate key's does.
        self._columns = plan.loaded + without_varying_default(session, plan.unfilled)
        definitions = [q("{} bigint", ROW), *(column.definition for column in self._columns)]
        self._new = session.temporary_table("versions", definitions, stage.key)

    def classify(self, keep_superseded: bool = False) -> None:
        super().classify(keep_superseded)
        self._require_one_current()
        if counter := self._history.counter:
            # Not the current version's, since a key that was deleted may come back.
            query = """UPDATE {changes} ext SET {number} = latest.{number} + 1 FROM (
                SELECT {row}, max(into_table.{number}) AS {number} FROM {changes} ext JOIN {table} into_table ON {same}
                GROUP BY {row}) latest WHERE latest.{row} = ext.{row} AND latest.{number} IS NOT NULL"""
            parts = {"changes": self.table, "table": self._plan.table.content, "number": Identifier(counter.name)}
            self._session.run(q(query, row=ROW, same=equal("ext", "into_table", self._plan.match), **parts))

    def _require_one_current(self) -> None:
        """Each would be followed by a new version of its own."""
        plan = self._plan
        query = """SELECT min({0}), count(*) FROM {1} ext JOIN {2} into_table ON {3}
                   GROUP BY ext.{4} HAVING count(*) > 1 LIMIT 1"""
        key = q("concat_ws(', ', {})", names(plan.match, "ext"))
        for shown, count in self._session.rows(q(query, key, self.table, plan.table.content, plan.matches_stored, ROW)):
            raise LoadstoneError(
                f"{plan.table} has {count} current versions of the key {shown}. "
                f"Set {self._history.valid_to} in all but one of them."
            )

    def _delete(self, rows: range) -> int:
        return self._history.close(self._stored_rows, self._meets(rows, "deleted"), self.table, self._counts_input_rows)

    def _update(self, rows: range) -> int:
        plan, session, stored_rows = self._plan, self._session, self._stored_rows
        meets = self._meets(rows, "updated")
        is_in_place = q("({} OR {})", is_same(plan, plan.tracked), self._history.began_now)
        is_followed = q("{} AND NOT {}", meets, is_in_place)
        count = stored_rows.update(
            assignments(plan), q("{} AND {}", meets, is_in_place), self.table, self._counts_input_rows
        )
        # The new versions wait here, since a unique index on the current ones needs the old closed first.
        query = "INSERT INTO {} SELECT ext.{}, {} FROM {} ext, {} into_table WHERE {}"
        session.run(q(query, self._new, ROW, self._values(), self.table, plan.table.identifier, is_followed))
        count += self._history.close(stored_rows, is_followed, self.table, self._counts_input_rows)
        columns = names(column.name for column in self._columns)
        query = "INSERT INTO {0} ({1}) {2} SELECT {1} FROM {3} ORDER BY {4}"
        session.run(q(query, plan.table.identifier, columns, overriding(plan), self._new, ROW))
        session.run(q("TRUNCATE {}", self._new))
        return count

    def _values(self) -> Composable:
        from_input = {*self._plan.assigned, *self._history.values}
        return joined(
            Identifier("ext" if column.name in from_input else "into_table", column.name) for column in self._columns
        )
