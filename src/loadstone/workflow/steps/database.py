"""Steps that ask a database, or run SQL in it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Self

from psycopg.sql import Composable
from pydantic import Field, model_validator

from loadstone.database.catalog import Table, TableName
from loadstone.database.compose import joined, q
from loadstone.database.external import external_kind
from loadstone.database.external.dialects import Dialect
from loadstone.database.external.session import ExternalSession
from loadstone.database.session import Session
from loadstone.graph.database_step import WithSql
from loadstone.graph.results import MAX_ROWS, ResultRows
from loadstone.graph.user_sql import (
    commit_external_sql,
    commit_sql,
    existing_table,
    one_query,
    run_external_without_transaction,
    run_script,
    run_without_transaction,
    text_rows,
    user_session,
)
from loadstone.runtime import sqltext
from loadstone.runtime.addresses import connection_name
from loadstone.runtime.documents import Seconds, Texts, setting
from loadstone.runtime.errors import LoadstoneError, StoppedError, UsageError
from loadstone.runtime.names import made_unique
from loadstone.runtime.parameters import escaped, fill_sql
from loadstone.runtime.wording import counted, listed, sentence
from loadstone.workflow.single_files import small_text
from loadstone.workflow.step import Outcome, StepRun, WorkflowStep
from loadstone.workflow.steps.compare import COMPARISONS, Comparison

_HAS_COMMITTED = "An earlier attempt has committed, so it does not run again."


class _InDatabase(WorkflowStep):
    fillers = {"sql": fill_sql, "query": fill_sql}

    database: str | None = setting("Default: the workflow's.", None, "database")

    @contextmanager
    def session(self, run: StepRun) -> Iterator[Session]:
        with user_session(run.context.database_url(run.database(self.database)), run.context) as session:
            yield session

    @contextmanager
    def external(self, run: StepRun, is_read_only: bool = True) -> Iterator[ExternalSession]:
        url = run.context.database_url(run.database(self.database))
        kind = external_kind(url)
        assert kind
        with kind.open(url, run.context, is_read_only) as session:
            yield session

    def server(self, run: StepRun) -> Dialect | None:
        """None for PostgreSQL and Greenplum."""
        kind = external_kind(run.context.database_url(run.database(self.database)))
        return kind.dialect if kind else None

    def commit(self, run: StepRun, work: Callable[[Session], object]) -> None:
        """In one transaction, and once, whether the step is retried, resumed or taken over."""
        if not commit_sql(run.database(self.database), run.context, work, run.commit_log(self.safe_to_repeat)):
            run.log(_HAS_COMMITTED)


class _WithOwnSql(_InDatabase, WithSql):
    def sql_at(self, run: StepRun, text: str, file: str | None = None) -> str:
        """As the step's database is to get it. Only a translation needs to connect."""
        if (server := self.server(run)) or not self.dialect:
            return self.adapted(text, server, run.log, file)
        with self.session(run) as session:
            return self.adapted(text, session, run.log, file)


class TableExists(_InDatabase):
    """Answers yes if a table or a view is there."""

    type, title, folder, icon = "table_exists", "Table exists", "Conditions", "table"

    table: str = setting("TABLE or SCHEMA.TABLE.", pick="table")

    def run(self, run: StepRun) -> Outcome:
        return Outcome(None if self._is_there(run) else f"there is no table {self.table}.")

    def _is_there(self, run: StepRun) -> bool:
        if self.server(run):
            with self.external(run) as external:
                return external.has_table(self.table)
        with self.session(run) as session:
            return TableName(self.table).find(session) is not None


class CheckRowCount(_WithOwnSql):
    """Answers yes if a table has, or a query returns, the right number of rows."""

    type, title, folder, icon = "check_row_count", "Check row count", "Conditions", "count"

    table: str | None = setting("TABLE or SCHEMA.TABLE.", None, "table")
    query: str | None = setting("Or a query. Its rows are counted, so SELECT count(*) always has one.", None, "code")
    test: Comparison = setting("How the count must compare with the number below.", ">")
    count: Annotated[int, Field(ge=0)] = setting("The number of rows.", 0)
    keep_rows: bool = setting("Make the rows the result rows, as text.", False, rare=True)
    wait: Seconds | None = setting(
        "Keep checking for this long before answering no. 0 waits for ever.", None, rare=True
    )
    check_every: Seconds = setting("How long to wait between checks.", 30, rare=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.table) == bool(self.query):
            raise ValueError("give a table or a query")
        return self

    def run(self, run: StepRun) -> Outcome:
        deadline = time.monotonic() + (0 if self.wait is None else self.wait or float("inf"))
        query = self.sql_at(run, self._written) if self.query else None
        while (outcome := self._ask(run, query)).refusal and time.monotonic() < deadline:
            run.context.pause(max(0.05, min(self.check_every, deadline - time.monotonic())))
        return outcome

    def _count_external(self, run: StepRun, query: str | None) -> tuple[int, ResultRows | None]:
        with self.external(run) as session:
            if not query and not self.keep_rows:
                return int(
                    session.read(f"SELECT count(*) FROM {session.table_sql(self.table or '')}").rows()[0][0] or 0
                ), None
            # Counted here, since not every query can stand inside another in those databases.
            query = query or f"SELECT * FROM {session.table_sql(self.table or '')}"
            result = session.read(query, MAX_ROWS + 1 if self.keep_rows else None)
            if not self.keep_rows:
                return sum(len(page[0]) for page in result.pages), None
            rows = _as_result_rows(result.names, [list(row) for row in result.rows()])
            return len(rows.values), rows

    def _count(self, run: StepRun, query: str | None) -> tuple[int, ResultRows | None]:
        with self.session(run) as session:
            session.begin()
            session.run("SET TRANSACTION READ ONLY")
            source = one_query(query) if query else existing_table(session, self.table or "").identifier
            rows = _result_rows(session, source if query else q("TABLE {}", source)) if self.keep_rows else None
            return len(rows.values) if rows else session.value(q("SELECT count(*) FROM {} counted", source)), rows

    def _ask(self, run: StepRun, query: str | None) -> Outcome:
        count, rows = self._count_external(run, query) if self.server(run) else self._count(run, query)
        found = f"{self.table or 'the query'} has {counted(count, 'row')}"
        if not COMPARISONS[self.test](count, self.count):
            return Outcome(f"{found}, which is not {self.test} {self.count:,}.", rows=rows)
        run.log(sentence(found))
        return Outcome(rows=rows)


