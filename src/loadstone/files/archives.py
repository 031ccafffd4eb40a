"""The files inside a zip."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from loadstone.files import patterns
from loadstone.files.source import CHUNK_BYTES, SourceFile
from loadstone.runtime.errors import LoadstoneError


class Member(SourceFile):
    def __init__(self, archive: SourceFile, opened: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        super().__init__(f"{archive.path}/{entry.filename}", entry.file_size, archive.version)
        self.named = archive.named
        self._opened, self._entry = opened, entry

    def chunks(self) -> Iterator[bytes]:
        with _errors(self.path), self._opened.open(self._entry) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk


def members(archive: SourceFile, resources: ExitStack) -> list[SourceFile]:
    stream = resources.enter_context(archive.seekable())
    with _errors(archive.path):
        opened = zipfile.ZipFile(stream)
    entries = [entry for entry in opened.infolist() if not entry.is_dir() and patterns.is_data(entry.filename)]
    if len({entry.filename for entry in entries}) < len(entries):
        raise LoadstoneError(f"{archive.path} holds two files of one name. Make the zip again.")
    return [Member(archive, opened, entry) for entry in entries]


@contextmanager
def _errors(path: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise LoadstoneError(f"{path} is damaged or incomplete ({error}). Get a fresh copy.") from None
    except RuntimeError:
        raise LoadstoneError(f"{path} is encrypted, or packed by an unknown method. Unzip it first.") from None
