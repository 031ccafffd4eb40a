"""Keeping on the scratch disk what would otherwise grow in memory."""

import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Generic, TypeVar

from loadstone.runtime.errors import LoadstoneError

T = TypeVar("T")


@contextmanager
def scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LoadstoneError(
            f"Cannot write to the scratch folder {tempfile.gettempdir()}: {error.strerror}. "
            "Make room there, or name another folder in TMPDIR."
        ) from None


def scratch_file(owner: object) -> BinaryIO:
    """A file with no name, which lasts as long as its owner."""
    with scratch_errors():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.raw.close)
    return file


class Spool(Generic[T]):
    """A list that only grows, on disk. Unpickling is safe: no other process can name the file."""

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._offsets = array("q")

    def append(self, item: T) -> None:
        self._file = self._file or scratch_file(self)
        with scratch_errors():
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> T:
        assert self._file
        self._file.seek(self._offsets[index])
        item: T = pickle.load(self._file)
        return item

    def __iter__(self) -> Iterator[T]:
        return (self[index] for index in range(len(self)))
