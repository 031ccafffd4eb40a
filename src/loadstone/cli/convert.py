"""`loadstone convert`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loadstone.cli import options
from loadstone.cli.fixes import as_run_option
from loadstone.cli.options import flag, text
from loadstone.cli.terminal import paint, say, table
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError
from loadstone.runtime.wording import listed

if TYPE_CHECKING:
    from loadstone.importers.conversion import Converted
    from loadstone.importers.migration_report import MigrationReport


def convert(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="GPSS YAML, gpload control files, PDI or Hop files, or their folder."),
    ],
    out: Annotated[Path | None, text("DIR", "Write NAME.yaml for each here. Default: to standard output.")] = None,
    overwrite: Annotated[
        bool, flag("Replace files in that folder that differ from the result.", "--overwrite")
    ] = False,
    parameters: options.Parameters = None,
    as_json: options.Json = False,
) -> int:
    """Turn other tools' job files into Loadstone YAML, and list what will differ."""
    from loadstone.importers.conversion import convert_all
    from loadstone.importers.migration_report import MigrationReport

    converted = list(convert_all(files, options.pairs(parameters, "-p")))
    if out and {(out / each.output).resolve() for each in converted} & {each.path.resolve() for each in converted}:
        raise UsageError(f"That would overwrite a file that is being converted. Name another folder than {out}.")
    if out and not overwrite:
        _refuse_to_replace({out / each.output: each.text for each in converted if each.text})
    has_folder = any(each.is_dir() for each in files)
    # On a terminal, a whole project's YAML would bury what is said about each file.
    hides_yaml = has_folder and sys.stdout.isatty()
    for each in converted:
        _present(each, out)
        if each.text and out:
            _write(out / each.output, each.text)
        elif each.text and not (as_json or hides_yaml):
            print("---\n" * (len(converted) > 1) + each.text, end="")
    runnable = sum(each.is_runnable for each in converted)
    if len(converted) > 1:
        whole = sum(each.is_runnable_with_callees for each in converted)
        say(f"\n{runnable:,} of {len(converted):,} files are runnable, and {whole:,} with all that they call.")
    report = MigrationReport.of(converted) if has_folder else None
    if report:
        _present_report(report)
    if hides_yaml and not (out or as_json):
        say("\nNothing was written. To save the YAML, add --out DIR.")
    if as_json:
        status = "succeeded" if runnable == len(converted) else "failed"
        print(
            json.dumps(
                {
                    "status": status,
                    "files": [_as_json(each, out) for each in converted],
                    "report": report and asdict(report),
                }
            )
        )
    return int(runnable < len(converted))


def _as_json(each: "Converted", out: Path | None) -> dict[str, object]:
    return {
        "path": str(each.path),
        "runnable": each.is_runnable,
        "runnable_with_callees": each.is_runnable_with_callees,
        "problems": [problem.describe(as_run_option) for problem in each.problems],
        "output": str(out / each.output) if out and each.text else None,
        "yaml": each.text,
    }


def _present(each: "Converted", out: Path | None) -> None:
    mark = paint("✓", "green" if each.is_runnable_with_callees else "yellow") if each.is_runnable else paint("✗", "red")
    title = f"{mark} {paint(str(each.path), 'bold')} ({each.kind})" + (
        f" → {out / each.output}" if out and each.text else ""
    )
    if not each.is_runnable:
        say(f"{title} {'is not runnable as it is' if each.text else 'cannot be converted'}:")
    else:
        callees = " Something that it calls is not runnable." * (not each.is_runnable_with_callees)
        say(f"{title}.{callees}{' What will differ:' * bool(each.problems)}")
    for problem in each.problems:
        line = f"  - {problem.describe(as_run_option)}"
        say(line if problem.blocks or each.is_runnable else paint(line, "dim"))


def _present_report(report: "MigrationReport") -> None:
    say(paint("\nMigration report", "bold"))
    say(f"  Jobs that run with all that they call: {report.jobs_whole:,} of {report.jobs:,}")
    say(f"  Transformations that run: {report.transformations_runnable:,} of {report.transformations:,}")
    if report.obstacles:
        say("\n  Remove these causes first, in this order:")
        rows = [(each.frees, each.files, each.cause) for each in report.obstacles]
        say(table([f"{'jobs' if report.jobs else 'transformations'} freed", "files", "cause"], rows, most=110))


def _refuse_to_replace(texts: dict[Path, str]) -> None:
    """Converted files are there to be edited, and a second conversion must not take the edits away."""
    try:
        differing = [str(path) for path, text in texts.items() if path.is_file() and path.read_bytes() != text.encode()]
    except OSError as error:
        raise LoadstoneError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if differing:
        raise LoadstoneError(
            f"Nothing was written, since these files exist and differ from the result: {listed(differing, 5)}.",
            Fix("overwrite", "replace them, with any edits", True, is_command_option=True),
        )


def _write(output: Path, content: str) -> None:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(content, encoding="utf-8")
    except OSError as error:
        raise LoadstoneError(f"Cannot write {output}: {error.strerror}.") from None
