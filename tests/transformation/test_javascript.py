"""The JavaScript step, and the Pentaho steps that become one."""

from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from random import Random

import pytest

from tests.support.graphs import chain, saved, step, transformation, workflow
from tests.support.loadstone import write
from tests.support.pdi import fields, grid, kjb, ktr

LONG = "0.12345678901234567891"
ROWS = step(
    "In",
    "fixed_rows",
    columns={"n": "integer", "unit price": "numeric", "day": "date"},
    rows=[[1, "1.50", "2024-02-29"], [2, None, None], [3, "2", "2024-03-01"]],
)


def job(script, *columns, rows=ROWS, **settings):
    return saved("t.yaml", transformation(rows, step("JS", "javascript", script=script, columns=columns, **settings)))


def shown(cli, script, *columns, **settings):
    return cli.previewed(job(script, *columns, **settings), "JS")


def test_columns_are_variables_and_a_var_lasts_between_rows(cli):
    script = "sum += n; const label = `${n}:${row['unit price']}`; next = day && new Date(+day + 86400000); n *= 2"
    columns = (
        {"name": "sum", "type": "integer"},
        "label",
        {"name": "next", "type": "date"},
        {"name": "n", "type": "integer"},
    )
    assert shown(cli, script, *columns, start_script="var sum = 10") == [
        "n unit price day sum label next",
        ("2", "1.50", "2024-02-29", "11", "1:1.5", "2024-03-01"),
        ("4", None, None, "13", "2:null", None),
        ("6", "2", "2024-03-01", "16", "3:2", "2024-03-02"),
    ]


def test_a_script_skips_rows_and_adds_rows(cli):
    script = "for (var part = 1; part < n; part++) emit(); skip()"
    rows = shown(cli, script, "part", end_script="part = 'end'; emit()")
    assert [(row[0], row[3]) for row in rows[1:]] == [("2", "1"), ("3", "1"), ("3", "2"), ("3", "end")]


def test_an_error_or_a_value_that_does_not_fit_fails_only_its_row(db, cli):
    db("CREATE TABLE t (half int)")
    script = step(
        "JS",
        "javascript",
        script="if (n == 3) throw new Error('too big'); half = n / 2",
        columns=[{"name": "half", "type": "integer"}],
    )
    out = step("Out", "table_output", table="t", mapping={"half": "half"}, pair_by_name=False)
    result = cli.graph(transformation(ROWS, script, out, error_limit=2))
    assert (db.rows(), result.lines) == ([(1,)], [1, 3])
    assert result.reasons == ['"0.5" cannot become integer', "too big"]
    failed = step("Failed", "log")
    graph = transformation(
        ROWS, script, failed, hops=[*chain("In", "JS"), {"from": "JS", "to": "Failed", "when": "error"}]
    )
    assert [row[3] for row in cli.previewed(saved("e.yaml", graph), "Failed")[1:]] == result.reasons


def test_a_large_whole_number_keeps_its_digits(cli):
    rows = step("In", "fixed_rows", columns={"id": "bigint"}, rows=[["9007199254740993"]])
    assert shown(cli, "next = id + 1n", {"name": "next", "type": "bigint"}, rows=rows)[1][1] == "9007199254740994"


def test_a_numeric_result_has_no_binary_noise_and_a_copy_has_all_its_digits(cli):
    values = [["0.1", "2024-01-01 10:00:00.000001"], ["0.12345678901234567891", None], ["12345678901234567.89", None]]
    rows = step("In", "fixed_rows", columns={"a": "numeric", "at": "timestamp"}, rows=values)
    columns = [{"name": name, "type": type} for name, type in [("b", "numeric"), ("c", "numeric"), ("d", "timestamp")]]
    result = cli.run_file(job("b = a; c = Math.abs(a) + 0.2; d = at", *columns, rows=rows), "--preview", "JS").json
    assert [row[2:] for row in result["rows"]] == [
        ["0.1", "0.3", "2024-01-01 10:00:00.000001"],
        ["0.12345678901234567891", "0.32345678901234567891", None],
    ]
    assert "more digits than this script can keep. Use a Compute step" in result["first_rejects"][0]


