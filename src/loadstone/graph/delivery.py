"""Putting a file in its place, whole, without harm to one that is there."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Literal

from loadstone.files.places import Location
from loadstone.files.source import NotPermittedError, SourceFile, unfinished_name
from loadstone.graph.results import ResultFile
from loadstone.runtime.context import RunContext
from loadstone.runtime.documents import Model, setting
from loadstone.runtime.errors import Fix, LoadstoneError

IfExists = Literal["fail", "replace", "skip", "rename"]
IF_EXISTS = "What to do if a file of that name is there. `rename` numbers the new one."


class Stamping(Model):
    stamp: str | None = setting("Add the time to a name, before its extension, such as _%Y%m%d.", None, rare=True)
    stamp_last: bool = setting("Put the time after the extension.", False, rare=True)

    def stamped(self, path: str, context: RunContext) -> str:
        stamp, (folder, slash, name) = context.now().strftime(self.stamp or ""), path.rpartition("/")
        match = re.fullmatch(r"(.+?)(\.\w+(?:\.gz)?)", name)
        stem, extension = match.groups() if match and not self.stamp_last else (name, "")
        return f"{folder}{slash}{stem}{stamp}{extension}"


def free_location(location: Location, if_exists: IfExists) -> Location | None:
    """Where to write, with its folder made. None if nothing is to be written."""
    try:
        there = location.file()
    except NotPermittedError:
        there, location = None, replace(location, must_be_new=if_exists != "replace")
    if there:
        if if_exists == "fail":
            raise LoadstoneError(
                f"{there.path} is there already. Put ${{NOW}} in the name, or say what to do if a file exists.",
                Fix("if_exists", "overwrite it", "replace"),
                Fix("if_exists", "number the new file", "rename"),
            )
        if if_exists == "skip":
            return None
        if if_exists == "rename":
            stem, dot, suffixes = location.name.partition(".")
            numbered = (location.folder.below(f"{stem}_{number}{dot}{suffixes}") for number in count(2))
            return next(each for each in numbered if not each.file())
    elif location.store.needs_folders and location.folder.path:
        # An upload-only folder is there without showing. If it is missing, the write says so.
        with suppress(NotPermittedError):
            location.store.make_folder(location.folder.path)
    return location


def deliver(location: Location, chunks: Iterable[bytes], connection: str | None, context: RunContext) -> ResultFile:
    write = location.store.write_new if location.must_be_new else location.store.write
    write(location.path, until_stopped(chunks, context))
    return as_result(location, connection)


def as_result(location: Location, connection: str | None) -> ResultFile:
    """For a file that was just written. An upload-only folder hides it, or its owner may have taken it at once."""
    if not (file := location.visible_file()):
        return ResultFile(location.store.address(location.path), connection, "")
    return ResultFile(file.path, connection, file.stamp, file.place)


def until_stopped(chunks: Iterable[bytes], context: RunContext) -> Iterator[bytes]:
    for chunk in chunks:
        context.raise_if_stopped()
        yield chunk
    context.raise_if_stopped()


def has_same_content(one: SourceFile, other: SourceFile, context: RunContext) -> bool:
    def digest(chunks: Callable[[], Iterator[bytes]]) -> bytes:
        found = hashlib.sha256()
        for chunk in until_stopped(chunks(), context):
            found.update(chunk)
        return found.digest()

    return one.size == other.size and digest(one.chunks) == digest(other.chunks)


def is_same_folder(one: Location, other: Location) -> bool:
    """A folder may have many addresses, so a probe file is written to the one and looked for in the other."""
    probe = replace(one, path=unfinished_name(one.path))
    probe.store.write(probe.path, [])
    try:
        return other.folder.below(probe.name).file() is not None
    finally:
        probe.store.delete(probe.path)
