"""The steps that read and write files."""

import re
from itertools import zip_longest

from loadstone.importers.pdi import texts
from loadstone.importers.pdi.file_entries import stamp_of
from loadstone.importers.pdi.json_paths import json_query
from loadstone.importers.pdi.sheet import Data, stated
from loadstone.importers.pdi.tags import Tag, UnsupportedError
from loadstone.importers.pdi.texts import column, constant, verbatim
from loadstone.importers.pdi.values import DATES, NUMBERS, SQL_TYPES, Format, Stream, compute, or_null, trimmed

_NAME_COLUMNS = {
    "filename": "path",
    "short_filename": "name",
    "path": "folder",
    "type": "'file'",
    "exists": "true",
    "ishidden": "starts_with(name, '.')",
    "isreadable": "true",
    "iswriteable": "true",
    "lastmodifiedtime": "CAST(modified AS TIMESTAMP)",
    "size": "size",
    "extension": "extension",
    "uri": "if(starts_with(path, '/'), 'file://', '') || path",
    "rooturi": "coalesce(nullif(regexp_extract(path, '^\\w+://[^/]*/'), ''), 'file:///')",
}
_ERROR_FILES = "bad_line_files_extension error_line_files_extension line_number_files_extension"


def _files(stream: Stream, tag: Tag, result_flag: str) -> Data:
    """From the parallel runs of tags that most file steps have."""
    runs = [
        [each.text() for each in tag.all(f"file/{key}")]
        for key in ("name", "filemask", "exclude_filemask", "include_subfolders", "file_required")
    ]
    found = [
        stream.sheet.files(name, mask, excluded, deep == "Y")
        for name, mask, excluded, deep, _ in zip_longest(*runs, fillvalue="")
        if name
    ]
    if not found:
        raise UnsupportedError("names no file")
    masks = {(each.get("matching"), each.get("excluding")) for each in found if each["path"].endswith("*")}
    if len(masks) > 1:
        raise UnsupportedError("has a different mask for each folder")
    paths = [each["path"] for each in found]
    merged = {key: value for each in found for key, value in each.items()}
    return merged | {"path": paths[0] if len(paths) == 1 else paths} | _to_result(tag, result_flag)


def _to_result(tag: Tag, flag: str) -> Data:
    return {} if tag.flag(flag, True) else {"to_result": False}


def _source(stream: Stream, tag: Tag, result_flag: str) -> Data:
    if tag.flag("accept_filenames"):
        tag.passes("file accept_stepname")
        return {"paths_from": verbatim(tag.text("accept_field"))} | _to_result(tag, result_flag)
    tag.passes("accept_field accept_stepname passing_through_fields")
    return _files(stream, tag, result_flag)


def _input(stream: Stream, tag: Tag, settings: Data, is_workbook: bool = False) -> list[Data]:
    """PDI takes the columns by position, and only passes over a header."""
    is_lenient, ignores_errors = tag.flag("date_format_lenient"), tag.flag("error_ignored")
    if not ignores_errors:
        tag.passes("error_line_skipped error_count_field error_fields_field error_text_field")
    tag.passes(f"{_ERROR_FILES} date_format_locale position")
    stream.formats.clear()
    columns, expressions = {}, {}
    for each in tag.all("fields/field"):
        name, format = each.text("name"), Format.of(each, is_lenient).over(Format("String"))
        value = _value(stream, each, format, is_workbook)
        if name.lower() in stream.formats:
            raise UnsupportedError(f"has two fields named {name}")
        columns[name], stream.formats[name.lower()] = SQL_TYPES[format.type], format
        expressions[name] = f"TRY({value})" if ignores_errors else value
    if not columns:
        raise UnsupportedError("lists no fields")
    stream.sheet.differ(
        "A missing file fails the run, and so do bytes that are not in its encoding (by default UTF-8)."
    )
    fixed = {
        "sniff": False,
        "by_position": True,
        "fill_missing_fields": True,
        "columns": columns,
        "expressions": expressions,
    }
    return [{"type": "file_input"} | settings | stated(limit=tag.number("limit") or None) | fixed]


