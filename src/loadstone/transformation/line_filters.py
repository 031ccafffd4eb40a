"""Leaving lines out of a text file before its reader sees them."""

import codecs
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Annotated, BinaryIO, Literal

from pydantic import Field

from loadstone.files.source import CHUNK_BYTES
from loadstone.formats.batch import Source
from loadstone.formats.options import ReadOptions
from loadstone.formats.readers import format_of
from loadstone.formats.records import MAX_RECORD_BYTES
from loadstone.runtime.chunks import ChunkReader
from loadstone.runtime.documents import Model, setting
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError

_LINE_FORMATS = ("csv", "text", "fixed", "jsonl")


class LineFilter(Model):
    text: str = setting("What to look for in a line.", min_length=1)
    position: Annotated[int, Field(ge=1)] | None = setting(
        "The character at which it starts, from 1. Default: anywhere.", None
    )
    action: Literal["skip", "keep", "stop"] = setting(
        "`skip` leaves the line out, and `stop` the rest too. If there are `keep` filters, a line must match one.",
        "skip",
    )
    ignore_case: bool = setting("Take upper and lower case as equal.", False, rare=True)

    def matches(self, line: str) -> bool:
        line, text = (line.lower(), self.text.lower()) if self.ignore_case else (line, self.text)
        return line.startswith(text, self.position - 1) if self.position else text in line


class FilteredLines:
    """A `Source` without the lines that the filters leave out.

    Where the reader skips blank lines, each such line becomes one, so that a reject's line is the one in the file.
    """

    def __init__(self, source: Source, options: ReadOptions, filters: list[LineFilter]) -> None:
        if (format := format_of(source, options).name) not in _LINE_FORMATS:
            raise UsageError(f"{source.path} is {format}, which has no lines to filter. Use a Filter step.")
        self.path, self.name, self.sheet = source.path, source.name, source.sheet
        self._source, self._options, self._filters = source, options, filters
        self._untested = (options.skip or 0) + (options.header_rows or 1) * (options.header is not False)
        self._untested *= format != "jsonl"

    def seekable(self) -> AbstractContextManager[BinaryIO]:
        return self._source.seekable()

    def chunks(self) -> Iterator[bytes]:
        encoding = self._options.encoding
        # The reader reports a byte that is not in the encoding, with its line.
        encoder, held, size = codecs.getincrementalencoder(encoding)("surrogateescape"), [], 0
        text = io.TextIOWrapper(io.BufferedReader(ChunkReader(self._source.chunks())), encoding, "surrogateescape", "")
        try:
            for line in self._kept(iter(partial(text.readline, MAX_RECORD_BYTES), "")):
                held.append(line)
                if (size := size + len(line)) >= CHUNK_BYTES:
                    yield encoder.encode("".join(held))
                    held, size = [], 0
        except UnicodeError:
            fix = Fix("encoding", "give its encoding", placeholder="ENCODING")
            raise LoadstoneError(f"{self.path} is not in {encoding}.", fix) from None
        if held:
            yield encoder.encode("".join(held))

    def _kept(self, lines: Iterator[str]) -> Iterator[str]:
        needs_match = any(each.action == "keep" for each in self._filters)
        for number, line in enumerate(lines):
            bare = line.rstrip("\r\n")
            actions = {each.action for each in self._filters if each.matches(bare.removeprefix("\ufeff"))}
            if number < self._untested or actions == {"keep"} or not (actions or needs_match):
                yield line
            elif "stop" in actions:
                return
            elif self._options.skip_blank_lines:
                yield line[len(bare) :]
