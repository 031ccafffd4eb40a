"""The meaning of PDI's steps that work on rows."""

import datetime
import hashlib
from pathlib import Path

import pytest

from loadstone.importers.pdi.transformation import STEPS
from tests.support.pdi import ROWS, fields, grid, kjb, ktr

DATES = grid("d:Date:yyyy-MM-dd n:Integer", ["2027-01-31", 1], ["", 1])


def test_every_imported_type_is_tested():
    text = "".join(path.read_text().lower() for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert [name for name in STEPS if f'"{name}"' not in text] == []


def test_constants(after):
    assert after("Dummy") == ["s n x", ("b", "7", "2.5"), (None, None, None), ("A", "-3", "-2.5")]
    constants = fields(
        {"name": "s", "type": "String", "nullif": "${kept}"},
        {"name": "none", "type": "Integer"},
        {"name": "ok", "type": "Boolean", "nullif": "maybe"},
    )
    assert after("Constant", fields=constants)[:2] == ["s n x s_1 none ok", ("b", "7", "2.5", "${kept}", None, "false")]
    assert after("RowGenerator", None, limit=2, fields=constants)[1:] == [("${kept}", None, "false")] * 2
    assert after("DataGrid", None, **{key: ROWS[key] for key in ("fields", "data")})[2] == (None,) * 3


def test_variables_and_the_system(after):
    variables = fields(
        {"name": "n", "variable": "${my-n}", "type": "Integer", "trim_type": "both"},
        {"name": "e", "variable": "", "type": "-"},
    )
    assert after("GetVariable", None, options=["-p", "my-n= 12.7 "], fields=variables) == ["n e", ("12", None)]
    (_, (start, end)) = after(
        "SystemInfo", None, fields=fields({"name": "a", "type": "today start"}, {"name": "b", "type": "yesterday end"})
    )
    assert datetime.datetime.fromisoformat(start) - datetime.datetime.fromisoformat(end) == datetime.timedelta(
        milliseconds=1
    )
    assert len(set(after("RandomValue", only="r", fields=fields({"name": "r", "type": "random uuid"})))) == 3


def condition(left, function, text=None, type="String", **others):
    value = {} if text is None else {"value": {"name": "constant", "type": type, "text": text, "mask": "#,#"}}
    return {"leftvalue": left, "function": function, **value, **others}


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        (condition("s", "IS NULL"), [None]),
        (condition("s", "<>", "b"), [None, "A"]),
        (condition("s", "=", ""), [None]),
        (condition("n", "<", "7.5", "Number"), ["b", None, "A"]),
        (condition("n", "=", "7"), ["b"]),
        (condition("n", ">", rightvalue="x"), ["b"]),
        (condition("n", ">=", rightvalue="x"), ["b", None]),
        (condition("n", "<=", rightvalue="x"), [None, "A"]),
        (condition("n", ">", "", "Integer"), ["b", "A"]),
        (condition("n", "IN LIST", "7;8"), ["b"]),
        (condition("s", "LIKE", "?"), ["b", "A"]),
        (condition("s", "LIKE", "_"), []),
        (condition("s", "REGEXP", "[a-z]", negated=True), [None, "A"]),
        (condition("x", "STARTS WITH", "-2."), ["A"]),
        # With precedence, the first row would be kept too.
        (
            {
                "conditions": {
                    "condition": [
                        condition("s", "=", "b"),
                        condition("s", "=", "A", operator="OR"),
                        condition("n", "<", "0", "Integer", operator="AND"),
                    ]
                }
            },
            ["A"],
        ),
    ],
)
def test_filter_rows(after, test, kept):
    assert after("FilterRows", only="s", compare={"condition": test}) == kept


