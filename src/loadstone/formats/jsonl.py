"""Reading JSON Lines: one object on each line, whose keys are the columns."""

import re
from collections.abc import Iterator

from loadstone.formats import json_objects, records
from loadstone.formats.batch import Batch, Hints, Layout, PassedOver, Source
from loadstone.formats.encoding import as_utf8
from loadstone.formats.json_objects import LINES, Flattener, ObjectTable
from loadstone.formats.options import ReadOptions
from loadstone.formats.records import Block
from loadstone.formats.registry import ARRAY_START
from loadstone.formats.row_window import without
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.threads import ahead

_NO_RECORD = re.compile(rb"\s*(?:(//)|```\w*\s*$)")


class JsonLinesReader:
    reread = staticmethod(json_objects.reread)

    def __init__(self, source: Source, options: ReadOptions, hints: Hints) -> None:
        def blocks() -> Iterator[Block]:
            return records.blocks(as_utf8(source.chunks(), options.encoding, source.path), LINES, 1, source.path)

        if re.match(ARRAY_START, next(source.chunks(), b"")):
            raise LoadstoneError(
                f"{source.path} starts a JSON array, and JSON Lines has one whole object on each line.",
                Fix("format", "read it as a JSON document", "json"),
            )
        flattener = Flattener(hints.names, options.flatten)
        # Reading, hashing and cutting take about half as long as the rest, so they get a thread.
        self._table = ObjectTable(lambda: ahead(blocks()), flattener, options, hints, source.path, blocks())
        self.layout = Layout("jsonl", self._table.columns)

    def batches(self) -> Iterator[Batch]:
        return map(_without_comments, self._table.batches())


def _without_comments(batch: Batch) -> Batch:
    found = ((reject.line, _NO_RECORD.match(reject.record)) for reject in batch.rejects)
    return without(
        batch, [PassedOver(line, "a comment" if match[1] else "a code fence") for line, match in found if match]
    )