def stored(cli, script, type, rows, columns=None, zone="UTC"):
    """Each row's x, or the reason for which the first row fails."""
    source = step("In", "fixed_rows", columns=columns or {"a": "numeric", "b": "numeric"}, rows=rows)
    script = step("JS", "javascript", script=script, columns=[{"name": "x", "type": type}])
    result = cli.run_file(saved("t.yaml", transformation(source, script, time_zone=zone)), "--preview", "JS").json
    return result["first_rejects"][0] if result["first_rejects"] else [row[-1] for row in result["rows"]]


@pytest.mark.parametrize(
    ("script", "type", "a", "b", "expected"),
    [
        ("x = a + 0.01", "numeric", "12345678901234.56", None, ["12345678901234.57"]),
        ("x = a - b", "numeric", "12345678901234.56", "12345678901234.55", ["0.01"]),
        ("x = a - b", "numeric", "100.1", "100", ["0.1"]),
        ("x = a * b", "numeric", "1234567.89", "1.23456", ["1524148.1342784"]),
        ("x = a / b", "numeric(9, 2)", "1", "3", ["0.33"]),
        ("x = (a / b).toFixed(3)", "numeric", "1", "3", ["0.333"]),
        ("x = Math.round(a * 100) / 100", "numeric", "0.33333333333333333333", None, ["0.33"]),
        ("x = a / b", "numeric", "1", "3", "is not exact"),
        ("x = a / b", "numeric", "857.48", "303", "is not exact"),
        ("x = a === null ? null : a * b", "numeric", "95989800.06", "1.467022", ["140819148.46362132"]),
        ("x = a / -b", "numeric", "1", "64", ["-0.015625"]),
        ("x = a * b", "numeric", "95989800.06", "1.467022", ["140819148.46362132"]),
        ("const tax = a * b / 100; x = tax - 1e-1", "numeric", "93291804.14", "0.2314", ["215877.13477996"]),
        (
            "x = a; if (b > 1) { x = a * b } else x = a / b",
            "numeric",
            "95989800.06",
            "1.467022",
            ["140819148.46362132"],
        ),
        ("x = a * b; x = Math.round(x * 100) / 100", "numeric", "100000000.01", "1.000001", ["100000100.01"]),
        ("x = a + b", "numeric", "1234567890123456", "0.01", ["1234567890123456.01"]),
        ("x = Math.abs(a) + b", "numeric", "1234567890123456", "0.01", ["1234567890123456.01"]),
        ("x = Math.abs(a) + 1", "numeric", "1.00000000000000000001", None, ["2.00000000000000000001"]),
        ("x = Math.abs(a) * b", "numeric", "-744549.73", "0.42580007", ["317029.3271524811"]),
        ("x = a * b", "bigint", "9007199254740991", "3", ["27021597764222973"]),
        ("x = Math.floor(a / b)", "integer", "0.3", "0.1", ["3"]),
        ("x = Math.floor(a / b)", "numeric", "-1234567890123456789", "1000", ["-1234567890123457"]),
        ("x = a + b === 0.3", "boolean", "0.1", "0.2", ["true"]),
        ("x = a / b * b % 0.3", "numeric", "1", "3", ["0.1"]),
        ("x = a.toFixed(2)", "numeric", "1.005", None, ["1.01"]),
        ("x = a * (1 + b) ** 10 * Math.pow(2, -1)", "numeric", "2", "0.05", ["1.62889462677744140625"]),
        ("x = a / b", "numeric(30, 20)", "2", "3", ["0.66666666666666666667"]),
        ("x = a / b", "double precision", "2", "3", ["0.6666666666666666"]),
        ("x = Math.sqrt(a)", "numeric", "2.25", None, ["1.5"]),
        ("x = Math.sqrt(a)", "numeric", "2", None, "is not exact"),
        ("x = Math.sqrt(a) * b", "numeric(9, 3)", "2", "2", ["2.828"]),
        ("x = a / b", "numeric", "1", "0", "Infinity"),
        (
            "x = Number('1.00000000000000000001') - +'1' + 0.1 - (0.30000000000000000001 - 0.3) * 2",
            "numeric",
            "0",
            "0",
            ["0.09999999999999999999"],
        ),
        ("x = [`${a}`, '' + a, String(a), a.toString(), a].join()", "text", LONG, None, [",".join([LONG] * 5)]),
        ("x = {a}", "jsonb", LONG, None, [f'{{"a":{LONG}}}']),
        ("x = a + Math.sqrt(2) * b", "numeric", LONG, "0.000000000000000000001", "more digits"),
        ("x = a < b", "boolean", LONG, LONG + "1", "more digits"),
        ("x = Math.round((a / b + Number.EPSILON) * 100) / 100", "numeric", "6402.84", "7", ["914.69"]),
        ("x = (1250496027 * 1103515245 + a) & 0x7fffffff", "bigint", "42", None, ["1116289961"]),
        ("x = Math.sqrt(a)", "numeric(30, 20)", "2", None, "is not exact"),
        ("x = a + b", "numeric", "7810297488811998.918", "1", "more digits"),
        ("x = (a + b) - a", "numeric", LONG, "0.000000000000000000001", "more digits"),
        (
            "var i = 0, all = [a, b]; all[i++] += b; all[i]++; x = all[0] * all[1] + i--",
            "numeric",
            "0.1",
            "0.14",
            ["1.2736"],
        ),
        ("x = a; for (var i = 0; i < 99; i++) x = (x + a / x) / 2", "numeric(9, 6)", "2", None, ["1.414214"]),
    ],
)
def test_a_number_is_stored_exactly_or_fails_its_row(cli, script, type, a, b, expected):
    found = stored(cli, script, type, [[a, b]])
    assert found == expected if isinstance(expected, list) else expected in found


