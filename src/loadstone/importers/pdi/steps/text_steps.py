"""The steps that work on text."""

import re

from loadstone.importers.pdi import texts
from loadstone.importers.pdi.expressions.conditions import java_regex
from loadstone.importers.pdi.expressions.values import Format, Stream, compute, or_null, trimmed
from loadstone.importers.pdi.sheet import Data, stated
from loadstone.importers.pdi.tags import Tag, UnsupportedError
from loadstone.importers.pdi.texts import column, constant, verbatim
from loadstone.runtime.sqltext import literal

_TEXT = Format("String")
_TRIMS = {"none": "", "left": r"^\s+", "right": r"\s+$", "both": r"^\s+|\s+$"}
# Spoon has written some of these in its user's language, and reads what it does not know as none.
_DIGITS = {"digits_only": r"\D", "remove_digits": r"\d"}
_SPECIALS = {"cr": r"\r", "lf": r"\n", "crlf": r"[\r\n]", "tab": r"\t", "espace": " "}
_SPLIT = "text to split"


def _result(stream: Stream, field: Tag, value: str) -> Data:
    into = field.text("out_stream_name")
    return stream.added(into or field.text("in_stream_name"), or_null(value), _TEXT, is_new=bool(into))


def _without(text: str, pattern: str | None) -> str:
    return f"regexp_replace({text}, '{pattern}', '', 'g')" if pattern else text


def _operations(stream: Stream, tag: Tag) -> list[Data]:
    columns = []
    for each in tag.all("fields/field"):
        text = _without(stream.text_of(each.text("in_stream_name")), _TRIMS.get(each.text("trim_type").lower()))
        if (case := each.text("lower_upper").lower()) in ("lower", "upper"):
            text = f"{case}({text})"
        side, filler, length = each.text("padding_type").lower(), each.text("pad_char"), each.number("pad_len")
        if side in ("left", "right") and filler:
            text = (
                f"{side[0]}pad({or_null(text)}, CAST(greatest(length({text}), {length}) AS INTEGER), "
                f"{literal(texts.with_variables(filler))})"
            )
        text = f"pdi_title({text})" if each.flag("init_cap") else text
        text = _without(text, _DIGITS.get(each.text("digits").lower()))
        if each.text("mask_xml").lower() in (
            "escapexml",
            "cdata",
            "unescapexml",
            "escapesql",
            "escapehtml",
            "unescapehtml",
        ):
            raise UnsupportedError("escapes text for XML, HTML or SQL")
        columns.append(
            _result(stream, each, _without(text, _SPECIALS.get(each.text("remove_special_characters").lower())))
        )
    return compute(columns)


def _replace(stream: Stream, tag: Tag) -> list[Data]:
    tag.passes("set_empty_string is_unicode")
    columns = []
    for each in tag.all("fields/field"):
        old, new, other = (
            texts.with_variables(each.text("replace_string")),
            texts.with_variables(each.text("replace_by_string")),
            each.text("replace_field_by_string"),
        )
        pattern = literal(java_regex(old)) if each.flag("use_regex") else f"regexp_escape({literal(old)})"
        if each.flag("whole_word"):
            pattern = f"'\\b(?:' || {pattern} || ')\\b'"
        # Java writes a group as $1, and protects any character with a backslash.
        new = re.sub(
            r"\\(.)|\$(\d)", lambda match: f"\\{match[2]}" if match[2] else match[1].replace("\\", "\\\\"), new
        )
        replacement = f"replace(coalesce({stream.text_of(other)}, ''), '\\', '\\\\')" if other else literal(new)
        options = "g" if each.flag("case_sensitive") else "gi"
        text = stream.text_of(each.text("in_stream_name"))
        columns.append(
            _result(stream, each, f"regexp_replace({text}, {pattern}, {replacement}, '{options}')" if old else text)
        )
    return compute(columns)


def _cut(stream: Stream, tag: Tag) -> list[Data]:
    columns = []
    for each in tag.all("fields/field"):
        start, end, text = each.number("cut_from"), each.number("cut_to"), stream.text_of(each.text("in_stream_name"))
        # Negative places count from the end, and then the second is the further left.
        piece = f"[{start + 1}:{end}]" if start >= 0 < end else f"[{end}:{start - 1}]" if start <= 0 > end else ""
        columns.append(_result(stream, each, f"({text}){piece}"))
    return compute(columns)


