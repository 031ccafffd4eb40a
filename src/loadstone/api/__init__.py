"""`loadstone.load` and `loadstone.run`. They import the engines only when they are called."""

import datetime
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from loadstone.api.calls import Place
    from loadstone.api.report import Report
    from loadstone.runtime.context import Reload, SameContent


class ArrowStream(Protocol):
    """A pandas or Polars data frame, a DuckDB relation, a PyArrow table or reader, and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def load(
    source: "Place | Sequence[Place] | ArrowStream",
    *,
    table: str,
    db: str | None = None,
    name: str | None = None,
    dry_run: bool = False,
    rejects: "Place | None" = None,
    connections: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
    **settings: Any,
) -> "Report":
    """Load files, an Arrow stream, or a database's `from_table` or `query` into a table: all of it or nothing.

    `db` is a URL or a connection's name. Without it, libpq's settings (PGHOST, .pgpass) apply. `name` is what a
    stream's receipts and rejects call it. `rejects` is a file to write the bad rows to as well. Setting `stop`, from
    any thread, stops the load. `settings` are the keys of a load's job file, such as `mode="merge"` or `delimiter=";"`.

    Raises a `LoadstoneError` if the load fails.
    """
    from loadstone.api import calls

    with calls.as_call(calls.as_argument, db, connections, stop) as context:
        return calls.load(source, name, settings | {"table": table}, context, dry_run, rejects)


def run(
    job: "Place | Mapping[str, Any]",
    *,
    parameters: Mapping[str, object] | None = None,
    run_date: datetime.date | str | None = None,
    db: str | None = None,
    connections: Mapping[str, str] | None = None,
    dry_run: bool = False,
    resume: bool = False,
    rejects: "Place | None" = None,
    allow_commands: bool = False,
    create: bool = False,
    encoding: str | None = None,
    reload: "Reload | None" = None,
    same_content: "SameContent | None" = None,
    error_limit: int | str | None = None,
    stop: threading.Event | None = None,
) -> "Report":
    """Run a load, a workflow or a transformation, from its file or from a mapping with the file's keys.

    The arguments mean what the options of `loadstone run` do. Setting `stop`, from any thread, stops the run.

    Raises a `LoadstoneError` if the run fails.
    """
    from dataclasses import replace

    from loadstone.api import calls
    from loadstone.runtime.context import RunOptions

    options = RunOptions(encoding, create, reload, None if error_limit is None else str(error_limit), same_content)
    values = {name: str(value) for name, value in (parameters or {}).items()}
    with calls.as_call(calls.as_run_argument, db, connections, stop) as context:
        context = replace(context, allow_commands=allow_commands, options=options)
        return calls.run(job, values, run_date, context, dry_run, resume, rejects)
