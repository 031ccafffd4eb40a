"""Files on an FTP server, plain or with explicit TLS."""

import ftplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loadstone.files.servers import TIMEOUT_SECONDS, FileServer, Login, ServerFile
from loadstone.files.source import CHUNK_BYTES, SourceFile
from loadstone.runtime.errors import LoadstoneError, PassingError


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
        self.login = login
        self._idle: list[ftplib.FTP] = []

    def file(self, path: str) -> SourceFile | None:
        with self._connection(path) as ftp:
            try:
                ftp.voidcmd("TYPE I")
                size = ftp.size(path)
            except ftplib.error_perm:
                return None
            modified = None
            with suppress(ftplib.error_perm):
                modified = ftp.voidcmd(f"MDTM {path}")
        return ServerFile(self, path, size or 0, modified)

    def entries(self, folder: str) -> Iterator[tuple[str, SourceFile | None]]:
        with self._connection(folder) as ftp:
            home = ftp.pwd()
            try:
                ftp.cwd(folder or ".")
            except ftplib.error_perm:
                return
            names = []
            # Some servers answer an empty folder with an error.
            with suppress(ftplib.error_perm):
                names = ftp.nlst()
            ftp.cwd(home)
        for name in names:
            yield name, self.file(folder + name)

    def read(self, path: str) -> Iterator[bytes]:
        with self._connection(path) as ftp:
            ftp.voidcmd("TYPE I")
            with ftp.transfercmd(f"RETR {path}") as data, data.makefile("rb") as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    yield chunk
                if isinstance(data, ssl.SSLSocket):
                    data.unwrap()
            ftp.voidresp()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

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
                f"The certificate of {address} is not trusted: {error.verify_message}. "
                "For a private authority, pass --source-connection 'ftps://?ca_file=FILE'."
            ) from None
        except (ftplib.error_perm, ValueError) as error:
            raise LoadstoneError(f"{address} refused {path}: {error}") from None
        except ftplib.all_errors as error:
            cause = str(error) or "the connection ended"
            raise PassingError(f"Cannot read {address}{path}: {cause}. Check the address and the network.") from None

    def _still_open(self) -> ftplib.FTP | None:
        with suppress(IndexError, *ftplib.all_errors):
            ftp = self._idle.pop()
            ftp.voidcmd("NOOP")
            return ftp
        return None

    def _connect(self) -> ftplib.FTP:
        login = self.login
        ftp = ftplib.FTP()
        if login.scheme == "ftps":
            ftp = _SessionReusingTls(context=ssl.create_default_context(cafile=login.settings.get("ca_file")))
        ftp.connect(login.host, login.port, TIMEOUT_SECONDS)
        try:
            ftp.login(login.user or "", login.password or "")
        except ftplib.error_perm as error:
            ftp.close()
            raise LoadstoneError(f"{login.address} refused the login ({error}). Check the user and password.") from None
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()
        return ftp
