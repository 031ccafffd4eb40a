"""Statements that read rows from Loadstone's gpfdist server, each through an external table of its own."""

import errno
import itertools
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from loadstone.database import faults
from loadstone.database.compose import joined, names, q
from loadstone.database.segments.gpfdist import GpfdistServer, Transfer, tls_context
from loadstone.database.session import Session
from loadstone.runtime.errors import Fix, LoadstoneError, TransientError
from loadstone.runtime.serving import AUTO, OFF, host_and_ports
from loadstone.runtime.wording import listed

# How long the segments have to connect, and to notice a broken connection. Left alone they would try for minutes.
PATIENCE_SECONDS = 10.0
_TICK_SECONDS = 0.1
# The location comes from a table, so that its secret is in no statement that the server may log or show.
_CREATE = """BEGIN
    EXECUTE {before} || quote_literal((SELECT location FROM {locations} WHERE number = {number})) || {after};
END"""
_FORMAT = ") FORMAT 'text' (NEWLINE 'LF') ENCODING 'UTF8'"
# It only repeats the address.
_PREAMBLE = re.compile(r'connection with gpfdist failed for "[^"]*"[,.] effective url: "[^"]*"[:.]')
_SEGMENTS = (
    "SELECT content::text, hostname FROM gp_segment_configuration WHERE role = 'p' AND content >= 0 ORDER BY content"
)
_RIGHTS = """
    SELECT quote_ident(rolname), quote_ident(current_database()), rolsuper OR rolcreaterextgpfd,
           has_database_privilege(current_database(), 'TEMPORARY')
    FROM pg_roles WHERE rolname = current_user"""

_THROUGH_COORDINATOR = Fix("serve_at", "send the rows through the coordinator", OFF)
_OTHER_ADDRESS = Fix("serve_at", "name an address of this machine that every segment can reach", None, "HOST:PORT")


class ExternalTables:
    """Inserts rows that the segments fetch for themselves. It needs a transaction, and lasts no longer than that.

    Each external table is temporary, and is made and dropped within the transaction, so no other session ever sees it
    and no failure can leave it behind. Its address is dead once its statement has ended.
    """

    def __init__(self, session: Session, server: GpfdistServer) -> None:
        self._session, self.server = session, server
        self._locations = session.temporary_table("locations", [SQL("number int"), SQL("location text")])
        self._numbers = itertools.count()
        # How many segments read each table. `probe` finds out.
        self.readers = 0

    def probe(self) -> None:
        """Has the segments read a table of no rows, and raises with the cure if they cannot."""
        session, deadline = self._session, time.monotonic() + PATIENCE_SECONDS

        def is_overdue() -> bool:
            nonlocal deadline
            # In a resource queue, the segments have not been asked yet.
            if session.monitor.is_waiting:
                deadline = time.monotonic() + PATIENCE_SECONDS
            return time.monotonic() > deadline

        with self.server.transfer(0) as transfer:
            try:
                with session.rolled_back():
                    table = self._create(transfer, [SQL("text")])
                    self._run(q("SELECT count(*) FROM {}", table), transfer, [], is_overdue)
            except psycopg.Error as error:
                session.monitor.context.raise_if_stopped()
                if session.connection.broken or isinstance(error, psycopg.errors.LockNotAvailable):
                    raise
                is_silent = isinstance(error, psycopg.errors.QueryCanceled) and is_overdue()
                cause = f"no answer in {PATIENCE_SECONDS:g} s" if is_silent else self._reason(error, transfer)
                raise self._unreachable(transfer, cause) from None
        if not transfer.segments:
            raise self._unreachable(transfer, "something else answered there")
        self.readers = len(transfer.segments)

    def insert(self, table: Identifier, columns: dict[str, Composable], pieces: Iterable[memoryview]) -> int:
        """Like `Session.copy` of text into the columns, which are given with their types. Call it in a savepoint."""
        broken_since: float | None = None

        def is_overdue() -> bool:
            nonlocal broken_since
            broken_since = (broken_since or time.monotonic()) if transfer.is_broken else None
            return broken_since is not None and time.monotonic() > broken_since + PATIENCE_SECONDS

        with self.server.transfer(self.readers) as transfer:
            external = self._create(transfer, columns.values())
            statement = q("INSERT INTO {} ({}) SELECT * FROM {}", table, names(columns), external)
            try:
                stored = self._run(statement, transfer, pieces, is_overdue)
            except psycopg.Error as error:
                self._session.monitor.context.raise_if_stopped()
                is_cut = (error.sqlstate or "").startswith("08") or is_overdue()
                if not is_cut or self._session.connection.broken:
                    raise
                raise TransientError(
                    f"A segment lost its connection to {self.server.address}: {self._reason(error, transfer)}. "
                    "Check the network between them, and run again."
                ) from None
            if not transfer.is_claimed:
                raise TransientError(
                    f"Only {len(transfer.segments)} of {self.readers} segments came for their rows. Run again.",
                    _THROUGH_COORDINATOR,
                )
        self._session.run(q("DROP EXTERNAL TABLE {}", external))
        return stored

    def _create(self, transfer: Transfer, types: Iterable[Composable]) -> Identifier:
        session, number = self._session, next(self._numbers)
        name = session.temporary_name("external")
        columns = joined(q("{} {}", Identifier(f"c{index}"), type) for index, type in enumerate(types))
        before = q("CREATE READABLE EXTERNAL TEMP TABLE {} ({}) LOCATION (", name, columns).as_string(
            session.connection
        )
        session.copy_rows(q("COPY {} FROM STDIN", self._locations), [(number, self.server.location(transfer))])
        body = q(_CREATE, before=before, locations=self._locations, number=number, after=_FORMAT)
        session.run(q("DO {}", body.as_string(session.connection)))
        return name

    def _run(
        self, statement: Composable, transfer: Transfer, pieces: Iterable[memoryview], is_overdue: Callable[[], bool]
    ) -> int:
        """The statement waits on another thread, so that the pieces are drawn on the caller's, as for a COPY."""
        session, count = self._session, Future[int]()

        def execute() -> None:
            try:
                count.set_result(session.run(statement).rowcount)
            except BaseException as error:
                count.set_exception(error)

        threading.Thread(target=execute, daemon=True).start()
        try:
            for piece in pieces:
                transfer.add(piece)
                session.monitor.activity_count += bool(transfer.segments)
                if count.done():
                    break
            else:
                transfer.finish()
            while not wait([count], _TICK_SECONDS).done and not is_overdue():
                # Once a segment reads, the statement has its locks. Looking for their holder would query every segment.
                session.monitor.activity_count += bool(transfer.segments)
        finally:
            transfer.close()
            while not count.done():
                with suppress(psycopg.Error):
                    session.connection.cancel_safe(timeout=2)
                wait([count], 1)
        return count.result()

    def _reason(self, error: psycopg.Error, transfer: Transfer) -> str:
        """The server's own words, which quote the location."""
        return _PREAMBLE.sub("", faults.reason_of(error).replace(f"/{transfer.secret}", "")).strip("; .")

    def _unreachable(self, transfer: Transfer, cause: str) -> LoadstoneError:
        server = self.server
        absent = [host for segment, host in self._session.rows(_SEGMENTS) if segment not in transfer.segments]
        which = f"The segments on {listed(dict.fromkeys(absent))}" if transfer.segments and absent else "The segments"
        cure = "" if server.tls_failure else " Open that port to every segment host."
        if server.scheme == "gpfdists":
            cause += f". Seen from here, the handshake failed: {server.tls_failure}" * bool(server.tls_failure)
            cure += (
                " Each segment needs client.crt, client.key and root.crt in the folder gpfdists of its data directory,"
                " and this machine's certificate must name the host."
            )
        return LoadstoneError(
            f"{which} cannot read from {server.address}: {cause}.{cure}", _OTHER_ADDRESS, _THROUGH_COORDINATOR
        )


