"""Files on this machine."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from loadstone.files.source import CHUNK_BYTES, ChangedError, SourceFile, Store, folder_of, printable, unfinished_name
from loadstone.files.streams import StreamFile, pipe_chunks
from loadstone.runtime.access import Access
from loadstone.runtime.errors import LoadstoneError


class DiskFile(SourceFile):
    def __init__(self, path: Path, status: os.stat_result, access: Access) -> None:
        self._access = access
        # One file has one address however its folder is reached, or it would load once for each.
        self._real = path.parent.resolve() / path.name
        super().__init__(printable(str(self._real)), status.st_size, _version(status))
        self.location, self.modified = str(path), datetime.fromtimestamp(status.st_mtime, UTC)

    def chunks(self) -> Iterator[bytes]:
        with self.seekable() as file, _errors(self.path):
            while chunk := file.read(CHUNK_BYTES):
                yield chunk
            self._check(file)

    @contextmanager
    def on_disk(self) -> Iterator[str]:
        yield str(self._real)

    @contextmanager
    def seekable(self) -> Iterator[BinaryIO]:
        # It may be a link to somewhere else.
        self._access.check_path(self._real)
        with _errors(self.path):
            file = self._real.open("rb")
        with file:
            self._check(file)
            yield file

    def _check(self, file: BinaryIO) -> None:
        if _version(os.fstat(file.fileno())) != self.version:
            raise ChangedError(self.path)


class Disk(Store):
    """Every path is checked with the run's `Access` before it is touched."""

    def __init__(self, access: Access) -> None:
        self._access = access

    def address(self, path: str) -> str:
        return printable(str(Path(path).parent.resolve() / Path(path).name))

    def file(self, path: str) -> SourceFile | None:
        self._access.check_path(Path(path))
        with _errors(path):
            try:
                status = Path(path).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None
        if stat.S_ISDIR(status.st_mode):
            return None
        if stat.S_ISREG(status.st_mode):
            return DiskFile(Path(path), status, self._access)
        return StreamFile(str(Path(path).absolute()), self._pipe(path))

    def entries(self, folder: str) -> Iterator[tuple[str, SourceFile | None]]:
        self._access.check_path(Path(folder))
        with _errors(folder):
            for path in Path(folder).iterdir() if Path(folder).is_dir() else ():
                if path.is_file():
                    yield path.name, DiskFile(path, path.stat(), self._access)
                elif path.is_dir() and not Path(folder).resolve().is_relative_to(path.resolve()):
                    yield path.name, None

    def names(self, folder: str) -> list[str]:
        self._access.check_path(Path(folder))
        with _errors(folder):
            return [path.name for path in Path(folder).iterdir()]

    def is_folder(self, path: str) -> bool:
        self._access.check_path(Path(path))
        with _errors(path):
            return Path(path).is_dir()

    def is_link(self, path: str) -> bool:
        return Path(path).is_symlink()

    def write(self, path: str, chunks: Iterable[bytes]) -> None:
        unfinished = Path(unfinished_name(path))
        self._access.check_write(unfinished)
        self.delete_stale_parts(folder_of(path))
        with _errors(path, "write"):
            try:
                with unfinished.open("xb") as file:
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
                if Path(path).is_file():
                    shutil.copymode(path, unfinished)
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)
            # The new name must outlast a power cut before a move deletes the old one.
            _sync_folder(unfinished.parent)

    def rename(self, path: str, onto: Store, new: str) -> bool:
        # First, so that a move out of a read-only folder fails before anything is copied.
        self._access.check_write(Path(path).parent)
        if not isinstance(onto, Disk) or self.is_link(path):
            return False
        self._access.check_write(Path(new).parent)
        try:
            Path(path).replace(new)
        except OSError:
            return False
        return True

    def delete(self, path: str) -> None:
        self._access.check_write(Path(path).parent)
        with _errors(path, "delete"):
            Path(path).unlink(missing_ok=True)

    def make_folder(self, path: str) -> None:
        self._access.check_write(Path(path))
        with _errors(path, "make the folder"):
            Path(path).mkdir(parents=True, exist_ok=True)

    def delete_folder(self, path: str) -> None:
        self._access.check_tree(Path(path))
        with _errors(path, "delete"):
            shutil.rmtree(path)

    @staticmethod
    def _pipe(path: str) -> Iterator[bytes]:
        with _errors(path), Path(path).open("rb") as file:
            yield from pipe_chunks(file.fileno())


def _sync_folder(path: Path) -> None:
    # An upload-only folder cannot be opened.
    with suppress(PermissionError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _version(status: os.stat_result) -> str:
    # No program can set the change time, so a rewrite shows even when it keeps the size and the date.
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def differ_only_by_inode(stamp: str, other: str) -> bool:
    """Some file systems number their files afresh at each mount."""
    return stamp.count(":") == 3 and stamp.partition(":")[2] == other.partition(":")[2]


def have_same_size_and_date(stamp: str, other: str) -> bool:
    """As after a change of owner or mode. Only the content can then show whether the file was written."""
    return stamp.count(":") == 3 and stamp.split(":")[1:3] == other.split(":")[1:3]


@contextmanager
def _errors(path: str, verb: str = "read") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LoadstoneError(f"Cannot {verb} {printable(path)}: {error.strerror or error}.") from None
