"""The Write to log, Abort and HTTP request steps."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from pydantic import model_validator

from loadstone.graph import delivery
from loadstone.graph.resources import ResourceKind
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.events import Level
from loadstone.runtime.parameters import fill_url
from loadstone.workflow.step import Outcome, StepRun, WorkflowStep

_MAX_VARIABLE_BYTES = 1 << 20


class WriteToLog(WorkflowStep):
    """Writes a line to the run's log."""

    type, title, folder, icon = "log", "Write to log", "Utility", "log"
    is_instant = True

    message: str = setting("Any text, with variables in it.", "", "text")
    level: Level = setting("A run shows `detail` only if it is asked to.", "info")

    def run(self, run: StepRun) -> None:
        run.log(self.message, self.level)


class Abort(WorkflowStep):
    """Fails the workflow at once, and stops its other branches. No hop out of it is followed."""

    type, title, folder, icon = "abort", "Abort", "Utility", "stop"
    is_instant = True

    message: str = setting("The reason. Default: the last error.", "", "text")

    def run(self, run: StepRun) -> None:
        raise LoadstoneError(self.message or run.variables.get("ERROR") or "Aborted.")


class HttpRequest(WorkflowStep):
    """Makes an HTTP request, and fails unless the answer's status is from 200 to 299."""

    type, title, folder, icon = "http", "HTTP request", "Utility", "world"
    has_effects = True
    fillers = {"url": fill_url}
    writes = ("save_to",)
    resource_kinds = {"url": ResourceKind.URL}

    url: str = setting("The address or, with a connection, its path. Variables in it are escaped.")
    connection: str | None = setting("A web server with its login or token.", None, "http connection")
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"] = setting(
        "Only GET and HEAD follow redirects.", "GET"
    )
    headers: dict[str, str] = setting("Each name, with its value.", {}, rare=True)
    fields: dict[str, str] = setting("Sent as a JSON object, in which variables stay text.", {})
    body: str | None = setting("In place of `fields`, a body to send as it is.", None, "code", rare=True)
    save_to: str | None = setting("A file for the answer, which becomes the result file.", None, "file")
    save_as: str | None = setting("A variable for the answer, which may then have up to 1 MiB.", None, rare=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.fields and self.body) or (self.save_to and self.save_as):
            raise ValueError("give fields or a body, and a file or a variable, but not both")
        return self

    @classmethod
    def variables_set(cls, settings: dict[str, Any]) -> Iterable[str] | None:
        return [str(settings["save_as"])] if settings.get("save_as") else []

    def run(self, run: StepRun) -> Outcome:
        from loadstone.files import http
        from loadstone.workflow import web_calls

        url = http.through(run.context.connection(self.connection), self.url) if self.connection else self.url
        body = json.dumps(self.fields) if self.fields else self.body
        headers = ({"Content-Type": "application/json"} if self.fields else {}) | self.headers
        with web_calls.request(self.method, url, headers, body.encode() if body else None) as (status, chunks):
            run.log(f"The answer was {status}.")
            if self.save_to and (
                location := delivery.free_location(run.stores.location(self.save_to, None), "replace")
            ):
                return Outcome(files=[delivery.deliver(location, chunks, None, run.context)])
            if self.save_as:
                run.variables[self.save_as] = _text_of(chunks)
        return Outcome()


def _text_of(chunks: Iterator[bytes]) -> str:
    content = b""
    for chunk in chunks:
        if len(content := content + chunk) > _MAX_VARIABLE_BYTES:
            raise LoadstoneError("The answer is above 1 MiB. Save it to a file.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LoadstoneError("The answer is not UTF-8 text. Save it to a file.") from None
