"""Files on an SFTP server."""

import base64
import getpass
import hashlib
import io
import logging
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import paramiko

from loadstone.files.servers import TIMEOUT_SECONDS, FileServer, Login, ServerFile
from loadstone.files.source import CHUNK_BYTES, NotPermittedError, SourceFile, printable, unfinished_name
from loadstone.runtime.errors import Fix, LoadstoneError, TransientError
from loadstone.runtime.login_errors import LoginError

# Its thread would print a traceback for each error that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _AnyNamesClient(paramiko.SFTPClient):
    """paramiko fails on a name that is not UTF-8. This keeps such bytes as surrogates, as `os` does."""

    def _adjust_cwd(self, path: str) -> bytes:
        return path.encode(errors="surrogateescape")

    def _request(self, *arguments: Any) -> tuple[int, Any]:
        kind, message = super()._request(*arguments)  # type: ignore[misc]
        message.get_text = lambda: message.get_string().decode(errors="surrogateescape")
        return kind, message


class SftpServer(FileServer):
    def __init__(self, login: Login) -> None:
        login.allow_settings("key", "key_text", "passphrase", "host_key", "known_hosts")
        super().__init__(login)
        # One channel cannot serve two threads at once.
        self._lock = threading.RLock()
        self._ssh = paramiko.SSHClient()
        self._ssh.set_missing_host_key_policy(_PinnedKey(login))
        try:
            with self._errors(""):
                self._sftp = self._log_in()
        except BaseException:
            self._ssh.close()
            raise

    def _log_in(self) -> paramiko.SFTPClient:
        login, user = self.login, self.login.user or getpass.getuser()
        key, password = _credentials(login)
        if "host_key" not in login.settings:
            self._ssh.load_system_host_keys(login.settings.get("known_hosts"))
        use_own_keys = not key and not password
        self._ssh.connect(
            login.host,
            login.port,
            user,
            password=password,
            pkey=key,
            allow_agent=use_own_keys,
            look_for_keys=use_own_keys,
            timeout=TIMEOUT_SECONDS,
        )
        transport = self._ssh.get_transport()
        assert transport
        # paramiko tries the key first, and stops at a password that is only half of the login.
        if key and not transport.is_authenticated():
            transport.auth_publickey(user, key)
        if not transport.is_authenticated():
            raise LoginError(f"{login.address} wants both a key and a password. Give both in the connection.")
        sftp = _AnyNamesClient.from_transport(transport)
        assert sftp
        sftp.sock.settimeout(TIMEOUT_SECONDS)
        return sftp

    def file(self, path: str) -> SourceFile | None:
        with self._errors(path):
            try:
                return self._file(path, self._sftp.stat(path))
            except FileNotFoundError:
                return None

    def entries(self, folder: str) -> Iterator[tuple[str, SourceFile | None]]:
        with self._errors(folder):
            try:
                listing = self._sftp.listdir_attr(folder or ".")
            except FileNotFoundError:
                return
        for entry in listing:
            path = folder + entry.filename
            if stat.S_ISDIR(entry.st_mode or 0):
                yield entry.filename, None
            elif file := self.file(path) if stat.S_ISLNK(entry.st_mode or 0) else self._file(path, entry):
                yield entry.filename, file

    def read(self, path: str) -> Iterator[bytes]:
        with self._errors(path):
            file = self._sftp.open(path)
            size = file.stat().st_size or 0
        try:
            # A chunk's requests are all sent before the first answer; prefetching more would fill memory.
            for start in range(0, size, CHUNK_BYTES):
                with self._errors(path):
                    chunk = b"".join(file.readv([(start, min(CHUNK_BYTES, size - start))]))
                yield chunk
        finally:
            with self._errors(path):
                file.close()

    def is_folder(self, path: str) -> bool:
        with self._errors(path):
            try:
                return stat.S_ISDIR(self._sftp.stat(path or ".").st_mode or 0)
            except FileNotFoundError:
                return False

    def is_link(self, path: str) -> bool:
        with self._errors(path):
            return stat.S_ISLNK(self._sftp.lstat(path).st_mode or 0)

    def delete(self, path: str) -> None:
        with self._errors(path, "delete"), suppress(FileNotFoundError):
            self._sftp.remove(path)

    def delete_folder(self, path: str) -> None:
        with self._errors(path, "delete"):
            if self.is_link(path):
                raise LoadstoneError(f"{self.login.address}{path} is a link. Name the folder that it leads to.")
            for entry in self._sftp.listdir_attr(path):
                (self.delete_folder if stat.S_ISDIR(entry.st_mode or 0) else self.delete)(f"{path}/{entry.filename}")
            self._sftp.rmdir(path)

    def close(self) -> None:
        self._ssh.close()

    def _is_upload_only(self, folder: str) -> bool:
        """A server that forbids renaming says so before it looks for the file."""
        with self._lock, suppress(OSError, EOFError, paramiko.SSHException):
            try:
                self._sftp.rename(unfinished_name(folder), unfinished_name(folder))
            except PermissionError:
                return True
        return False

    def _send(self, path: str, chunks: Iterable[bytes], must_be_new: bool = False) -> int:
        size, last = 0, b""
        with self._errors(path, "write"), self._sftp.open(path, "wx" if must_be_new else "w") as file:
            file.set_pipelined()
            for chunk in filter(None, chunks):
                file.write(last + chunk[:-1])
                size, last = size + len(chunk), chunk[-1:]
            # Only a write that is not pipelined makes paramiko read the answers to the others.
            file.set_pipelined(False)
            file.write(last)
        return size

    def _rename(self, path: str, new: str) -> None:
        with self._errors(new, "write"):
            self._sftp.rename(path, new)

    def _make_one_folder(self, path: str) -> None:
        with self._errors(path, "make the folder"):
            self._sftp.mkdir(path)

    def _file(self, path: str, status: paramiko.SFTPAttributes) -> SourceFile | None:
        is_file = stat.S_ISREG(status.st_mode or 0)
        modified = datetime.fromtimestamp(status.st_mtime, UTC) if status.st_mtime else None
        return ServerFile(self, path, status.st_size or 0, modified) if is_file else None

    @contextmanager
    def _errors(self, path: str, verb: str = "read") -> Iterator[None]:
        address, path = self.login.address, printable(path)
        try:
            with self._lock:
                yield
        except paramiko.BadHostKeyException as error:
            raise _wrong_key(address, error.key) from None
        except paramiko.AuthenticationException:
            raise LoginError(f"{address} refused the login. Check the user, and the password or key.") from None
        except (PermissionError, FileNotFoundError) as error:
            kind = NotPermittedError if isinstance(error, PermissionError) else LoadstoneError
            raise kind(f"Cannot {verb} {error.filename or address + path}: {error.strerror}.") from None
        except (OSError, EOFError, paramiko.SSHException) as error:
            cause = getattr(error, "strerror", None) or str(error) or "the connection ended"
            raise TransientError(f"Cannot {verb} {address}{path}: {cause}. Check the address and the login.") from None


