"""Connections to MySQL and MariaDB, SQLite, SQL Server and Oracle."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, Self
from urllib.parse import quote, unquote

from loadstone.database.external.address import ExternalAddress
from loadstone.runtime.connections import FormField, Secrets, server_fields, tls_field
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import UsageError
from loadstone.runtime.extras import require_extra

if TYPE_CHECKING:
    from loadstone.database.external.session import ExternalSession

_DATABASE = FormField("database", "Database")
_CA_FILE = FormField("ca_file", "CA file", help="The certificates to trust, if not those of the system.")


class ExternalKind(ExternalAddress):
    """An address that can be opened. Its driver and its session are imported only then."""

    driver: ClassVar[str]
    # The subclass of `ExternalSession`, as module.Class in this package.
    session_class: ClassVar[str]

    @classmethod
    @contextmanager
    def open(cls, url: str, context: RunContext, is_read_only: bool = False) -> Iterator["ExternalSession"]:
        """What has not been committed when the block ends is rolled back."""
        address, password = cls.parsed(url)
        require_extra(cls.dialect, cls.driver, cls.title)
        module, _, name = cls.session_class.partition(".")
        session_class = getattr(import_module(f"{__package__}.{module}"), name)
        with session_class(address, password, context, is_read_only) as session:
            yield session

    @classmethod
    def check_login(cls, url: str, context: RunContext) -> str:
        with cls.open(url, context, is_read_only=True) as session:
            return f"Connected to {session.version()}."


class MySqlAddress(ExternalKind):
    title, schemes, default_port = "MySQL or MariaDB", ("mysql", "mariadb"), 3306
    dialect, driver, session_class = "mysql", "pymysql", "mysql.MySqlSession"
    form = (*server_fields(3306), _DATABASE, tls_field("optional", "verified", "required", "off"), _CA_FILE)

    kind: Literal["mysql"]


class SqlServerAddress(ExternalKind):
    title, schemes, default_port = "SQL Server", ("sqlserver", "mssql"), 1433
    dialect, driver, session_class = "sqlserver", "pytds", "sqlserver.SqlServerSession"
    form = (*server_fields(1433), _DATABASE, tls_field("verified", "off"), _CA_FILE)

    kind: Literal["sqlserver"]


class OracleAddress(ExternalKind):
    """Its database is a service name, or a SID after a colon."""

    title, schemes, default_port = "Oracle", ("oracle",), 1521
    dialect, driver, session_class = "oracle", "oracledb", "oracle.OracleSession"
    form = (
        *server_fields(1521),
        FormField("database", "Service name", help="Or a colon and a SID, as in :ORCL."),
        tls_field("verified", "off"),
        _CA_FILE,
    )
    required = ("host", "user", "database")

    kind: Literal["oracle"]


class SqliteAddress(ExternalKind):
    """Its URL is sqlite:// and the file's path."""

    title, schemes = "SQLite", ("sqlite",)
    dialect, driver, session_class = "sqlite", "sqlite3", "sqlite.SqliteSession"
    form = (FormField("database", "File", "/data/shop.db", "Its whole path, in a folder that is open to you."),)
    required = ("database",)
    apart_from_login = ()

    kind: Literal["sqlite"]

    @property
    def path(self) -> Path:
        """SQLAlchemy's URLs have three slashes before a relative path, and four before a whole one."""
        stated, relative = Path(self.database), Path(self.database.removeprefix("/"))
        return relative if relative.is_file() and not stated.is_file() else stated

    @property
    def summary(self) -> str:
        return self.database

    @property
    def default_name(self) -> str:
        return Path(self.database).name

    @property
    def place(self) -> str:
        return f"sqlite://{self.path.resolve()}"

    def url(self, secrets: Secrets) -> str:
        return f"sqlite://{quote(self.database)}"

    @classmethod
    def from_url(cls, url: str) -> tuple[Self, str]:
        if not (path := unquote(url.removeprefix("sqlite://"))):
            raise UsageError("The SQLite address names no file. Write sqlite:///FOLDER/FILE.")
        return cls.from_fields({"database": path[1:] if path.startswith("//") else path}, {}), ""


EXTERNAL_KINDS: tuple[type[ExternalKind], ...] = (MySqlAddress, SqliteAddress, SqlServerAddress, OracleAddress)
