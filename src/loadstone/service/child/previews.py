"""Read-only tasks that run in a child process, such as file previews and connection tests.

Each imports only what it needs, since a person is waiting.
"""

import uuid
from contextlib import ExitStack
from dataclasses import asdict
from itertools import islice
from typing import Any

from loadstone.runtime.context import RunContext

Request = dict[str, Any]

_LOCK_SECONDS = 5
_REJECTS_OF_EACH_CAUSE = 50
_SHOWN_RECEIPTS = 200
_SHOWN_ENTRIES = 2000


def run_records(request: Request, context: RunContext) -> Any:
    from loadstone.loading import review
    from loadstone.loading.document import Load

    job, found = Load(**request["document"]), []
    for target in job.target:
        audited = review.AuditedTable(job.database, target.table, job.work_schema)
        receipts, causes = review.records_of_run(audited, context, uuid.UUID(request["of_run"]), _REJECTS_OF_EACH_CAUSE)
        shown = [receipt.as_json() for receipt in receipts[:_SHOWN_RECEIPTS]]
        found.append({"table": target.table, "receipts": shown, "causes": [cause.as_json() for cause in causes]})
    return found


def inspect(request: Request, context: RunContext) -> Any:
    from loadstone.loading import inspection
    from loadstone.loading.document import Source

    return inspection.inspect(Source(**request["source"]), context).as_json()


def mapping(request: Request, context: RunContext) -> Any:
    from loadstone.loading.document import Load
    from loadstone.loading.mapping_preview import preview_mapping

    return asdict(preview_mapping(Load(**request["document"]), context))


def catalog(request: Request, context: RunContext) -> Any:
    from loadstone.database import catalog
    from loadstone.database.external import external_kind
    from loadstone.database.session import open_session

    url = context.database_url(request["database"])
    if kind := external_kind(url):
        with kind.open(url, context, is_read_only=True) as external:
            name, tables = external.address.database, dict[str, list[str]]()
            for schema, table in external.tables():
                tables.setdefault(schema, []).append(table)
            return {"database": name, "databases": [name], "tables": tables}
    with open_session(url, context, _LOCK_SECONDS) as session:
        name, tables = session.connection.info.dbname, catalog.tables_by_schema(session)
        return {"database": name, "databases": catalog.databases(session), "tables": tables}


def test(request: Request, context: RunContext) -> Any:
    from loadstone.workflow.connection_kinds import try_login

    return try_login(context.connection(request["connection"]), context)


def stamps(request: Request, context: RunContext) -> Any:
    """Of each file that a source has now."""
    from loadstone.graph.file_set import FileStores

    source = request["source"]
    with ExitStack() as resources:
        stores = FileStores(resources, context)
        stamps: dict[str, str] = {}
        for place in source["path"]:
            if not (found := stores.find(place, source.get("connection"))):
                stores.require_folder_of(place, source.get("connection"))
            stamps |= {each.file.path: each.file.stamp for each in found}
        return stamps


def browse(request: Request, context: RunContext) -> Any:
    from loadstone.files.places import kind_of
    from loadstone.files.source import printable
    from loadstone.graph.file_set import FileStores

    connection, path = request["connection"], request["path"]
    url = connection and context.connection(connection)
    if not path and (kind := kind_of(path, url)) and (roots := kind.roots(url)) is not None:
        return {"entries": [{"name": name, "path": place} for name, place in roots.items()]}
    folder = path if path.endswith("/") else f"{path}/"
    with ExitStack() as resources:
        location = FileStores(resources, context).location(folder, connection)
        found = list(
            islice((each for each in location.store.entries(location.path) if each[0][:1] != "."), _SHOWN_ENTRIES + 1)
        )
    entries = [
        {
            "name": printable(name),
            "path": folder + printable(name) + "/" * (not file),
            "size": (file.size or 0) if file else None,
        }
        for name, file in sorted(found[:_SHOWN_ENTRIES], key=lambda each: (bool(each[1]), each[0].lower()))
    ]
    return {"entries": entries, "is_cut": len(found) > _SHOWN_ENTRIES}


def plan(request: Request, context: RunContext) -> Any:
    from loadstone.graph.scope import Launch
    from loadstone.transformation import previews
    from loadstone.transformation.document import Transformation

    found = previews.plan(Transformation(**request["document"]), context, Launch(given=request["parameters"]))
    return {name: asdict(each) for name, each in found.items()}


def preview(request: Request, context: RunContext) -> Any:
    from loadstone.graph.scope import Launch
    from loadstone.transformation import previews
    from loadstone.transformation.document import Transformation

    job = Transformation(**request["document"])
    return asdict(previews.preview(job, request["step"], context, Launch(given=request["parameters"])))


PREVIEWS = (run_records, inspect, mapping, catalog, test, stamps, browse, plan, preview)