class CheckConnections(WorkflowStep):
    """Answers yes if it can log in to each database, bucket, file server or mail server."""

    type, title, folder, icon = "check_connections", "Check connections", "Conditions", "plug"

    connections: Texts = setting("Their names.", pick="connection", min_length=1)

    def run(self, run: StepRun) -> Outcome:
        from loadstone.workflow.connection_kinds import try_login

        for name in self.connections:
            url = run.context.connections.get(connection_name(name), "")
            is_database = not url.partition("://")[1] or url.startswith("postgres") or external_kind(url)
            try:
                run.log(f"{name}: {try_login(run.context.database_url(name) if is_database else url, run.context)}")
            except (UsageError, StoppedError):
                raise
            except LoadstoneError as error:
                return Outcome(f"{name}: {error}")
        return Outcome()


class Sql(_WithOwnSql):
    """Runs SQL. A variable in it is always a value: inside quotes it is escaped, and outside them it must be a number
    or a name."""

    type, title, folder, icon = "sql", "SQL", "Database", "sql"
    has_effects = finds_own_outcome = True

    sql: str | None = setting("One statement or several.", None, "code")
    file: str | None = setting("In place of `sql`, a file that holds the statements.", None, "file", rare=True)
    variables_in_file: bool = setting("Fill the variables in that file.", True, rare=True)
    transaction: bool = setting("All or nothing. Otherwise each statement commits alone, as VACUUM must.", True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.sql is None) == (self.file is None):
            raise ValueError("give the SQL or a file")
        return self

    def run(self, run: StepRun) -> None:
        if self.file:
            text = small_text(run, self.file)
            script = self.sql_at(run, text if self.variables_in_file else escaped(text), self.file)
        else:
            script = self.sql_at(run, self._written)
        if self.server(run):
            self._run_external(run, script)
            return
        if self.transaction and (command := sqltext.transaction_command(script)):
            raise UsageError(f"The SQL holds {command}, but runs in a transaction. Take it out, or turn that off.")
        if self.transaction:
            self.commit(run, lambda session: run_script(session, script, run.log))
        else:
            with self.session(run) as session:
                run_without_transaction(session, script, run.log)

    def _run_external(self, run: StepRun, script: str) -> None:
        if not self.transaction:
            with self.external(run, is_read_only=False) as session:
                run_external_without_transaction(session, script)
        elif not commit_external_sql(
            run.database(self.database), run.context, script, run.commit_log(self.safe_to_repeat)
        ):
            run.log(_HAS_COMMITTED)

    @property
    def is_repeatable(self) -> bool:
        return self.transaction or self.safe_to_repeat


class Truncate(_InDatabase):
    """Empties tables, all or none. It never cascades to another table."""

    type, title, folder, icon = "truncate", "Truncate tables", "Database", "eraser"
    writes = ("tables",)
    has_effects = finds_own_outcome = True

    tables: Texts = setting("Each as TABLE or SCHEMA.TABLE.", pick="table", min_length=1)

    def run(self, run: StepRun) -> None:
        tables: list[Table] = []

        def truncate(session: Session) -> None:
            tables.extend(existing_table(session, name) for name in self.tables)
            session.run(q("TRUNCATE {}", joined(table.identifier for table in tables)))

        self.commit(run, truncate)
        run.log(f"Emptied {listed(map(str, tables or self.tables))}.")

    @property
    def is_repeatable(self) -> bool:
        return True


def _result_rows(session: Session, query: Composable) -> ResultRows:
    # A cursor, since Greenplum would drop the order of a query that is inside another.
    session.run(q("DECLARE kept NO SCROLL CURSOR FOR {}", query))
    cursor = session.run(f"FETCH {MAX_ROWS + 1} FROM kept")
    return _as_result_rows([column.name for column in cursor.description or ()], list(text_rows(cursor)))


def _as_result_rows(names: list[str], values: list[list[str | None]]) -> ResultRows:
    if len(values) > MAX_ROWS:
        raise LoadstoneError(f"There may be {MAX_ROWS:,} result rows. Ask for fewer, or use a transformation.")
    return ResultRows(dict.fromkeys(made_unique(names), "text"), values)
