"""The steps that sort, number, group and reshape rows."""

from loadstone.importers.pdi import texts
from loadstone.importers.pdi.expressions.values import Format, Stream, compute, or_null
from loadstone.importers.pdi.sheet import Data, stated
from loadstone.importers.pdi.tags import Tag, UnsupportedError
from loadstone.importers.pdi.texts import column, constant, verbatim
from loadstone.runtime.sqltext import literal
from loadstone.transformation.rows import ROW

_SCRATCH = "directory prefix sort_size free_memory compress compress_variable"
_PLAIN = {
    "SUM": "sum",
    "AVERAGE": "average",
    "MEDIAN": "median",
    "COUNT_ALL": "count",
    "COUNT_ANY": "count rows",
    "COUNT_DISTINCT": "count distinct",
    "MIN": "min",
    "MAX": "max",
    "FIRST": "first",
    "LAST": "last",
    "CUM_SUM": "sum",
    "CUM_AVG": "average",
}
_WRITTEN = {
    "FIRST_INCL_NULL": f"arg_min_null({{0}}, {ROW})",
    "LAST_INCL_NULL": f"arg_max_null({{0}}, {ROW})",
    "STD_DEV": "stddev_pop({0})",
    "STD_DEV_SAMPLE": "stddev_samp({0})",
    "CONCAT_COMMA": f"string_agg({{1}}, ', ' ORDER BY {ROW})",
    "CONCAT_STRING": f"string_agg({{1}}, {{2}} ORDER BY {ROW})",
}
# PDI's own default, which no run reaches.
_NO_MAXIMUM = 999_999_999


def _names(tag: Tag, path: str) -> list[str]:
    return [verbatim(each.text()) for each in tag.all(path) if each.text()]


def _sort(stream: Stream, tag: Tag) -> list[Data]:
    tag.passes(f"{_SCRATCH} collator_strength presorted")
    keys = [
        {"column": verbatim(each.text("name"))}
        | stated(descending=not each.flag("ascending"), ignore_case=not each.flag("case_sensitive", True))
        for each in tag.all("fields/field")
    ]
    step = {"type": "sort", "by": keys, "nulls": "least"} | stated(unique=tag.flag("unique_rows"))
    return [step if keys else {"type": "append"}]


def _unique(stream: Stream, tag: Tag) -> list[Data]:
    tag.passes("reject_duplicate_row error_description store_values")
    folded = [verbatim(each.text("name")) for each in tag.all("fields/field") if each.flag("case_insensitive")]
    count, is_adjacent = tag.text("count_field") * tag.flag("count_rows"), tag.text("type").lower() == "unique"
    return [
        {"type": "unique"}
        | stated(
            columns=_names(tag, "fields/field/name"),
            ignore_case=folded,
            adjacent=is_adjacent,
            count_column=verbatim(count),
        )
    ]


def _group(stream: Stream, tag: Tag) -> list[Data]:
    tag.passes(f"{_SCRATCH} field_ignore")
    keeps_rows, aggregates = tag.flag("all_rows"), []
    formats = dict(stream.formats)
    for each in tag.all("fields/field"):
        name, subject, type, extra = (
            each.text("aggregate"),
            each.text("subject"),
            each.text("type").upper(),
            each.text("valuefield"),
        )
        if type in _PLAIN and (keeps_rows or not type.startswith("CUM")):
            own = stated(function=_PLAIN[type], column=verbatim(subject), running=type.startswith("CUM"))
        elif type in _WRITTEN and not (keeps_rows and type.startswith("CONCAT")):
            own = {
                "expression": _WRITTEN[type].format(
                    column(subject), stream.text_of(subject), literal(texts.with_variables(extra))
                )
            }
        else:
            raise UnsupportedError(f"has the aggregate {type}")
        is_like_subject = type.startswith(("SUM", "MIN", "MAX", "FIRST", "LAST"))
        formats[name.lower()] = (
            stream.format(subject) if is_like_subject else Format("String" if "CONCAT" in type else "")
        )
        aggregates.append({"name": verbatim(name)} | own)
    if number := tag.text("linenr_fieldname") * (tag.flag("add_linenr") and keeps_rows):
        aggregates.insert(0, {"name": verbatim(number), "function": "count rows", "running": True})
    stream.formats.update(formats)
    is_adjacent = tag.text("type").lower() == "groupby"
    step = {"type": "group"} | stated(
        by=_names(tag, "group/field/name"), aggregates=aggregates, adjacent=is_adjacent, keep_rows=keeps_rows
    )
    return [step | {"row_if_empty": tag.flag("give_back_row")}]


