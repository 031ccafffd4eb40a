"""A file, wherever it lives, and the places that hold files."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.scratch import scratch_errors, scratch_file

CHUNK_BYTES = 1 << 20


class SourceFile(ABC):
    # Whether the first bytes are slow to come, and several files can be asked for at once.
    is_worth_prefetching = False

    def __init__(self, path: str, size: int | None = None, version: str | None = None) -> None:
        # The whole address, with no secret in it. Receipts are kept under it.
        self.path = path
        self.size = size
        # Given only where an equal version proves equal content.
        self.version = version
        # False when a wildcard or a folder found it.
        self.named = True

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """The stored bytes, from the start. Fails rather than end short or mix two versions."""

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        with scratch_file(self) as copy:
            for chunk in self.chunks():
                with scratch_errors():
                    copy.write(chunk)
                    copy.flush()
            copy.seek(0)
            yield copy


class ChangedError(LoadstoneError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} changed while it was being read. Run again when it is complete.")


class Store(ABC):
    """A disk, a bucket or a file server. Paths inside it are separated by slashes."""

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


class ChunkReader(io.RawIOBase):
    """Chunks, for a library that wants a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
