"""PDI's steps that list, count, filter, copy and mail files, and the native steps that they become."""

from base64 import b64encode
from pathlib import Path

import pytest

from tests.support.loadstone import write
from tests.support.mail import mailbox  # noqa: F401
from tests.support.pdi import fields, grid, hpl, ktr

TO_TABLE = {"name": "T", "type": "TableOutput", "connection": "db", "table": "t"}


@pytest.fixture
def files():
    Path("in/deep").mkdir(parents=True)
    for name, text in {"a.csv": "1\n2\n", "b.txt": "1\r\n2", "deep/c.csv": "", ".d.csv": "x"}.items():
        Path("in", name).write_bytes(text.encode())


def problems(cli, file):
    (converted,) = cli("convert", file, "--json").json["files"]
    return "" if converted["runnable"] else str(converted["problems"])


def line_filter(text, position=-1, **flags):
    return {"filter_string": f"Base64: {b64encode(text.encode()).decode()}", "filter_position": position, **flags}


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ([line_filter("é")], ["a", "END", "#É", "z"]),
        ([line_filter("#é", 0)], ["a", "bé", "END", "z"]),
        ([line_filter("END", filter_is_last_line=True)], ["a", "bé"]),
        ([line_filter(";1", filter_is_positive=True), line_filter("b")], ["a", "z"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_file_filters_spare_the_header(cli, filters, kept, encoding):
    Path("in.csv").write_text("bé END;n\na;1\nbé;1\nEND\n#É\nz;1", encoding)
    step = {"name": "S", "type": "TextFileInput", "header": True, "separator": ";", "file": {"name": "in.csv"}}
    step |= {"fields": fields({"name": "s"}), "filters": {"filter": filters}, "encoding": encoding}
    assert [name for (name,) in cli.previewed(ktr(step | {"noempty": encoding == "utf-8"}), "S")[1:]] == kept


def test_a_reject_after_a_filtered_line_has_its_line_in_the_file(cli):
    step = {"name": "in", "type": "file_input", "path": write("in.csv", "n\n# note\n1\nx\n")}
    step |= {"columns": {"n": "integer"}, "line_filters": [{"text": "#", "position": 1}]}
    done = cli.graph({"kind": "transformation", "steps": [step]}, "--preview", "in")
    assert (done.json["rows"], ["line 4" in each for each in done.json["first_rejects"]]) == ([["1"]], [True])


@pytest.mark.parametrize(("is_deep", "deeper"), [(False, []), (True, [("in", "c.csv")])])
def test_file_names_from_fields(cli, files, is_deep, deeper):
    rows = grid("path mask", ["in", r".*\.csv"], ["none", ".*"], ["", ""], ["in/b.txt", ""])
    step = {"name": "S", "type": "GetFileNames", "filefield": True, "filename_Field": "path", "wildcard_Field": "mask"}
    names, *found = cli.previewed(ktr(rows, step | {"dynamic_include_subfolders": is_deep}), "S")
    assert names.startswith("path mask filename short_filename path_1 type exists")
    assert [(row[0], row[3]) for row in found] == [("in", ".d.csv"), ("in", "a.csv"), *deeper, ("in/b.txt", "b.txt")]


def test_rows_of_files_are_counted(cli, files):
    step = {"name": "S", "type": "GetFilesRowsCount", "rows_count_fieldname": "n", "rowseparator_format": "LINEFEED"}
    step |= {"files_count": True, "files_count_fieldname": "files"}
    listed = step | {"file": {"name": "in", "filemask": "[ab].*"}}
    assert cli.previewed(hpl(listed), "S") == ["n files", ("3", "2")]
    assert cli.previewed(hpl(listed | {"smartCount": True}), "S")[1] == ("4", "2")
    by_row = step | {"filefield": True, "filename_Field": "f", "rowseparator_format": "CRLF"}
    rows = grid("f", ["in/b.txt"], ["in/a.csv"])
    assert cli.previewed(ktr(rows, by_row), "S") == ["f n files", ("in/b.txt", "1", "1"), ("in/a.csv", "0", "2")]


def processing(action, *rows, **tags):
    step = {"name": "S", "type": "ProcessFiles", "operation_type": action, "sourcefilenamefield": "a"}
    return grid("a b", *rows), step | {"targetfilenamefield": "b"} | tags


def test_files_are_moved_only_if_the_run_commits(cli, db, files):
    db("CREATE TABLE t (a text, b text UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES ('', 'out/a')")
    file = ktr(*processing("move", ["in/a.csv", "out/a"], ["in/b.txt", "in/.d.csv"]), TO_TABLE)
    for options in ([], ["--dry-run"], ["--preview", "S"]):
        cli.run_file(file, *options)
        assert (Path("in/a.csv").exists(), Path("out/a").exists()) == (True, False)
    db("TRUNCATE t")
    assert cli.run_file(file).code == 0
    assert (Path("in/a.csv").exists(), Path("out/a").read_text(), db.count()) == (False, "1\n2\n", 2)
    assert (Path("in/b.txt").exists(), Path("in/.d.csv").read_text()) == (True, "x")


def test_files_are_replaced_and_deleted(cli, files):
    assert cli.run_file(ktr(*processing("copy", ["in/a.csv", "in/b.txt"], overwritetargetfile=True))).code == 0
    assert cli.run_file(ktr(*processing("delete", ["in/b.txt", ""], simulate=True))).code == 0
    assert cli.run_file(ktr(*processing("delete", ["in/a.csv", ""]))).code == 0
    assert (Path("in/a.csv").exists(), Path("in/b.txt").read_text()) == (False, "1\n2\n")


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([["in/none", "x"]], "no such file"),
        ([["in/deep", "x"]], "a folder"),
        ([["in/a.csv", ""]], "no path"),
        ([["in/a.csv", "in/../in/a.csv"]], "this step copies or moves"),
        ([["in/a.csv", "x"], ["in/b.txt", "x"]], "an earlier row writes it"),
        ([["in/a.csv", "in/b.txt"], ["in/b.txt", "x"]], "this run writes that file"),
    ],
)
def test_a_move_that_could_lose_a_file_is_a_bad_row(cli, files, rows, reason):
    assert reason in cli.run_file(ktr(*processing("move", *rows, overwritetargetfile=True))).error
    assert (Path("in/a.csv").exists(), Path("in/b.txt").exists(), Path("x").exists()) == (True, True, False)


