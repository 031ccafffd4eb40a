"""A file, wherever it lives, and the places that hold files."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.scratch import input_file, scratch_errors, scratch_folder

CHUNK_BYTES = 1 << 20

_PART_NAME = re.compile(r"\.[0-9a-f]{16}\.part")
# A part file that has not grown for this long was left by a process that was killed.
PART_LIFETIME = timedelta(days=1)


class SourceFile(ABC):
    """One state of a file, as it was found. It can be read any number of times, and gives the same bytes or raises."""

    # Whether the first bytes are slow to come, and several files can be asked for at once.
    is_worth_prefetching = False
    # Which of the job's paths found it, counted from 0.
    listed = 0

    def __init__(self, path: str, size: int | None = None, version: str | None = None) -> None:
        # The whole address, with no secret in it. Receipts are kept under it.
        self.path = path
        self.size = size
        # Given only where an equal version proves equal content.
        self.version = version
        self.modified: datetime | None = None
        # Its path in its store.
        self.location = path
        # False when a wildcard or a folder found it.
        self.named = True

    @property
    def name(self) -> str:
        """The name whose extension says what the file holds."""
        return self.path.rpartition("/")[2]

    @property
    def name_of_copy(self) -> str:
        """As the store has it, with any bytes that are not UTF-8."""
        return self.location.rpartition("/")[2]

    @property
    def place(self) -> str | None:
        """What finds the file again, if its path alone does not."""
        return None

    @property
    def stamp(self) -> str:
        """It changes while the file is being written."""
        return self.version or str(self.size)

    @property
    def receipt_details(self) -> dict[str, object]:
        """What its receipt must keep besides, once it has been read to its end."""
        return {}

    @property
    def stored(self) -> "SourceFile":
        """The file that holds this one: itself, or its archive."""
        return self

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """The stored bytes, from the start. Fails rather than end short or mix two versions."""

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        with scratch_copy(self.chunks()) as copy:
            yield copy

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        """A path at which another program can read it, under its own name."""
        with scratch_folder() as folder:
            path = Path(folder, self.name if self.name.strip(".") else "file")
            with scratch_errors(), path.open("wb") as copy:
                copy.writelines(self.chunks())
            yield str(path)


@contextmanager
def scratch_copy(chunks: Iterator[bytes]) -> Iterator[BinaryIO]:
    """In a file with no name, so that nothing is left of it however the process ends."""
    with input_file(chunks) as copy:
        for chunk in chunks:
            with scratch_errors():
                copy.write(chunk)
                copy.flush()
        copy.seek(0)
        yield copy


class ChangedError(LoadstoneError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} changed while it was being read. Run again when it is complete.")


class NotPermittedError(LoadstoneError):
    """The store refused this one request. A login that may only upload gets it for everything else."""


class Store(ABC):
    """A disk, a bucket or a file server. Paths inside it are separated by slashes."""

    # Whether a file can be written only into a folder that exists.
    needs_folders = True

    @abstractmethod
    def address(self, path: str) -> str:
        """The `SourceFile.path` of a file at this path."""

    @abstractmethod
    def file(self, path: str) -> SourceFile | None:
        """The file with exactly this path."""

    @abstractmethod
    def entries(self, folder: str) -> Iterator[tuple[str, SourceFile | None]]:
        """Each name in a folder, with its file, or with None for a folder. Nothing if there is no such folder."""

    def below(self, folder: str) -> Iterator[tuple[str, SourceFile]]:
        """Each file at any depth, with its path from the folder."""
        for name, file in self.entries(folder):
            if file:
                yield name, file
            elif not name.startswith("."):
                yield from ((f"{name}/{path}", file) for path, file in self.below(f"{folder}{name}/"))

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    def is_link(self, path: str) -> bool:
        return False

    @abstractmethod
    def write(self, path: str, chunks: Iterable[bytes]) -> None:
        """The file gets its name, in the place of any other, only when it is whole. Its folder must exist."""

    def write_new(self, path: str, chunks: Iterable[bytes]) -> None:
        """For a store that will not say whether the file exists. If the protocol can, it refuses to overwrite."""
        self.write(path, chunks)

    def rename(self, path: str, onto: "Store", new: str) -> bool:
        """Move a file without copying it, if that can be done."""
        return False

    @abstractmethod
    def delete(self, path: str) -> None: ...

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """With those above it. It may exist already."""

    @abstractmethod
    def delete_folder(self, path: str) -> None:
        """With all that is in it."""

    def close(self) -> None:  # noqa: B027
        """Ends its connections."""

    def names(self, folder: str) -> Iterable[str]:
        """Those of `entries`. A store overrides this if the names alone are cheaper."""
        return (name for name, _ in self.entries(folder))

    def delete_stale_parts(self, folder: str) -> None:
        """Deletes the part files that killed processes left in a folder. Each folder is listed only once."""
        if folder in self._cleaned:
            return
        self._cleaned.add(folder)
        with suppress(LoadstoneError):
            for name in filter(_PART_NAME.fullmatch, list(self.names(folder))):
                file = self.file(folder + name)
                if file and file.modified and datetime.now(UTC) - file.modified > PART_LIFETIME:
                    self.delete(folder + name)

    @cached_property
    def _cleaned(self) -> set[str]:
        return set()


def folder_of(path: str) -> str:
    """With its slash, or empty."""
    return path[: path.rfind("/") + 1]


def printable(path: str) -> str:
    """With the bytes that are not UTF-8 written as \\xe4, so that it can be shown and stored."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def from_printable(path: str) -> str:
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda match: chr(0xDC00 + int(match[1], 16)), path)


def unfinished_name(path: str) -> str:
    """The path of a part file in the same folder. No wildcard finds it."""
    return f"{folder_of(path)}.{secrets.token_hex(8)}.part"