def test_sums_products_and_a_running_total_equal_decimal_arithmetic(cli):
    random = Random(1)
    pairs = [
        (Decimal(random.randint(-(10**8), 10**8)) / 100, Decimal(random.randint(0, 10**8)) / 10**8) for _ in range(5000)
    ]
    write("in.csv", "a,b\n" + "".join(f"{a:f},{b:f}\n" for a, b in pairs))
    columns = [{"name": name, "type": "numeric"} for name in ("difference", "product", "total")]
    script = "difference = a - b; product = Math.abs(a) * b; total += product"
    steps = (
        step("In", "file_input", path="in.csv"),
        step("JS", "javascript", script=script, start_script="var total = 0", columns=columns),
        step("Out", "file_output", path="out.csv", header=False, columns=[each["name"] for each in columns]),
    )
    assert cli.graph(transformation(*steps)).code == 0
    totals = accumulate(abs(a) * b for a, b in pairs)
    assert [list(map(Decimal, line.split(","))) for line in Path("out.csv").read_text().split()] == [
        [a - b, abs(a) * b, total] for (a, b), total in zip(pairs, totals, strict=True)
    ]


def test_a_long_number_in_json_is_not_rounded(cli):
    rows, columns = [['{"id":12345678901234567891,"n":1}']], {"j": "jsonb"}
    assert stored(cli, "x = j", "jsonb", rows, columns) == rows[0]
    assert stored(cli, "x = j.id + 1", "text", rows, columns) == ["12345678901234567892"]
    assert stored(cli, "x = {n: j.n}", "jsonb", rows, columns) == ['{"n":1}']
    assert stored(cli, "j.n++; x = j", "jsonb", rows, columns) == ['{"id":12345678901234567891,"n":2}']
    assert stored(cli, "x = JSON.parse(j).n", "numeric", [[f'{{"n":{LONG}}}']], {"j": "text"}) == [LONG]