@contextmanager
def serving_segments(session: Session) -> Iterator[ExternalTables]:
    """Listens as the session's settings say, within the block. Raises at once if the segments cannot read there."""
    if session.job_serving.is_on or (session.job_serving.certificates and session.serving.is_on):
        session.monitor.context.access.check_serving()
    ((role, database, may_read, may_make_temporary),) = session.rows(_RIGHTS)
    if not (may_read and may_make_temporary):
        grants = [f"ALTER ROLE {role} CREATEEXTTABLE (type = 'readable', protocol = 'gpfdist');"] * (not may_read)
        grants += [f"GRANT TEMPORARY ON DATABASE {database} TO {role};"] * (not may_make_temporary)
        raise LoadstoneError(
            f"The role {role} may not create the external tables through which the segments read. Ask a superuser to "
            f"run: {' '.join(grants)}",
            _THROUGH_COORDINATOR,
        )
    with closing(_start_server(session)) as server:
        tables = ExternalTables(session, server)
        tables.probe()
        yield tables


def _start_server(session: Session) -> GpfdistServer:
    serving = session.serving
    if not serving.certificates and not serving.unencrypted and _is_encrypted(session):
        raise LoadstoneError(
            "The link to the database is encrypted, but the segments would read the rows in the clear.",
            Fix("serve_certificates", "encrypt the rows, with the certificates for gpfdists", None, "FOLDER"),
            Fix("serve_unencrypted", "send them in the clear", True),
            _THROUGH_COORDINATOR,
        )
    try:
        tls = tls_context(Path(serving.certificates).expanduser()) if serving.certificates else None
    except OSError as error:
        raise LoadstoneError(
            f"The certificates in {serving.certificates} cannot be used: {error.strerror}. The folder needs "
            "server.crt, its server.key with no passphrase, and the root.crt that signed the segments' certificates."
        ) from None
    host, ports = host_and_ports(serving.at)
    try:
        return GpfdistServer(_address_towards_database(session) if host == AUTO else host, ports, tls)
    except OSError as error:
        kind = TransientError if error.errno == errno.EADDRINUSE else LoadstoneError
        raise kind(
            f"Cannot listen at {serving.at}: {os.strerror(error.errno or 0)}. Loads that run at once need a port each.",
            Fix("serve_at", "give a range of ports, or the host alone for any free port", None, "HOST:FIRST-LAST"),
        ) from None


def _is_encrypted(session: Session) -> bool:
    by_kerberos = "SELECT encrypted FROM pg_stat_gssapi WHERE pid = pg_backend_pid()"
    return session.connection.pgconn.ssl_in_use or bool(session.server.version >= 120000 and session.value(by_kerberos))


def _address_towards_database(session: Session) -> str:
    with socket.socket(fileno=os.dup(session.connection.fileno())) as link:
        return socket.gethostname() if link.family == socket.AF_UNIX else str(link.getsockname()[0])
