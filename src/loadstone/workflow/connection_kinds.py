"""The registry of connection kinds, and testing a connection of any kind."""

from loadstone.database.address import DatabaseAddress
from loadstone.database.external.kinds import EXTERNAL_KINDS
from loadstone.files.kinds import STORE_KINDS
from loadstone.files.kinds.pgp import PgpAddress
from loadstone.runtime.connections import Address
from loadstone.runtime.context import RunContext
from loadstone.workflow.mail_address import MailAddress

# In the order in which the console offers them.
CONNECTION_KINDS: tuple[type[Address], ...] = (DatabaseAddress, *EXTERNAL_KINDS, *STORE_KINDS, MailAddress, PgpAddress)


def kind_of(url: str) -> type[Address]:
    """Whatever no other kind claims is a database's URL or a libpq string."""
    scheme = url.partition("://")[0]
    return next((kind for kind in CONNECTION_KINDS if scheme in kind.schemes), DatabaseAddress)


def try_login(url: str, context: RunContext) -> str:
    """Says what was found."""
    return kind_of(url).check_login(url, context)