def _concatenate(stream: Stream, tag: Tag) -> list[Data]:
    separator, quote, is_forced = (
        texts.with_variables(tag.text("separator")),
        tag.text("enclosure"),
        tag.flag("enclosure_forced"),
    )
    tag.passes(
        "./format encoding compression file create_parent_folder filenamefield enclosure_fix_disabled targetfieldlength"
    )
    names, parts = [], []
    for each in tag.all("fields/field"):
        name, format = each.text("name"), Format.of(each)
        text = trimmed(each, stream.text_of(name, format))
        if quote and format.type == "String" and (is_forced or separator):
            enclosed = (
                f"{constant(quote)} || replace({text}, {constant(quote)}, {constant(quote * 2)}) || {constant(quote)}"
            )
            text = (
                enclosed
                if is_forced
                else f"CASE WHEN contains({text}, {literal(separator)}) THEN {enclosed} ELSE {text} END"
            )
        if format.type == "String" and format.length > 0:
            stream.sheet.differ("Its fields are not padded or cut to their lengths.")
        names.append(name)
        parts.append(f"coalesce({text}, {constant(each.text('nullif'))})")
    if not parts:
        raise UnsupportedError("lists no fields")
    into, removes = tag.text("concatfields/targetfieldname"), tag.flag("concatfields/removeselectedfields")
    is_reused = removes and into.lower() in map(str.lower, names)
    added = stream.added(
        into, or_null(f"concat_ws({literal(separator)}, {', '.join(parts)})"), _TEXT, is_new=not is_reused
    )
    return compute([added], [name for name in names if removes and name.lower() != into.lower()])


def _split(stream: Stream, tag: Tag) -> list[Data]:
    name, delimiter = tag.text("splitfield"), literal(texts.with_variables(tag.text("delimiter")))
    # The new fields take the old one's place, and one of them may take its name.
    columns = [{"name": _SPLIT, "expression": stream.text_of(name), "before": verbatim(name)}]
    fields = tag.all("fields/field")
    for number, each in enumerate(fields, 1):
        format, marker, filler = Format.of(each).over(_TEXT), each.text("nullif"), each.text("ifnull")
        text = or_null(trimmed(each, f"string_split({column(_SPLIT)}, {delimiter})[{number}]", "trimtype"))
        text = f"nullif({text}, {constant(marker)})" if marker else text
        value = stream.parsed(f"coalesce({text}, {constant(filler)})" if filler else text, format)
        columns.append(
            stream.added(each.text("name"), value, format, is_new=each.text("name").lower() != name.lower())
            | {"before": _SPLIT}
        )
    return compute(columns, [_SPLIT, *[name] * all(each.text("name").lower() != name.lower() for each in fields)])


def _split_to_rows(stream: Stream, tag: Tag) -> list[Data]:
    number, is_regex = tag.text("rownum_field") * tag.flag("rownum"), tag.flag("delimiter_is_regex")
    if not tag.flag("resetrownumber", True) and number:
        raise UnsupportedError("numbers its parts across rows")
    separator = texts.with_variables(tag.text("delimiter"))
    step = {
        "type": "split",
        "column": verbatim(tag.text("splitfield")),
        "separator": java_regex(separator) if is_regex else separator,
    }
    stream.formats.setdefault(tag.text("newfield").lower(), _TEXT)
    return [
        step
        | stated(
            into_rows=verbatim(tag.text("newfield")),
            number_column=verbatim(number),
            regex=is_regex,
            drop_empty_end=True,
        )
    ]


def _regex(stream: Stream, tag: Tag) -> list[Data]:
    script = texts.with_variables(tag.text("script")) if tag.flag("usevar") else verbatim(tag.text("script"))
    flags = "".join(
        letter for letter, key in [("i", "caseinsensitive"), ("s", "dotall"), ("m", "multiline")] if tag.flag(key)
    )
    pattern, text = literal(rf"\A(?{flags}:{java_regex(script)})\z"), stream.text_of(tag.text("matcher"))
    is_new, result = not tag.flag("replacefields"), tag.text("resultfieldname")
    tag.passes("unicode unix")
    columns = [{"name": _SPLIT, "expression": text}]
    columns += (
        [
            stream.added(
                result, f"coalesce(regexp_matches({column(_SPLIT)}, {pattern}), false)", Format("Boolean"), is_new
            )
        ]
        if result
        else []
    )
    for number, each in enumerate(tag.all("fields/field") * tag.flag("allowcapturegroups"), 1):
        format, marker, filler = Format.of(each).over(_TEXT), each.text("nullif"), each.text("ifnull")
        found = trimmed(each, f"regexp_extract({column(_SPLIT)}, {pattern}, {number})", "trimtype")
        group = f"nullif({or_null(found)}, {constant(marker)})"
        columns.append(
            stream.added(
                each.text("name"),
                stream.parsed(f"coalesce({group}, {constant(filler)})" if filler else group, format),
                format,
                is_new,
            )
        )
    tag.passes("./fields")
    return compute(columns, [_SPLIT])


STEPS = {
    "StringOperations": _operations,
    "ReplaceString": _replace,
    "StringCut": _cut,
    "ConcatFields": _concatenate,
    "FieldSplitter": _split,
    "SplitFieldToRows3": _split_to_rows,
    "RegexEval": _regex,
}
