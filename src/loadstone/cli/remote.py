"""`loadstone submit`, `start` and the other commands for a running server. They mean what gpsscli's do."""

import json
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loadstone.cli import options
from loadstone.cli.options import flag, stated, text
from loadstone.cli.server import PORT
from loadstone.cli.terminal import paint, say, show, table
from loadstone.runtime.errors import LoadstoneError, TransientError, UsageError

if TYPE_CHECKING:
    from loadstone.cli.client import Client

DEFAULT_SERVER = f"http://127.0.0.1:{PORT}"
POLL_SECONDS = 0.5
# How long a wait outlasts a server that does not answer, as during its restart.
_RETRIED_POLLS = 120
Server = Annotated[
    str, typer.Option(metavar="URL", envvar="LOADSTONE_SERVER", help="The token is read from LOADSTONE_TOKEN.")
]
Project = Annotated[
    str | None,
    typer.Option(
        "--project",
        metavar="NAME",
        envvar="LOADSTONE_PROJECT",
        help="The project whose jobs are meant. A project's token implies its own.",
    ),
]
Job = Annotated[str, typer.Argument(metavar="JOB", help="A job's name or ID.")]
Jobs = Annotated[list[str] | None, typer.Argument(metavar="JOB", help="Names or IDs.")]
All = Annotated[bool, flag("Every job of the project, or else of your own or, for an Admin, of everyone's.", "--all")]


