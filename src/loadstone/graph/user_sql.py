"""Running SQL that a user has written, as it would run anywhere else."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.sql import SQL, Composable

from loadstone.database import faults
from loadstone.database.catalog import Table, TableName
from loadstone.database.compose import q
from loadstone.database.external.session import ExternalSession
from loadstone.database.session import Session, open_session
from loadstone.database.sessions import LOCK_SECONDS, Sessions
from loadstone.runtime import sqltext
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError, StoppedError, UnknownOutcomeError
from loadstone.runtime.events import Level
from loadstone.runtime.wording import shortened
from loadstone.tables.commit_outcome import CommitLog
from loadstone.tables.unit_of_work import UnitOfWork

_MAY_HAVE_COMMITTED = "Some of the SQL may have committed, so it is not tried again. Look at its tables first."


@contextmanager
def user_session(url: str, context: RunContext) -> Iterator[Session]:
    with open_session(url, context, LOCK_SECONDS) as session, refusals_explained("The database refused it"):
        session.reset(session.server.settings)
        yield session


def commit_sql(
    database: str | None, context: RunContext, work: Callable[[Session], object], log: CommitLog | None = None
) -> bool:
    """Do some SQL in one transaction. False if `log` shows that an earlier attempt has committed it."""
    with Sessions(context) as sessions, UnitOfWork(sessions, uuid.uuid4(), log=log) as unit:
        session = unit.session(database, writes=True)
        if unit.was_committed():
            return False
        context.check_may_work()
        with refusals_explained("The database refused it"), session.own_settings():
            work(session)
        unit.commit()
    return True


def commit_external_sql(database: str | None, context: RunContext, script: str, log: CommitLog | None) -> bool:
    """The same, for a database that is not PostgreSQL."""
    with Sessions(context) as sessions, UnitOfWork(sessions, uuid.uuid4(), log=log) as unit:
        session = unit.external(database)
        assert session
        if unit.was_committed():
            return False
        context.check_may_work()
        with _never_retried(session):
            unit.run_external(session, script)
        unit.commit()
    return True


def run_external_without_transaction(session: ExternalSession, script: str) -> None:
    session.begin_writing(in_transaction=False)
    session.may_have_committed = True
    with _never_retried(session):
        session.run_script(script)


@contextmanager
def _never_retried(session: ExternalSession) -> Iterator[None]:
    try:
        yield
    except LoadstoneError as error:
        if not session.may_have_committed or isinstance(error, StoppedError):
            raise
        raise UnknownOutcomeError(f"{error.message} {_MAY_HAVE_COMMITTED}") from None


def run_without_transaction(session: Session, script: str, log: Callable[[str, Level], None]) -> None:
    """Each statement commits alone, so a failure after the first must not lead to a retry of them all."""
    done: list[str] = []

    def note(text: str, level: Level) -> None:
        log(text, level)
        done.extend([text] if level == "detail" else [])

    try:
        run_script(session, script, note)
        if session.connection.info.transaction_status:
            raise LoadstoneError("The SQL began a transaction and did not end it, so that was undone. Add COMMIT.")
    except (LoadstoneError, psycopg.Error) as error:
        if session.monitor.context.stop.is_set() or not (done or session.connection.broken):
            raise
        cause = error if isinstance(error, LoadstoneError) else faults.explained(error, "The database refused it")
        raise UnknownOutcomeError(f"{cause.message} {_MAY_HAVE_COMMITTED}") from None


@contextmanager
def refusals_explained(doing: str) -> Iterator[None]:
    """A stop and a lock that is held are left to the session, which knows more about them."""
    try:
        yield
    except (psycopg.errors.LockNotAvailable, psycopg.errors.QueryCanceled):
        raise
    except psycopg.Error as error:
        raise faults.explained(error, doing) from None


def run_script(session: Session, script: str, log: Callable[[str, Level], None]) -> None:
    with session.notices.sent_to(log):
        for statement in sqltext.statements(script):
            session.monitor.context.raise_if_stopped()
            # Only its first words, since a later part may hold a password.
            start = shortened(" ".join(token.text for token in sqltext.tokens(statement[:400])[:3]), 60)
            with refusals_explained(f"The database refused {start} …"):
                log(session.run(SQL(statement)).statusmessage or "", "detail")


def text_rows(cursor: psycopg.Cursor[Any]) -> Iterator[list[str | None]]:
    """As the server wrote them."""
    result = cursor.pgresult
    assert result
    for row in range(result.ntuples):
        values = (result.get_value(row, column) for column in range(result.nfields))
        yield [None if value is None else value.decode() for value in values]


def existing_table(session: Session, stated: str) -> Table:
    if not (table := TableName(stated).find(session)):
        raise LoadstoneError(f"There is no table {stated}. Check its name and the database.")
    return table


def one_query(text: str) -> Composable:
    """In brackets, to be read from."""
    return q("({}\n)", SQL(sqltext.one_query(text)))