class _PinnedKey(paramiko.MissingHostKeyPolicy):
    def __init__(self, login: Login) -> None:
        self._login = login

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        address, pinned = self._login.address, self._login.settings.get("host_key")
        if not pinned:
            raise LoadstoneError(
                f"The host key of {address} is not known. It shows {_fingerprint(key)}. Ask the server's owner "
                "whether that is right, and then put it in the connection.",
                _trust(key),
            )
        if pinned != _fingerprint(key):
            raise _wrong_key(address, key)


def _credentials(login: Login) -> tuple[paramiko.PKey | None, str | None]:
    """The private key, and the password to send. A password that unlocks the key is never sent to the server."""
    path, text = login.settings.get("key"), login.settings.get("key_text")
    if path and not text:
        text = Path(path).expanduser().read_text(errors="replace")
    if not text:
        return None, login.password
    passphrase, password = login.settings.get("passphrase"), login.password
    key = _private_key(text, None) or (passphrase and _private_key(text, passphrase))
    if not key and not passphrase:
        key, password = _private_key(text, password), None
    if not key:
        raise LoginError("The private key cannot be read. Check that all of it is there, and its passphrase.")
    if path and (certificate := Path(f"{path}-cert.pub").expanduser()).is_file():
        key.load_certificate(str(certificate))
    return key, password


def _private_key(text: str, passphrase: str | None) -> paramiko.PKey | None:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError):
            return kind.from_private_key(io.StringIO(text), passphrase)
    return None


def _wrong_key(address: str, key: paramiko.PKey) -> LoadstoneError:
    return LoadstoneError(
        f"The host key of {address} is not the expected one: it shows {_fingerprint(key)}. No secret was sent. "
        "Ask the server's owner whether its key has changed.",
        _trust(key),
    )


def _trust(key: paramiko.PKey) -> Fix:
    return Fix("host_key", "log in only to a server that has this key", _fingerprint(key), is_connection_setting=True)


def _fingerprint(key: paramiko.PKey) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(key.asbytes()).digest()).decode().rstrip("=")
