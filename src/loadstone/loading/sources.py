"""From a job's source to the files that it stands for now."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from loadstone.files import listing
from loadstone.files.content import Content
from loadstone.files.patterns import LeftOut, is_data
from loadstone.files.source import SourceFile
from loadstone.files.streams import StreamFile, command_output
from loadstone.formats.options import ReadOptions
from loadstone.formats.readers import format_of
from loadstone.loading.document import Source
from loadstone.runtime.addresses import shown_place
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import Fix, LoadstoneError, StoppedError, UsageError
from loadstone.runtime.login_errors import naming_connection

_ALLOW_NOTHING = Fix("allow_nothing", "succeed when there is no file", True)


def find_contents(
    source: Source,
    context: RunContext,
    resources: ExitStack,
    only: Mapping[str, str] | None = None,
    unopened: dict[SourceFile, LoadstoneError] | None = None,
    head_only: bool = False,
    left_out: LeftOut | None = None,
) -> list[Content]:
    """In name order. They can be read until `resources` closes.

    If `unopened` is given, a file that cannot be opened, such as a damaged archive, is put there and left out.
    With `head_only`, a database is asked for its first rows alone.
    """
    if source.command and not context.allow_commands:
        fix = Fix("allow_commands", "run it, if you trust it", True, is_command_option=True)
        raise UsageError(f"The job runs a command: {source.command}", fix)
    if given := [context.streams[place] for place in source.path if place in context.streams]:
        return [Content(file, decompress=False) for file in given]
    if source.database:
        from loadstone.loading.database_source import QueryFile, SourceDatabase

        return [Content(QueryFile(SourceDatabase(source, context, resources), head_only), decompress=False)]
    connection = source.connection and context.connection(source.connection)
    files: list[SourceFile] = []
    left_out = left_out or LeftOut()
    # A watch has chosen its files, and expects unfinished uploads beside them.
    is_wanted = left_out.is_data if only is None else is_data
    for index, place in enumerate(source.path):
        with naming_connection(source.connection):
            found = listing.find(context.access.local_path(place), connection, resources, context.access, is_wanted)
        if not found and not source.allow_nothing:
            advice = " ".join(["Check the path (a folder in a bucket ends with /).", *left_out.notes])
            raise LoadstoneError(f"No file matches {shown_place(place)}. {advice}", _ALLOW_NOTHING)
        for file in found if index else ():
            file.listed = index
        files += found
    files = listing.in_order(files)
    if only is not None:
        files = [file for file in files if file.path in only]
        stamps = {file.path: file.stamp for file in files}
        if changed := [path for path, stamp in only.items() if stamps.get(path) != stamp]:
            raise LoadstoneError(f"{changed[0]} has changed or gone since it was seen. Run again when it is complete.")
    if source.command:
        files = _command_outputs(source, files, context)
    try:
        return _opened(files, source, context, resources, left_out)
    except (UsageError, StoppedError):
        raise
    except LoadstoneError:
        if unopened is None:
            raise
    contents = []
    for file in files:
        try:
            contents += _opened([file], source, context, resources, left_out)
        except StoppedError:
            raise
        except LoadstoneError as error:
            unopened[file] = error
    return contents


def listed_places(contents: list[Content]) -> dict[str, int]:
    """For each one's path, which of the job's paths found it."""
    return {content.path: content.file.stored.listed for content in contents}


def _opened(
    files: list[SourceFile], source: Source, context: RunContext, resources: ExitStack, left_out: LeftOut
) -> list[Content]:
    unpacks = source.unpacks and not source.command
    files = listing.opened(files, unpacks, source.decrypt_key, context, resources, left_out.is_data)
    if not files and not source.allow_nothing:
        raise LoadstoneError(" ".join(["The archive holds no file.", *left_out.notes]), _ALLOW_NOTHING)
    return by_sheet([Content(file, decompress=source.unpacks) for file in files], source)


def _command_outputs(source: Source, files: list[SourceFile], context: RunContext) -> list[SourceFile]:
    """The command runs once for each file that the path finds, or just once if there is no path."""
    command = source.command or ""

    def output(**variables: str) -> Iterator[bytes]:
        variables = {**context.parameters, **variables}
        return command_output(command, source.command_folder, variables, source.fail_on_stderr)

    def output_for(file: SourceFile) -> Iterator[bytes]:
        with file.on_disk() as path:
            yield from output(LOADSTONE_FILE=path, LOADSTONE_SOURCE=file.path)

    if not source.path:
        # A command may hold a secret, and so stays out of the receipt.
        return [StreamFile(f"<command {hashlib.sha256(command.encode()).hexdigest()[:8]}>", output())]
    outputs: list[SourceFile] = [StreamFile(file.path, output_for(file)) for file in files]
    for each, file in zip(outputs, files, strict=True):
        each.named, each.listed = file.named, file.listed
    return outputs


def by_sheet(contents: list[Content], options: ReadOptions) -> list[Content]:
    """With a workbook's chosen sheets in its place, so that each has its own header, lines, rejects and receipt."""
    if not options.reads_several_sheets:
        return contents
    from loadstone.formats.workbooks.opening import choose_sheets, opened, read_outline

    parts = []
    for content in contents:
        if format_of(content, options).has_sheets:
            with opened(content) as stream:
                sheets = choose_sheets(read_outline(stream), options.sheet, content.path)
            parts += [Content(content.file, sheet=sheet.name) for sheet in sheets]
        else:
            parts.append(content)
        content.release()
    return parts
