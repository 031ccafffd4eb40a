"""Databases that are not PostgreSQL. Jobs read them and run SQL in them, but load no tables there."""

from typing import TYPE_CHECKING

from loadstone.runtime.errors import UsageError

if TYPE_CHECKING:
    from loadstone.database.external.kinds import ExternalKind


def external_kind(url: str) -> "type[ExternalKind] | None":
    scheme, mark, _ = url.partition("://")
    if not mark or scheme in ("postgres", "postgresql"):
        return None
    from loadstone.database.external.kinds import EXTERNAL_KINDS

    return next((kind for kind in EXTERNAL_KINDS if scheme in kind.schemes), None)


def require_postgres(url: str) -> None:
    if kind := external_kind(url):
        raise UsageError(
            f"The database is {kind.title}, and tables are loaded only in PostgreSQL and Greenplum. "
            "Point the connection at one of those."
        )
