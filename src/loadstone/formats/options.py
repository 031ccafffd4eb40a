"""How a job says that its files are written. What it leaves as None is worked out from the file."""

import codecs
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loadstone.formats import date_formats
from loadstone.formats.registry import FORMATS, FormatName
from loadstone.formats.widths import Widths
from loadstone.runtime.documents import Model, Texts, setting
from loadstone.runtime.errors import LoadstoneError, did_you_mean
from loadstone.runtime.names import NameIndex

_NAMED_CHARACTERS = {"tab": "\t", "\\t": "\t", "none": ""}
_NAMED_LINE_ENDS = {"LF": "\n", "CR": "\r", "CRLF": "\r\n"}
# PostgreSQL's names that Python lacks, or gives another meaning.
_ENCODINGS = {"unicode": "utf-8", "sql_ascii": "utf-8", "koi8r": "koi8_r", "koi8u": "koi8_u", "utf-8-sig": "utf-8"}


def _characters(value: str) -> str:
    value = _NAMED_CHARACTERS.get(value.lower(), value)
    value = re.sub(r"\\x([0-7][0-9a-fA-F])", lambda match: chr(int(match[1], 16)), value)
    if "\n" in value or "\r" in value:
        raise ValueError("cannot be a line end")
    return value


def _delimiter(value: str) -> str:
    if not 1 <= len(value := _characters(value)) <= 32:
        raise ValueError("must be 1 to 32 characters, such as ; or tab")
    return value


def _one_character(value: str) -> str:
    if len((value := _characters(value)).encode()) > 1:
        raise ValueError("must be one ASCII character, or none")
    return value


def _line_end(value: str) -> str:
    return _NAMED_LINE_ENDS.get(value.upper(), value)


def _encoding(name: str) -> str:
    try:
        codec = codecs.lookup(_ENCODINGS.get(name.lower()) or re.sub(r"(?i)^win-?(?=\d)", "cp", name))
        b" ".decode(codec.name, "ignore")
    except LookupError:
        raise ValueError(f"{name} is not a known encoding. Common ones are cp1252, latin1, cp850 and utf-16") from None
    return codec.name


def _date_format(value: str) -> str:
    date_formats.parse(value)
    return value


def is_wildcard(sheet: str) -> bool:
    """No sheet's name may hold these characters."""
    return any(mark in sheet for mark in "*?[")


def names_alone(value: Any) -> Any:
    return dict.fromkeys(value) if isinstance(value, list) and all(isinstance(name, str) for name in value) else value


def by_column(stated: Mapping[str, str], columns: list[str]) -> dict[str, str]:
    """A setting that is given for some columns, or for * as all others, under the file's own names."""
    found = dict.fromkeys(columns, stated["*"]) if "*" in stated else {}
    index = NameIndex(columns) if stated else None
    for name, value in stated.items():
        if index and name != "*":
            if not (column := index.find(name)):
                raise LoadstoneError(f"The file has no column {name} to read as {value}.{did_you_mean(name, columns)}")
            found[column] = value
    return found


def _for_all_columns(value: Any) -> Any:
    return {"*": value} if isinstance(value, str) else value


def _for_one_or_all_columns(value: Any) -> Any:
    """A fix for one column is written as COLUMN=VALUE."""
    if isinstance(value, str) and "=" in value:
        return dict([value.rsplit("=", 1)])
    return _for_all_columns(value)


def _none_as_empty(value: Any) -> Any:
    return [] if value is None or value == "" else value


def _list_path(value: str) -> str:
    if not re.search(r"\w", value):
        raise ValueError("must name a list, such as items")
    return value


Character = Annotated[str, AfterValidator(_one_character)]
DateFormat = Annotated[str, AfterValidator(_date_format)]
Delimiter = Annotated[str, AfterValidator(_delimiter)]
Encoding = Annotated[str, AfterValidator(_encoding)]
MergedFills = Annotated[dict[str, Literal["all", "labels", "none"]], BeforeValidator(_for_one_or_all_columns)]
ListPath = Annotated[str, AfterValidator(_list_path)]


