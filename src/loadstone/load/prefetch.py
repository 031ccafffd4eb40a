"""Opening a load's files in order, and the next few meanwhile where they are slow to answer."""

from collections.abc import Iterator
from dataclasses import dataclass

from loadstone.files.content import Content
from loadstone.formats.batch import Batch, Hints, Layout, Reader
from loadstone.formats.readers import format_of, open_reader
from loadstone.load.document import Source
from loadstone.runtime.threads import mapped_ahead

_FILES_AT_ONCE = 8
# Their batches are about as large as their bytes, which a Parquet file's or a workbook's are not.
_TEXT_FORMATS = ("csv", "text", "jsonl")


@dataclass
class _ReadAhead:
    """A reader whose first reading is already done."""

    layout: Layout
    reader: Reader
    read: list[Batch] | None

    def batches(self) -> Iterator[Batch]:
        read, self.read = self.read, None
        return self.reader.batches() if read is None else iter(read)


def open_in_order(contents: list[Content], source: Source, hints: Hints) -> Iterator[Reader]:
    def read_if_small(content: Content) -> Reader | None:
        # This fetches the head, which the content keeps, and which of a small file is all.
        next(content.chunks())
        if not content.is_in_memory or format_of(content, source) not in _TEXT_FORMATS:
            return None
        reader = open_reader(content, source, hints)
        return _ReadAhead(reader.layout, reader, list(reader.batches())) if reader.layout.columns else reader

    is_worth_it = len(contents) > 1 and all(content.file.is_worth_prefetching for content in contents)
    read = mapped_ahead(read_if_small, contents, _FILES_AT_ONCE) if is_worth_it else [None] * len(contents)
    for content, reader in zip(contents, read, strict=True):
        yield reader or open_reader(content, source, hints)
