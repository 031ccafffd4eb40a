"""Opening a load's files in order, and the next few meanwhile where they are slow to answer."""

from collections.abc import Iterator
from dataclasses import dataclass

from loadstone.files.content import Content
from loadstone.formats.batch import Batch, Hints, Layout, Reader
from loadstone.formats.readers import format_of, open_reader
from loadstone.loading.document import Source
from loadstone.runtime.threads import mapped_ahead

_FILES_AT_ONCE = 8


@dataclass
class _ReadAhead:
    """A reader whose batches have been read already. They are handed out once, and then read again if need be."""

    layout: Layout
    reader: Reader
    read: list[Batch] | None

    def batches(self) -> Iterator[Batch]:
        read, self.read = self.read, None
        return self.reader.batches() if read is None else iter(read)


def open_in_order(contents: list[Content], source: Source, hints: Hints) -> Iterator[Reader]:
    """A reader for each file. Small remote files are downloaded and parsed ahead, several at a time."""

    def read_if_small(content: Content) -> Reader | None:
        # This fetches the head, which the content keeps, and which of a small file is all.
        next(content.chunks())
        # The batches of a format with lines are about as large as its bytes. Those of a workbook can be far larger.
        if not content.is_in_memory or not format_of(content, source).has_lines:
            return None
        reader = open_reader(content, source, hints)
        return _ReadAhead(reader.layout, reader, list(reader.batches())) if reader.layout.columns else reader

    prefetches = len(contents) > 1 and all(content.file.is_worth_prefetching for content in contents)
    read = mapped_ahead(read_if_small, contents, _FILES_AT_ONCE) if prefetches else [None] * len(contents)
    for content, reader in zip(contents, read, strict=True):
        yield reader or open_reader(content, source, hints)
