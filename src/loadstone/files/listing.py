"""From the places that a job names to the files that are there now."""

from contextlib import ExitStack

from loadstone.files.places import Places
from loadstone.files.source import SourceFile
from loadstone.files.streams import StreamFile, pipe_chunks
from loadstone.runtime.access import Access

STANDARD_INPUT = "-"


def find(place: str, connection: str | None, resources: ExitStack, access: Access | None = None) -> list[SourceFile]:
    """The files, which can be read until `resources` closes."""
    if place == STANDARD_INPUT:
        return [StreamFile("<stdin>", pipe_chunks(0))]
    return Places(resources, access or Access()).find(place, connection)


def in_order(files: list[SourceFile]) -> list[SourceFile]:
    """By name, and each once, however many places have found it."""
    return list({file.path: file for file in sorted(files, key=lambda file: (file.path, file.named))}.values())


def unpacked(files: list[SourceFile], resources: ExitStack) -> list[SourceFile]:
    """With a zip's members in its place."""
    if not any(map(_is_zip, files)):
        return files
    from loadstone.files.archives import Archives

    archives = Archives()
    resources.callback(archives.close)
    return [each for file in files for each in (in_order(archives.members(file)) if _is_zip(file) else [file])]


def _is_zip(file: SourceFile) -> bool:
    return file.path.lower().endswith(".zip")
