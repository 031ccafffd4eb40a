"""The steps that work on text."""

import re
from dataclasses import replace

from loadstone.importers.pdi import texts
from loadstone.importers.pdi.context import Data, non_empty
from loadstone.importers.pdi.expressions.conditions import java_regex, with_ascii_case
from loadstone.importers.pdi.expressions.values import Format, Stream, cleaned, fitted, or_null, trimmed
from loadstone.importers.pdi.tags import Tag, UnsupportedError
from loadstone.importers.pdi.texts import column, constant, verbatim
from loadstone.runtime.sqltext import literal

_TEXT = Format("String")
_TRIMS = {"none": "", "left": r"^\s+", "right": r"\s+$", "both": r"^\s+|\s+$"}
# Spoon has written some of these in its user's language, and reads what it does not know as none.
_DIGITS = {"digits_only": r"\D", "remove_digits": r"\d"}
_SPECIALS = {"cr": r"\r", "lf": r"\n", "crlf": r"[\r\n]", "tab": r"\t", "espace": " "}
ESCAPES = {
    "escapexml": "escape_xml({t})",
    "unescapexml": "unescape_xml({t})",
    "cdata": "'<![CDATA[' || {t} || ']]>'",
    "escapesql": "replace({t}, chr(39), repeat(chr(39), 2))",
    "escapehtml": "escape_html({t})",
    "unescapehtml": "unescape_html({t})",
}
_SPLIT = "text to split"


def _result(stream: Stream, field: Tag, value: str) -> Data:
    into = field.text("out_stream_name")
    name = field.text("in_stream_name")
    format = _TEXT if into else Format("String", ignores_case=stream.format(name).ignores_case)
    if stream.keeps_empty_text:
        return stream.added(into or name, value, replace(format, may_be_empty=True), is_new=bool(into))
    return stream.added(into or name, or_null(value), format, is_new=bool(into))


def _reading_the_input(tag: Tag) -> list[Tag]:
    """The lines of a step in which each reads the incoming row, ordered so that none sees another's result."""
    lines = tag.all("fields/field")
    in_place = {each.text("in_stream_name").lower(): each for each in lines if not each.text("out_stream_name")}
    new = [each for each in lines if each.text("out_stream_name")]
    # The last line for a field overwrites the others.
    for each in lines:
        if not any(each is kept for kept in (*new, *in_place.values())):
            each.ignore("./*")
    return [*new, *in_place.values()]


def _without(text: str, pattern: str | None) -> str:
    return f"regexp_replace({text}, '{pattern}', '', 'g')" if pattern else text


def _operations(stream: Stream, tag: Tag) -> list[Data]:
    columns = []
    for each in _reading_the_input(tag):
        text = _without(stream.text_of(each.text("in_stream_name")), _TRIMS.get(each.text("trim_type").lower()))
        if (case := each.text("lower_upper").lower()) in ("lower", "upper"):
            text = f"full_{case}({text})"
        side, filler, length = each.text("padding_type").lower(), each.text("pad_char"), each.number("pad_len")
        if side in ("left", "right") and filler:
            text = (
                f"{side[0]}pad({or_null(text)}, CAST(greatest(length({text}), {length}) AS INTEGER), "
                f"{literal(texts.with_variables(filler))})"
            )
        if each.flag("init_cap"):
            text = f"{'capitalize_words' if stream.context.is_hop else 'initcap'}({text})"
        if escape := ESCAPES.get(each.text("mask_xml").lower()):
            text = escape.format(t=or_null(text))
        text = _without(text, _DIGITS.get(each.text("digits").lower()))
        columns.append(
            _result(stream, each, _without(text, _SPECIALS.get(each.text("remove_special_characters").lower())))
        )
    return stream.compute(columns)


