"""The table of commands. Only the one that runs is imported, so that `--help` answers at once."""

import json
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand

from loadstone.cli.failure import fail
from loadstone.cli.fixes import style_of
from loadstone.cli.repeats import check_arguments
from loadstone.runtime.errors import LoadstoneError, StoppedError
from loadstone.runtime.interrupts import interrupts_unwrapped

# Each command's module and function, and its line in the help.
_COMMANDS = {
    "load": ("load.load", "Load files into a table."),
    "inspect": ("inspect.inspect", "Show a file's dialect, columns, types and first rows."),
    "run": ("jobs.run", "Run a job file: a load, a workflow or a transformation."),
    "steps": ("steps.steps", "List the types of step, or show one's settings."),
    "convert": ("convert.convert", "Turn other tools' job files into Loadstone YAML."),
    "kitchen": ("kitchen.kitchen", "Run a .kjb with the options and exit codes of PDI's Kitchen."),
    "pan": ("kitchen.pan", "Run a .ktr with the options and exit codes of PDI's Pan."),
    "receipts": ("audit.receipts", "List what was loaded into a table, and when."),
    "rejects": ("audit.rejects", "List, export, replay or dismiss a table's rejects."),
    "undo": ("undo.undo", "Undo a load."),
    "trace": ("undo.trace", "Show the file, line, run and time that some rows came from."),
    "demo": ("demo.demo", "Try Loadstone on a sample file and a private PostgreSQL."),
    "serve": ("server.serve", "Run the console, the API, the scheduler and a worker."),
    "worker": ("server.worker", "Share a server's work."),
    "backup": ("server.backup", "Write a server's jobs, history and users to one file."),
    "restore": ("server.restore", "Fill a new home, or an empty store, from a backup."),
    "submit": ("remote.submit", "Put a job on the server without starting it."),
    "start": ("remote.start", "Start jobs on the server."),
    "stop": ("remote.stop", "Stop running jobs."),
    "remove": ("remote.remove", "Remove jobs that are not running, with their history."),
    "status": ("remote.status", "Show a job's status and its last result."),
    "wait": ("remote.wait", "Wait until a job's latest run ends."),
    "logs": ("remote.logs", "Show the log of a job's latest run."),
    "validate": ("job_files.validate", "Check job files, with no server or database."),
    "schema": ("job_files.schema", "Print the JSON Schema of job files, for editors."),
    "apply": ("job_files.apply", "Make the server's jobs match a folder of job files."),
    "export": ("job_files.export", "Write the server's jobs to a folder."),
    "list": ("remote.list_jobs", "List the running jobs."),
    "runs": ("runs.runs", "List the runs of all jobs on the server, newest first."),
    "backfill": ("backfill.backfill", "Run a job for each scheduled time in a range of days."),
    "schedule": ("scheduling.schedule", "Show or change when a job runs."),
    "notify": ("scheduling.notify", "List, add or remove a job's notices."),
    "connection": ("connections.connection", "Add, list, test, limit and remove the server's connections."),
    "user": ("users.user", "Manage accounts."),
    "project": ("projects.project", "Manage projects, with their members, tokens and folders."),
    "move": ("projects.move", "Move jobs to a project, or offer them to another user."),
    "offers": ("projects.offers", "List, read, accept or decline offered jobs."),
    "sign-on": ("sign_on.sign_on", "Let people sign in through an OpenID Connect provider."),
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer builds a validator even for an option that stays None, and `load` has dozens of them."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        if not any(each.is_eager for each in given):
            self.params = [each for each in self.params if each in given or not _stays_none(each)]
        return super().parse_args(ctx, args)


def _stays_none(parameter: Any) -> bool:
    """If the command line leaves it out."""
    has_other_source = parameter.default is not None or parameter.envvar or parameter.callback
    return parameter.param_type_name == "option" and not (parameter.required or parameter.prompt or has_other_source)


def program(names: Iterable[str] = _COMMANDS) -> Any:
    """The command `loadstone`, with these of its subcommands."""
    app = typer.Typer(
        help="Get files into PostgreSQL and Greenplum, on time, and account for every row.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        module, _, function = _COMMANDS[name][0].partition(".")
        command = getattr(import_module(f"loadstone.cli.{module}"), function)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # PDI's options are not of the usual form, so those commands read their own.
            own_options = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": ["--help"]}
            app.command(name, cls=_Command, context_settings=own_options if module == "kitchen" else None)(command)
    group: Any = typer.main.get_command(app)
    # The others are only listed.
    group.commands = {
        name: group.commands.get(name) or TyperCommand(name, short_help=line) for name, (_, line) in _COMMANDS.items()
    }
    return group


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"loadstone {version('loadstone')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def invoke(arguments: list[str]) -> int:
    """Run a command, and return its exit code."""
    as_json = "--json" in arguments
    command = arguments[0] if arguments else ""
    app = program([word for word in arguments if word in _COMMANDS][:1])
    try:
        check_arguments(app, arguments)
        with interrupts_unwrapped():
            return int(app(arguments, prog_name="loadstone", standalone_mode=False) or 0)
    except LoadstoneError as error:
        return fail(error, as_json, style_of(command))
    except (KeyboardInterrupt, typer.Abort):
        return fail(StoppedError(), as_json, style_of(command))
    except typer.TyperException as error:
        error.show()  # type: ignore[attr-defined]
        if as_json:
            print(json.dumps({"status": "failed", "error": error.format_message()}))
        return 2
