import json

import pytest

from tests.support.loadstone import SHARED, needs_shared, write

LENIENT = ("--error-limit", "100%")


def test_a_byte_order_mark_with_no_header(db, cli):
    db("CREATE TABLE t (id int, fruit text)")
    cli.load(b"\xef\xbb\xbf7;pear\n", "--no-header")
    assert db.rows() == [(7, "pear")]


def test_text_that_is_not_utf8_names_the_line_and_the_option(db, cli):
    db("CREATE TABLE t (id int, n text)")
    message = "line 2: the byte 0xE9 is not UTF-8. Name the file's encoding, such as cp1252.\n  --encoding NAME"
    assert message in cli.load(b"id,n\n1,Ren\xe9\n").error
    cli.load(b"id,n\n1,Ren\xe9\n", "--encoding", "cp1252")
    assert db.rows() == [(1, "René")]


def test_a_byte_that_the_named_encoding_lacks_is_a_reject(db, cli):
    db("CREATE TABLE t (id int, n text)")
    assert cli.load(b"id,n\n1,\x81\n2,\xe9\n", "--encoding", "WIN1252", *LENIENT).lines == [2]
    assert db.rows() == [(2, "é")]


def test_utf16_is_asked_for_and_then_read(db, cli):
    db("CREATE TABLE t (id int, n text)")
    content = "id\tn\r\n1\t上海\r\n".encode("utf-16")
    assert "--encoding utf-16" in cli.load(content).error
    cli.load(content, "--encoding", "utf-16")
    assert db.rows() == [(1, "上海")]


@pytest.mark.parametrize("content", ["id\r\n1\r\n2\n3\r\n", "id\r1\r2\r3\r", "id\n1\n2\n3"])
def test_line_ends(db, cli, content):
    db("CREATE TABLE t (id int)")
    cli.load(content)
    assert db.rows() == [(1,), (2,), (3,)]


def test_a_quote_inside_a_field_is_data(db, cli):
    db("CREATE TABLE t (id int, n text)")
    cli.load('id\tn\n1\t9" nail\n2\tbolt\n')
    assert db.rows() == [(1, '9" nail'), (2, "bolt")]


def test_a_backslash_escape_works_only_inside_quotes(db, cli):
    db("CREATE TABLE t (id int, n text)")
    cli.load('1,"D:\\\\in\\\\"\n2,"say \\"hi\\""\n3,C:\\new\n4,"C:\\new"\n', "--no-header", "--escape", "\\")
    assert db.rows() == [(1, "D:\\in\\"), (2, 'say "hi"'), (3, "C:\\new"), (4, "C:\\new")]


def test_twenty_files_with_one_empty_and_one_in_another_order(db, cli):
    db("CREATE TABLE t (id int, n text)")
    for number in range(20):
        write(f"in/{number:02}.csv", {0: "id,n\n", 7: "n,id\nrow 7,7\n"}.get(number, f"id,n\n{number},row {number}\n"))
    assert list(cli.load_from("in").statuses) == [f"{number:02}.csv" for number in range(20)]
    assert db.rows() == [(number, f"row {number}") for number in range(1, 20)]


def test_a_file_that_lacks_a_column_leaves_it_to_its_default(db, cli):
    db("CREATE TABLE t (id int, n text DEFAULT 'none')")
    files = write("a.csv", "id\n1\n"), write("b.csv", "id,n\n2,b\n"), write("c.csv", "id\n3\n")
    cli.load_from(*files, "--allow-missing", "n")
    assert db.rows() == [(1, "none"), (2, "b"), (3, "none")]


def test_empty_fields(db, cli):
    db("CREATE TABLE t (id int, s text, n int)")
    cli.load('id,s,n\n1,,\n2,"",""\n3,NA,3\n4,null,4\n5,\\N,5\n6,\\.,6\n')
    assert db.rows() == [(1, None, None), (2, "", None), (3, "NA", 3), (4, "null", 4), (5, "\\N", 5), (6, "\\.", 6)]


def test_null_text_force_not_null_and_fill_missing_fields(db, cli):
    db("CREATE TABLE t (id int, a text, b text, c int)")
    cli.load('id,a,b,c\n1,NA,NA,NA\n2,"NA",,\n3,x\n', "--null", "NA", "--force-not-null", "b", "--fill-missing-fields")
    assert db.rows()[:2] == [(1, None, "NA", None), (2, "NA", "", None)]
    assert db("SELECT a, c FROM t WHERE id = 3") == [("x", None)]


def test_a_delimiter_of_several_characters_and_another_quote(db, cli):
    db("CREATE TABLE t (id int, a text, b text)")
    cli.load("id||a||b\n1||'x||y'||it''s\n2||||'it''s'\n", "--delimiter", "||", "--quote", "'")
    assert db.rows() == [(1, "x||y", "it''s"), (2, None, "it's")]


def test_a_thousand_columns(db, cli):
    names = [f"c{number}" for number in range(1000)]
    db(f"CREATE TABLE t ({', '.join(f'{name} smallint' for name in names)})")
    cli.load(",".join(reversed(names)) + "\n" + ",".join(map(str, range(999, -1, -1))))
    assert db.rows() == [tuple(range(1000))]


def test_a_record_of_many_megabytes_loads(db, cli):
    db("CREATE TABLE t (id int, s text)")
    cli.load(b'id,s\n1,"' + b"line\n" * 2_000_000 + b'"\n2,b\n')
    assert db("SELECT id, length(s) FROM t ORDER BY id") == [(1, 10_000_000), (2, 1)]


@pytest.mark.parametrize("start", [b"2,", b'2,"a\n'])
def test_a_record_above_64_mib_is_refused_with_its_line(db, cli, start):
    db("CREATE TABLE t (id int, s text)")
    assert "line 3: the record is above 64 MiB" in cli.load(b"id,s\n1,a\n" + start + b"x" * (65 << 20) + b"\n").error


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("csv-spectrum/csvs/*.csv")), ids=lambda path: path.stem)
def test_csv_spectrum(db, cli, path):
    expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
    db(f"CREATE TABLE t ({', '.join(f'{name} text' for name in expected[0])})")
    cli.load_from(path)
    assert sorted(db.rows()) == sorted(tuple(row.values()) for row in expected)
