"""HTTP requests, for downloads, the HTTP request step and webhooks."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from urllib.parse import SplitResult, unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from loadstone.runtime.access import PROXIED_CONNECT
from loadstone.runtime.errors import LoadstoneError, TransientError, UsageError
from loadstone.runtime.login_errors import LoginError

_TIMEOUT = urllib3.Timeout(connect=15, read=120)
_MAX_REDIRECTS = 5
_PORTS = {"https": 443, "http": 80}
# These hold no secret, and so may follow a redirect to another server.
_PUBLIC_HEADERS = ("User-Agent", "Accept-Encoding")


@contextmanager
def request(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
) -> Iterator[urllib3.BaseHTTPResponse]:
    """The response, whatever its status, with its body still to be read.

    A login in the URL becomes a header. Only GET and HEAD follow redirects, since a change must not be repeated. No
    message shows the path, which may be a secret.
    """
    server = server_of(url)
    try:
        parts = urlsplit(url)
        headers = _login(parts) | {"User-Agent": "Loadstone"} | dict(headers)
        with ExitStack() as pools:
            for _ in range(_MAX_REDIRECTS + 1):
                response = pools.enter_context(_pool(parts)).urlopen(
                    method,
                    parts._replace(netloc=server).geturl(),
                    body=body,
                    headers=headers,
                    redirect=False,
                    preload_content=False,
                )
                pools.callback(response.close)
                if method not in ("GET", "HEAD") or not (location := response.get_redirect_location()):
                    yield response
                    return
                target = urlsplit(urljoin(parts.geturl(), location))
                if target.scheme not in ("https", parts.scheme):
                    raise LoadstoneError(f"{server} redirects to an address with no TLS, which is not followed.")
                if origin(target) != origin(parts):
                    headers = {name: text for name, text in headers.items() if name in _PUBLIC_HEADERS}
                parts, server = target, server_of(target.geturl())
        raise LoadstoneError(f"{server} redirects more than {_MAX_REDIRECTS} times. Check the address and the login.")
    except urllib3.exceptions.HTTPError as error:
        raise _failure(server, error) from None
    except ValueError:
        raise UsageError(
            "The request's address or a header is not valid. A header is one line of Latin text."
        ) from None


def check_status(url: str, response: urllib3.BaseHTTPResponse) -> None:
    status = response.status
    if not 200 <= status < 300:
        is_transient = status >= 500 or status in (408, 429)
        kind = TransientError if is_transient else LoginError if status == 401 else LoadstoneError
        what = "the login or token" if status in (401, 403) else "the address and the request"
        raise kind(f"{server_of(url)} answered {status} {response.reason}. Check {what}.")


def server_of(url: str) -> str:
    """The host and the port, as they are written."""
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise UsageError("The address must start with https:// or http://, and name a host.")


def origin(parts: SplitResult) -> tuple[str, str | None, int]:
    return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]


def _pool(parts: SplitResult) -> urllib3.PoolManager:
    """Through the proxy in HTTPS_PROXY or HTTP_PROXY, unless NO_PROXY names the host."""
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return urllib3.PoolManager(timeout=_TIMEOUT, retries=False)
    sys.audit(PROXIED_CONNECT, *origin(parts)[1:])
    address = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    login = {f"Proxy-{name}": text for name, text in _login(address).items()}
    url = f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
    return urllib3.ProxyManager(url, proxy_headers=login, timeout=_TIMEOUT, retries=False)


def _login(parts: SplitResult) -> dict[str, str]:
    password = unquote(parts.password or "")
    if parts.username:
        basic = urllib3.make_headers(basic_auth=f"{unquote(parts.username)}:{password}", basic_auth_encoding="utf-8")
        return {"Authorization": basic["authorization"]}
    return {"Authorization": f"Bearer {password}"} if password else {}


def _failure(server: str, error: urllib3.exceptions.HTTPError) -> LoadstoneError:
    cause = error.args[0] if error.args else None
    if untrusted := getattr(cause, "verify_message", None):
        return LoadstoneError(
            f"The certificate of {server} is not trusted: {untrusted}. Name a private authority in SSL_CERT_FILE."
        )
    if isinstance(error, urllib3.exceptions.ProxyError):
        return TransientError(f"The proxy did not connect to {server}. Check HTTPS_PROXY and NO_PROXY.")
    if isinstance(error, urllib3.exceptions.ProtocolError):
        words = "the connection ended before the whole answer had come"
    else:
        words = getattr(error.__cause__, "strerror", None) or type(error).__name__.removesuffix("Error")
    return TransientError(f"The request to {server} failed: {words}. Check the address and the network.")


def through(connection: str, path: str) -> str:
    """The address of a path on the connection's server, which alone may be sent its login."""
    if "://" in path:
        raise UsageError("With a connection, give only the path, starting with /.")
    parts = urlsplit(connection)
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/{path.lstrip('/')}"