def _value(stream: Stream, field: Tag, format: Format, is_workbook: bool) -> str:
    text, marker, filler = trimmed(field, column(field.text("name"))), field.text("nullif"), field.text("ifnull")
    # With no marker for NULL, a field of only spaces is one too.
    text = (
        f"nullif({or_null(text)}, {constant(marker)})"
        if marker
        else f"CASE WHEN rtrim({text}, ' ') <> '' THEN {text} END"
    )
    text = f"coalesce({text}, {constant(filler)})" if filler else text
    value = stream.parsed(text, format)
    # A cell that holds a true date or number needs no mask.
    if is_workbook and format.type in DATES:
        return f"coalesce(TRY_CAST({text} AS TIMESTAMP), {value})"
    if is_workbook and format.type in NUMBERS:
        own = (
            f"pdi_integer(CAST({text} AS DOUBLE))"
            if format.type == "Integer"
            else stream.parsed(text, Format(format.type))
        )
        return f"CASE WHEN TRY_CAST({text} AS DOUBLE) IS NULL THEN {value} ELSE {own} END"
    return value


def _dialect(tag: Tag) -> Data:
    delimiter, quote = (texts.with_variables(tag.text(key)) for key in ("separator", "enclosure"))
    # To Loadstone these two words are names, and to PDI they are text.
    delimiter = f"\\x{ord(delimiter[0]):x}{delimiter[1:]}" if delimiter.lower() in ("none", "tab") else delimiter
    return {"delimiter": delimiter or ",", "quote": quote or "none"} | stated(
        encoding=texts.with_variables(tag.text("encoding"))
    )


def _added_columns(tag: Tag, has_file: str, file: str, has_number: str, number: str) -> Data:
    return stated(
        file_column=verbatim(tag.text(file)) * tag.flag(has_file),
        number_column=verbatim(tag.text(number)) * tag.flag(has_number),
    )


def _text_input(stream: Stream, tag: Tag) -> list[Data]:
    tag.choice("file/type", {"csv": True}, "csv")
    tag.choice("file/compression", {"none": True, "gzip": True, "zip": True}, "none")
    tag.passes("nr_footerlines nr_wraps nr_lines_per_page nr_lines_doc_header enclosure_breaks nr_headerlines")
    tag.passes("./format ./length")
    lines = tag.number("nr_headerlines", 1) * tag.flag("header")
    settings = _source(stream, tag, "add_to_result_filenames") | {"format": "csv"} | _dialect(tag)
    settings |= {"header": lines > 0, "skip": max(0, lines - 1)} | stated(escape=tag.text("escapechar"))
    settings |= {} if tag.flag("noempty") else {"skip_blank_lines": False}
    return _input(stream, tag, settings | _added_columns(tag, "include", "include_field", "rownum", "rownum_field"))


def _csv_input(stream: Stream, tag: Tag) -> list[Data]:
    field, path = verbatim(tag.text("filename_field")), tag.text("filename")
    source = {"paths_from": field} if field and stream.sources else {"path": stream.sheet.path(path), "depth": "file"}
    tag.passes("buffer_size lazy_conversion parallel newline_possible ./format")
    added = stated(file_column=field * tag.flag("include_filename"), number_column=verbatim(tag.text("rownum_field")))
    settings = source | _to_result(tag, "add_filename_result") | {"format": "csv"} | _dialect(tag)
    return _input(stream, tag, settings | {"header": tag.flag("header"), "skip": 0} | added)


def _excel_input(stream: Stream, tag: Tag) -> list[Data]:
    sheets, source = tag.all("sheets/sheet"), _source(stream, tag, "add_to_result_filenames")
    if len(sheets) != 1:
        raise UnsupportedError("reads several sheets, or all")
    if tag.text("spreadsheet_type", "JXL") in ("JXL", "ODS") or str(source.get("path")).lower().endswith(".xls"):
        raise UnsupportedError("reads .xls or .ods workbooks, in place of .xlsx")
    tag.passes("encoding password")
    settings = {
        "format": "excel",
        "sheet": verbatim(sheets[0].text("name")),
        "header": tag.flag("header"),
        "skip": sheets[0].number("startrow"),
    }
    added = stated(file_column=verbatim(tag.text("filefield")), number_column=verbatim(tag.text("rownumfield")))
    tag.passes("noempty")
    return _input(stream, tag, source | settings | added, is_workbook=True)