def _sequence(stream: Stream, tag: Tag) -> list[Data]:
    name = tag.text("valuename")
    stream.formats.setdefault(name.lower(), Format("Integer"))
    start, increment = (texts.with_variables(tag.text(key, "1").strip()) for key in ("start_at", "increment_by"))
    most = tag.number("max_value", _NO_MAXIMUM)
    tag.passes("use_counter counter_name")
    if tag.flag("use_database"):
        query = f"SELECT nextval({literal(stream.sheet.table(tag, 'schema', 'seqname'))}) AS {column(name)}"
        return [
            {
                "type": "table_input",
                "database": stream.sheet.database(tag),
                "query": query,
                "arguments": [],
                "keep_input": "all",
            }
        ]
    tag.passes("connection schema seqname")
    step = {"type": "sequence", "column": verbatim(name), "start": start, "increment": increment}
    return [step | stated(maximum=most if 0 < most < _NO_MAXIMUM else None)]


def _changing_sequence(stream: Stream, tag: Tag) -> list[Data]:
    start, increment = (texts.with_variables(tag.text(key, "1").strip()) for key in ("start", "increment"))
    step = {"type": "sequence", "column": verbatim(tag.text("resultfieldname")), "start": start, "increment": increment}
    names = _names(tag, "fields/field/name")
    if not names:
        raise UnsupportedError("lists no fields")
    return [step | {"restart_on": names}]


def _denormaliser(stream: Stream, tag: Tag) -> list[Data]:
    key, aggregates, columns = stream.text_of(tag.text("key_field")), [], []
    functions = {
        "-": f"arg_max_null({{0}}, {ROW})",
        "sum": "sum({0})",
        "min": "min({0})",
        "max": "max({0})",
        "average": "avg({0})",
        "count_all": "count({0})",
    }
    for each in tag.all("fields/field"):
        name, source, format = each.text("target_name"), each.text("field_name"), Format.of(each)
        value = each.choice("target_aggregation_type", functions, "-").format(column(source))
        test = f"{key} = {literal(texts.with_variables(each.text('key_value')))}"
        aggregates.append({"name": verbatim(name), "expression": f"{value} FILTER (WHERE {test})"})
        columns.append(stream.added(name, stream.converted(column(name), Format(), format), format, is_new=False))
    used = [
        verbatim(name)
        for name in dict.fromkeys(
            [tag.text("key_field"), *(each.text("field_name") for each in tag.all("fields/field"))]
        )
    ]
    step = {
        "type": "group",
        "by": _names(tag, "group/field/name"),
        "aggregates": aggregates,
        "adjacent": True,
        "row_if_empty": False,
    }
    return [step | {"carry_all_but": used}, *compute(columns)]


def _normaliser(stream: Stream, tag: Tag) -> list[Data]:
    fields = [(each.text("name"), each.text("value"), each.text("norm")) for each in tag.all("fields/field")]
    kinds, targets = (
        list(dict.fromkeys(kind for _, kind, _ in fields)),
        list(dict.fromkeys(target for _, _, target in fields)),
    )
    sources = {(kind, target): column(name) for name, kind, target in fields}
    if not fields:
        raise UnsupportedError("lists no fields")
    lists = {tag.text("typefield"): [or_null(constant(kind)) for kind in kinds]} | {
        target: [sources.get((kind, target), "NULL") for kind in kinds] for target in targets
    }
    picked = ",\n  ".join(f"unnest([{', '.join(values)}]) AS {column(name)}" for name, values in lists.items())
    left_out = ", ".join(dict.fromkeys(sources.values()))
    for name in lists:
        stream.formats.pop(name.lower(), None)
    return [
        {"type": "sql", "query": f"SELECT * EXCLUDE ({left_out}),\n  {picked}\nFROM (SELECT *, 1 AS __kept FROM input)"}
    ]


STEPS = {
    "SortRows": _sort,
    "SortedMerge": _sort,
    "Unique": _unique,
    "UniqueRowsByHashSet": _unique,
    "GroupBy": _group,
    "MemoryGroupBy": _group,
    "Sequence": _sequence,
    "FieldsChangeSequence": _changing_sequence,
    "Denormaliser": _denormaliser,
    "Normaliser": _normaliser,
}
