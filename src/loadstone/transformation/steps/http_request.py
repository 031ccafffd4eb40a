"""The step that calls a web service for each row."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Annotated, Literal, Self, get_args
from urllib.parse import quote, urlencode

from pydantic import Field, model_validator

from loadstone.files import http
from loadstone.graph.resources import ResourceKind
from loadstone.runtime.documents import Seconds, setting
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError
from loadstone.runtime.parameters import fill_url
from loadstone.runtime.wording import counted
from loadstone.transformation.computing import Assignment
from loadstone.transformation.context import StepContext
from loadstone.transformation.paging import Paging, with_query
from loadstone.transformation.row_by_row import RowResult, result_column, with_results
from loadstone.transformation.row_step import FallibleStep
from loadstone.transformation.rows import Rows
from loadstone.transformation.table_reading import texts_of
from loadstone.transformation.web_requests import Request, RequestSender, Response

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"]
Row = dict[str, str | None]

_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_PREVIEW_REQUESTS = 20


class HttpRequest(FallibleStep):
    """Calls a web service for each row, or once if no hop comes in, and adds the answer. A row whose request fails is
    a bad row. With paging, a row goes on once for each page. A dry run and a preview send only requests that read."""

    type, title, folder, icon = "http", "HTTP request", "Input", "world"
    takes_rows = "may"
    fillers = {"url": fill_url}
    resource_kinds = {"url": ResourceKind.URL}

    url: str | None = setting(
        "The address or, with a connection, its path. {name} stands for that column's value.", None
    )
    url_column: str | None = setting(
        "In place of `url`, the column that has the whole address.", None, "column", rare=True
    )
    connection: str | None = setting("A web server with its login or token.", None, "http connection")
    method: Method = setting("Only GET and HEAD follow redirects.", "GET")
    method_column: str | None = setting(
        "In place of `method`, the column that has the method.", None, "column", rare=True
    )
    query: dict[str, str] = setting("Each query parameter, with the column that has its value.", {}, "column values")
    headers: dict[str, str] = setting("Each header, with its value.", {}, rare=True)
    header_columns: dict[str, str] = setting(
        "Each header, with the column that has its value.", {}, "column values", rare=True
    )
    body_column: str | None = setting("The column that has the body to send.", None, "column")
    form: dict[str, str] = setting(
        "In place of a body, each field of a form, with the column that has its value.", {}, "column values", rare=True
    )
    body_as: str | None = setting("The new column for the answer's text.", "response")
    status_as: str | None = setting("A new column for the status. With it, no status fails a row.", None)
    time_as: str | None = setting("A new column for the milliseconds that the answer took.", None, rare=True)
    headers_as: str | None = setting("A new column for the answer's headers, as JSON.", None, rare=True)
    paging: Paging | None = setting("Read every page of the answer.", None, rare=True)
    retries: Annotated[int, Field(ge=0, le=20)] = setting(
        "Further tries after a 429 or 503, and for a request that is safe to repeat, after any server error.",
        2,
        rare=True,
    )
    retry_wait: Seconds = setting("The first wait, which then doubles. A longer Retry-After is obeyed.", 1, rare=True)
    per_second: Annotated[float, Field(gt=0)] | None = setting("The most requests in a second.", None, rare=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.url) == bool(self.url_column):
            raise ValueError("give either an address or the column that has it")
        if self.body_column and self.form:
            raise ValueError("give either a body or a form")
        return self

    def run(self, ctx: StepContext) -> Rows:
        rows = ctx.rows_or_one()
        added = [(self.body_as, None), (self.status_as, "bigint"), (self.time_as, "bigint"), (self.headers_as, None)]
        assignments = [
            Assignment(name, result_column(at), type, is_new=True) for at, (name, type) in enumerate(added) if name
        ]
        return with_results(ctx, self, rows, len(added), self._results(ctx, rows), lambda: assignments)

    def _results(self, ctx: StepContext, rows: Rows) -> Iterator[list[RowResult]]:
        in_url = [name for name in rows.columns if f"{{{name}}}" in (self.url or "")]
        named = [self.url_column, self.method_column, self.body_column, *in_url]
        read = [*filter(None, named), *self.query.values(), *self.header_columns.values(), *self.form.values()]
        most = {"plan": 0, "preview": _PREVIEW_REQUESTS}.get(ctx.mode)
        ctx.is_partial |= ctx.mode == "preview" and rows.count > _PREVIEW_REQUESTS
        sender, unsent = RequestSender(ctx.run_context, self.retries, self.retry_wait, self.per_second), 0
        for number, *values in texts_of(ctx, rows, read, most):
            try:
                request = self._request(ctx, dict(zip(read, values, strict=True)), in_url)
                if ctx.mode != "run" and request.method not in _READING_METHODS:
                    unsent += 1
                    yield [[number, None, None, None, None, None]]
                    continue
                pages = self._pages(sender, request, most)
                first = next(pages, None)
            except LoadstoneError as error:
                ctx.run_context.raise_if_stopped()
                # One row's failure must not be followed by thousands of requests that are bound to fail too.
                if not ctx.has_error_hop and ctx.bad_rows.allows_none:
                    raise error.within("{}, line {}".format(*rows.place(int(number or 0)))) from None
                yield [[number, error.message.rstrip("."), None, None, None, None]]
                continue
            # A later page that fails ends the step, since the earlier ones have gone on.
            for response in chain([first] if first else [], pages):
                yield [
                    [
                        number,
                        None,
                        response.body,
                        str(response.status),
                        str(response.milliseconds),
                        response.headers_as_json,
                    ]
                ]
        if unsent:
            ctx.log(f"{counted(unsent, 'request')} that could change something went unsent.", "warning")

    def _request(self, ctx: StepContext, row: Row, in_url: list[str]) -> Request:
        url = (row[self.url_column] if self.url_column else self.url) or ""
        for name in in_url:
            if row[name] in (None, "", ".", ".."):
                raise LoadstoneError(f"{name} has no value that can be used in an address.")
            url = url.replace(f"{{{name}}}", quote(row[name] or "", safe=""))
        url = http.through(ctx.run_context.connection(self.connection), url) if self.connection else url
        method = (row[self.method_column] or "").upper() if self.method_column else self.method
        if method not in get_args(Method):
            raise UsageError(f"{method or 'NULL'} is not an HTTP method.")
        body = urlencode(_values(self.form, row)) if self.form else row[self.body_column] if self.body_column else None
        content_type = "application/x-www-form-urlencoded" if self.form else "application/json"
        pairs = [*[("Content-Type", content_type)] * (body is not None), *self.headers.items()]
        headers = {name.title(): value for name, value in [*pairs, *_values(self.header_columns, row).items()]}
        return Request(method, with_query(url, _values(self.query, row)), headers, body)

    def _pages(self, sender: RequestSender, request: Request, most: int | None) -> Iterator[Response]:
        paging, seen = self.paging, {request.url}
        while True:
            response = sender.send(request)
            if not (is_success := 200 <= response.status < 300) and (not self.status_as or len(seen) > 1):
                raise LoadstoneError(f"{http.server_of(request.url)} answered {response.status} {response.reason}.")
            if paging and is_success and paging.is_past_the_end(response):
                return
            yield response
            if (
                not paging
                or not is_success
                or len(seen) == most
                or not (url := paging.url_after(request.url, response))
            ):
                return
            if url in seen:
                raise LoadstoneError(f"{http.server_of(url)} names a page that has been read already as the next one.")
            if len(seen) == paging.most_pages:
                raise LoadstoneError(
                    f"The answer has more than {counted(len(seen), 'page')}.", Fix("most_pages", "read more", None, "N")
                )
            request = replace(request, url=url)
            seen.add(url)


def _values(columns: dict[str, str], row: Row) -> dict[str, str]:
    """A NULL leaves its parameter, header or field out."""
    return {name: value for name, column in columns.items() if (value := row[column]) is not None}