def _json_input(stream: Stream, tag: Tag) -> list[Data]:
    tag.passes(
        "isignoreemptyfile donotfailifnofile defaultpathleaftonull ignoremissingpath include_field rownum_field "
        "includenulls"
    )
    steps: list[Data] = []
    source, keeps_source = tag.text("valuefield"), not tag.flag("removesourcefield")
    if not tag.flag("isinfields"):
        source, keeps_source = "json", False
        whole = {"format": "file", "columns": {source: "text"}}
        steps.append({"type": "file_input"} | _files(stream, tag, "addresultfile") | whole)
    tag.passes("file addresultfile")
    fields = [(each.text("name"), each.text("path"), each) for each in tag.all("fields/field")]
    steps.append({"type": "sql", "query": json_query(source, keeps_source, [(name, path) for name, path, _ in fields])})
    formats = [
        (name, Format.of(each).over(Format("String")), or_null(trimmed(each, column(name)))) for name, _, each in fields
    ]
    columns = [
        stream.added(
            name, stream.parsed(text, Format(format.type) if format.type in NUMBERS else format), format, is_new=False
        )
        for name, format, text in formats
    ]
    return [*steps, {"type": "compute", "columns": columns}]


def _file_names(stream: Stream, tag: Tag) -> list[Data]:
    if tag.choice("filter/filterfiletype", {"all_files": True, "only_files": False}, "all_files"):
        stream.sheet.differ("It lists files, and not folders.")
    tag.passes("donotfailifnofile filename_field wildcard_field exclude_wildcard_field dynamic_include_subfolders")
    listing = {"type": "file_names"} | _files(stream, tag, "isaddresult") | {"allow_nothing": True}
    picked = [f"{value} AS {column(name)}" for name, value in _NAME_COLUMNS.items()]
    number, limit = tag.text("rownum_field") * tag.flag("rownum"), tag.number("limit")
    picked += [f"row_number() OVER () AS {column(number)}"] * bool(number)
    return [
        listing,
        {"type": "sql", "query": f"SELECT {', '.join(picked)} FROM input" + f" LIMIT {limit}" * bool(limit)},
    ]


def _output(stream: Stream, tag: Tag, extension: str) -> Data:
    name, extension = tag.text("file/name"), texts.with_variables(extension)
    if not name:
        raise UnsupportedError("names no file")
    tag.passes("create_parent_folder outputvalue")
    skips = (
        {"if_no_rows": "skip"}
        if tag.flag("file/do_not_open_new_file_init") or tag.flag("file/do_not_open_newfile_init")
        else {}
    )
    stamp = stamp_of(tag, "add_date", "add_time")
    step = {
        "type": "file_output",
        "path": stream.sheet.path(name) + (extension and f".{extension}"),
        "header": tag.flag("header"),
    }
    return (
        step
        | stated(stamp=stamp, stamp_last=bool(stamp) and not extension)
        | skips
        | _to_result(tag, ".//add_to_result_filenames")
    )