def test_conditions_and_sums_find_the_types_of_a_querys_columns(cli, db):
    read = {
        "name": "in",
        "type": "TableInput",
        "connection": "db",
        "sql": "SELECT * FROM (VALUES (7, '7', 0.1, ''), (8, '9', 0.2, 'x')) v(n, s, d, e)",
    }
    tests = [
        condition("n", "=", rightvalue="s"),
        condition("s", "=", "7", "Integer", operator="AND"),
        condition("d", "<", "0.15", operator="AND"),
        condition("e", "IS NULL", operator="AND"),
    ]
    sums = [
        {"field_name": f"c{index}", "calc_type": type, "field_a": a, "field_b": b}
        for index, (type, a, b) in enumerate(
            [("ADD", "s", "n"), ("ADD", "n", "s"), ("DIVIDE", "n", "c1"), ("ADD3", "d", "d")]
        )
    ]
    sums[3]["field_c"] = "d"
    steps = (
        {"name": "F", "type": "FilterRows", "compare": {"condition": {"conditions": {"condition": tests}}}},
        {"name": "C", "type": "Calculator", "calculation": sums},
    )
    assert cli.previewed(ktr(read, *steps), "C")[1:] == [("7", "7", "0.1", None, "77", "14", "0", "0.3")]


def test_switch_case_and_dealing_rows_out(cli):
    ends = [{"name": name, "type": "Dummy"} for name in ("one", "two", "rest")]
    hops = [("in", "S"), *(("S", end["name"]) for end in ends)]
    cases = {"case": [{"value": "7", "target_step": "one"}, {"value": "", "target_step": "two"}]}
    switch = {
        "name": "S",
        "type": "SwitchCase",
        "fieldname": "n",
        "case_value_type": "Integer",
        "default_target_step": "rest",
        "cases": cases,
    }
    for step in (switch, {"name": "S", "type": "Dummy", "distribute": True}):
        file = ktr(ROWS, step, *ends, hops=hops)
        assert [[row[0] for row in cli.previewed(file, end["name"])[1:]] for end in ends] == [["b"], [None], ["A"]]


def test_select_values(after):
    tags = fields(
        {"name": "X", "rename": "y"},
        {"name": "x", "rename": "z"},
        select_unspecified=True,
        remove={"name": "z"},
        meta={"name": "y", "rename": "whole", "type": "Integer"},
    )
    assert after("SelectValues", fields=tags) == ["whole n s", ("3", "7", "b"), (None, None, None), ("-2", "-3", "A")]


@pytest.mark.parametrize(
    ("column", "text", "meta", "result"),
    [
        ("v", "2765.95", {"type": "Number", "conversion_mask": "#.#"}, "2765.95"),
        (
            "v",
            "1.234,5",
            {"type": "BigNumber", "conversion_mask": "#,##0.00", "decimal_symbol": ",", "grouping_symbol": "."},
            "1234.5",
        ),
        ("v", "($1,200.00)", {"type": "Number", "conversion_mask": "$#,##0.00;($#,##0.00)"}, "-1200"),
        ("v", "12.7", {"type": "Integer"}, "12"),
        ("v", "yes", {"type": "Boolean"}, "true"),
        ("v", "2/4/2003 10:30", {"type": "Date", "conversion_mask": "MM/dd/yyyy"}, "2003-02-04 00:00:00"),
        (
            "v",
            "20030231",
            {"type": "Date", "conversion_mask": "yyyyMMdd", "date_format_lenient": "true"},
            "2003-03-03 00:00:00",
        ),
        (
            "v",
            "4 Feb 99 12:05 am.7",
            {"type": "Date", "conversion_mask": "d MMM yy hh:mm a.SSS"},
            "1999-02-04 00:05:00.007",
        ),
        ("v:Number", "0.5", {"type": "String", "conversion_mask": "#.##"}, "0.5"),
        ("v:Number", "0.5", {"type": "String", "conversion_mask": "#.00"}, ".50"),
        ("v:Number", "0.125", {"type": "String", "conversion_mask": "0.00"}, "0.12"),
        (
            "v:Number",
            "-1234567.5",
            {"type": "String", "conversion_mask": "#,##0.00", "decimal_symbol": ",", "grouping_symbol": "."},
            "-1.234.567,50",
        ),
        ("v:Number", "5", {"type": "String"}, "5.0"),
        ("v:Integer", "42", {"type": "String", "length": 5}, "42"),
        ("v:Boolean", "Y", {"type": "String", "length": 5}, "Y"),
        ("v:Integer", "42", {"type": "String", "conversion_mask": "000"}, "042"),
        ("v:BigNumber", "-9.99", {"type": "Integer"}, "-9"),
        ("v:Boolean", "Y", {"type": "String"}, "Y"),
        ("v:Date:yyyy-MM-dd", "2027-01-03", {"type": "String"}, "2027-01-03"),
        (
            "v:Date:yyyy-MM-dd",
            "2027-01-03",
            {"type": "String", "conversion_mask": "EEE d MMM 'at' HH'h'"},
            "Sun 3 Jan at 00h",
        ),
    ],
)
def test_conversions(after, column, text, meta, result):
    assert after("SelectValues", grid(column, [text], [""]), "v", fields={"meta": {"name": "v", **meta}}) == [
        result,
        None,
    ]


