"""`loadstone validate`, `schema`, `apply` and `export`: jobs that are kept in a repository."""

import json
import os
import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from loadstone.cli import options
from loadstone.cli.options import flag
from loadstone.cli.remote import DEFAULT_SERVER, Project, Server, client_for
from loadstone.cli.terminal import paint, say, show
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError
from loadstone.runtime.wording import counted, listed
from loadstone.runtime.yamltree import read_text

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of job files.")]
_WEBHOOK = re.compile(r"""webhook["']?\s*:\s*["']?\$\{(\w+)\}""")
_MARKS = {"create": ("+", "green"), "update": ("~", "yellow"), "remove": ("-", "red"), "none": ("=", "dim")}
_DONE = {"create": "created", "update": "updated", "remove": "removed"}
# The server reads and saves up to 2,000 jobs before it answers.
_APPLY_SECONDS = 600


def validate(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Job files, or folders of them.")],
    as_json: options.Json = False,
) -> int:
    """Check job files, with no server or database. Exits with 1 if any is wrong."""
    from loadstone.service.job_files.validation import FileProblem, validate_all

    found = {file.resolve(): file for path in paths for file in (_files_in(path) if path.is_dir() else [path])}
    texts, problems = {}, []
    for file in found.values():
        try:
            texts[str(file)] = read_text(file)
        except UsageError as error:
            problems.append(FileProblem(str(file), error.message))
    problems += validate_all(texts)
    wrong = {problem.path for problem in problems if not problem.is_warning}
    if as_json:
        listing = [asdict(problem) for problem in problems]
        print(json.dumps({"status": "failed" if wrong else "succeeded", "files": len(found), "problems": listing}))
        return int(bool(wrong))
    for problem in problems:
        show(paint("Warning: ", "yellow") * problem.is_warning + problem.message)
    files = counted(len(found), "file")
    say(f"Found errors in {len(wrong):,} of {files}." if wrong else f"Found no error in {files}.")
    return int(bool(wrong))


def schema() -> None:
    """Print the JSON Schema of job files, with which editors complete and check them."""
    from loadstone.service.job_files.schema import job_file_schema

    print(json.dumps(job_file_schema(), indent=1))


def apply(
    folder: Folder,
    plan: Annotated[bool, flag("Show what would change, and change nothing.", "--plan")] = False,
    prune: Annotated[bool, flag("Remove applied jobs whose files have been deleted.", "--prune")] = False,
    overwrite: Annotated[bool, flag("Replace the edits that were made in the console.", "--overwrite")] = False,
    allow_commands: Annotated[
        bool, flag("Let an Admin's jobs run the commands that they name.", "--allow-commands")
    ] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> int:
    """Make the server's jobs, schedules and notices match a folder of job files: all of them or none."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name the one that holds the job files.")
    files = {file.relative_to(folder).as_posix(): read_text(file) for file in _files_in(folder)}
    variables = {name for text in files.values() for name in _WEBHOOK.findall(text)}
    # A file must not be able to send the server any other secret of this environment.
    webhooks = {name: os.environ[name] for name in variables if os.environ.get(name)}
    for name in (name for name, text in webhooks.items() if not text.strip().startswith(("https://", "http://"))):
        raise UsageError(f"The variable {name} is for a webhook, so it must start with https:// or http://.")
    client = client_for(server, project)
    client.timeout = _APPLY_SECONDS
    result = client.post(
        "apply",
        files=files,
        webhooks=webhooks,
        plan=plan,
        prune=prune,
        overwrite=overwrite,
        allow_commands=allow_commands,
    )
    is_blocked = any(job["is_conflict"] for job in result["jobs"])
    if as_json:
        print(json.dumps({"status": "failed" if is_blocked else "succeeded", **result}))
    else:
        for job in (job for job in result["jobs"] if job["action"] != "none" or job["note"]):
            _show_change(job, plan)
        show(_summary(result))
    return int(is_blocked)


def export(
    folder: Folder,
    overwrite: Annotated[bool, flag("Replace files that differ from the server's jobs.", "--overwrite")] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Write the server's jobs, with their schedules and notices, to a folder. Applying it changes nothing."""
    exported = client_for(server, project).get("export")
    files = {folder / path: text for path, text in exported["files"].items()}
    for path in (path for path in files if not path.resolve().is_relative_to(folder.resolve())):
        raise LoadstoneError(f"{path} leads out of {folder}, so nothing was written. Export to a new folder.")
    new = {path: text for path, text in files.items() if not path.exists() or read_text(path) != text}
    if not overwrite and (differing := [str(path) for path in new if path.exists()]):
        raise LoadstoneError(
            f"Nothing was written, since these files differ from the server's jobs: {listed(differing, 5)}.",
            Fix("overwrite", "replace them, once your own changes are committed", True, is_command_option=True),
        )
    try:
        for path, text in new.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    except OSError as error:
        raise LoadstoneError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None
    if as_json:
        print(json.dumps({"status": "succeeded", "files": list(map(str, files)), "written": list(map(str, new))}))
    else:
        jobs, written = counted(len(files), "job"), counted(len(new), "file")
        say(f"Exported {jobs} of {exported['owner']} to {folder}. Wrote {written}.")


def _files_in(folder: Path) -> list[Path]:
    """Hidden files and folders, such as .github, hold other tools' YAML."""

    def refuse(error: OSError) -> None:
        # Passing over a folder would make a prune remove its jobs.
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if name[0] != "." and name.lower().endswith((".yaml", ".yml"))]
    if not found:
        raise UsageError(f"There is no .yaml or .yml file below {folder}.")
    return sorted(found)


def _show_change(job: Any, is_plan: bool) -> None:
    mark, colour = ("!", "red") if job["is_conflict"] else _MARKS[job["action"]]
    show(f"{paint(mark, colour)} {paint(job['name'], 'bold')}  {paint(job['path'], 'dim')}")
    for change in job["changes"] if is_plan or job["action"] == "update" else ():
        _show_diff(change["diff"])
    if job["note"]:
        show(f"    {job['note']}" + " The server has -, and the file has +:" * bool(job["kept"] or job["conflicts"]))
    for edit in job["conflicts"] + job["kept"]:
        _show_diff(edit["diff"])


def _show_diff(diff: str) -> None:
    for line in diff.splitlines():
        show("    " + paint(line, {"+": "green", "-": "red"}.get(line[:1], "dim")))


def _summary(result: Any) -> str:
    jobs = result["jobs"]
    actions = Counter(job["action"] for job in jobs if not job["is_conflict"])
    counts = [
        f"{actions[action]:,} {f'to {action}' if result['is_plan'] else done}"
        for action, done in _DONE.items()
        if actions[action]
    ]
    counts += [f"{actions['none']:,} unchanged"] * bool(actions["none"])
    if conflicts := sum(job["is_conflict"] for job in jobs):
        advice = "Merge the edits into the files (`loadstone export` writes them), or pass --overwrite."
        return f"Plan for {result['owner']}: {', '.join([counted(conflicts, 'conflict'), *counts])}. {advice}"
    return f"{'Plan for' if result['is_plan'] else 'Applied to'} {result['owner']}: {', '.join(counts)}."
