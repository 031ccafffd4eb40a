"""Objects in Azure Blob Storage and Google Cloud Storage, through obstore."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import chain
from typing import Any

import obstore
from obstore import exceptions

from loadstone.files.ranges import RangedFile
from loadstone.files.source import CHUNK_BYTES, ChangedError, NotPermittedError, SourceFile, Store
from loadstone.runtime.chunks import ChunkReader
from loadstone.runtime.errors import Fix, LoadstoneError, TransientError, UsageError
from loadstone.runtime.login_errors import LoginError

_RANGE_BYTES = 8 << 20
_PART_BYTES = 16 << 20
_RETRIES = {
    "max_retries": 3,
    "backoff": {"init_backoff": timedelta(seconds=0.2), "max_backoff": timedelta(seconds=5), "base": 2},
    "retry_timeout": timedelta(minutes=10),
}
_TIMEOUTS = {"connect_timeout": timedelta(seconds=10), "timeout": timedelta(minutes=3)}


class CloudBucket(Store):
    """One container or bucket. A folder exists while it holds an object, and an object appears only when whole."""

    needs_folders = False

    def __init__(self, root: str, kind: Callable[..., Any], config: dict[str, Any], allows_http: bool) -> None:
        self._root = root
        with self.errors(""):
            options = _TIMEOUTS | {"allow_http": allows_http}
            self.client = kind(root.partition("://")[2], config=config, client_options=options, retry_config=_RETRIES)

    def address(self, path: str) -> str:
        return f"{self._root}/{path}"

    def file(self, path: str) -> SourceFile | None:
        if not path or path.endswith("/"):
            return None
        with self.errors(path):
            try:
                return CloudObject(self, obstore.head(self.client, path))
            except FileNotFoundError:
                return None

    def entries(self, folder: str) -> Iterator[tuple[str, SourceFile | None]]:
        with self.errors(folder):
            listing = obstore.list_with_delimiter(self.client, folder)
        yield from self._files(listing["objects"], folder)
        yield from ((prefix[len(folder) :], None) for prefix in listing["common_prefixes"])

    def below(self, folder: str) -> Iterator[tuple[str, SourceFile]]:
        with self.errors(folder):
            yield from self._files(chain.from_iterable(obstore.list(self.client, folder, chunk_size=1000)), folder)

    def _files(self, listed: Iterable[Any], folder: str) -> Iterator[tuple[str, SourceFile]]:
        for each in listed:
            # A folder's placeholder is listed as an empty object, without the slash that ends its name.
            if each["size"] or self.file(each["path"]):
                yield each["path"][len(folder) :], CloudObject(self, each)

    def is_folder(self, path: str) -> bool:
        with self.errors(path):
            return not path or bool(next(obstore.list(self.client, path, chunk_size=1), None))

    def write(self, path: str, chunks: Iterable[bytes]) -> None:
        self._upload(path, chunks, must_be_new=False)

    def write_new(self, path: str, chunks: Iterable[bytes]) -> None:
        self._upload(path, chunks, must_be_new=True)

    def _upload(self, path: str, chunks: Iterable[bytes], must_be_new: bool) -> None:
        stream = io.BufferedReader(ChunkReader(iter(chunks)))
        first, failures = stream.read(_PART_BYTES), list[BaseException]()
        replace = Fix("if_exists", "overwrite it", "replace")

        def parts() -> Iterator[bytes]:
            # obstore would wrap a failure of the source as one of its own.
            try:
                yield first
                yield from iter(lambda: stream.read(_PART_BYTES), b"")
            except Exception as error:
                failures.append(error)
                raise

        with self.errors(path):
            try:
                if len(first) < _PART_BYTES:
                    mode: Any = "create" if must_be_new else "overwrite"
                    obstore.put(self.client, path, first, mode=mode, use_multipart=False)
                elif must_be_new:
                    # obstore cannot make an upload in parts conditional.
                    raise LoadstoneError(f"The login may not see whether {self.address(path)} exists.", replace)
                else:
                    obstore.put(self.client, path, parts(), chunk_size=_PART_BYTES, max_concurrency=4)
            except exceptions.AlreadyExistsError:
                raise LoadstoneError(f"{self.address(path)} is there already.", replace) from None
            except Exception:
                if not failures:
                    raise
        if failures:
            raise failures[0]

    def delete(self, path: str) -> None:
        if self.file(path):
            with self.errors(path):
                obstore.delete(self.client, path)

    def make_folder(self, path: str) -> None:
        """There is nothing to make."""

    def delete_folder(self, path: str) -> None:
        for _, file in list(self.below(f"{path}/")):
            self.delete(file.location)

    @contextmanager
    def errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError, ValueError) as error:
            raise _explained(error, self.address(path), self._root) from None


class CloudObject(RangedFile):
    def __init__(self, bucket: CloudBucket, facts: Any) -> None:
        # Azure quotes an ETag in a header, and not in a listing.
        etag = facts["e_tag"] and '"' + facts["e_tag"].strip('"') + '"'
        super().__init__(bucket.address(facts["path"]), facts["size"], etag)
        self._bucket, self.location, self.modified = bucket, facts["path"], facts["last_modified"]

    def read(self, position: int, end: int) -> Iterator[bytes]:
        for start in range(position, end, _RANGE_BYTES):
            options: Any = {"range": (start, min(end, start + _RANGE_BYTES)), "if_match": self.version}
            with self._bucket.errors(self.location):
                try:
                    data = memoryview(obstore.get(self._bucket.client, self.location, options=options).bytes())
                except (exceptions.PreconditionError, FileNotFoundError):
                    raise ChangedError(self.path) from None
            yield from (bytes(data[at : at + CHUNK_BYTES]) for at in range(0, len(data), CHUNK_BYTES))


def _explained(error: Exception, address: str, root: str) -> LoadstoneError:
    """obstore's own text is never shown, since it holds the request's URL, and so a SAS token."""
    text = str(error)
    status = int(found[1]) if (found := re.search(r"status(?: code)?: (\d{3})\b", text)) else 0
    code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", text)) else str(status or "no access")
    if code in ("ContainerNotFound", "NoSuchBucket") or isinstance(error, FileNotFoundError):
        return LoadstoneError(f"There is no {root}. Check its name and the connection.")
    if isinstance(error, exceptions.UnauthenticatedError) or status == 401 or code == "AuthenticationFailed":
        return LoginError(f"The login for {address} was refused ({code}). Check the key or token, and its expiry.")
    if isinstance(error, exceptions.PermissionDeniedError) or status == 403:
        return NotPermittedError(f"Access to {address} was refused ({code}). Check the key or token, and its rights.")
    if isinstance(error, exceptions.InvalidPathError | ValueError):
        return UsageError(f"{address} is not a valid path, or holds an object whose name has an empty part or a `..`.")
    if status >= 500 or status in (408, 429):
        return TransientError(f"The store keeps failing for {address} ({code}). Try again later.")
    if status:
        return LoadstoneError(f"The store refused {address} ({code}). Check the path and the connection.")
    if "Error performing" in text:
        return TransientError(f"Cannot reach {address}. Check the connection's account or endpoint, and the network.")
    return LoadstoneError(f"Cannot use {address}. Check that the connection's key is complete.")
