"""Logging in to a mail server."""

import smtplib
import ssl
from urllib.parse import unquote, urlsplit

from loadstone.runtime.errors import LoadstoneError

# TLS from the first byte. On any other port it starts with STARTTLS.
_TLS_PORT = 465
_TIMEOUT_SECONDS = 15


def check_login(connection: str) -> str:
    url = urlsplit(connection)
    is_secure, host = url.scheme == "smtps", url.hostname or ""
    port, trust = url.port or (587 if is_secure else 25), ssl.create_default_context()
    try:
        if is_secure and port == _TLS_PORT:
            server: smtplib.SMTP = smtplib.SMTP_SSL(host, port, timeout=_TIMEOUT_SECONDS, context=trust)
        else:
            server = smtplib.SMTP(host, port, timeout=_TIMEOUT_SECONDS)
        with server:
            if is_secure and port != _TLS_PORT:
                server.starttls(context=trust)
            if url.username:
                server.login(unquote(url.username), unquote(url.password or ""))
    except smtplib.SMTPAuthenticationError:
        raise LoadstoneError(f"{host} refused the login. Check the user and password.") from None
    except (OSError, UnicodeError) as error:
        cause = "the password is not ASCII" if isinstance(error, UnicodeError) else error
        raise LoadstoneError(f"Cannot use the mail server {host}:{port}: {cause}. Check its address and TLS.") from None
    return "Logged in." if url.username else "The server answers."