def test_consecutive_long_ids_keep_their_digits(cli):
    ids = [[str(2**62 + each)] for each in range(3)]
    assert stored(cli, "x = id + 0", "bigint", ids, {"id": "bigint"}) == [each for (each,) in ids]
    expected = {
        "id === last": "false",
        "id - 1 + ':' + (id % 100) / 10": "12345678901234567890:9.1",
        "'C-'.concat(id) + id.toFixed(1)": "C-1234567890123456789112345678901234567891.0",
        "({'12345678901234567891': 'Ann'})[id]": "Ann",
        "[id & 255, id % 256, id > 1e19, [12345678901234567891].includes(id)]": "211,211,true,true",
        "[Math.max(id, 1), [id, 5].sort((a, b) => a - b)[0], isNaN(id)]": "12345678901234567891,5,false",
        "id / (id + id)": "0.5",
    }
    script = f"var last; x = [{', '.join(expected)}].join('|'); last = id"
    first, second = stored(cli, script, "text", [["12345678901234567891"], ["12345678901234567892"]], {"id": "numeric"})
    assert first.split("|") == list(expected.values())
    assert second.startswith("false|12345678901234567891:")
    for lossy in ("Number(id)", "parseInt(id)"):
        assert "more digits" in stored(cli, f"x = {{[{lossy}]: 1}}", "text", ids, {"id": "bigint"})
    assert "BigInt(id) >> 22n" in stored(cli, "x = id >> 22", "bigint", ids, {"id": "bigint"})
    assert stored(cli, "x = Math.floor(id / 10)", "bigint", ids[:1], {"id": "bigint"}) == [str(2**62 // 10)]


def test_a_total_whose_digits_were_forgotten_fails_its_row(cli):
    script = "var total = a * b; for (let i = 0; i < 2.1e5; i++) Number(`${i}.0000000000000001`); x = total + 1"
    assert "more digits" in stored(cli, script, "numeric(20, 10)", [["0.123456789", "0.123456789"]])


def test_console_writes_to_the_log_and_a_locale_is_refused(cli):
    result = cli.run_file(job("console.log('n is', n, {n}); x = day?.toLocaleDateString('en-GB')", "x"))
    assert 'n is 1 {"n":1}' in result.err
    assert "takes no locale" in result.err


def test_long_numbers_that_a_double_cannot_tell_apart_fail_only_a_script_that_names_them(cli):
    rows, columns = [["1234567890123456789.1", 1], ["1234567890123456789.2", 2]], {"id": "numeric", "n": "integer"}
    assert "more digits" in stored(cli, "var last; x = id === last; last = id", "boolean", rows, columns)
    assert stored(cli, "x = row.n", "integer", rows, columns) == ["1", "2"]


def test_the_target_of_an_assignment_is_evaluated_once(cli):
    updates = ["this[i++] += a", "this[i++]++", "super[i++] += a", "--super[i++]", "(this[i++]) *= a", "((o[i++]))++"]
    updates += ["next().#n += a", "[this][i++].#n++", "(/* ( */ next()[0]) -= a", "o[i++] *= a", "o[i++]++"]
    cases = "".join(f"i = 0; found.push([{each}, i]);\n" for each in updates)
    script = f"""class Base {{}}
        Base.prototype[0] = 0.2
        class Totals extends Base {{
            #n = 0.2
            run() {{ let i, found = [], o = [0.2], next = () => (i++, this); {cases} return found.join(" ") }}
        }}
        x = new Totals().run()"""
    expected = "0.3,1 0.3,1 0.3,1 -0.8,1 -0.08,1 0.2,1 0.3,1 0.3,1 -0.18,1 0.12,1 0.12,1"
    assert stored(cli, script, "text", [["0.1", None]]) == [expected]


def test_a_postfix_increment_gives_the_value_that_was_there(cli):
    script = """let root = Math.sqrt(a) / 1000, before = root, text = "5", calls = 0, all = [7]
        const key = { toString: () => String(calls++) }, o = { get n() { return 3 }, set n(value) { text++ } }
        x = [root++ === before, text++ + 1, o.n--, all[key]++, all, calls].join(" ")"""
    assert stored(cli, script, "text", [["2", None]]) == ["true 6 3 7 8 1"]


def test_a_script_that_calculates_in_decimals_keeps_its_meaning(cli):
    script = """class Sum { #é = 0; add(n) { this.#é += n; return(this.#é)+0 } }
        const tag = (parts, value) => typeof value
        let big = 1n; big++
        x = [new Sum().add(a), tag`${a}`, 1 + 2 + "3", null + 1, [1] + 1, "6" / "2", -7 % 4, 7n / 2n, big,
             Object.keys({ 0.12345678901234567891: 1 }).length, 1 / -0, 2 ** 0.5 > 1, new Date(5) - 1,
             a /* + */ - // -
             1].join(" ")"""
    assert stored(cli, script, "text", [["0.5", None]]) == ["0.5 number 33 1 11 3 -3 3 2 1 -Infinity true 4 -0.5"]
    assert stored(cli, "x = a" + " + 1" * 200, "integer", [[0, None]]) == ["200"]


@pytest.mark.parametrize(
    ("script", "types", "given", "expected"),
    [
        ("x = new Date(t.getTime() + 1000)", "timestamp", "2024-01-01 00:00:00.123456", ["2024-01-01 00:00:01.123456"]),
        ("t.setHours(0, 0, 0, 0); x = t", "timestamp", "2024-01-01 10:00:00.123456", ["2024-01-01 00:00:00"]),
        ("x = new Date(t.toISOString())", "timestamp", "1890-07-01 10:00:00.000001", ["1890-07-01 10:00:00.000001"]),
        ("x = new Date(+t - 1000)", "timestamp", "9999-12-31 23:59:59.999999", "cannot hold the microseconds"),
        ("x = t", "timestamp timestamptz", "2024-07-01 10:00:00", ["2024-07-01 10:00:00+02"]),
        ("x = new Date(+t)", "timestamptz", "2024-10-27 02:30:00+02", ["2024-10-27 02:30:00+02"]),
        (
            "x = `${t} ${t.getHours()}`",
            "timestamptz text",
            "2999-07-01 23:00:00Z",
            ["Tue Jul 02 2999 01:00:00 GMT+0200 1"],
        ),
        ("x = +new Date('2024-07-01T02:00') - new Date('July 1, 2024 02:00')", "date bigint", None, ["0"]),
        ("x = new Date(2024, 6, 1, 2).toISOString()", "date text", None, ["2024-07-01T00:00:00.000Z"]),
        ("x = t", "timestamp", "2024-03-31 02:30:00", ["2024-03-31 02:30:00"]),
        ("x = (t - new Date(2024, 0, 1)) * 1000", "timestamp bigint", "2024-01-01 00:00:01.000003", ["1000003"]),
        ("x = t.getHours()", "timestamp bigint", "2024-03-31 02:30:00", "time zone skips"),
    ],
)
def test_a_date_keeps_its_microseconds_and_is_in_the_jobs_zone(cli, script, types, given, expected):
    found = stored(cli, script, types.split()[-1], [[given]], {"t": types.split()[0]}, "Europe/Berlin")
    assert found == expected if isinstance(expected, list) else expected in found


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("try { while (true) {} } catch (error) {}", "has run for 0.2 s without finishing"),
        ("var all = []; while (true) all.push(new Uint8Array(50e6))", "needs more than 256 MiB"),
        ("x = 1;\n}}; (function () {{", "is not valid JavaScript"),
        ("x = 1;\nreturn 2", "in line 2"),
    ],
)
def test_a_script_that_cannot_end_or_cannot_be_read_says_so(cli, script, message):
    assert message in cli.run_file(job(script, script_timeout="200ms" if "try" in script else "30s")).json["error"]


