"""From the places that a job names to the files that are there now."""

import os
import re
from contextlib import ExitStack

from loadstone.files import patterns, servers
from loadstone.files.disk import Disk
from loadstone.files.source import SourceFile
from loadstone.files.streams import StreamFile, pipe_chunks
from loadstone.runtime.access import Access
from loadstone.runtime.errors import UsageError

STANDARD_INPUT = "-"


def find(place: str, connection: str | None, resources: ExitStack, access: Access | None = None) -> list[SourceFile]:
    """The files, which can be read until `resources` closes."""
    if place == STANDARD_INPUT:
        return [StreamFile("<stdin>", pipe_chunks(0))]
    scheme = _scheme(place) or _scheme(connection or "") or "file"
    if scheme == "file":
        return patterns.expand(Disk(access or Access()), os.path.expanduser(place.removeprefix("file://")))  # noqa: PTH111
    if scheme == "s3":
        from loadstone.files import s3

        return s3.find(place, connection)
    if scheme not in ("sftp", "ftp", "ftps"):
        raise UsageError(f"Cannot read from {scheme}://. A source is a path, or starts with s3, sftp, ftp or ftps.")
    login, path = servers.parse(place, connection)
    server = _connect(login)
    resources.callback(server.close)
    return patterns.expand(server, path)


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


def _scheme(place: str) -> str | None:
    match = re.match(r"(\w+)://", place)
    return match[1] if match else None


def _connect(login: servers.Login) -> servers.FileServer:
    if login.scheme == "sftp":
        from loadstone.files.sftp import SftpServer

        return SftpServer(login)
    from loadstone.files.ftp import FtpServer

    return FtpServer(login)
