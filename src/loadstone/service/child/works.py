"""The work that a child can be given. Each imports what it needs, since a person may be waiting."""

import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

from loadstone.runtime.context import RunContext

Request = dict[str, Any]

_LOCK_SECONDS = 5
_REJECTS_OF_EACH_CAUSE = 50
_SHOWN_RECEIPTS = 200


def load(request: Request, context: RunContext) -> Any:
    from loadstone.load.document import Load
    from loadstone.load.engine import run_load

    return run_load(Load(**request["document"]), context, request["is_dry_run"]).as_json()


def replay(request: Request, context: RunContext) -> Any:
    from loadstone.load import review
    from loadstone.load.books.export import Corrections
    from loadstone.load.document import Load
    from loadstone.load.replay import Request as ReplayRequest

    document = request["document"]
    job = Load(**document | {"target": document["target"][request["target"]], "error_limit": "100%"})
    texts = Corrections({int(number): text.encode(errors="replace") for number, text in request["corrections"].items()})
    wanted = ReplayRequest(
        of_run=uuid.UUID(request["of_run"]), corrections=texts, uses_run_job=request["uses_latest_job"]
    )
    return review.replay_rejects(job, context, wanted, None, dry_run=False).as_json()


def books(request: Request, context: RunContext) -> Any:
    from loadstone.load import review
    from loadstone.load.document import Load

    job, found = Load(**request["document"]), []
    for target in job.target:
        whose = review.Books(job.database, target.table, job.work_schema)
        receipts, causes = review.books_of_run(whose, context, uuid.UUID(request["of_run"]), _REJECTS_OF_EACH_CAUSE)
        shown = [receipt.as_json() for receipt in receipts[:_SHOWN_RECEIPTS]]
        found.append({"table": target.table, "receipts": shown, "causes": [cause.as_json() for cause in causes]})
    return found


def inspect(request: Request, context: RunContext) -> Any:
    from loadstone.load import inspection
    from loadstone.load.document import Source

    return inspection.inspect(Source(**request["source"]), context).as_json()


def mapping(request: Request, context: RunContext) -> Any:
    from loadstone.load.document import Load
    from loadstone.load.mapping_preview import preview_mapping

    return asdict(preview_mapping(Load(**request["document"]), context))


def catalog(request: Request, context: RunContext) -> Any:
    from loadstone.database import catalog
    from loadstone.database.session import open_session

    with open_session(context.database_url(request["database"]), context, _LOCK_SECONDS) as session:
        name, tables = session.connection.info.dbname, catalog.tables_by_schema(session)
        return {"database": name, "databases": catalog.databases(session), "tables": tables}


def test(request: Request, context: RunContext) -> Any:
    """Log in, and say what was found."""
    url = context.connection(request["connection"])
    if request["kind"] == "database":
        from loadstone.database.session import open_session

        with open_session(url, context, _LOCK_SECONDS) as session:
            return f"Connected to {session.value('SELECT version()').partition(' on ')[0]}."
    if request["kind"] == "mail":
        from loadstone.service.child.mail import check_login

        return check_login(url)
    if request["kind"] == "s3":
        from loadstone.files.s3 import check_keys

        return check_keys(url)
    from loadstone.files import listing

    with ExitStack() as resources:
        listing.find("/~/loadstone-connection-test", url, resources)
    return "Logged in."


WORKS: dict[str, Callable[[Request, RunContext], Any]] = {
    work.__name__: work for work in (load, replay, books, inspect, mapping, catalog, test)
}
