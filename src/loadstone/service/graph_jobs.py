"""What a workflow or a transformation must be like to be kept on the server, and what it uses."""

from collections.abc import Iterator

from loadstone.graph.checks import connections_of
from loadstone.graph.document import Graph
from loadstone.graph.step_type import CONNECTION_KEYS, stated
from loadstone.runtime import parameters
from loadstone.runtime.addresses import connection_and_database, connection_name, is_name, without_secrets
from loadstone.runtime.errors import UsageError
from loadstone.service.accounts.users import User
from loadstone.service.errors import ForbiddenError
from loadstone.workflow.checks import CALLS, palette_of

# The keys that hold a path, each with the key of its connection.
_PATHS = {"path": "connection", "marker": "connection", "to": "to_connection", "file": "", "attach": "", "save_to": ""}


def check_fit(owner: User, job: Graph) -> None:
    """A job with mistakes in it may be saved. One with a secret in it, or a right that its owner lacks, may not."""
    if job.connections or not is_name(job.database or ""):
        raise UsageError("A job on the server names each database and login by a connection. Choose one.")
    if commands_in(job) and not owner.is_admin:
        raise ForbiddenError("Only an Admin's job may run a command.")
    for step in job.steps:
        if not all(is_name(text) for _, text in stated(step, *CONNECTION_KEYS)):
            raise UsageError(
                f"{step.name}: A job on the server names each database and login by a connection. Choose one."
            )
        for _, text in stated(step, *_PATHS, "url"):
            if without_secrets(text) != text.strip(" ?&") and not parameters.names_in(text):
                raise UsageError(
                    f"{step.name}: {without_secrets(text)} is written with its secret. Put that in a connection."
                )


def commands_in(job: Graph) -> list[str]:
    return [text for step in job.steps for _, text in stated(step, "command")]


def connections_in(job: Graph) -> list[str]:
    used = (text for step in job.steps for _, text in connections_of(job, step, palette_of(job)))
    return sorted({connection_name(connection_and_database(text)[0]) for text in used if text})


def callees_of(job: Graph) -> list[str]:
    calls = (step for step in job.by_name.values() if job.kind == "workflow" and step.type in CALLS)
    return [text for step in calls for _, text in stated(step, "job")]


def is_on_disk(place: str, has_connection: bool) -> bool:
    return place.startswith(("upload://", "file://")) or not ("://" in place or has_connection)


def disk_paths(job: Graph) -> Iterator[tuple[str, str]]:
    """Each step and path that is on a worker's own disk, or an upload."""
    for step in job.by_name.values():
        has = {key for key, _ in stated(step, *CONNECTION_KEYS)}
        for key, text in stated(step, *_PATHS):
            is_path = key != "to" or step.type not in ("mail", "compare")
            if is_path and is_on_disk(text, _PATHS[key] in has):
                yield step.name, text


def in_brief(job: Graph) -> dict[str, str]:
    """For the list of jobs: what it reads, and what it writes."""
    sources = [
        text for step in job.by_name.values() if step.type != "file_output" for _, text in stated(step, "path", "job")
    ]
    outputs = (step for step in job.by_name.values() if step.type in ("table_output", "file_output", "load"))
    targets = [
        text
        for step in outputs
        for _, text in stated(step, "table", "target", *["path"] * (step.type == "file_output"))
    ]
    return {
        "source": ", ".join(dict.fromkeys(sources))[:500],
        "target": ", ".join(dict.fromkeys(targets))[:500],
        "mode": job.kind,
    }
