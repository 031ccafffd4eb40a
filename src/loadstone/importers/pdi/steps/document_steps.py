"""The steps that read a whole document, from a file or a field: JSON, XML, properties, or any text."""

import re
from dataclasses import replace
from xml.sax.saxutils import escape

from loadstone.importers.pdi import texts
from loadstone.importers.pdi.context import Data, non_empty
from loadstone.importers.pdi.expressions.json_paths import json_query
from loadstone.importers.pdi.expressions.values import NUMBERS, Format, Stream, or_null, trimmed
from loadstone.importers.pdi.steps.file_fields import PATH, added_fields, needs_path
from loadstone.importers.pdi.steps.file_input_steps import files_of, result_setting
from loadstone.importers.pdi.steps.flow_steps import keep_main_formats
from loadstone.importers.pdi.tags import Tag, UnsupportedError
from loadstone.importers.pdi.texts import column, constant, verbatim

_CONTENT = "content of the file"
# The number and the name that Java's StAX has for each event.
_EVENTS = {
    "start element": (1, "START_ELEMENT"),
    "end element": (2, "END_ELEMENT"),
    "text": (4, "CHARACTERS"),
    "start document": (7, "START_DOCUMENT"),
    "end document": (8, "END_DOCUMENT"),
    "attribute": (10, "ATTRIBUTE"),
}
_EVENT_NUMBER = " ".join(f"WHEN '{event}' THEN {number}" for event, (number, _) in _EVENTS.items())
_EVENT_NAME = " ".join(f"WHEN '{event}' THEN '{name}'" for event, (_, name) in _EVENTS.items())
# In the order of PDI's fields, by the middle of their tags.
_EVENT_FIELDS = {
    "filename": ("file", "String"),
    "rownumber": ("number", "Integer"),
    "datatypenumeric": (f"CAST(CASE event {_EVENT_NUMBER} END AS BIGINT)", "Integer"),
    "datatypedescription": (f"CASE event {_EVENT_NAME} END", "String"),
    "xmlelementid": ("id", "Integer"),
    "xmlparentelementid": ("parent_id", "Integer"),
    "xmlelementlevel": ("level", "Integer"),
    "xmlpath": ("path", "String"),
    "xmlparentpath": (or_null("regexp_replace(path, '/[^/]*$', '')"), "String"),
    "xmldataname": ("name", "String"),
    "xmldatavalue": ("value", "String"),
}


def _whole_files(stream: Stream, tag: Tag, paths_from: str, result_flag: str, encoding: str = "") -> Data:
    """A File input that gives a row for each file."""
    if paths_from:
        source = {"paths_from": verbatim(paths_from), "keep_input": True} | result_setting(tag, result_flag)
    else:
        source = files_of(stream, tag, result_flag)
    whole = {"format": "file", "columns": {_CONTENT: "text"}, "file_column": PATH}
    return (
        {"type": "file_input"}
        | source
        | whole
        | non_empty(encoding=texts.with_variables(tag.text("encoding", encoding)))
    )


def _finished(stream: Stream, tag: Tag, steps: list[Data], values: list[tuple[Tag, str]], drop: str = "") -> list[Data]:
    """The steps, and then those that convert each field's text, add PDI's own fields and apply its limit."""
    reads_files, columns = steps[0]["type"] == "file_input", []
    file, number = (tag.text(f"{key}_field") * tag.flag(key) for key in ("include", "rownum"))
    if not reads_files and (file or needs_path(tag)):
        raise UnsupportedError("has a field for a file's name, and reads no file")
    for each, text in values:
        format = Format.of(each).over(Format("String"))
        # JSON's numbers need no mask.
        read_as = Format(format.type) if format.type in NUMBERS and tag.text("type") == "JsonInput" else format
        value = stream.parsed(or_null(trimmed(each, text)), read_as)
        columns.append(stream.added(each.text("name"), value, format, is_new=False))
    columns += added_fields(stream, tag, file, number)
    tag.ignore("file addresultfile isaddresult isignoreemptyfile donotfailifnofile isignoremissingpath encoding")
    limit = [{"type": "sql", "query": f"FROM input LIMIT {tag.number('limit')}"}] * (tag.number("limit") > 0)
    return [*steps, *limit, *stream.compute(columns, [*[PATH] * reads_files, *[drop] * bool(drop)])]


def _source(stream: Stream, tag: Tag, field: str) -> tuple[list[Data], str, str]:
    """The steps that read the documents, their column, and the field that has the files' names, if one does."""
    is_in_field, is_file = tag.flag("isinfields"), tag.flag("isafile")
    if is_in_field and not is_file:
        return [], field, ""
    return [_whole_files(stream, tag, field * is_in_field, "addresultfile")], _CONTENT, field * is_in_field


