"""A refused login, and the connection that it came from."""

from collections.abc import Iterator
from contextlib import contextmanager

from loadstone.runtime.addresses import is_name
from loadstone.runtime.errors import LoadstoneError


class LoginError(LoadstoneError):
    """A server refused the user, the password or the key."""

    kind = "login"


@contextmanager
def naming_connection(stated: str | None) -> Iterator[None]:
    """Says which connection a refused login came from, if the job gave it by name."""
    try:
        yield
    except LoginError as error:
        if stated and is_name(stated):
            error.within(f"Connection {stated}")
        raise
