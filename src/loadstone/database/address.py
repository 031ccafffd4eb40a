"""Connections to PostgreSQL and Greenplum."""

import re
from typing import Literal, Self

from loadstone.runtime.connections import Address, FormField, Secrets, Text, server_fields, tls_field
from loadstone.runtime.context import RunContext
from loadstone.runtime.serving import Serving, split_serving, with_serving
from loadstone.runtime.serving_keys import ServeAt
from loadstone.runtime.wording import counted

_SSL_MODES = {"off": "disable", "optional": "prefer", "required": "require", "verified": "verify-full"}
_LOCK_SECONDS = 5
_SEGMENTS = "Greenplum's segments"
_SERVE_AT_HELP = "They read the rows from this address, and the coordinator carries none."
_CERTIFICATES_HELP = "A folder on the server with server.crt, server.key and root.crt."


class DatabaseAddress(Address):
    """Its URL is a libpq string. Its host may be the folder of a socket."""

    title, uses = "PostgreSQL or Greenplum", ("database",)
    form = (
        *server_fields(5432),
        FormField("database", "Default database", "postgres"),
        tls_field("optional", "verified", "required", "off"),
        FormField("serve_at", "Serve at", "HOST[:PORT], or auto", _SERVE_AT_HELP, section=_SEGMENTS),
        FormField("serve_certificates", "Certificates for gpfdists", "", _CERTIFICATES_HELP, section=_SEGMENTS),
    )
    required = ("host", "user")
    apart_from_login = ("database", "serve_at", "serve_certificates")

    kind: Literal["database"]
    database: Text = ""
    serve_at: ServeAt = ""
    serve_certificates: Text = ""

    def has_valid_host(self) -> bool:
        return super().has_valid_host() or re.fullmatch(r"/[^,]*", self.host) is not None

    @property
    def summary(self) -> str:
        return f"{super().summary}/{self.database}" if self.database else super().summary

    @property
    def default_name(self) -> str:
        return f"{self.user}@socket" if self.host.startswith("/") else super().default_name

    def url(self, secrets: Secrets) -> str:
        from psycopg.conninfo import make_conninfo

        url = make_conninfo(
            dbname=self.database or "postgres",
            sslmode=_SSL_MODES[self.tls or "optional"],
            host=self.host,
            port=self.port or 5432,
            user=self.user,
            password=secrets.get("password", ""),
        )
        return with_serving(url, {"serve_at": self.serve_at, "serve_certificates": self.serve_certificates})

    @classmethod
    def from_url(cls, url: str) -> tuple[Self, str]:
        from psycopg.conninfo import conninfo_to_dict

        url, settings = split_serving(url)
        given = settings | {key: str(text) for key, text in conninfo_to_dict(url).items()}
        modes = {mode: tls for tls, mode in _SSL_MODES.items()} | {"allow": "optional", "verify-ca": "verified"}
        fields = {
            "host": given.pop("host", "localhost"),
            "port": given.pop("port", None),
            "user": given.pop("user", ""),
            "database": given.pop("dbname", ""),
            "tls": modes.get(given.pop("sslmode", "")),
            "serve_at": given.pop("serve_at", ""),
            "serve_certificates": given.pop("serve_certificates", ""),
        }
        password = given.pop("password", "")
        return cls.from_fields(fields, given), password

    @classmethod
    def check_login(cls, url: str, context: RunContext) -> str:
        from loadstone.database.segments.external_tables import serving_segments
        from loadstone.database.session import open_session

        with open_session(url, context, _LOCK_SECONDS) as session:
            found = f"Connected to {session.value('SELECT version()').partition(' on ')[0]}."
            if not (session.serving.is_on and session.server.has_segments):
                return found
            session.begin()
            # The test sends no rows, and a job may yet allow them in the clear.
            session.job_serving = Serving(unencrypted=True)
            with serving_segments(session) as tables:
                return f"{found} {counted(tables.readers, 'segment')} can read from {tables.server.address}."
