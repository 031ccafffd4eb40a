"""Databases that are not PostgreSQL. Jobs read them and run SQL in them, but load no tables there."""

from loadstone.database.external.kinds import ExternalKind, MySqlAddress, OracleAddress, SqliteAddress, SqlServerAddress
from loadstone.runtime.errors import UsageError

EXTERNAL_KINDS: tuple[type[ExternalKind], ...] = (MySqlAddress, SqliteAddress, SqlServerAddress, OracleAddress)


def external_kind(url: str) -> type[ExternalKind] | None:
    scheme, mark, _ = url.partition("://")
    return next((kind for kind in EXTERNAL_KINDS if mark and scheme in kind.schemes), None)


def require_postgres(url: str) -> None:
    if kind := external_kind(url):
        raise UsageError(
            f"The database is {kind.title}, and tables are loaded only in PostgreSQL and Greenplum. "
            "Point the connection at one of those."
        )