def submit(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A job file of any kind that `run` takes.")],
    name: Annotated[str | None, text("NAME", "The job's name.", "--name")] = None,
    parameters: options.Parameters = None,
    database: Annotated[
        str | None, text("CONNECTION[/DB]", "Use this connection, whichever database the file names.")
    ] = None,
    allow_commands: Annotated[
        bool, flag("Let an Admin's job run the command that it names.", "--allow-commands")
    ] = False,
    replace: Annotated[
        bool, flag("Replace the job that has this source and target under another name, or this name.", "--replace")
    ] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Put a job on the server without starting it, or update the one with its name, source and target."""
    from loadstone.runtime.yamltree import read_text

    client, values = client_for(server, project), options.pairs(parameters, "-p")
    written = read_text(file)
    imported = client.post("job-imports", text=written, file_name=str(file), parameters=values, database=database)
    for note in imported["notes"]:
        say(paint(note, "dim"))
    document = imported["document"] | ({"name": name} if name else {})
    yaml = imported.get("yaml")
    job = client.post("jobs", document=document, yaml=yaml, allow_commands=allow_commands, replace=replace)
    _present(job, f"Submitted {job['name']}, version {job['version']}, with the ID {job['id']}.", as_json)


def start(
    jobs: Jobs = None,
    each: All = False,
    parameters: options.Parameters = None,
    run_date: options.RunDate = None,
    wait: Annotated[bool, flag("Wait until the run ends. Exits with 0 only if it succeeded.", "--wait")] = False,
    resume: Annotated[bool, flag("Continue from the step where a workflow's latest run failed.", "--resume")] = False,
    on: Annotated[str | None, text("WORKER", "A worker's name, local or any, for this run.", "--on")] = None,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> int:
    """Start jobs on the server, and return at once unless told to wait."""
    settings = stated({"parameters": options.pairs(parameters, "-p") or None, "runs_on": on})
    settings |= stated({"run_date": options.day(run_date, "--run-date")})
    if not (settings or resume or wait):
        return _act("start", "Started", jobs, each, server, project, as_json)
    if len(jobs or ()) != 1 or each:
        raise UsageError("With -p, --run-date, --resume, --on or --wait, name one job.")
    client = client_for(server, project)
    job = client.get("jobs", *jobs or ())
    path = ("runs", _latest_run(job), "resume") if resume else ("jobs", job["id"], "runs")
    run, words = client.post(*path, **settings), f"{'Resumed' if resume else 'Started'} {job['name']}."
    if wait:
        say(words)
        return _wait_for(client, run["id"], as_json)
    outcome = {"job": job["name"], "id": job["id"], "run": run["id"], "error": None}
    _present({"status": "succeeded", "jobs": [outcome]}, words, as_json)
    return 0


def stop(
    jobs: Jobs = None,
    each: All = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> int:
    """Stop running jobs. What they have not committed is undone."""
    return _act("stop", "Stopping", jobs, each, server, project, as_json)


def remove(
    jobs: Jobs = None,
    each: All = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> int:
    """Remove jobs that are not running, with their history. Their tables are not touched."""
    return _act("remove", "Removed", jobs, each, server, project, as_json)


def list_jobs(
    each: Annotated[bool, flag("Also those that are not running.", "--all")] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List the running jobs."""
    client, jobs = client_for(server, project), list[Any]()
    while page := client.get("jobs", status=None if each else "started", order="name", offset=len(jobs), limit=1000)[
        "jobs"
    ]:
        jobs += page
    rows = [
        (job["name"], job["id"], job["owner"], job["status"], result_in_words(job["latest_run"]), job["target"])
        for job in jobs
    ]
    nothing = "There are no jobs." if each else "No job is running. --all lists the others."
    _present(
        {"jobs": jobs},
        table(["name", "ID", "owner", "status", "last result", "target"], rows) if rows else nothing,
        as_json,
    )


def status(job: Job, project: Project = None, server: Server = DEFAULT_SERVER, as_json: options.Json = False) -> None:
    """Show a job's status and its last result."""
    _present_status(client_for(server, project).get("jobs", job), as_json)


def wait(job: Job, project: Project = None, server: Server = DEFAULT_SERVER, as_json: options.Json = False) -> int:
    """Wait until a job's latest run ends. Exits with 0 only if it succeeded."""
    client = client_for(server, project)
    return _wait_for(client, _latest_run(client.get("jobs", job)), as_json)


def _wait_for(client: "Client", id: str, as_json: bool) -> int:
    while not (run := with_retries(lambda: client.get("runs", id)))["finished_at"]:
        time.sleep(POLL_SECONDS)
    _present_status(client.get("jobs", run["job_id"]) | {"latest_run": run}, as_json)
    return 0 if run["status"] == "succeeded" else 1


def logs(
    job: Job,
    follow: Annotated[bool, flag("Keep printing until the run ends.", "-f", "--follow")] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
) -> None:
    """Show the log of a job's latest run."""
    client, after = client_for(server, project), 0
    id = _latest_run(client.get("jobs", job))
    while True:
        is_over = not follow or with_retries(lambda: client.get("runs", id))["finished_at"]
        while lines := client.get("runs", id, "log", after=after):
            after = lines[-1]["id"]
            for line in lines:
                at = datetime.fromisoformat(line["at"]).astimezone()
                show(
                    f"{at:%Y-%m-%d %H:%M:%S}  {line['level']:7}  "
                    f"{': '.join(filter(None, [line['step'], line['text']]))}"
                )
        if is_over:
            return
        time.sleep(POLL_SECONDS)


def client_for(server: str, project: str | None = None) -> "Client":
    from loadstone.cli.client import Client

    return Client(server, project)


def _act(
    action: str, done: str, jobs: list[str] | None, each: bool, server: str, project: str | None, as_json: bool
) -> int:
    if bool(jobs) == each:
        raise UsageError(f"Name the jobs to {action}, or pass --all.")
    outcomes = client_for(server, project).post("job-actions", action=action, jobs=jobs or [], all=each)
    for outcome in outcomes:
        say(f"{paint('Error:', 'red')} {outcome['error']}" if outcome["error"] else f"{done} {outcome['job']}.")
    if not outcomes:
        say(f"There is no job to {action}.")
    has_failed = any(outcome["error"] for outcome in outcomes)
    if as_json:
        print(json.dumps({"status": "failed" if has_failed else "succeeded", "jobs": outcomes}))
    return int(has_failed)


def with_retries(call: Callable[[], Any]) -> Any:
    for _ in range(_RETRIED_POLLS):
        try:
            return call()
        except TransientError:
            time.sleep(POLL_SECONDS)
    return call()


def _latest_run(job: Any) -> str:
    if not job["latest_run"]:
        raise LoadstoneError(f"{job['name']} has never run. Start it first.")
    return str(job["latest_run"]["id"])


def result_in_words(run: Any) -> str:
    if not run:
        return ""
    if run["status"] != "succeeded":
        # Earlier files or steps may have committed.
        known = run["counts"] or {} if run["status"] in ("failed", "stopped") else {}
        kept = [f"{known[name]:,} {name}" for name in ("inserted", "updated", "deleted") if known.get(name)]
        return f"{run['status']}, with {', '.join(kept)}" if kept else str(run["status"])
    counts = [f"{count:,} {name}" for name, count in run["counts"].items() if count and name != "read"]
    if not counts and run["kind"] != "load":
        return "succeeded"
    return f"succeeded: {', '.join(counts) or 'nothing new'}"


def _present_status(job: Any, as_json: bool) -> None:
    run = job["latest_run"]
    last = f" Last run {result_in_words(run)}." if run else ""
    _present(
        job, f"{job['name']} is {job['status']}.{last}" + (f"\n{run['error']}" if run and run["error"] else ""), as_json
    )


def _present(result: Any, words: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result))
    else:
        show(words)