@pytest.mark.parametrize(
    ("text", "meta"),
    [
        ("1,234", {"type": "Integer"}),
        ("12abc", {"type": "Number"}),
        ("2003-02-31", {"type": "Date", "conversion_mask": "yyyy-MM-dd"}),
    ],
)
def test_a_failed_conversion_fails_the_run_or_follows_an_error_hop(cli, run, text, meta):
    source, tags = grid("v", [text]), {"fields": {"meta": {"name": "v", **meta}}}
    assert "1 bad row" in run("SelectValues", source, **tags).error
    errors = {
        "error": {
            "source_step": "S",
            "target_step": "bad",
            "is_enabled": True,
            "nr_valuename": "count",
            "fields_valuename": "field",
        }
    }
    file = ktr(
        source,
        {"name": "S", "type": "SelectValues", **tags},
        {"name": "bad", "type": "Dummy"},
        step_error_handling=errors,
    )
    assert cli.previewed(file, "bad") == ["v count field", (text, "1", "v")]


def test_value_mapper_and_number_range(after):
    pairs = fields({"source_value": "b", "target_value": "first"}, {"source_value": "b", "target_value": "last"})
    assert after("ValueMapper", only="s", field_to_use="s", fields=pairs) == ["last", None, "A"]
    assert after("ValueMapper", only="t", field_to_use="s", target_field="t", fields=pairs) == ["last", None, None]
    assert after("ValueMapper", only="s", field_to_use="s", non_match_default="?", fields=pairs) == ["last", None, "?"]
    assert after(
        "ValueMapper",
        only="n",
        field_to_use="n",
        fields=fields({"source_value": "7", "target_value": "1"}, {"source_value": "", "target_value": "0"}),
    ) == ["1", "0", "-3"]
    rules = [
        {"lower_bound": "-1.7976931348623157E308", "upper_bound": "2.5", "value": "low"},
        {"lower_bound": "2.5", "upper_bound": "9", "value": "high"},
    ]
    ranges = {"inputField": "x", "outputField": "r", "fallBackValue": "none", "only": "r"}
    assert after("NumberRange", rules={"rule": rules}, **ranges) == ["high", "none", "low"]
    assert after(
        "NumberRange", rules={"rule": [*rules, {"lower_bound": "0", "upper_bound": "3", "value": "too"}]}, **ranges
    ) == ["high,too", "none", "low"]


