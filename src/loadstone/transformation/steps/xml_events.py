"""The XML events step."""

from collections.abc import Iterable, Iterator
from typing import Annotated

import pyarrow as pa
from pydantic import Field

from loadstone.files.content import Content
from loadstone.formats.xml_parser import XmlError, XmlParser
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.transformation.context import PREVIEW_ROWS, StepContext
from loadstone.transformation.rows import Origin, Rows
from loadstone.transformation.steps.file_input import FilesInput

_TYPES: dict[str, str | None] = {
    "file": None,
    "number": "bigint",
    "event": None,
    "id": "bigint",
    "parent_id": "bigint",
    "level": "bigint",
    "path": None,
    "name": None,
    "value": None,
}
_Event = tuple[str | None, ...]


class XmlEvents(FilesInput):
    """Streams XML files of any size and shape, with a row for each `event`: `start document`, `start element`,
    `attribute`, `text`, `end element` and `end document`. A row has its `file`, its `number` there, its element's `id`,
    `parent_id`, `level` and `path`, and a `name` and a `value`. For a plain file of records, use File input."""

    type, title, icon = "xml_events", "XML events", "file-in"

    trim: bool = setting("Drop the white space around a text, and leave out a text that has nothing else.", True)
    limit: Annotated[int, Field(ge=1)] | None = setting("Read only this many rows.", None, rare=True)

    def run(self, ctx: StepContext) -> Rows:
        if self.keep_input:
            raise LoadstoneError("XML events cannot keep its incoming rows. Look them up by the column file.")
        table, count = ctx.workspace.text_table(list(_TYPES), self._batches(ctx))
        ctx.is_partial |= ctx.is_preview and count == PREVIEW_ROWS
        ctx.bad_rows.bound(ctx.name, count)
        rows = Rows(table, dict.fromkeys(_TYPES, "VARCHAR"), count, (Origin(0, ctx.name),), count + 1)
        return self.typed(ctx, rows, _TYPES)

    def _batches(self, ctx: StepContext) -> Iterator[list[pa.Array]]:
        most, count = ctx.row_limit(self.limit), 0
        for selected in self.files(ctx) if most != 0 else ():
            ctx.result.files += [selected.result] * self.to_result
            for events in _EventParser(selected.file.path, self.trim).read(Content(selected.file).chunks()):
                ctx.run_context.raise_if_stopped()
                if events := events[: None if most is None else most - count]:
                    numbers = pa.array(range(count + 1, count + len(events) + 1), pa.int64())
                    yield [*(pa.array(each, pa.string()) for each in zip(*events, strict=True)), numbers]
                if (count := count + len(events)) == most:
                    return


class _EventParser(XmlParser):
    def __init__(self, file: str, trims: bool) -> None:
        super().__init__(namespaces=True)
        self._file, self._trims = file, trims
        self._events: list[_Event] = []
        self._texts: list[str] = []
        # The ids of the document and of the open elements.
        self._ids = [0]
        self._elements = self._count = 0

    def read(self, chunks: Iterable[bytes]) -> Iterator[list[_Event]]:
        self._add("start document")
        try:
            for chunk in chunks:
                self.feed(chunk)
                events, self._events = self._events, []
                yield events
            self.feed(b"", is_last=True)
        except XmlError as error:
            raise LoadstoneError(f"{self._file} cannot be read as XML at line {error.line}: {error}. Fix it.") from None
        self._add("end document")
        yield self._events

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self._end_text()
        self._elements += 1
        self._ids.append(self._elements)
        self._add("start element", name)
        for key, value in attributes.items():
            self._add("attribute", key.rpartition(" ")[2], value)

    def end(self, name: str) -> None:
        self._end_text()
        self._add("end element", name)
        self._ids.pop()

    def text(self, text: str) -> None:
        self._texts.append(text)

    def _end_text(self) -> None:
        text, self._texts = "".join(self._texts), []
        if text := text.strip(" \t\r\n") if self._trims else text:
            self._add("text", self.path[len(self._ids) - 2], text)

    def _add(self, event: str, name: str | None = None, value: str | None = None) -> None:
        self._count += 1
        level = len(self._ids) - 1
        parent, path = (str(self._ids[-2]), "/" + "/".join(self.path[:level])) if level else (None, None)
        place = str(self._ids[-1]), parent, str(level), path
        self._events.append((self._file, str(self._count), event, *place, name, value or None))