def _replace(stream: Stream, tag: Tag) -> list[Data]:
    columns = []
    for each in tag.all("fields/field"):
        old, new, other = (
            texts.with_variables(each.text("replace_string")),
            texts.with_variables(each.text("replace_by_string")),
            each.text("replace_field_by_string"),
        )
        pattern = _pattern(each, old)
        if each.flag("whole_word"):
            pattern = f"'\\b' || {pattern} || '\\b'"
        options, text = "" if each.flag("case_sensitive") else "i", stream.text_of(each.text("in_stream_name"))
        is_from_field = bool(other) and not each.flag("set_empty_string")
        replacement = stream.text_of(other) if is_from_field else literal(new * (not each.flag("set_empty_string")))
        # A variable's value is known only at run time, so its backslashes are dealt with there.
        if stream.context.is_hop and (is_from_field or re.search(r"[\\$]", new)):
            # In Hop a backslash stands for itself.
            replacement = f"replace({replacement}, chr(92), repeat(chr(92), 2))"
        escaped = f"java_replacement({replacement})" if is_from_field or re.search(r"[\\$]", new) else replacement
        is_doubled = each.flag("use_regex") and (is_from_field or new) and _matches_empty_text(old)
        value = f"{'java_replace_all' if is_doubled else 'regexp_replace'}({text}, {pattern}, {escaped}, 'g{options}')"
        if is_from_field:
            # A NULL replaces only a match of the whole text.
            value = (
                f"CASE WHEN {replacement} IS NOT NULL THEN {value} "
                f"WHEN NOT regexp_full_match({text}, {pattern}, '{options}') THEN {text} END"
            )
        columns.append(_result(stream, each, value if old else text))
    return stream.compute(columns)


def _pattern(line: Tag, text: str) -> str:
    """SQL for what Replace in string looks for. Unless it is set to Unicode, Java ignores only ASCII's case."""
    is_ascii_only = not line.flag("is_unicode") and not line.flag("case_sensitive")
    if line.flag("use_regex"):
        return literal(java_regex(with_ascii_case(text) if is_ascii_only else text))
    escaped = f"regexp_escape({literal(text)})"
    if not is_ascii_only or (text.isascii() and "${" not in text):
        return escaped
    return rf"regexp_replace({escaped}, '[^[:ascii:]]+', '(?-i:\0)', 'g')"


def _matches_empty_text(pattern: str) -> bool:
    """Java then finds a second, empty match at the end of each match, so that replacing .* writes its text twice."""
    try:
        return len(pattern) < 200 and not pattern.startswith("^") and bool(re.fullmatch(pattern, ""))
    except (re.error, OverflowError):
        return False


def _cut(stream: Stream, tag: Tag) -> list[Data]:
    columns = []
    for each in _reading_the_input(tag):
        start, end, text = each.number("cut_from"), each.number("cut_to"), stream.text_of(each.text("in_stream_name"))
        # Negative places count from the end, and then the second is the further left.
        piece = f"[{start + 1}:{end}]" if start >= 0 < end else f"[{end}:{start - 1}]" if start <= 0 > end else ""
        value = f"({text}){piece}"
        if start < 0 and end < 0:
            value = f"({text})[greatest(length({text}) + {end}, 0) + 1:greatest(length({text}) + {start}, 0)]"
        elif start > 0 == end:
            value = "CAST(NULL AS VARCHAR)"
        columns.append(_result(stream, each, value))
    return stream.compute(columns)


def _concatenate(stream: Stream, tag: Tag) -> list[Data]:
    separator, quote, is_forced = (
        texts.with_variables(tag.text("separator")),
        tag.text("enclosure"),
        tag.flag("enclosure_forced"),
    )
    tag.ignore(
        "./format encoding compression file create_parent_folder filenamefield enclosure_fix_disabled targetfieldlength"
    )
    names, parts, is_raw = [], [], tag.flag("file/fast_dump")
    for each in tag.all("fields/field"):
        name, format = each.text("name"), Format.of(each)
        text = trimmed(each, stream.output_text_of(name, format))
        if format.type == "String" and format.length > 0 and not is_raw:
            text = fitted(text, format.length)
        if quote and format.type == "String" and (is_forced or separator):
            enclosed = (
                f"{constant(quote)} || replace({text}, {constant(quote)}, {constant(quote * 2)}) || {constant(quote)}"
            )
            text = (
                enclosed
                if is_forced
                else f"CASE WHEN contains({text}, {literal(separator)}) THEN {enclosed} ELSE {text} END"
            )
        names.append(name)
        parts.append(f"coalesce({text}, {constant(each.text('nullif'))})")
    if not parts:
        raise UnsupportedError("lists no fields")
    into, removes = tag.text("concatfields/targetfieldname"), tag.flag("concatfields/removeselectedfields")
    is_reused = removes and into.lower() in map(str.lower, names)
    added = stream.added(
        into, or_null(f"concat_ws({literal(separator)}, {', '.join(parts)})"), _TEXT, is_new=not is_reused
    )
    return stream.compute([added], [name for name in names if removes and name.lower() != into.lower()])


