"""What a job's own SQL, before or after the load, does to the rows of a table."""

from loadstone.database.catalog import WITH_DESCENDANTS
from loadstone.database.compose import q
from loadstone.runtime import sqltext
from loadstone.tables.destination import Destination

# A TRUNCATE gives a table a new file.
_PARTITIONS = f"""{WITH_DESCENDANTS} SELECT oid, pg_relation_filenode(oid), pg_stat_get_xact_tuples_deleted(oid)
    FROM family WHERE pg_relation_size(oid) > 0"""


class DeletionCheck:
    """Tells whether a script takes rows out of a table. Make it before the script runs."""

    def __init__(self, destination: Destination, script: str) -> None:
        self._destination, self._script = destination, script
        self._partitions = self._read_partitions()
        # The catalog shows nothing of a view's rows, or of those on Greenplum's segments.
        self._count = 0 if self._partitions else self._count_rows()

    def has_deleted(self, from_any_table: bool) -> bool:
        if self._partitions:
            return bool(self._partitions - self._read_partitions())
        # A script that also inserts may leave the count as it was.
        names = (f"{token.name}_" for token in sqltext.tokens(self._script))
        is_named = any(name.startswith(f"{self._destination.name}_") for name in names)
        return (from_any_table and is_named) or self._count_rows() < self._count

    def _read_partitions(self) -> set[tuple[int, ...]]:
        """Those that hold rows, or the table itself."""
        session, table = self._destination.session, self._destination.table
        is_shown = session.server.has_row_versions
        return set(session.rows(q(_PARTITIONS, table=table.oid))) if table and is_shown else set()

    def _count_rows(self) -> int:
        session, table = self._destination.session, self._destination.table
        if not table or not self._destination.is_readable():
            return 0
        return int(session.value(q("SELECT count(*) FROM {}", table.identifier)))


def updated_columns(script: str) -> set[str]:
    """The names that an UPDATE of the script may set, in any table."""
    found = sqltext.tokens(script)
    if not any(token.name == "update" for token in found):
        return set()
    triples = zip(found, found[1:], found[2:], strict=False)
    return {name.name for before, name, after in triples if before.name in ("set", ",") and after.text == "="}