@pytest.mark.parametrize(
    ("source", "type", "operands", "result"),
    [
        (ROWS, "DIVIDE", "n x", ["2", None, "1"]),
        (ROWS, "DIVIDE", "x x", ["1", None, "1"]),
        (ROWS, "MULTIPLY", "x n", ["17.5", None, "7.5"]),
        (ROWS, "ADD", "s x", ["b2.5", None, "A-2.5"]),
        (ROWS, "PERCENT_1", "x x", ["100", None, "100"]),
        (ROWS, "ROUND_1", "x", ["3", None, "-2"]),
        (ROWS, "ROUND_STD_1", "x", ["3", None, "-3"]),
        (grid("x:Number n:Integer", [1.005, 2]), "ROUND_2", "x n", ["1.01"]),
        (ROWS, "NVL", "s n", ["b", None, "A"]),
        (ROWS, "UPPER_CASE", "s", ["B", None, "A"]),
        (ROWS, "GET_ONLY_DIGITS", "s", [None, None, None]),
        (grid("s", ["&lt;a&#x41;&#66;&amp;lt;&x"]), "UNESCAPE_XML", "s", ["<aAB&lt;&x"]),
        (ROWS, "CONSTANT", "hi", ["hi"] * 3),
        (DATES, "ADD_MONTHS", "d n", ["2027-02-28 00:00:00", None]),
        (DATES, "DAY_OF_WEEK", "d", ["1", None]),
        (DATES, "WEEK_OF_YEAR", "d", ["6", None]),
        (DATES, "DATE_DIFF", "d d", ["0", None]),
    ],
)
def test_calculator(after, source, type, operands, result):
    calculation = {"field_name": "c", "calc_type": type, "value_type": "None"} | dict(
        zip(("field_a", "field_b"), operands.split(), strict=False)
    )
    assert after("Calculator", source, "c", calculation=calculation) == result


@pytest.mark.parametrize(
    ("source", "text", "type", "result"),
    [
        (ROWS, "[n] / 2 + -[x] * 2 ^ 2", "Number", ["-6.5", None, "8.5"]),
        (ROWS, 'IF(AND([n] > 0; [s] = "b"); UPPER([s]) & "-" & [n] * 2; "")', "String", ["B-14", None, None]),
        (ROWS, "ISBLANK([s])", "Boolean", ["false", "true", "false"]),
        (DATES, "[d] + 1", "Date", ["2027-02-01 00:00:00", None]),
        (DATES, "YEAR([d]) * 100 + MONTH([d])", "Integer", ["202701", None]),
    ],
)
def test_formula(after, source, text, type, result):
    assert (
        after("Formula", source, "f", formula={"field_name": "f", "formula_string": text, "value_type": type}) == result
    )


def test_nulls_and_values(after):
    assert after("IfNull", selectFields=True, fields=fields({"name": "n", "value": "0"}))[2] == (None, "0", None)
    assert after("IfNull", replaceAllByValue="1")[2] == ("1", "1", "1")
    assert after("NullIf", only="x", fields=fields({"name": "x", "value": "2.5"})) == [None, None, "-2.5"]
    assert after("SetValueConstant", only="n", fields=fields({"name": "n", "value": "5"})) == ["5"] * 3
    assert after("SetValueField", only="n", fields=fields({"name": "n", "replaceby": "n"})) == ["7", None, "-3"]


def test_text(after):
    source = grid("s", [" a.B 12 "], [""], ["  "])

    def changed(type, **tags):
        return after(type, source, "s", fields=fields({"in_stream_name": "s", **tags}))

    assert changed(
        "StringOperations", trim_type="both", lower_upper="upper", padding_type="left", pad_char="0", pad_len=7
    ) == ["0A.B 12", None, None]
    assert changed(
        "ReplaceString", replace_string=".b", replace_by_string="-", use_regex="no", case_sensitive="no"
    ) == [" a- 12 ", None, "  "]
    assert (
        changed("ReplaceString", replace_string=r"(\d)(\d)", replace_by_string="$2$1", use_regex="yes")[0] == " a.B 21 "
    )
    assert changed("StringCut", cut_from=1, cut_to=4) == ["a.B", None, " "]
    assert changed("StringCut", cut_from=-1, cut_to=-3)[0] == "12"
    joined = fields({"name": "s", "type": "String"}, {"name": "x", "type": "Number", "format": "0.00", "nullif": "?"})
    assert after(
        "ConcatFields",
        separator="|",
        fields=joined,
        ConcatFields={"targetFieldName": "c", "removeSelectedFields": True},
    ) == ["n c", ("7", "b|2.50"), (None, "|?"), ("-3", "A|-2.50")]