def test_a_script_has_no_way_out_and_sees_only_the_variables_that_it_names(cli, monkeypatch):
    monkeypatch.setenv("UNRELATED", "secret")
    script = """found = [typeof std, typeof os, typeof require, typeof fetch,
                         Object.values(variables).includes('secret')] + ''"""
    assert shown(cli, script, "found")[1][3] == "undefined,undefined,undefined,undefined,false"


def test_a_workflows_script_answers_from_the_rows_and_sets_variables(cli):
    saved("t.yaml", transformation(ROWS, step("Out", "to_workflow")))
    script = step(
        "Ask", "javascript", script="setVariable('LAST', rows.at(-1).n + 1); rows[0]['unit price'] * 0.1 === 0.15"
    )
    test = step("Test", "compare", variable="LAST", to="4")
    result = cli.graph(workflow(step("T", "transformation", job="t.yaml"), script, test))
    assert [each["status"] for each in result.json["steps"]][-2:] == ["succeeded", "succeeded"]


def script_step(script, *added, start="", **tags):
    scripts = [{"jsScript_type": type, "jsScript_script": text} for type, text in enumerate([script, start])]
    declared = [dict(zip(("name", "type", "replace"), each.split(":"), strict=False)) for each in added]
    settings = {"compatible": False, "jsScripts": {"jsScript": scripts}, "fields": fields(*declared)}
    return {"name": "JS", "type": "ScriptValueMod"} | settings | tags