def _json_input(stream: Stream, tag: Tag) -> list[Data]:
    # Hop repeats its source under the tags of its other inputs.
    tag.ignore("ignoremissingpath accept_filenames accept_field accept_stepname add_to_result_filenames")
    tag.ignore("passing_through_fields")
    steps, source, paths_from = _source(stream, tag, tag.text("valuefield"))
    is_removed, fields = tag.flag("removesourcefield"), tag.all("fields/field")
    query = json_query(
        source,
        not steps and not is_removed,
        [(each.text("name"), each.text("path")) for each in fields],
        keeps_null_rows=tag.flag("includenulls", stream.context.is_hop),
        skips_missing=not tag.flag("defaultpathleaftonull", True),
    )
    stream.drop([source, paths_from] * is_removed)
    values = [(each, column(each.text("name"))) for each in fields]
    return _finished(stream, tag, [*steps, {"type": "sql", "query": query}], values, paths_from * is_removed)


def _xml_input(stream: Stream, tag: Tag) -> list[Data]:
    tag.ignore("namespaceaware ignorecomments prunepath")
    steps, source, _ = _source(stream, tag, tag.text("xmlfield"))
    fields, columns = tag.all("fields/field"), []
    for each in fields:
        path = texts.with_variables(each.text("xpath"))
        if each.text("element_type").lower().startswith("attribut"):
            path = re.sub(r"(^|/)(?=[\w:-]+$)", r"\1@", path)
        as_xml = each.choice("result_type", {"valueof": False, "singlenode": True}, "valueof")
        columns.append({"name": verbatim(each.text("name")), "path": path} | non_empty(as_xml=as_xml))
    records = texts.with_variables(tag.text("loopxpath"))
    step: Data = {
        "type": "xml_paths",
        "column": verbatim(source),
        "records": records if records[:1] in "/$(" else f"/{records}",
    }
    step |= {"columns": columns} | non_empty(keep_xml=not steps)
    return _finished(stream, tag, [*steps, step], [(each, column(each.text("name"))) for each in fields])


def _xml_stream(stream: Stream, tag: Tag) -> list[Data]:
    if stream.sources:
        raise UnsupportedError("takes its XML or its files from incoming rows")
    tag.ignore("defaultstringlen encoding xmllocationlinefield xmllocationcolumnfield sourcefieldname")
    picked = []
    for key, (sql, type) in _EVENT_FIELDS.items():
        if name := tag.text(f"{key}field") * tag.flag(f"include{key}field"):
            picked.append(f"{sql} AS {column(name)}")
            stream.formats[name.lower()] = Format(type)
    if not picked or not tag.flag("includexmldatavaluefield"):
        raise UnsupportedError("has no field for the values")
    stream.context.note_difference("A text is one row, where Java may split it at an entity or a CDATA section.")
    step = {"type": "xml_events", "path": stream.context.path(tag.text("filename")), "depth": "file"}
    step |= non_empty(limit=max(tag.number("rowlimit"), 0) or None) | result_setting(tag, "addresultfile")
    skipped = f" WHERE input.number > {tag.number('nrrowstoskip')}" * (tag.number("nrrowstoskip") > 0)
    return [
        step | ({} if tag.flag("enabletrim") else {"trim": False}),
        {"type": "sql", "query": f"SELECT {', '.join(picked)} FROM input{skipped}"},
    ]


def _load_file(stream: Stream, tag: Tag) -> list[Data]:
    paths_from = tag.text("dynamicfilenamefield") * tag.flag("isinfields")
    step = _whole_files(stream, tag, paths_from, "addresultfile")
    if any(Format.of(each).type == "Binary" for each in tag.all("fields/field")):
        raise UnsupportedError("reads a file as binary data")
    kinds = {"content": column(_CONTENT)}
    if step.get("encoding", "utf-8").lower() == "utf-8":
        kinds["size"] = f"CAST(coalesce(strlen({column(_CONTENT)}), 0) AS VARCHAR)"
    values = [(each, each.choice("element_type", kinds, "content")) for each in tag.all("fields/field")]
    return _finished(stream, tag, [step], values, _CONTENT)


