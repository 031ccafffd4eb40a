"""Files with titles, totals and footers, through each command that reads files."""

import subprocess
from pathlib import Path

import pytest

from tests.support.loadstone import write
from tests.support.workbooks import saved, workbook

REPORT = "Sales in May\n\nDay,Travel,,Note\n,Air,Rail,\n1,$10.00,$1.00,a\n2,$5.00,($3.00),b\nTotal,$15.00,-$2.00,\n"
PASSED_OVER = [
    'line 1 ("Sales in May") passed over as a title',
    'line 7 ("Total, $15.00, -$2.00") passed over as a total that agrees with the rows',
]


def test_a_report_makes_a_table_and_loads_into_it_again(db, cli):
    result = cli.load(REPORT, "--create")
    assert (result.counts, result.json["files"][0]["read_as"][-2:]) == ({"inserted": 2}, PASSED_OVER)
    assert db.types() == {"day": "bigint", "travel_air": "numeric", "travel_rail": "numeric", "note": "text"}
    cli.load_from("in.csv", "--again")
    assert db.rows() == [(1, 10, 1, "a")] * 2 + [(2, 5, -3, "b")] * 2


def test_inspect_names_what_is_passed_over_and_warns_of_a_wrong_total(cli):
    assert cli("inspect", write("a.csv", REPORT), "--json").json["read_as"][-2:] == PASSED_OVER
    wrong = write("b.csv", REPORT.replace("$15", "$99"))
    assert "--footer 1" in cli("inspect", wrong, "--json").json["warnings"][0]
    assert cli("inspect", wrong, "--footer", "1", "--json").json["warnings"] == []


def test_inspect_says_how_percentages_are_read_only_once_that_is_settled(cli):
    assert cli("inspect", write("a.csv", "id,v\n1,12%\n"), "--json").json["read_as"][-1] == "header on line 1"
    assert cli("inspect", "a.csv", "--percent", "number", "--json").json["read_as"][-1] == "12% read as 12 in v"


def test_a_transformation_reads_it_the_same(cli):
    step = "{name: in, type: file_input, path: a.csv, comment: '#', percent: fraction}"
    write("a.csv", "item,share,amt\na,12%,$10\n# checked\nb,88%,$5\nTotal,100%,$15\n")
    job = write("job.yaml", f"kind: transformation\nsteps: [{step}]\n")
    assert cli.previewed(job, "in") == ["item share amt", ("a", "0.12", "10"), ("b", "0.88", "5")]


def test_a_wrong_total_leaves_the_table_as_it_was(db, cli, small_blocks):
    db("CREATE TABLE t (item text, amount int)")
    content = "item,amount\n" + "a,1\n" * 3000 + "Total,3001\n"
    assert "Rows may be missing" in cli.load(content, "--error-limit", "100%").error
    assert db.count() == 0
    assert cli.predicted_load(content, "--footer", "1").counts == {"inserted": 3000}


def test_a_reject_of_a_report_is_replayed_with_its_currency(db, cli):
    db("CREATE TABLE t (day int, travel_air numeric, travel_rail numeric, note text)")
    assert cli.load(REPORT.replace("\n2,", "\nx,"), "--error-limit", "1").lines == [6]
    assert "is in €" in cli.on_table("rejects", "replay", "--set", "1=2,€5.00,$3.00,b").error
    assert cli.on_table("rejects", "replay", "--set", "1=2,$5.00,($3.00),b").counts == {"inserted": 1}
    assert db.rows()[1] == (2, 5, -3, "b")


def test_a_correction_that_keeps_an_undecoded_byte_never_stores_its_escape(db, cli):
    db("CREATE TABLE t (id int, name text, note text)")
    (reject,) = cli.load(b"id,name,note\n4,B\xe4r,x\n", "--error-limit", "1").json["rejects"]

    def replay(note, *options):
        return cli.on_table("rejects", "replay", "--set", "1=" + reject["text"].replace(",x", note), *options)

    assert "is not UTF-8" in replay(",y").reasons[0]
    assert "has é beside bytes in another encoding" in replay(",café").error
    replay(",café", "--encoding", "cp1252")
    assert db.rows() == [(4, "Bär", "café")]


SAP_PAGE = """31.01.2024      Dynamic List Display      {page}
---------------------------------
|Material|Description|       Qty|
|-------------------------------|
|100-{page}00 |"Big" pump |  1.005,50|
|100-{page}01 |           |     7,25-|
"""
SAP_END = "|-------------------------------|\n|*       |           |  1.996,50|\n---------------------------------\n"
SAP = SAP_PAGE.format(page=1) + "-" * 33 + "\n\n" + SAP_PAGE.format(page=2) + SAP_END


def test_a_list_from_sap_loads_with_its_pages_and_its_total(db, cli):
    assert "Rows may be missing" in cli.load(SAP.replace("1.996", "2.996"), "--create").error
    assert cli.load(SAP.replace("\n", "\r\n"), "--create").counts == {"inserted": 4}
    assert db("SELECT material, description, qty::text FROM t ORDER BY 1")[:2] == [
        ("100-100", '"Big" pump', "1005.50"),
        ("100-101", None, "-7.25"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "+----+-----+\n| id | s   |\n+----+-----+\n|  1 | 007 |\n|  x |     |\n+----+-----+\n2 rows in set\n",
        "| id | s |\n| --: | :--- |\n| 1 | 007 |\n| x | |\n",
        'id,s\n1,="007"\nx,=""\n',
        '="id",="s"\n"=""1""","=""007"""\nx,\n',
        '"id","s"\n"1","007"\n"x",""\n',
    ],
    ids=["mysql", "markdown", "formulas", "quoted formulas", "all quoted"],
)
def test_wrapped_fields_load_and_replay_as_bare_ones(db, cli, text):
    db("CREATE TABLE t (id int, s text)")
    assert cli.load(text, "--error-limit", "1").counts == {"inserted": 1, "rejected": 1}
    cli.on_table("rejects", "export", "fix.csv")
    Path("fix.csv").write_text(Path("fix.csv").read_text().replace("x", "2"))
    assert cli.on_table("rejects", "replay", "fix.csv").counts == {"inserted": 1}
    assert db.rows() == [(1, "007"), (2, None)]