def test_a_step_that_reads_the_processed_files_is_refused(cli):
    reader = {"name": "R", "type": "FileExists", "filenamefield": "b", "resultfieldname": "r"}
    assert "the step R may go on to read" in problems(cli, ktr(*processing("copy", ["a", "b"]), reader))


def mailing(box, *rows, **tags):
    server = fields({"name": "host", "nullif": "127.0.0.1"}, {"name": "port", "nullif": box.port})
    step = {"name": "S", "type": "Mail", "server": "host", "port": "port", "destination": "to", "replyto": "me"}
    step |= {"replytoname": "title", "subject": "title", "comment": "title"}
    constants = {"name": "C", "type": "Constant", "fields": server}
    return grid("to title me", *([*row, "me@example.org"] for row in rows)), constants, step | tags


def test_a_mail_for_each_row(cli, mailbox, files):  # noqa: F811
    rows = ["a@example.org b@example.org", "Zoë"], ["c@example.org", "Two\nBcc: x@example.org"]
    file = ktr(*mailing(mailbox, *rows, sourcefilefoldername="in", sourcewildcard="a.*"))
    assert (cli.run_file(file, "--dry-run").code, mailbox) == (0, [])
    assert cli.run_file(file).code == 0
    assert [each.recipients for each in mailbox] == [["a@example.org", "b@example.org"], ["c@example.org"]]
    assert (mailbox[0]["From"], mailbox[0]["Subject"], mailbox[0].text.strip()) == (
        "Zoë <me@example.org>",
        "Zoë",
        "Zoë",
    )
    assert [each.get_filename() for each in mailbox[1].iter_attachments()] == ["a.csv"]