def test_splitting(after):
    source = grid("v z", ["a,,3,", 1], ["", 2])
    parts = fields(
        {"name": "p", "type": "String"},
        {"name": "v", "type": "String", "ifnull": "-"},
        {"name": "n", "type": "Integer"},
    )
    assert after("FieldSplitter", source, splitfield="v", delimiter=",", fields=parts) == [
        "p v n z",
        ("a", "-", "3", "1"),
        (None, "-", None, "2"),
    ]
    assert after("SplitFieldToRows3", source, "p", splitfield="v", delimiter=",", newfield="p") == [
        "a",
        None,
        "3",
        None,
    ]
    groups = {
        "script": r"A,,(\d),",
        "matcher": "v",
        "resultfieldname": "ok",
        "allowcapturegroups": True,
        "caseinsensitive": True,
    }
    assert after("RegexEval", source, fields=fields({"name": "n", "type": "Integer"}), **groups)[1:] == [
        ("a,,3,", "1", "true", "3"),
        (None, "2", "false", None),
    ]


REPEATS = grid("k v:Integer", ["a", 1], ["a", ""], ["", 3], ["", 4], ["a", 5])


def test_order(after):
    assert after("SortRows", only="s", fields=fields({"name": "s", "ascending": True, "case_sensitive": False})) == [
        None,
        "A",
        "b",
    ]
    assert after("SortedMerge", only="n", fields=fields({"name": "n", "ascending": False})) == ["7", "-3", None]
    assert after("Unique", REPEATS, "v", fields=fields({"name": "k"})) == ["1", "3", "5"]
    assert after("UniqueRowsByHashSet", REPEATS, "v", fields=fields({"name": "k"})) == ["1", "3"]
    assert after(
        "Sequence", REPEATS, "i", valuename="i", use_counter=True, start_at=1, increment_by=2, max_value=5
    ) == ["1", "3", "5", "1", "3"]
    assert after(
        "FieldsChangeSequence", REPEATS, "i", resultfieldName="i", start=1, increment=1, fields=fields({"name": "k"})
    ) == ["1", "2", "1", "2", "1"]
    assert after("BlockingStep", REPEATS, "v", pass_all_rows=False) == ["5"]


def test_groups(after):
    aggregates = fields(
        *(
            {"aggregate": type, "subject": "v", "type": type}
            for type in ("SUM", "COUNT_ALL", "COUNT_ANY", "LAST", "LAST_INCL_NULL", "CONCAT_COMMA")
        )
    )
    tags = {"group": fields({"name": "k"}), "fields": aggregates}
    assert after("GroupBy", REPEATS, **tags)[1:] == [
        ("a", "1", "1", "2", "1", None, "1"),
        (None, "7", "2", "2", "4", "4", "3, 4"),
        ("a", "5", "1", "1", "5", "5", "5"),
    ]
    assert after("MemoryGroupBy", REPEATS, "SUM", **tags) == ["6", "7"]
    assert after("GroupBy", grid("v:Integer"), fields=aggregates)[1:] == []
    assert after("GroupBy", grid("v:Integer"), "COUNT_ANY", fields=aggregates, give_back_row=True) == ["0"]


def test_reshaping(after):
    source = grid("id k v", [1, "x", 10], [1, "y", ""], [2, "y", 30])
    targets = fields(
        *({"field_name": "v", "key_value": key, "target_name": key, "target_type": "Integer"} for key in "xy")
    )
    assert after("Denormaliser", source, key_field="k", group=fields({"name": "id"}), fields=targets) == [
        "id x y",
        ("1", "10", None),
        ("2", None, "30"),
    ]
    wide = fields({"name": "k", "value": "K", "norm": "value"}, {"name": "v", "value": "V", "norm": "value"})
    assert after("Normaliser", source, typefield="kind", fields=wide)[:5] == [
        "id kind value",
        ("1", "K", "x"),
        ("1", "V", "10"),
        ("1", "K", "y"),
        ("1", "V", None),
    ]


