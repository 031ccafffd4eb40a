"""What a run is handed by whoever starts it."""

import threading
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from loadstone.runtime.access import Access
from loadstone.runtime.addresses import connection_and_database, is_name
from loadstone.runtime.errors import StoppedError, UsageError
from loadstone.runtime.events import Event


@dataclass
class RunContext:
    emit: Callable[[Event], None] = lambda event: None
    # By name, in lower case.
    connections: Mapping[str, str] = field(default_factory=dict)
    # Replaces every database that a job names.
    database: str | None = None
    allow_commands: bool = False
    # Added to the environment of a job's command.
    parameters: Mapping[str, str] = field(default_factory=dict)
    access: Access = field(default_factory=Access)
    # Given when a run may be repeated after a crash, so that it knows its own receipts.
    run_id: uuid.UUID | None = None
    # Set it, from any thread, to stop the run.
    stop: threading.Event = field(default_factory=threading.Event)

    def raise_if_stopped(self) -> None:
        if self.stop.is_set():
            raise StoppedError

    def connection(self, name: str) -> str:
        if name.lower() not in self.connections:
            raise UsageError(f"The job uses the connection {name}, which is not defined. Pass --connection {name}=URL.")
        return self.connections[name.lower()]

    def database_url(self, stated: str | None) -> str:
        """Resolve a URL, a libpq string or `connection[/database]`. An empty result leaves all to libpq."""
        chosen = self.database or stated or ""
        if not chosen or not is_name(chosen):
            return chosen
        name, database = connection_and_database(chosen)
        url = self.connection(name)
        if not database:
            return url
        from psycopg.conninfo import make_conninfo

        return make_conninfo(url, dbname=database)