def _text_output(stream: Stream, tag: Tag) -> list[Data]:
    step, is_raw, columns = _output(stream, tag, tag.text("file/extention")), tag.flag("file/fast_dump"), []
    step["path"] += tag.choice("compression", {"none": "", "gzip": ".gz"}, "none")
    tag.passes("filenamefield pad enclosure_fix_disabled")
    for each in tag.all("fields/field"):
        name, format, filler = each.text("name"), Format.of(each), each.text("nullif")
        text = trimmed(each, stream.text_of(name, format))
        if format.type == "String" and format.length > 0 and not is_raw:
            text = f"rpad({text}, CAST(greatest(length({text}), {format.length}) AS INTEGER), ' ')"
            stream.sheet.differ("Text is padded to its field's length, but longer text is not cut.")
        columns.append(
            {"column": verbatim(name), "expression": f"coalesce({text}, {constant(filler)})" if filler else text}
        )
    dialect = _dialect(tag)
    if not tag.text("separator") and len(columns) != 1:
        raise UnsupportedError("writes fields with nothing between them")
    newline = tag.choice("format", {"dos": "CRLF", "unix": None}, "dos")
    settings = stated(
        quote_all=tag.flag("enclosure_forced"),
        newline=newline,
        if_exists=tag.flag("file/append") and "append",
        columns=columns,
    )
    return [step | {"format": "csv"} | dialect | settings | ({} if columns else {"each_column": "pdi_text(value)"})]


def _excel_output(stream: Stream, tag: Tag) -> list[Data]:
    step = _output(stream, tag, tag.text("file/extention", "xls"))
    if not step["path"].endswith(".xlsx"):
        step["path"] = re.sub(r"\.xls$", "", step["path"]) + ".xlsx"
        stream.sheet.lose("It writes an .xlsx workbook, in place of the older .xls.")
    tag.passes("custom encoding autosizecolums nullisblank usetempfiles tempdirectory stream_data makesheetactive")
    tag.passes(
        "rowwritingmethod forceformularecalculation leaveexistingstylesunchanged appendoffset appendempty "
        "appendomitheader"
    )
    tag.passes("password protected_by retain_null_values create_parent")
    tag.choice("startingcell", {"a1": True}, "a1")
    tag.choice("file/if_file_exists", {"new": True}, "new")
    tag.passes("if_sheet_exists")
    if not tag.flag("template/enabled"):
        tag.passes("template")
    columns = [
        {"column": verbatim(each.text("name"))} | stated(name=verbatim(each.text("title")))
        for each in tag.all("fields/field")
    ]
    if list(filter(None, [Format.of(each).mask for each in tag.all("fields/field")])):
        stream.sheet.differ("Cells keep their values, but get no number format.")
    return [
        step | {"format": "excel"} | stated(sheet=texts.with_variables(tag.text("file/sheetname")), columns=columns)
    ]


def _json_output(stream: Stream, tag: Tag) -> list[Data]:
    size, block = tag.number("nrrowsinbloc"), constant(tag.text("jsonbloc"))
    fields = [(each.text("element") or each.text("name"), each.text("name")) for each in tag.all("fields/field")]
    pairs = ", ".join(f"{constant(key)}, pdi_json({column(name)})" for key, name in fields)
    if tag.choice("operation_type", {"writetofile": True, "outputvalue": False}) and not size:
        query = f"SELECT CAST(json_object({block}, list(json_object({pairs}) ORDER BY __number)) AS VARCHAR) AS json"
        step = _output(stream, tag, tag.text("file/extention")) | _to_result(tag, "addtoresult")
        settings = {"format": "csv", "quote": "none"} | stated(encoding=tag.text("encoding"))
        source = "FROM (SELECT *, row_number() OVER () AS __number FROM input) HAVING count(*) > 0"
        return [{"type": "sql", "query": f"{query}\n{source}"}, step | settings]
    if tag.text("operation_type") != "outputvalue" or size != 1:
        raise UnsupportedError("puts its rows into blocks")
    tag.passes("file encoding addtoresult")
    value = f"CAST(json_object({block}, [json_object({pairs})]) AS VARCHAR)"
    return compute([stream.added(tag.text("outputvalue"), value, Format("String"))])


STEPS = {
    "TextFileInput": _text_input,
    "OldTextFileInput": _text_input,
    "CsvInput": _csv_input,
    "ExcelInput": _excel_input,
    "JsonInput": _json_input,
    "GetFileNames": _file_names,
    "TextFileOutput": _text_output,
    "TextFileOutputLegacy": _text_output,
    "JsonOutput": _json_output,
    "ExcelOutput": _excel_output,
    "TypeExitExcelWriterStep": _excel_output,
}