SIDE = grid("k:Integer s", [7, "first"], [7, "last"], ["", "null"], [9, "nine"], name="side")


def test_streams_together(after):
    lookup = {
        "key": {"name": "n", "field": "k"},
        "value": {"name": "s", "rename": "found", "default": "none", "type": "String"},
    }
    assert after("StreamLookup", only="found", side=SIDE, from_="side", lookup=lookup) == ["last", "null", "none"]
    keys = {"step1": "in", "step2": "side", "keys_1": {"key": "n"}, "keys_2": {"key": "k"}, "side": SIDE}
    assert after("MergeJoin", only="s_1", join_type="INNER", **keys) == ["first", "last", "null"]
    assert after("MergeJoin", only="s_1", join_type="FULL OUTER", **keys) == ["null", None, "first", "last", "nine"]
    assert after(
        "JoinRows", only="s_1", side=SIDE, main="in", compare={"condition": condition("k", ">", rightvalue="n")}
    ) == ["nine", "first", "last", "nine", "first", "last", "nine"]
    assert after(
        "Append", grid("a", ["tail"]), side=grid("b", [""], name="side"), head_name="side", tail_name="in"
    ) == ["b", (None,), ("tail",)]


def test_fuzzy_match(after):
    side = grid("name id:Integer", ["Marta", 1], ["Renée", 2], ["Marte", 3], ["Marti", 4], name="side")
    tags = {"from": "side", "lookupfield": "name", "mainstreamfield": "s", "closervalue": True, "maximalValue": 1}
    tags |= {"outputmatchfield": "match", "outputvaluefield": "distance", "lookup": {"value": {"name": "id"}}}
    assert after("FuzzyMatch", grid("s", ["renee"], ["MARTE"], ["Marty"], [""], ["Bob"]), side=side, **tags) == [
        "s match distance id",
        ("renee", "Renée", "1", "2"),
        ("MARTE", "Marte", "0", "3"),
        ("Marty", "Marta", "1", "1"),
        (None, None, None, None),
        ("Bob", None, None, None),
    ]


def test_steps_that_pdi_never_runs_do_not_count(cli, db):
    db("CREATE TABLE t AS SELECT 1 AS n")
    steps = [ROWS, {"name": "S", "type": "Dummy"}, {"name": "odd", "type": "MongoDbInput"}]
    steps.append({"name": "empty", "type": "ExecSQL", "connection": "db", "sql": "DELETE FROM t"})
    steps.append(steps[-1] | {"name": "hidden", "GUI": {"draw": False}})
    file = Path(ktr(*steps, hops=[("in", "S"), ("odd", "empty")]))
    assert not cli("convert", file, "--json").json["files"][0]["runnable"]
    file.write_text(file.read_text().replace("empty</to><enabled>Y", "empty</to><enabled>N"))
    entries = [{"name": "T", "type": "TRANS", "filename": "t.ktr"}, {"name": "odd", "type": "XSLT"}]
    entries.append({"name": "lost", "type": "TRANS", "filename": "missing.ktr"})
    job = Path(kjb(*entries, hops=[("START", "T"), ("T", "odd")]))
    job.write_text(job.read_text().replace("odd</to>", "odd</to><enabled>N</enabled>"))
    assert cli("convert", job, "--json").json["files"][0]["runnable_with_callees"]
    assert (cli.run_file(job).code, db.rows()) == (0, [(1,)])