SOURCE = grid("s n:Integer d:Date:yyyy-MM-dd", ["a,b", "0", "2024-01-31"], ["", "7", "2024-12-29"])


def test_pentahos_functions_and_java_idioms(cli):
    expected = {
        "date2str(dateAdd(d, 'm', 1), \"EEE d MMM yy 'at' HH\")": "Thu 29 Feb 24 at 00",
        "dateDiff(d, str2date('20240214', 'yyyyMMdd'), 'wd')": "10",
        "[year(d), month(d), quarter(d), week(d), getDayNumber(d, 'w'), d.getYear()] + ''": "2024,0,1,5,4,124",
        "week(str2date('29.12.24', 'dd.MM.yy'))": "1",
        "num2str(1234.125, '#,##0.00') + ' ' + num2str(2.5, '000', 'de') ": "1,234.12 002",
        "num2str(0.5, '#.#')": "0.5",
        "str2num('1.234,5', '#,##0.0', 'de') + str2num(' 1,000.5x')": "2235",
        "replace(s, '(a),(b)', '$2-$1', '-', '+') + lpad(n, '0', 3) + substr(s, 2, 9)": "b+a000b",
        "new java.lang.String(s).replaceAll('\\\\p{Punct}', '').toUpperCase().length()": "2",
        "new Packages.java.text.SimpleDateFormat('yyyy/MM').format(d)": "2024/01",
        "(c = java.util.Calendar.getInstance(), c.setTime(d), c.add(c.DATE, 1), c.get(java.util.Calendar.MONTH))": "1",
        "[n ? 'object' : 'zero', s == 'a,b', s.equals('a,b')] + ''": "object,true,true",
        "[isRegExp(s, 'a', 'a.b'), decode(2, 1, 'x', 'y')] + ''": "2,y",
        "getVariable('NONE', 'default')": "default",
    }
    script = "\n".join(f"var v{number} = {text};" for number, text in enumerate(expected))
    file = ktr(
        grid("s n:Integer d:Date:yyyy-MM-dd", ["a,b", "0", "2024-01-31"]),
        script_step(script, *(f"v{n}:String" for n in range(len(expected)))),
    )
    assert dict(zip(expected, cli.previewed(file, "JS")[1][3:], strict=True)) == expected


def test_pentahos_row_status_added_rows_and_types(cli):
    script = """trans_Status = SKIP_TRANSFORMATION;
        for (var i = 0; s != null && i < 2; i++) {
            var made = createRowCopy(getOutputRowMeta().size());
            made[0] = s.split(',')[i]; made[getInputRowMeta().size()] = 1.9 + i; putRow(made);
        }"""
    rows = cli.previewed(ktr(SOURCE, script_step(script, "part:Integer")), "JS")
    assert [(row[0], row[1], row[3]) for row in rows[1:]] == [("a", "0", "1"), ("b", "0", "2")]


def test_pentahos_compatibility_mode_changes_values_in_place(cli):
    script = "var given = s.getString() ? 'yes' : 'no'; n.setValue(n.getInteger() + 1); s.upper();"
    rows = cli.previewed(ktr(SOURCE, script_step(script, "given:String", compatible=True)), "JS")
    assert [(row[0], row[1], row[3]) for row in rows[1:]] == [("A,B", "1", "yes"), (None, "8", "no")]


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("var f = new java.io.File('x')", "java.io.File"),
        ("fireToDB('db', 'SELECT 1')", "fireToDB"),
        ("_step_.getTrans()", "_step_.getTrans"),
        ("for each (var x in y) {}", "only Rhino"),
        ("// java.io.File\nvar a = 'fileExists(x)', b = /touch(/.source;", None),
    ],
)
def test_what_a_script_cannot_do_here_is_named(cli, script, named):
    (file,) = cli("convert", ktr(SOURCE, script_step(script.replace("/touch(/", "/touch(x)/"))), "--json").json["files"]
    assert file["runnable"] if named is None else named in file["problems"][0]


