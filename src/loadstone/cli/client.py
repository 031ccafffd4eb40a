"""Calling a running server's API."""

import json
import os
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote, urlencode

from loadstone.runtime.errors import Fix, LoadstoneError, TransientError, UsageError

_TIMEOUT_SECONDS = 60


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The token would go along to wherever it led."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


class Client:
    def __init__(self, server: str, project: str | None = None) -> None:
        self.server, self.project = server.rstrip("/"), project
        self.timeout = _TIMEOUT_SECONDS
        self._token = os.environ.get("LOADSTONE_TOKEN", "").strip()
        if not self._token:
            raise UsageError(
                "Set LOADSTONE_TOKEN to an API token. To make one, click your name in the console, "
                "or run `loadstone user token NAME` on the server."
            )
        if not self.server.startswith(("http://", "https://")):
            raise UsageError(f"{server} is not a server's address. Write http://HOST:PORT.")

    def get(self, *path: str, **query: Any) -> Any:
        return self._call("GET", path, {key: value for key, value in query.items() if value is not None}, None)

    def post(self, *path: str, **body: Any) -> Any:
        return self.send("POST", *path, **body)

    def send(self, method: str, *path: str, **body: Any) -> Any:
        return self._call(method, path, {}, json.dumps(body).encode())

    def _call(self, method: str, path: tuple[str, ...], query: dict[str, Any], body: bytes | None) -> Any:
        url = f"{self.server}/api/{'/'.join(quote(part, safe='') for part in path)}?{urlencode(query)}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        if self.project:
            headers["Loadstone-Project"] = quote(self.project)
        try:
            request = urllib.request.Request(url, body, headers, method=method)
            with urllib.request.build_opener(_NoRedirects).open(request, timeout=self.timeout) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as refusal:
            failure = json.load(refusal) if refusal.headers.get_content_type() == "application/json" else {}
            message = failure.get("error", f"{self.server} answered {refusal.code}.")
            fixes = (Fix(**fix) for fix in failure.get("fixes", ()))
            raise (TransientError if refusal.code > 500 else LoadstoneError)(message, *fixes) from None
        except OSError as error:
            cause = getattr(error, "reason", error)
            raise TransientError(
                f"Cannot reach {self.server}: {cause}. Check that it runs, or name it with --server."
            ) from None
        except ValueError:
            raise LoadstoneError(
                f"{self.server} did not answer as Loadstone does. Check --server and the token."
            ) from None