def test_the_job_and_the_log(cli, run):
    variables = fields(
        {"field_name": "x", "variable_name": "X", "variable_type": "PARENT_JOB"},
        {"field_name": "s", "variable_name": "S", "variable_type": "JVM", "default_value": "unused"},
    )
    ktr(
        grid("s x:Number", ["", 5]),
        {"name": "set", "type": "SetVariable", "fields": variables, "use_formatting": True},
        {"name": "out", "type": "RowsToResult"},
        file="a.ktr",
    )
    ktr(
        {"name": "in", "type": "RowsFromResult"},
        {"name": "log", "type": "WriteToLog", "logmessage": "X=${X} S=${S}.", "loglevel": "log_level_basic"},
        file="b.ktr",
    )
    result = cli.run_file(
        kjb(
            *(
                {"name": name, "type": "TRANS", "filename": f"${{Internal.Entry.Current.Directory}}/{name}.ktr"}
                for name in "ab"
            )
        )
    )
    assert "X=5.0 S=." in result.err
    assert "s = NULL, x = 5" in result.err
    assert "3 rows came" in run("SetVariable", fields=variables).error
    assert run("Abort", row_threshold=3).code == 0
    assert "S: Too many 3 rows came" in run("Abort", row_threshold=2, message="Too many").error


def test_a_number_is_made_exact_to_be_added_to_a_big_number(after):
    adding = {"field_name": "sum", "calc_type": "ADD", "field_a": "a", "field_b": "b"}
    source = grid("a:BigNumber b:Number", ["0.1", "0.2"])
    assert after("Calculator", only="sum", source=source, calculation=adding)[0].rstrip("0") == "0.3"


NUMBERS = grid("k n:Integer", ["a", 1], ["a", 2], ["a", 4], ["b", 8])


def test_steps_that_look_at_other_rows(after):
    lag = fields({"aggregate": "next", "subject": "n", "type": "LEAD", "valuefield": 1})
    assert after("AnalyticQuery", NUMBERS, "next", group=fields({"name": "k"}), fields=lag) == ["2", "4", None, None]
    assert after("DetectLastRow", NUMBERS, "end", resultfieldname="end") == ["false"] * 3 + ["true"]
    assert after("SampleRows", NUMBERS, "n", linesrange="1,3..9") == ["1", "4", "8"]
    assert after("CloneRow", NUMBERS, "n", nrclones=1) == list("11224488")
    assert after("DetectEmptyStream", grid("k")) == ["k", (None,)]
    assert after("Delay", NUMBERS, "n", timeout=60) == after(
        "BlockUntilStepsFinish", NUMBERS, "n", steps={"step": {"name": "IN"}}
    )
    for type in ("Flattener", "Flatterner"):
        targets = fields(*({"name": name} for name in "xyz"))
        assert after(type, NUMBERS, field_name="n", fields=targets) == [
            "k x y z",
            ("a", "1", "2", "4"),
            ("b", "8", None, None),
        ]


def test_percentiles_lists_and_moving_averages(after):
    kinds = {
        "PERCENTILE": 60,
        "PERCENTILE_NEAREST_RANK": 60,
        "CONCAT_DISTINCT": "|",
        "MOVING_AVG": 2,
        "CONCAT_COMMA": "",
    }
    listed = fields(
        *({"aggregate": type, "subject": "n", "type": type, "valuefield": value} for type, value in kinds.items())
    )
    rows = after("GroupBy", NUMBERS, all_rows=True, group=fields({"name": "k"}), fields=listed)
    assert (round(float(rows[3][2]), 9), *rows[3][3:]) == (2.8, "2", "1|2|4", "3", "1, 2, 4")
    assert rows[4][2:] == ("8", "8", "8", None, "8")


def test_a_multiway_join(after):
    settings = {
        "step0": "in",
        "step1": "side",
        "number_input": 2,
        "keys": {"key": ["k", "k"]},
        "join_type": "FULL OUTER",
    }
    rows = after("MultiwayMergeJoin", grid("k", ["a"], ["c"]), side=grid("k", ["b"], ["c"], name="side"), **settings)
    assert rows == ["k k_1", ("a", None), (None, "b"), ("c", "c")]


def test_a_checksum_is_of_the_text_that_pdi_hashed(after):
    settings = {
        "checksumtype": "MD5",
        "resultfieldName": "sum",
        "resultType": "hexadecimal",
        "compatibilityMode": False,
    }
    sums = after("CheckSum", only="sum", **settings, fields=fields({"name": "s"}, {"name": "x"}))
    assert sums[:2] == [hashlib.md5(text).hexdigest() for text in (b"b2.5", b"nullnull")]