def test_java_expressions_keep_javas_arithmetic(cli):
    expected = {
        'n / 2 + "|" + n / 2.0 + "|" + (double) n + "|" + -n % 4': "3|3.5|7.0|-3",
        's == null ? "none" : s.trim()': "none",
        'String.valueOf(d.getYear() + 1900).substring(2).concat("a.b".split("\\\\.")[1])': "24b",
        'new java.text.SimpleDateFormat("MM").format(d) + Math.max(n, 9) + Long.parseLong("12") * 2': "12924",
        '(n > 5 && !"x".equals(s)) + ""': "true",
    }
    formulas = [
        {"field_name": f"v{n}", "formula_string": text, "value_type": "String"} for n, text in enumerate(expected)
    ]
    source = grid("s n:Integer d:Date:yyyy-MM-dd", ["", "7", "2024-12-29"])
    row = cli.previewed(ktr(source, {"name": "J", "type": "Janino", "formula": formulas}), "J")[1]
    assert dict(zip(expected, row[3:], strict=True)) == expected
    formulas[0]["formula_string"] = "java.nio.file.Files.size(s)"
    assert (
        "java.nio.file.Files" in cli("convert", ktr(source, {"name": "J", "type": "Janino", "formula": formulas})).err
    )


def test_a_java_filter_sends_rows_both_ways(cli):
    test = {"name": "J", "type": "JavaFilter", "condition": "n > 0", "send_true_to": "yes", "send_false_to": "no"}
    ends = [{"name": name, "type": "Dummy"} for name in ("yes", "no")]
    file = ktr(SOURCE, test, *ends, hops=[("in", "J"), ("J", "yes"), ("J", "no")])
    assert [cli.previewed(file, name) for name in ("yes", "no")] == [
        ["s n d", (None, "7", "2024-12-29 00:00:00")],
        ["s n d", ("a,b", "0", "2024-01-31 00:00:00")],
    ]


def test_the_javascript_job_entry(cli):
    ktr(SOURCE, {"name": "out", "type": "RowsToResult"})
    script = """var all = previous_result.getRows();
        parent_job.setVariable('N', all.get(1).getInteger('n', 0));
        all.size() == 2"""
    entries = {"name": "T", "type": "TRANS", "filename": "t.ktr"}, {"name": "JS", "type": "EVAL", "script": script}
    result = cli.run_file(
        kjb(*entries, {"name": "Log", "type": "WRITE_TO_LOG", "logmessage": "n is ${N}", "loglevel": "Basic"})
    )
    assert "n is 7" in result.err


def test_a_value_that_the_script_leaves_alone_keeps_all_its_digits(cli):
    exact = ["12345678901234567.89", "2024-01-01 10:00:00.123456"]
    rows = step(
        "In", "fixed_rows", columns={"n": "integer", "m": "numeric", "at": "timestamp"}, rows=[[1, *exact], [2, *exact]]
    )
    columns = {"name": "m", "type": "numeric"}, {"name": "at", "type": "timestamp"}
    first, second = shown(cli, "if (n == 2) { m = 0.25; at.setDate(2) }", *columns, rows=rows)[1:]
    assert first == ("1", *exact)
    assert second == ("2", "0.25", "2024-01-02 10:00:00.123456")


def test_a_script_may_set_a_column_through_row(cli):
    rows = shown(cli, "row['unit price'] = n * 2; row.label = 'x'; n++", "unit price", "label", "n")
    assert rows[1] == ("2", "2", "2024-02-29", "x")


def test_an_undeclared_variable_does_not_reach_the_next_row(cli):
    result = cli.run_file(
        job("if (n == 1) label = 'first'; sum += n", "label", "sum", start_script="sum = 5"), "--preview", "JS"
    )
    assert [row[3:] for row in result.json["rows"]] == [["first", "6"]]
    assert ["label" in each and "not defined" in each for each in result.json["first_rejects"]] == [True, True]


@pytest.mark.parametrize("value", ["(async () => n)()", "new Set([n])", "new Map([[n, n]])"])
def test_a_value_with_no_text_fails_its_row(cli, value):
    preview = cli.run_file(job(f"v = {value}", "v"), "--preview", "JS").json
    assert preview["rows"] == []
    assert "cannot be stored" in preview["first_rejects"][0]