def _properties(stream: Stream, tag: Tag) -> list[Data]:
    tag.choice("file_type", {"property": True}, "property")
    tag.ignore("ini_section_field section" + " resetrownumber" * (not tag.flag("rownum")))
    paths_from, pair = tag.text("filename_field") * tag.flag("filefield"), "key and value"
    # Java reads such a file as Latin-1.
    step = _whole_files(stream, tag, paths_from, "isaddresult") | {"encoding": "latin1"}
    content = column(_CONTENT)
    query = f"SELECT * EXCLUDE ({content}), unnest(parse_properties({content})) AS {column(pair)} FROM input"
    values = [
        (each, f"{column(pair)}[{each.choice('column', {'key': 1, 'value': 2})}]") for each in tag.all("fields/field")
    ]
    return _finished(stream, tag, [step, {"type": "sql", "query": query}], values, pair)


def _add_xml(stream: Stream, tag: Tag) -> list[Data]:
    root, omits_nulls = tag.text("xml_repeat_element"), tag.flag("file/omitnullvalues")
    # By the name of their element, which is empty for the root.
    attributes: dict[str, dict[str, str]] = {}
    elements: list[tuple[str, str]] = []
    for each in tag.all("fields/field"):
        name, parent, own = each.text("element") or each.text("name"), each.text("attributeparentname"), Format.of(each)
        text = _xml_text(stream, each.text("name"), own, each.flag("attribute"))
        text = text if omits_nulls else f"coalesce({text}, {constant(escape(each.text('nullif')))})"
        if each.flag("attribute"):
            attributes.setdefault(parent if parent in dict(elements) else "", {})[name] = text
        else:
            elements.append((name, text))

    def element(name: str, content: str, key: str) -> str:
        own = [
            f"""{constant(f' {each}="')} || {text} || '"'""" for each, text in sorted(attributes.pop(key, {}).items())
        ]
        ending = f"if({content} = '', '/>', '>' || {content} || {constant(f'</{name}>')})"
        return f"concat({', '.join([constant(f'<{name}'), *own])}) || {ending}"

    children = [text if name == root else element(name, text, name) for name, text in elements]
    value = element(root, f"concat({', '.join(children) or constant('')})", "")
    declaration = f'<?xml version="1.0" encoding="{tag.text("encoding", "UTF-8")}"?>'
    if not tag.flag("file/omitxmlheader"):
        stream.context.note_difference('Its XML declaration has no standalone="no", which some versions write.')
        value = f"{constant(declaration)} || {value}"
    return stream.compute([stream.added(tag.text("valuename"), value, Format("String"))])


def _xml_join(stream: Stream, tag: Tag) -> list[Data]:
    target, source = (tag.text(f"{key}xmlstep") or tag.text(f"{key}xmltransform") for key in ("target", "source"))
    stream.source(target)
    path, key = texts.with_variables(tag.text("targetxpath")), tag.text("joincomparefield") * tag.flag("complexjoin")
    if key:
        path = re.sub(r"""(['"])\?\1""", "$key", path)
        path = re.sub(r"(?<==)\s*\?(?=\s*\])", "number($key)", path)
    if key and "?" in path:
        raise UnsupportedError("pastes a field into the text of its XPath")
    into = texts.with_variables(tag.text("valuexmlfield"))
    step = {
        "type": "xml_join",
        "column": texts.with_variables(tag.text("targetxmlfield")),
        "step": stream.source(source),
    }
    step |= {"other": texts.with_variables(tag.text("sourcexmlfield")), "parent": path, "into": into}
    settings = non_empty(key=texts.with_variables(key), omit_empty=tag.flag("omitnullvalues"))
    keep_main_formats(stream, source)
    stream.formats.setdefault(into.lower(), Format("String"))
    declaration = f'<?xml version="1.0" encoding="{tag.text("encoding", "UTF-8")}" standalone="no"?>'
    declared = f" REPLACE ({constant(declaration)} || {column(into)} AS {column(into)})" * (
        not tag.flag("omitxmlheader")
    )
    # PDI reads only the first of the target's rows.
    return [step | settings, {"type": "sql", "query": f"SELECT *{declared} FROM input LIMIT 1"}]


def _xml_text(stream: Stream, name: str, listed: Format, is_attribute: bool) -> str:
    """With no mask, a number is written in Java's own, and any other value in the field's."""
    own = stream.format(name)
    mask = listed.mask or ("#,##0.###" if own.type in ("", *NUMBERS) else own.mask)
    text = stream.converted(column(name), replace(listed, type=own.type, mask=mask), Format("String"))
    text = f"replace(escape_xml({text}), '&apos;', chr(39))"
    return text if is_attribute else f"replace({text}, '&quot;', chr(34))"


STEPS = {
    "AddXML": _add_xml,
    "JsonInput": _json_input,
    "getXMLData": _xml_input,
    "XMLInputStream": _xml_stream,
    "XMLJoin": _xml_join,
    "LoadFileInput": _load_file,
    "PropertyInput": _properties,
}