def _split(stream: Stream, tag: Tag) -> list[Data]:
    name, fields, is_kept = tag.text("splitfield"), tag.all("fields/field"), tag.flag("keep_split_field")
    delimiter, quote, escape = (
        texts.with_variables(tag.text(key)) for key in ("delimiter", "enclosure", "escape_string")
    )
    parts = f"string_split({stream.text_of(name)}, {literal(delimiter)})"
    if quote or escape:
        parts = f"split_quoted({stream.text_of(name)}, {', '.join(map(literal, (delimiter, quote, escape)))})"
    # The new fields take the old one's place, and one of them may take its name.
    columns = [{"name": _SPLIT, "expression": parts} | non_empty(before=not is_kept and verbatim(name))]
    for number, each in enumerate(fields, 1):
        format, label, part = Format.of(each).over(_TEXT), each.text("id"), f"{column(_SPLIT)}[{number}]"
        start = len(label) * each.flag("idrem")
        if fields[0].text("id"):
            part = f"list_filter({column(_SPLIT)}, lambda p: starts_with(p, {constant(label)}))[1][{start + 1}:]"
        value, is_new = (
            stream.parsed(cleaned(each, part, "trimtype"), format),
            each.text("name").lower() != name.lower(),
        )
        columns.append(stream.added(each.text("name"), value, format, is_new or is_kept) | {"before": _SPLIT})
    is_reused = any(each.text("name").lower() == name.lower() for each in fields)
    return stream.compute(columns, [_SPLIT, *[name] * (not is_kept and not is_reused)])


def _split_to_rows(stream: Stream, tag: Tag) -> list[Data]:
    number, is_regex = tag.text("rownum_field") * tag.flag("rownum"), tag.flag("delimiter_is_regex")
    is_restarted = tag.flag("resetrownumber", True)
    separator = texts.with_variables(tag.text("delimiter"))
    step = {
        "type": "split",
        "column": verbatim(tag.text("splitfield")),
        "separator": java_regex(separator) if is_regex else separator,
    }
    stream.formats.setdefault(tag.text("newfield").lower(), _TEXT)
    step |= non_empty(
        into_rows=verbatim(tag.text("newfield")),
        number_column=verbatim(number) * is_restarted,
        regex=is_regex,
        drop_empty_end=not stream.context.is_hop,
    )
    return [step, *[{"type": "sequence", "column": verbatim(number)}] * (bool(number) and not is_restarted)]


def _regex(stream: Stream, tag: Tag) -> list[Data]:
    script = texts.with_variables(tag.text("script")) if tag.flag("usevar") else verbatim(tag.text("script"))
    flags = "".join(
        letter for letter, key in [("i", "caseinsensitive"), ("s", "dotall"), ("m", "multiline")] if tag.flag(key)
    )
    pattern, text = literal(rf"\A(?{flags}:{java_regex(script)})\z"), stream.text_of(tag.text("matcher"))
    is_new, result = not tag.flag("replacefields"), tag.text("resultfieldname")
    tag.ignore("unicode unix")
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
        format = Format.of(each).over(_TEXT)
        found = f"regexp_extract({column(_SPLIT)}, {pattern}, {number})"
        if not is_new and each.text("name").lower() in stream.formats:
            # A field that is replaced keeps its value where the text does not match.
            found = f"if(regexp_matches({column(_SPLIT)}, {pattern}), {found}, {stream.text_of(each.text('name'))})"
        group = cleaned(each, found, "trimtype")
        columns.append(stream.added(each.text("name"), stream.parsed(group, format), format, is_new))
    tag.ignore("./fields")
    return stream.compute(columns, [_SPLIT])


STEPS = {
    "StringOperations": _operations,
    "ReplaceString": _replace,
    "StringCut": _cut,
    "ConcatFields": _concatenate,
    "FieldSplitter": _split,
    "SplitFieldToRows3": _split_to_rows,
    "RegexEval": _regex,
}