def test_error_hops_carry_pdis_codes(cli):
    def codes(**tags):
        errors = {"source_step": "S", "target_step": "E", "is_enabled": True, "codes_valuename": "code"}
        file = ktr(
            NUMBERS, {"name": "S", **tags}, {"name": "E", "type": "Dummy"}, step_error_handling={"error": errors}
        )
        return [row[1:] for row in cli.previewed(file, "E")[1:]]

    rule = {"name": "n", "null_allowed": True, "data_type": "Integer", "max_value": 2, "start_string": "4"}
    assert codes(type="Validator", validator_field=rule) == [
        ("1", "KVD009"),
        ("2", "KVD009"),
        ("4", "KVD006"),
        ("8", "KVD006"),
    ]
    assert codes(type="Unique", fields=fields({"name": "k"})) == [("2", "UNR001"), ("4", "UNR001")]
    assert codes(type="SelectValues", fields={"meta": {"name": "k", "type": "Integer"}})[0] == ("1", "SELECT001")


def test_a_field_is_split_by_ids_and_outside_quotes(after):
    listed = fields({"name": "b", "id": "B=", "idrem": True}, {"name": "a", "id": "A="})
    rows = after(
        "FieldSplitter", grid("s", ['A="1,2",B=3']), splitfield="s", delimiter=",", enclosure='"', fields=listed
    )
    assert rows == ["b a", ("3", 'A="1,2"')]


def test_calculator_encodings_and_dates(after):
    source = grid("s t d:Date:yyyy-MM-dd e:Date:yyyy-MM-dd", ["é <", "01:02:03", "2027-02-10", "2027-02-01"])
    expected = {
        ("BYTE_TO_HEX_ENCODE", "s", ""): "E9203C",
        ("CHAR_TO_HEX_ENCODE", "s", ""): "00E90020003C",
        ("HEX_TO_BYTE_DECODE", "c0", ""): "é <",
        ("HEX_TO_CHAR_DECODE", "c1", ""): "é <",
        ("URL_ENCODE", "s", ""): "%C3%A9+%3C",
        ("URL_DECODE", "c4", ""): "é <",
        ("USE_CDATA", "s", ""): "<![CDATA[é <]]>",
        ("LEVENSHTEIN_DISTANCE", "s", "c2"): "0",
        ("LEVENSHTEIN_DISTANCE", "s", "t"): "8",
        ("DATE_WORKING_DIFF", "e", "d"): "-8",
        ("ADD_TIME_TO_DATE", "d", "t"): "2027-02-10 01:02:03",
        ("FIRST_DAY_OF_MONTH", "c10", ""): "2027-02-01 01:02:03",
        ("LAST_DAY_OF_MONTH", "d", ""): "2027-02-28 00:00:00",
    }
    listed = [
        {"field_name": f"c{index}", "calc_type": type, "field_a": a, "field_b": b}
        for index, (type, a, b) in enumerate(expected)
    ]
    assert after("Calculator", source, calculation=listed)[1][4:] == tuple(expected.values())


def test_a_row_as_xml(after):
    listed = fields(
        {"name": "s"}, {"name": "n", "attribute": True, "attributeParentName": "s"}, {"name": "x", "attribute": True}
    )
    source = grid("s n:Integer x:Number", ['"<', 7000, 2.5], ["", "", ""])
    settings = {"valueName": "xml", "xml_repeat_element": "r", "file": {"omitXMLheader": True}, "fields": listed}
    assert after("AddXML", source, "xml", **settings) == [
        '<r x="2.5"><s n="7,000">"&lt;</s></r>',
        '<r x=""><s n=""/></r>',
    ]


def test_copies_that_would_each_give_every_row_are_refused(run):
    assert "runs in 2 copies, each of which gives every row" in run("Dummy", copies=2).misuse
