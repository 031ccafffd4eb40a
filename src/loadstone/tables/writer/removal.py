"""Taking out the stored rows that no input row asks about: those that a replace swaps, or that a snapshot lacks."""

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.catalog import Table
from loadstone.database.compose import joined, q
from loadstone.database.constraints import Constraints, ForeignKey
from loadstone.database.session import Session
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import counted
from loadstone.tables.limits import allowed_by
from loadstone.tables.target import Target
from loadstone.tables.writer.before_images import BeforeImages
from loadstone.tables.writer.history import History
from loadstone.tables.writer.stored_rows import RowSplit, StoredRows


class Removal:
    """Removes one set of a table's rows, at no cost to its readers or to any other table. It never cascades.

    In history mode the rows are closed, and stay in the table. A dry run only counts them.
    """

    def __init__(
        self,
        session: Session,
        table: Table,
        constraints: Constraints,
        target: Target,
        rows: RowSplit,
        history: History | None,
        dry_run: bool,
        before_images: BeforeImages | None,
    ) -> None:
        self._before_images = before_images
        self._session, self._table, self._constraints, self._target = session, table, constraints, target
        self._rows, self._history, self._dry_run = rows, history, dry_run
        self._current = history.is_current if history else SQL("true")
        self.condition = q("{} AND {}", rows.removed, self._current)

    def prepare(self) -> None:
        """Lock the table, and raise if the rows may not go."""
        if self._table.is_stored and not self._dry_run:
            # Readers go on; a writer, or a new row that would refer to this table, waits.
            self._session.run(q("LOCK {} IN EXCLUSIVE MODE", self._table.identifier))
        if self._target.delete_missing:
            self._check_share()
        for key in () if self._history else self._constraints.incoming:
            self._check_references(key, Identifier(*key.child))

    def remove(self) -> int:
        """Returns the number of rows."""
        is_predictable = not (self._dry_run and self._target.delete_missing)
        if is_predictable and not self._history and not self._target.replaces_all:
            kept = q("(SELECT * FROM {} into_table WHERE {})", self._table.content, self._rows.kept)
            for key in self._constraints.to_itself:
                self._check_references(key, kept)
        if self._dry_run:
            return self._count(self.condition)
        stored_rows = StoredRows(self._session, self._table, self._before_images)
        if self._history:
            return self._history.close(stored_rows, self.condition)
        # After a TRUNCATE, a reader with an older snapshot would see no rows at all.
        return stored_rows.delete(self.condition)

    def _count(self, condition: Composable) -> int:
        return int(
            self._session.value(q("SELECT count(*) FROM {} into_table WHERE {}", self._table.content, condition))
        )

    def _check_share(self) -> None:
        limit, missing = self._target.max_missing, self._count(self.condition)
        if missing and missing > allowed_by(limit, stored := self._count(self._current)):
            raise LoadstoneError(
                f"The input lacks {missing:,} of the {counted(stored, 'current row' if self._history else 'row')} in "
                f"{self._table}, and the job may remove only {limit}. Check that the input is a whole snapshot.",
                Fix("max_missing", "allow this many rows to be removed, if they really have left", str(missing)),
            )

    def _check_references(self, key: ForeignKey, children: Composable) -> None:
        is_deferred = Identifier(key.child[0], key.name) in self._constraints.deferrable_incoming
        if key.is_opaque:
            is_at_risk = key.cascades
        elif is_deferred and not key.cascades and not self._target.is_keyed:
            # The commit will check that the new rows serve it.
            is_at_risk = False
        else:
            pairs = zip(key.columns, key.parent_columns, strict=True)
            refers = [q("child.{} = into_table.{}", Identifier(own), Identifier(other)) for own, other in pairs]
            query = "SELECT 1 FROM {} child WHERE EXISTS (SELECT 1 FROM {} into_table WHERE {}) LIMIT 1"
            tests = joined([*refers, self.condition], " AND ")
            is_at_risk = self._session.value(q(query, children, self._table.content, tests))
        if not is_at_risk:
            return
        cause = f"because rows of {'.'.join(key.child)} refer to {'it' if self._target.replaces_all else 'them'}"
        if self._target.delete_missing:
            raise LoadstoneError(
                f"The rows of {self._table} that the input lacks cannot be deleted, {cause} ({key.name}). "
                "Delete or change those first."
            )
        what = self._table if self._target.replaces_all else f"These rows of {self._table}"
        fixes = [Fix("mode", "update the stored rows in place", "merge")] if self._target.replaces_all else []
        advice = "" if fixes else " Update them in place with a merge."
        raise LoadstoneError(f"{what} cannot be replaced, {cause} ({key.name}).{advice}", *fixes)
