"""Files on an FTP server, plain or with explicit TLS."""

import ftplib
import io
import re
import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from loadstone.files.servers import TIMEOUT_SECONDS, FileServer, Login, ServerFile
from loadstone.files.source import CHUNK_BYTES, NotPermittedError, SourceFile, folder_of, printable
from loadstone.runtime.chunks import ChunkReader
from loadstone.runtime.errors import Fix, LoadstoneError, TransientError
from loadstone.runtime.login_errors import LoginError

# One character for each byte, so that ftplib passes on names in any encoding.
_WIRE_ENCODING = "latin-1"
# vsftpd reports a folder that it may not read as a success.
_VSFTPD_REFUSAL = "226 Transfer done (but failed to open directory)."


class _SessionReusingTls(ftplib.FTP_TLS):
    """Common servers refuse a data connection that does not resume the control connection's TLS session."""

    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        return self.context.wrap_socket(plain, server_hostname=self.host, session=self.sock.session), size


class FtpServer(FileServer):
    """Uses only commands that every server has: many lack MLSD."""

    def __init__(self, login: Login) -> None:
        login.allow_settings("ca_file")
        super().__init__(login)
        self._idle: list[ftplib.FTP] = []
        with self._connection(""):
            pass

    def file(self, path: str) -> SourceFile | None:
        with self._connection(path) as ftp:
            try:
                ftp.voidcmd("TYPE I")
                size = ftp.size(_wire(path))
            except ftplib.error_perm:
                return None
            modified = None
            with suppress(ftplib.error_perm, ValueError):
                modified = datetime.strptime(ftp.voidcmd(f"MDTM {_wire(path)}")[4:18], "%Y%m%d%H%M%S").replace(
                    tzinfo=UTC
                )
        return ServerFile(self, path, size or 0, modified)

    def entries(self, folder: str) -> Iterator[tuple[str, SourceFile | None]]:
        for name in self.names(folder):
            yield name, self.file(folder + name)

    def names(self, folder: str) -> list[str]:
        with self._connection(folder) as ftp:
            home = ftp.pwd()
            try:
                ftp.cwd(_wire(folder or "."))
            except ftplib.error_perm as error:
                refusal = error
            else:
                names = _listing(ftp)
                ftp.cwd(home)
                return [name for name in names if name not in (".", "..")]
        # The reply is 550 both for a folder that is missing and for one that is closed. Its parent tells them apart.
        path = folder.rstrip("/")
        name = path.removeprefix(folder_of(path))
        if name and (name not in self.names(folder_of(path)) or self.file(path)):
            return []
        raise self._refused(folder, refusal)

    def read(self, path: str) -> Iterator[bytes]:
        with self._connection(path) as ftp:
            yield from _received(ftp, f"RETR {_wire(path)}")

    def is_folder(self, path: str) -> bool:
        with self._connection(path) as ftp:
            home = ftp.pwd()
            try:
                ftp.cwd(_wire(path or "."))
            except ftplib.error_perm:
                return False
            ftp.cwd(home)
        return True

    def delete(self, path: str) -> None:
        if self.file(path):
            with self._connection(path) as ftp:
                ftp.delete(_wire(path))

    def delete_folder(self, path: str) -> None:
        for name in self.names(f"{path}/"):
            # Tried as a file first: that takes away a link to a folder, and leaves what it leads to.
            with self._connection(path) as ftp, suppress(ftplib.error_perm):
                ftp.delete(_wire(f"{path}/{name}"))
                continue
            self.delete_folder(f"{path}/{name}")
        with self._connection(path) as ftp:
            ftp.rmd(_wire(path))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _is_upload_only(self, folder: str) -> bool:
        try:
            with self._connection(folder) as ftp:
                home = ftp.pwd()
                ftp.cwd(_wire(folder or "."))
                _listing(ftp, strict=False)
                ftp.cwd(home)
        except NotPermittedError:
            return True
        return False

    def _send(self, path: str, chunks: Iterable[bytes], must_be_new: bool = False) -> int:
        sizes: list[int] = []
        with self._connection(path) as ftp:
            stream = io.BufferedReader(ChunkReader(iter(chunks)))
            ftp.storbinary(f"STOR {_wire(path)}", stream, CHUNK_BYTES, lambda chunk: sizes.append(len(chunk)))
        return sum(sizes)

    def _rename(self, path: str, new: str) -> None:
        with self._connection(new) as ftp:
            ftp.rename(_wire(path), _wire(new))

    def _make_one_folder(self, path: str) -> None:
        with self._connection(path) as ftp:
            ftp.mkd(_wire(path))

    @contextmanager
    def _connection(self, path: str) -> Iterator[ftplib.FTP]:
        """One that nothing else is using. It is kept only if its work ends cleanly."""
        address = self.login.address
        try:
            ftp = self._still_open() or self._connect()
            try:
                yield ftp
            except BaseException:
                ftp.close()
                raise
            self._idle.append(ftp)
        except ssl.SSLCertVerificationError as error:
            raise LoadstoneError(
                f"The certificate of {address} is not trusted: {error.verify_message}.",
                Fix("connection", "trust a private authority", placeholder="'ftps://?ca_file=FILE'"),
            ) from None
        except (ftplib.error_perm, ValueError) as error:
            raise self._refused(path, error) from None
        except ftplib.all_errors as error:
            cause = str(error) or "the connection ended"
            raise TransientError(
                f"Cannot reach {address}{printable(path)}: {cause}. Check the address and the network."
            ) from None

    def _refused(self, path: str, reply: Exception) -> NotPermittedError:
        words = str(reply).encode(_WIRE_ENCODING, "replace").decode(errors="replace").rstrip(".")
        return NotPermittedError(
            f"{self.login.address} refused {printable(path) or '.'}: {words}. Check the login's rights."
        )

    def _still_open(self) -> ftplib.FTP | None:
        with suppress(IndexError, *ftplib.all_errors):
            ftp = self._idle.pop()
            ftp.voidcmd("NOOP")
            return ftp
        return None

    def _connect(self) -> ftplib.FTP:
        login = self.login
        ftp = ftplib.FTP(encoding=_WIRE_ENCODING)
        if login.scheme == "ftps":
            context = ssl.create_default_context(cafile=login.settings.get("ca_file"))
            ftp = _SessionReusingTls(context=context, encoding=_WIRE_ENCODING)
        ftp.connect(login.host, login.port, TIMEOUT_SECONDS)
        try:
            ftp.login(_wire(login.user or ""), _wire(login.password or ""))
        except ftplib.error_perm as error:
            ftp.close()
            raise LoginError(f"{login.address} refused the login ({error}). Check the user and password.") from None
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()
        # Windows servers use their code page for names until they are asked for UTF-8.
        with suppress(ftplib.error_perm):
            ftp.sendcmd("OPTS UTF8 ON")
        return ftp


def _wire(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(_WIRE_ENCODING)


def _listing(ftp: ftplib.FTP, strict: bool = True) -> list[str]:
    """The names in the current folder. Raises error_perm if the server will not give them."""
    try:
        listing = b"".join(_received(ftp, "NLST", strict))
    except (ftplib.error_perm, ftplib.error_temp):
        # Some servers answer NLST in an empty folder with an error, but answer LIST with no entries.
        lines = b"".join(_received(ftp, "LIST", strict)).splitlines()
        if any(line.split()[-1:] not in ([], [b"."], [b".."]) and not line.startswith(b"total ") for line in lines):
            raise
        return []
    return re.findall(r"[^\r\n]+", listing.decode(errors="surrogateescape"))


def _received(ftp: ftplib.FTP, command: str, strict: bool = True) -> Iterator[bytes]:
    ftp.voidcmd("TYPE I")
    with ftp.transfercmd(command) as data, data.makefile("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk
        # With nothing to send, a server may close without ending TLS. Its reply tells whether all was sent.
        with suppress(OSError):
            if isinstance(data, ssl.SSLSocket):
                data.unwrap()
    reply = ftp.voidresp()
    if strict and reply == _VSFTPD_REFUSAL:
        raise ftplib.error_perm(reply)
