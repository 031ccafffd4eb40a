"""The address of a database other than PostgreSQL, to and from its URL."""

from typing import ClassVar, Self
from urllib.parse import quote, unquote, urlencode, urlsplit

from loadstone.database.external.dialects import Dialect
from loadstone.runtime.connections import Address, Secrets, Text, checked_settings
from loadstone.runtime.errors import UsageError


class ExternalAddress(Address):
    """Its URL is SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?tls=MODE."""

    uses = ("database",)
    required: ClassVar[tuple[str, ...]] = ("host", "user")
    apart_from_login: ClassVar[tuple[str, ...]] = ("database",)
    url_settings: ClassVar[tuple[str, ...]] = ("tls", "ca_file")

    # Also the name of the extra that installs its driver.
    dialect: ClassVar[Dialect]
    default_port: ClassVar[int | None] = None

    database: Text = ""
    ca_file: Text = ""

    @property
    def summary(self) -> str:
        return f"{super().summary}/{self.database}" if self.database else super().summary

    @property
    def place(self) -> str:
        """Where it leads, with no login and no settings. Receipts are kept under it."""
        host = self.model_copy(update={"host": self.host.lower(), "port": self.port or self.default_port})
        return f"{self.schemes[0]}://{host.server}/{self.database}"

    @property
    def tls_mode(self) -> str:
        return self.tls or self._tls_modes()[0]

    @classmethod
    def _tls_modes(cls) -> list[str]:
        return next(list(each.choices) for each in cls.form if each.key == "tls")

    def url(self, secrets: Secrets) -> str:
        query = urlencode({key: text for key, text in self.query(secrets).items() if text}, quote_via=quote)
        login = self.userinfo(secrets.get("password", ""))
        return f"{self.schemes[0]}://{login}{self.server}/{quote(self.database, safe='')}{query and '?' + query}"

    @classmethod
    def from_url(cls, url: str) -> tuple[Self, str]:
        parts, settings = urlsplit(url), checked_settings(url, cls.url_settings)
        if settings.get("tls") not in (None, *cls._tls_modes()):
            raise UsageError(f"For {cls.title}, tls is one of: {', '.join(cls._tls_modes())}.")
        fields = {"host": parts.hostname or "", "port": parts.port, "user": unquote(parts.username or "")}
        database = unquote(parts.path.removeprefix("/"))
        return cls.from_fields(fields | settings | {"database": database}, {}), unquote(parts.password or "")

    @classmethod
    def parsed(cls, url: str) -> tuple[Self, str]:
        try:
            return cls.from_url(url)
        except ValueError:
            # The parser's own message may quote the password.
            raise UsageError(
                f"The database address is not valid. Write {cls.schemes[0]}://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with @ / % in a password as %40 %2F %25."
            ) from None