@pytest.mark.parametrize(
    ("text", "options", "stored"),
    [
        ('id,s\n"1",""\n', (), ""),
        ('"id","s"\n1,""\n', (), ""),
        ('"id","s"\n"1",""\n"2",\n', (), ""),
        ('"id","s"\n"1",""\n', ("--quoted-empty", "text"), ""),
        ('"id","s"\n"1",""\n', ("--force-not-null", "s"), ""),
        ('id,s\n1,""\n', ("--quoted-empty", "null"), None),
        ('id,s\n1,="007"\n', ("--quote", '"'), '="007"'),
    ],
)
def test_quotes_keep_their_meaning_unless_every_field_has_them(db, cli, text, options, stored):
    db("CREATE TABLE t (id int, s text)")
    cli.load(text, *options)
    assert db.rows()[0] == (1, stored)


def test_it_asks_if_a_file_tells_empty_text_from_null_only_late(db, cli):
    assert "--quoted-empty text" in cli.load('"id","s"\n' + '"1",""\n' * 30 + '"2",\n', "--create").error


def test_a_footer_that_was_not_recognized_is_offered(db, cli):
    text = "name,city,amount\nAnn,Rome,5\nBo,Oslo,6\n\nDeals\nAcme\n"
    assert "--footer 2" in cli.load(text, "--create").error
    assert cli.load(text, "--create", "--footer", "2").counts == {"inserted": 2}


def test_measurements_with_no_header_make_a_table_and_load_into_it_again(db, cli):
    rows = "".join(f"{n / 100},{n % 3}\n" for n in range(8))
    assert cli.load(rows, "--create").counts == {"inserted": 8}
    assert cli.load(rows.replace(",2", ",1") + "0.09,1\n", "--same-content", "load", name="b.csv").counts == {
        "inserted": 9
    }
    assert list(db.types()) == ["column_1", "column_2"]
    db("CREATE TABLE named (x numeric, y numeric)")
    assert "--no-header" in cli.load_from("in.csv", table="named").error


def test_full_width_digits_are_numbers(db, cli):
    wide = str.maketrans({code: code + 0xFEE0 for code in range(0x21, 0x7F)})
    cli.load(
        "n,code,area\n{},{},{}²\n3.5,1,1\n".format(*(each.translate(wide) for each in ("-1,250.5", "007", "1"))),
        "--create",
    )
    assert db.types() == {"n": "numeric", "code": "text", "area": "text"}
    assert db.rows()[0] == (-1250.5, "007".translate(wide), "1²".translate(wide))


def test_a_spreadsheets_serial_dates_are_named_and_can_be_read(db, cli):
    text = "n,shipped,seen\n45000,45322,45322.75\n"
    assert "shipped holds numbers such as 45322" in cli.load(text, "--create", "--dry-run").json["notes"][-1]
    cli.load(text, "--create", "--date-format", "excel", "--date-format", "seen=excel")
    assert db("SELECT n, shipped::text, seen::text FROM t") == [(45000, "2024-01-31", "2024-01-31 18:00:00")]
    assert "state the date format excel" in cli.load("n,shipped,seen\n1,45323,\n", name="b.csv").reasons[0]


def test_a_name_that_comes_twice_is_numbered(db, cli):
    assert cli.load("id,note,note\n1,a,b\n", "--create").counts == {"inserted": 1}
    assert (list(db.types()), db.rows()) == (["id", "note", "note_2"], [(1, "a", "b")])


@pytest.mark.parametrize("style", [[], ["--no-align"], ["--no-align", "--field-separator=,"], ["--csv"]])
def test_what_psql_prints_loads_as_the_rows_of_its_query(db, cli, style):
    query = "SELECT * FROM (VALUES (1, 'Ada', 1.5), (20, 'Bo Li', NULL)) v (id, name, amt)"
    printed = subprocess.run(["psql", "-X", db.url, *style, "-c", query, "-c", query], capture_output=True, check=True)
    assert cli.load(printed.stdout, "--create").counts == {"inserted": 4}
    assert db.rows() == sorted(db(query) * 2)


def test_a_workbook_follows_the_same_rules(db, cli):
    header = [["Date", "Travel", None, "Total"], [None, "Air", "Rail"]]
    rows = [["Expenses in May"], [], *header, ["Mon", 1, 2, 3], ["# checked"], *header, ["Tue", 4, 5, 9]]
    wrong, right = (saved(workbook(may=[*rows, ["Total", 5, 7, total], [], ["Source: ERP"]])) for total in (13, 12))
    options = ("--create", "--comment", "#")
    assert "line 10: the total for Total is 13" in cli.load(wrong, *options, name="a.xlsx").error
    assert cli.load(right, *options, name="a.xlsx").counts == {"inserted": 2}
    assert list(db.types()) == ["date", "travel_air", "travel_rail", "total"]
    assert db.rows() == [("Mon", 1, 2, 3), ("Tue", 4, 5, 9)]


def test_the_report_names_every_line_of_a_stacked_header(db, cli):
    assert "header on lines 1 to 2" in cli.load("Date,Travel,,Total\n,Air,Rail,\n2024-01-31,1,2,3\n", "--create").err