class ReadOptions(Model):
    format: FormatName | None = setting("Default: from the file.", None, rare=True)
    columns: Annotated[dict[str, str | None], BeforeValidator(names_alone)] = setting(
        "Each column's name, with its SQL type if it is to be checked. Default: from the file.", {}, "columns"
    )
    rename: dict[str, Annotated[str, Field(min_length=1)]] = setting(
        "For a name in the file's header, the name that the job uses for that column.", {}, rare=True
    )
    delimiter: Delimiter | None = setting(
        "What separates fields, such as ; or tab. Default: from the file.", None, rare=True
    )
    quote: Character | None = setting('What encloses a field, or none. Default: ".', None, rare=True)
    escape: Character | None = setting("What escapes a quote inside quotes. Default: the quote.", None, rare=True)
    quotes_anywhere: bool = setting(
        'Take a quote anywhere in a field to open a quoted part, as COPY does, so that a"b"c is abc.', False, rare=True
    )
    null: str | None = setting("The text that means NULL. Default: an empty field.", None, rare=True)
    quoted_empty: Literal["text", "null"] | None = setting(
        'What "" is in a text column. Default: NULL if the file quotes every field, or else empty text.',
        None,
        rare=True,
    )
    newline: Annotated[str, Field(min_length=1), AfterValidator(_line_end)] | None = setting(
        "LF, CR, CRLF or any text, if only that ends a record.", None, rare=True
    )
    header: bool | None = setting("Whether the file has a header. Default: it does.", None, rare=True)
    skip: Annotated[int, Field(ge=0)] | None = setting("Lines to skip before the header.", None, rare=True)
    header_rows: Annotated[int, Field(ge=1, le=10)] | None = setting(
        "How many rows the header has. Their names are joined. Default: from the file.", None, rare=True
    )
    skip_after_header: Annotated[int, Field(ge=0)] | None = setting(
        "Lines to skip below each header, blank ones included. Default: from the file.", None, rare=True
    )
    footer: Annotated[int, Field(ge=0, le=100_000)] | None = setting(
        "Rows at the end that are not data, blank lines aside. Default: from the file.", None, rare=True
    )
    count_offset: Annotated[int, Field(ge=0, le=100)] = setting(
        "How many lines that are not rows, such as the trailer itself, a footer's count includes.", 0, rare=True
    )
    comment: Annotated[str, Field(min_length=1, max_length=32)] | None = setting(
        "Skip lines that start with this text, such as #.", None, rare=True
    )
    encoding: Encoding = setting("The files' encoding, such as cp1252, latin1 or cp850.", "utf-8")
    trim: bool | None = setting("Drop spaces around fields.", None, rare=True)
    force_not_null: Texts = setting("Columns in which an empty field is empty text.", [], rare=True)
    fill_missing_fields: bool = setting("Use NULL for the fields that a short row lacks.", False, rare=True)
    drop_extra_fields: bool = setting("Drop the extra fields at the end of a long row.", False, rare=True)
    skip_blank_lines: bool = setting("Skip blank lines.", True, rare=True)
    sheet: Annotated[Texts, BeforeValidator(_none_as_empty)] = setting(
        "The workbook's sheets, by name or wildcard. Default: the first.", [], rare=True
    )
    sheet_column: str | None = setting("The name of an added column that holds the sheet's name.", None, rare=True)
    fill_merged: MergedFills = setting(
        "For a column, or * for all, which merged cells give their value to each of their rows. `labels` loads an "
        "amount once. Default: labels do, and an amount stops the load.",
        {},
        rare=True,
    )
    records: str | None = setting(
        "In JSON or XML, the path of the records, such as data.items. Default: from the file.", None, rare=True
    )
    unnest: ListPath | None = setting("A list in each record, whose items are to be the rows.", None, rare=True)
    flatten: bool = setting("Make columns such as address_city of nested JSON objects.", False, rare=True)
    widths: Widths = setting("For fixed width, each field as NAME:WIDTH. The name - leaves one out.", [], rare=True)
    date_format: Annotated[dict[str, DateFormat], BeforeValidator(_for_all_columns)] = setting(
        "For a column, or * for all, how dates are written, such as DD/MM/YYYY.", {}, rare=True
    )
    decimal: Annotated[dict[str, Literal[".", ","]], BeforeValidator(_for_all_columns)] = setting(
        "For a column, or * for all, the decimal mark.", {}, rare=True
    )
    percent: Annotated[dict[str, Literal["number", "fraction"]], BeforeValidator(_for_all_columns)] = setting(
        "For a column, or * for all, whether 12% is the number 12 or the fraction 0.12.", {}, rare=True
    )
    mixed_currencies: Texts = setting(
        "Columns of numbers that may take amounts in more than one currency.", [], rare=True
    )
    sniff: bool = setting("Detect from the file the settings that are not given.", True, rare=True)

    @property
    def unpacks(self) -> bool:
        """Whether compressed files and archives are opened. Binary content is loaded as it is, packed or not."""
        return not (self.format and FORMATS[self.format].is_whole_file)

    @property
    def reads_several_sheets(self) -> bool:
        return len(self.sheet) > 1 or any(map(is_wildcard, self.sheet))

    @property
    def expected_names(self) -> list[str]:
        """Names that the file's header is likely to hold."""
        return [*self.columns, *self.rename]

    @property
    def mentioned_names(self) -> list[str]:
        """The columns that have settings of their own."""
        return [name for name in (*self.force_not_null, *self.date_format, *self.decimal, *self.percent) if name != "*"]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        quote = '"' if self.quote is None and self.format != "text" else self.quote
        if self.delimiter and any(mark and mark in self.delimiter for mark in (quote, self.escape)):
            raise ValueError("the delimiter must differ from the quote and the escape")
        if self.format and (self.format == "fixed") != bool(self.widths):
            raise ValueError("the format fixed needs widths, such as id:5,name:20, and no other format has them")
        if self.header_rows and self.header is False:
            raise ValueError("header_rows cannot be given for a file that has no header")
        if self.format and FORMATS[self.format].is_one_column and len(self.columns) != 1:
            raise ValueError(f"the format {self.format} needs exactly one entry in columns, to hold the content")
        return self
