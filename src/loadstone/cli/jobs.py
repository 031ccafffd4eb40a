"""`loadstone run` and `loadstone convert`: jobs from files."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loadstone.cli import options
from loadstone.cli.options import flag, stated, text
from loadstone.cli.terminal import paint, say
from loadstone.runtime.errors import LoadstoneError, UsageError

if TYPE_CHECKING:
    from loadstone.importers.jobs import Conversion
    from loadstone.load.document import Load

Connections = Annotated[list[str] | None, text("NAME=URL", "A connection that the job names.", "--connection")]


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Loadstone YAML, GPSS YAML or a gpload control file.")],
    parameters: options.Parameters = None,
    connections: Connections = None,
    db: Annotated[str | None, text("URL", "Use this database, whichever the job names.", "--db")] = None,
    encoding: Annotated[str | None, text("NAME", "The files' encoding, if the job names none.")] = None,
    create: options.Create = False,
    again: options.Again = False,
    reload: options.Reload = None,
    error_limit: Annotated[str | None, text("N|P%", "Bad rows to allow, in place of the job's limit.")] = None,
    rejects: options.Rejects = None,
    allow_commands: Annotated[bool, flag("Run the shell commands that the job names.", "--allow-commands")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> int:
    """Run a job file."""
    from loadstone.cli.summary import conclude
    from loadstone.load.engine import run_load

    values = options.pairs(parameters, "-p")
    job = job_from_file(file, values, db)
    data = job.model_dump(mode="json", exclude_unset=True)
    data |= stated({"reload": "always" if again else reload, "error_limit": error_limit})
    data["source"] = stated({"encoding": encoding}) | data["source"]
    data["target"] = [target | ({"create": True} if create else {}) for target in data["target"]]
    job = options.job_from_flags(data)
    with options.run_context(
        db, connections, allow_commands=allow_commands, parameters=job.parameters | values
    ) as context:
        report = run_load(job, context, dry_run, rejects)
    hint = options.where_rejects_are(job.target[0].table, db or job.database, job.work_schema)
    return conclude(report, as_json, hint if job.receipts else "")


def job_from_file(file: Path, parameters: dict[str, str], database: str | None) -> "Load":
    from loadstone.importers.jobs import Overrides, open_job
    from loadstone.runtime.yamltree import read_text

    environment = {**os.environ, "JOB_FOLDER": str(file.resolve().parent)}
    job, differences = open_job(read_text(file), file, Overrides(parameters, environment, database is not None))
    for difference in differences:
        say(paint(f"{file}, {difference}", "dim"))
    return job


def convert(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="GPSS YAML or gpload control files.")],
    out: Annotated[Path | None, text("DIR", "Write NAME.yaml for each here. Default: to standard output.")] = None,
    parameters: options.Parameters = None,
    as_json: options.Json = False,
) -> int:
    """Turn other tools' job files into Loadstone YAML, and list what will differ."""
    from loadstone.importers import jobs
    from loadstone.runtime.names import made_unique

    values, results = options.pairs(parameters, "-p"), []
    outputs = [out and out / f"{stem}.yaml" for stem in made_unique(file.stem for file in files)]
    if {output.resolve() for output in outputs if output} & {file.resolve() for file in files}:
        raise UsageError(f"That would overwrite a file that is being converted. Name another folder than {out}.")
    for file, output in zip(files, outputs, strict=True):
        conversion = jobs.convert(file, values)
        is_runnable = conversion.text is not None
        _present(file, output, conversion)
        if conversion.text and output:
            _write(output, conversion.text)
        elif conversion.text and not as_json:
            print("---\n" * (len(files) > 1) + conversion.text, end="")
        results.append(
            {
                "path": str(file),
                "runnable": is_runnable,
                "runnable_with_callees": is_runnable,
                "problems": [str(problem) for problem in conversion.problems],
                "output": str(output) if output and is_runnable else None,
                "yaml": conversion.text,
            }
        )
    is_all_converted = all(result["runnable"] for result in results)
    if as_json:
        print(json.dumps({"status": "succeeded" if is_all_converted else "failed", "files": results}))
    return 0 if is_all_converted else 1


def _present(file: Path, output: Path | None, conversion: "Conversion") -> None:
    if conversion.text is None:
        say(f"{paint('✗', 'red')} {paint(str(file), 'bold')} ({conversion.kind}) cannot be converted:")
    else:
        differs = " What will differ:" * bool(conversion.problems)
        written = f" → {output}" if output else ""
        say(f"{paint('✓', 'green')} {paint(str(file), 'bold')} ({conversion.kind}){written}.{differs}")
    for problem in conversion.problems:
        say(f"  - {problem}")


def _write(output: Path, content: str) -> None:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(content, encoding="utf-8")
    except OSError as error:
        raise LoadstoneError(f"Cannot write {output}: {error.strerror}.") from None
