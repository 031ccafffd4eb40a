"""Choosing the reader for a file."""

import re

from loadstone.formats.batch import Hints, Reader, Source
from loadstone.formats.options import Format, ReadOptions
from loadstone.runtime.errors import LoadstoneError

_BY_SUFFIX: dict[str, Format] = {"jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl", "parquet": "parquet"}
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"\n]*"\s*:')
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def open_reader(source: Source, options: ReadOptions, hints: Hints) -> Reader:
    # Imported as needed, since each library costs start-up time.
    match format_of(source, options):
        case "jsonl":
            from loadstone.formats.jsonl import JsonLinesReader

            return JsonLinesReader(source, options, hints)
        case "parquet":
            from loadstone.formats.parquet import ParquetReader

            return ParquetReader(source, options, hints)
        case "excel":
            from loadstone.formats.excel import ExcelReader

            return ExcelReader(source, options, hints)
        case "lines" | "file":
            from loadstone.formats.whole import FileReader, LinesReader

            return (LinesReader if options.format == "lines" else FileReader)(source, options, hints)
        case _:
            from loadstone.formats.delimited import DelimitedReader

            return DelimitedReader(source, options, hints)


def format_of(source: Source, options: ReadOptions) -> Format:
    suffix = re.sub(r"\.(gz|bz2|zst)$", "", source.path.lower()).rpartition(".")[2]
    if options.format or not options.sniff:
        return options.format or "csv"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    head = next(source.chunks(), b"")
    if head.startswith(_OLD_OFFICE):
        raise LoadstoneError(f"{source.path} is an old or password-protected workbook. Save it as plain .xlsx, or CSV.")
    if head[257:262] == b"ustar":
        raise LoadstoneError(f"{source.path} is a tar archive, which is not supported. Unpack it, or make it a zip.")
    if head.startswith(b"PK\x03\x04"):
        return "excel"
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    return "jsonl" if suffix not in ("csv", "tsv") and not options.delimiter and _JSON_OBJECT.match(head) else "csv"