def test_no_mail_is_sent_for_a_run_that_fails_and_a_refused_one_stops_no_other(cli, mailbox):  # noqa: F811
    assert "not a mail address" in cli.run_file(ktr(*mailing(mailbox, ["a@example.org", "x"], ["b", "x"]))).error
    assert cli.run_file(ktr(*mailing(mailbox, ["a@example.org", "x"]), {"name": "A", "type": "Abort"})).code
    assert mailbox == []
    file = ktr(*mailing(mailbox, ["nobody@example.org", "x"], ["a@example.org", "x"]))
    steps = [
        {"name": "Start", "type": "start"},
        {"name": "T", "type": "transformation", "job": str(file), "retries": 2},
    ]
    done = cli.graph({"kind": "workflow", "steps": steps, "hops": ["Start -> T"]})
    assert "1 of 2 mails could not be sent" in done.error
    assert [each.recipients for each in mailbox] == [["a@example.org"]]


def xml_stream(text, **tags):
    wanted = (
        "DataTypeDescription",
        "XmlElementID",
        "XmlParentElementID",
        "XmlParentPath",
        "XmlDataName",
        "XmlDataValue",
    )
    step = {"name": "S", "type": "XMLInputStream", "filename": write("in.xml", text), "enableTrim": True} | tags
    return ktr(step | {f"include{key}Field": True for key in wanted} | {f"{key}Field": key for key in wanted})


def test_xml_is_streamed_as_events(cli):
    text = '<a xmlns:p="u" p:k="1"> x <p:b>y &amp; z</p:b>\n<c/></a>'
    events = [
        ("START_DOCUMENT", "0", None, None, None, None),
        ("START_ELEMENT", "1", "0", None, "a", None),
        ("ATTRIBUTE", "1", "0", None, "k", "1"),
        ("CHARACTERS", "1", "0", None, "a", "x"),
        ("START_ELEMENT", "2", "1", "/a", "b", None),
        ("CHARACTERS", "2", "1", "/a", "b", "y & z"),
        ("END_ELEMENT", "2", "1", "/a", "b", None),
        ("START_ELEMENT", "3", "1", "/a", "c", None),
        ("END_ELEMENT", "3", "1", "/a", "c", None),
        ("END_ELEMENT", "1", "0", None, "a", None),
        ("END_DOCUMENT", "0", None, None, None, None),
    ]
    assert cli.previewed(xml_stream(text), "S")[1:] == events
    assert cli.previewed(xml_stream(text, nrRowsToSkip=2, rowLimit=4), "S")[1:] == events[2:4]
    assert "cannot be read as XML at line 2" in cli.run_file(xml_stream("<a>\n</b>")).error


def test_credit_cards(cli):
    rows = grid("n", ["4111111111111111"], ["4111111111111112"], ["79927398713"], ["3782 822463 10005"], ["x"], [""])
    step = {"name": "S", "type": "CreditCardValidator", "fieldname": "n", "resultfieldname": "ok", "cardtype": "kind"}
    assert [row[1:] for row in cli.previewed(ktr(rows, step | {"notvalidmsg": "why"}), "S")[1:]] == [
        ("true", "Visa", None),
        ("false", None, "Not a valid number for Visa."),
        ("true", None, None),
        ("false", None, "This card is not valid!"),
        ("false", None, "Credit card number can only contain numbers"),
        ("false", None, "Card number cannot be blank!"),
    ]
    assert cli.previewed(ktr(rows, step | {"onlydigits": True}), "S")[4][1:] == ("true", "American Express")


def test_files_to_result_passes_its_rows_on(cli, files):
    step = {"name": "S", "type": "FilesToResult", "filename_field": "path", "file_type": "GENERAL"}
    assert cli.previewed(ktr(grid("path", ["in/b.txt"], ["in/a.csv"]), step), "S") == [
        "path",
        ("in/b.txt",),
        ("in/a.csv",),
    ]
