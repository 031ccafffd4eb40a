import datetime
import random
import struct
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from loadstone.formats import records
from loadstone.formats.options import ReadOptions
from loadstone.formats.workbooks import merged_keys, reader
from loadstone.formats.workbooks import workbook as storage
from tests.support.limits import read_under_cap
from tests.support.loadstone import write
from tests.support.workbooks import STRICT, column, record, saved, workbook, xlsb, xlsx, zipped

SAMPLES = Path(__file__).parent / "samples"
LENIENT = ("--error-limit", "100%")


def styled(*format_ids):
    return "<cellXfs>" + "".join(f'<xf numFmtId="{each}"/>' for each in (0, *format_ids)) + "</cellXfs>"


def values(db, cli, content, *options):
    db("CREATE TABLE t (n serial, v text)")
    assert cli.load(content, *options, name="in.xlsx").code == 0
    return [value for (value,) in db("SELECT v FROM t ORDER BY n")]


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_what_libreoffice_saves_loads_alike_from_each_type(db, cli, extension):
    result = cli.load_from(SAMPLES / f"orders.{extension}", "--create", *LENIENT)
    assert list(db.types().values()) == ["text", "text", "numeric", "timestamp", "time", "interval", "text"]
    placed, hours = datetime.datetime(2024, 4, 3, 10, 20, 30), datetime.timedelta(hours=1)
    assert db.rows() == [
        ("North", "00731", Decimal("0.3"), placed, datetime.time(9, 30), 26.25 * hours, "Bär &  <co>\ntwo"),
        ("North", "10115", 123456789012345, datetime.datetime(2024, 4, 4), datetime.time(), hours, None),
    ]
    assert (result.lines, result.reasons) == ([6], ["the cell holds the error #DIV/0!"])
    assert "sheet Orders;" in result.err


@pytest.mark.parametrize("mark", ["none", "all bold", "bold", "frozen", "table"])
def test_a_sheets_own_marks_show_a_row_of_words_to_be_its_header(cli, mark):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["Rower", "Regatta"], ["Ann", "Henley"]):
        sheet.append(row)
    for cell in {"bold": sheet[1], "all bold": sheet[1] + sheet[2]}.get(mark, ()):
        cell.font = Font(bold=True)
    sheet.freeze_panes = "A2" if mark == "frozen" else None
    if mark == "table":
        sheet.add_table(Table(displayName="Rowers", ref="A1:B2"))
    book.save("in.xlsx")
    result = cli("inspect", "in.xlsx")
    assert ("may be column names" in result.out + result.err) == (mark in ("none", "all bold"))


def test_xlsb(db, cli):
    names = record(0, 0) + record(7, 0, 0, 0) + record(6, 1, 0, "day") + record(17, 0, "zip") + record(17, 0, "n")
    first = record(0, 1) + record(7, 0, 0, 1) + record(5, 1, 1, 45385.0) + record(2, 2, 2, 731 << 2 | 2)
    first += record(2, 3, 0, -1887 << 2 | 3)
    second = record(0, 2) + record(1, 0, 0) + record(2, 3, 0, struct.pack("<d", 0.5)[4:])
    third = record(0, 3) + record(11, 0, 0, b"\x2a")
    result = cli.load(
        xlsb(names + first + second + third, record(176, 1, 2, 0, 0)), "--create", *LENIENT, name="in.xlsb"
    )
    assert db("SELECT * FROM t ORDER BY n") == [
        ("é" * 200, datetime.date(2024, 4, 3), "00731", Decimal("-18.87")),
        ("é" * 200, None, None, Decimal("0.5")),
    ]
    assert (result.lines, result.reasons) == ([4], ["the cell holds the error #N/A"])


def test_numbers_keep_their_digits_and_lose_only_binary_noise(db, cli):
    stored = [
        "12345678901234567890",
        "18.870000000000001",
        "0.30000000000000004",
        "1.5E-7",
        "1.234567890123456E+15",
        "2.0",
    ]
    assert values(db, cli, xlsx(column(*(f"><v>{each}</v>" for each in stored)))) == [
        *("12345678901234567890", "18.87", "0.3", "0.00000015", "1234567890123456", "2")
    ]


def test_built_in_date_formats_and_the_days_of_1900(db, cli):
    cells = [(1, 45385), (2, 0.5), (3, 1.5), (1, 1), (1, 61), (2, 45385.25), (3, -0.25), (1, 2958465)]
    content = xlsx(column(*(f's="{style}"><v>{day}</v>' for style, day in cells)), styles=styled(31, 33, 46))
    assert values(db, cli, content) == [
        *("2024-04-03", "12:00:00", "36:00:00.000000", "1900-01-01", "1900-03-01", "2024-04-03 06:00:00"),
        *("-6:00:00.000000", "9999-12-31"),
    ]


def test_the_1904_date_system(db, cli):
    content = xlsx(column('s="1"><v>43923</v>'), styles=styled(14), properties='<workbookPr date1904="1"/>')
    assert values(db, cli, content) == ["2024-04-03"]


def test_a_date_that_does_not_exist_is_a_reject(db, cli):
    content = xlsx(column('s="1"><v>60</v>', 's="1"><v>20240403</v>'), styles=styled(14))
    assert cli.load(content, "--create", *LENIENT, name="in.xlsx").lines == [2, 3]


def test_strict_ooxml_with_an_empty_fill(db, cli):
    rows = column('t="d"><v>2024-04-03T10:00:00</v>', 't="d"><v>2024-04-04T00:00:00</v>', 't="b"><v>1</v>')
    content = xlsx(rows, styles="<fills><fill/></fills>", namespace=STRICT)
    assert values(db, cli, content) == ["2024-04-03 10:00:00", "2024-04-04", "true"]


def test_escapes_rich_text_and_phonetic_guides(db, cli):
    strings = "<si><t>a_x000D_\nb _x005F_x000D_ _xD83D__xDE00_</t></si>"
    strings += "<si><r><t>東</t></r><r><rPr><b/></rPr><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>"
    rows = column('t="s"><v>0</v>', 't="s"><v>1</v>', 't="inlineStr"><v>x</v><is><t>x_x0009_&#10;&amp;lt;</t></is>')
    assert values(db, cli, xlsx(rows, strings)) == ["a\r\nb _x000D_ 😀", "東京", "x\t\n&lt;"]


def test_an_error_cell_is_a_reject_even_for_a_text_column_and_in_a_replay(db, cli):
    db("CREATE TABLE t (id int, v text)")
    content = saved(workbook(a=[["id", "v", "unused"], [1, "#VALUE!", 1], [2, "x", "#REF!"]]))
    assert cli.load(content, *LENIENT, name="in.xlsx").lines == [2]
    cli.on_table("rejects", "replay")
    assert db.rows() == [(2, "x")]
    cli.load(content, "--null", "#VALUE!", "--mode", "replace", name="other.xlsx")
    assert db.rows() == [(1, None), (2, "x")]


def test_times_beside_text_or_durations_in_later_batches(db, cli, monkeypatch):
    monkeypatch.setattr(reader, "_CELLS_IN_BATCH", 1)
    nine = datetime.time(9)
    rows = [["a", "b", "c", "d"], [nine, nine, "closed", datetime.timedelta(2)], [nine, "closed", nine, nine]]
    assert cli.load(saved(workbook(a=rows)), "--create", name="in.xlsx").counts == {"inserted": 2}
    assert list(db.types().values()) == ["time", "text", "text", "interval"]


@pytest.mark.parametrize("cells_in_batch", [1, 7, 1000])
def test_merged_cells_give_their_value_to_each_row(db, cli, monkeypatch, cells_in_batch):
    monkeypatch.setattr(reader, "_CELLS_IN_BATCH", cells_in_batch)
    monkeypatch.setattr(records, "BLOCK_BYTES", 40 * cells_in_batch + 300)
    chance, rows, expected, ranges = random.Random(1), [["id", "a", "b"]], [], []
    while len(rows) < 60:
        top, height = len(rows) + 1, chance.randint(1, 6)
        ranges.append(f"B{top}:C{top + height - 1}")
        rows += [[top + each, top * 1.5] for each in range(height)]
        expected += [(top + each, top * 1.5, None) for each in range(height)]
    book = workbook(a=rows)
    for each in ranges:
        book["a"].merge_cells(each)
    db("CREATE TABLE t (id int, a float8, b text)")
    filled = sum(id * 1.5 != a for id, a, _ in expected)
    assert f"filled down: {filled} in a" in cli.load(saved(book), "--fill-merged", "all", name="in.xlsx").err
    assert db.rows() == expected
    db("TRUNCATE t")
    cli.load(saved(book), "--fill-merged", "labels", name="in.xlsx")
    assert db.rows() == [(id, a if a == id * 1.5 else None, b) for id, a, b in expected]


def merged_order(amount):
    book = workbook(a=[["item", "Order No.", "region", "amount"], ["x", 1001, "north", amount], ["y"]])
    for letter in "BCD":
        book["a"].merge_cells(f"{letter}2:{letter}3")
    return saved(book)


@pytest.mark.parametrize("amount", [100, "12000", "18,87 €", datetime.timedelta(hours=30)])
def test_a_merged_amount_asks(cli, amount):
    error = cli.load(merged_order(amount), "--create", name="in.xlsx").error
    assert all(part in error for part in ("line 2, column amount", "down to line 3", "--fill-merged labels"))


@pytest.mark.parametrize(
    ("options", "second"),
    [
        (["--fill-merged", "labels"], (1001, "north", None)),
        (["--fill-merged", "all"], (1001, "north", 100)),
        (["--fill-merged", "none"], (None, None, None)),
        (["--fill-merged", "none", "--fill-merged", "amount=all"], (None, None, 100)),
    ],
)
def test_the_job_says_which_merged_cells_fill_their_rows(db, cli, options, second):
    cli.load(merged_order(100), "--create", *options, name="in.xlsx")
    assert db.rows() == [("x", 1001, "north", 100), ("y", *second)]


def test_a_job_that_detects_nothing_fills_no_merged_cells(db, cli):
    source = {"path": write("in.xlsx", merged_order(100)), "format": "excel", "header": True, "sniff": False}
    cli.graph({"source": source, "target": {"table": "t", "create": True}})
    assert db.rows() == [("x", 1001, "north", 100), ("y", None, None, None)]


def test_merged_labels_and_keys_fill_their_rows_with_no_question(db, cli):
    db("CREATE TABLE t (item text, order_no int, region text)")
    assert "merged cells filled down: 1 in Order No., 1 in region" in cli.load(merged_order(100), name="in.xlsx").err
    assert db.rows() == [("x", 1001, "north"), ("y", 1001, "north")]


def merged_text(name, text):
    book = workbook(a=[["item", name], ["x", text], ["y"]])
    book["a"].merge_cells("B2:B3")
    return saved(book)


@pytest.mark.parametrize(
    ("name", "type", "options"),
    [
        ("amount", "numeric", []),
        ("amount", "text", []),
        ("invoice", "int", []),
        ("invoice", "text", ["--map", "n=invoice::int"]),
    ],
)
def test_merged_digits_that_are_stored_as_text_may_be_an_amount(db, cli, name, type, options):
    db(f"CREATE TABLE t (item text, {name} {type}, n int)")
    assert "--fill-merged labels" in cli.load(merged_text(name, "12000"), *options, name="in.xlsx").error


@pytest.mark.parametrize(
    ("name", "type", "text"), [("invoice", "varchar(9)", "12000"), ("invoice", "int", "012"), ("phone", "int", "12000")]
)
def test_a_type_a_zero_or_a_name_shows_merged_digits_to_be_a_key(db, cli, name, type, text):
    db(f"CREATE TABLE t (item text, {name} {type})")
    cli.load(merged_text(name, text), name="in.xlsx")
    assert [int(key) for _, key in db.rows()] == [int(text)] * 2


@pytest.mark.parametrize(
    ("name", "value", "is_key"),
    [
        *[(name, 2024, False) for name in ("cost_year", "Budget Year", "visits_year", "price_sku", "sales_by_id")],
        *[(name, 12, False) for name in ("hours_week", "leave_month", "quarter", "guests_no", "Qty #", "phone", "ean")],
        *[("year", value, False) for value in (1200, 1200.5, 45000)],
        ("month", 300, False),
        ("insurance_year", 2000, False),
        ("revenue_zip", 45000, False),
        ("net_amount", "001200", False),
        *[(name, 2000, True) for name in ("Year", "fiscal_year", "tax year", "sale_id", "cost_code", "sales_order_no")],
        *[(name, 12, True) for name in ("month", "billing_month", "calendar_week", "year", "#", "address_no", "sku")],
        ("harvest_year", 2019, True),
        ("month", 202403, True),
        ("customer_zip", 45000, True),
        ("cost_center", "0012", True),
    ],
)
def test_a_merged_number_is_a_key_only_if_its_name_and_its_value_agree(name, value, is_key):
    assert merged_keys.are_keys(name, pa.array([str(value)])).tolist() == [is_key]


def test_a_cost_for_a_year_is_not_filled_down_and_the_answer_for_a_key_leaves_it_alone(db, cli):
    book = workbook(a=[["item", "sales_year", "cost_year"], ["x", 2024, 1200], ["y"]])
    for each in ("B2:B3", "C2:C3"):
        book["a"].merge_cells(each)
    key = ("--fill-merged", "sales_year=all")
    assert " ".join(key) in cli.load(saved(book), "--create", name="in.xlsx").error
    assert "column cost_year" in cli.load_from("in.xlsx", "--create", *key).error
    cli.load_from("in.xlsx", "--create", *key, "--fill-merged", "labels")
    assert db.rows() == [("x", 2024, 1200), ("y", 2024, None)]
    assert ReadOptions(fill_merged="sales_year=all").fill_merged == {"sales_year": "all"}


def test_a_value_that_is_hidden_under_a_merged_amount_is_not_loaded(db, cli):
    rows = "".join(f"<row><c><v>{id}</v></c><c><v>100</v></c></row>" for id in (1, 2))
    db("CREATE TABLE t (id int, amount int)")
    cli.load(xlsx(rows, after='<mergeCell ref="B1:B2"/>'), "--no-header", "--fill-merged", "labels", name="in.xlsx")
    assert db.rows() == [(1, 100), (2, None)]


def test_shared_strings_that_lie_in_a_scratch_file(db, cli, monkeypatch):
    monkeypatch.setattr(storage, "_STRING_BYTES_IN_MEMORY", 5)
    strings = "".join(f"<si><t>text {each}</t></si>" for each in range(9))
    assert values(db, cli, xlsx(column('t="s"><v>8</v>', 't="s"><v>0</v>'), strings)) == ["text 8", "text 0"]


def test_a_long_string_in_many_rows_takes_flat_memory():
    content = xlsx(column(*['t="s"><v>0</v>'] * 10_000), f"<si><t>{'x' * 32_000}</t></si>")
    assert read_under_cap(content, "in.xlsx") == "10000 rows"


def test_a_long_string_merged_over_many_rows_takes_flat_memory():
    rows = '<row><c t="s"><v>1</v></c><c t="s"><v>2</v></c></row><row><c t="s"><v>0</v></c><c><v>1</v></c></row>'
    rows += "<row><c/><c><v>1</v></c></row>" * 9_999
    strings = f"<si><t>{'x' * 32_000}</t></si><si><t>a</t></si><si><t>b</t></si>"
    assert read_under_cap(xlsx(rows, strings, after='<mergeCell ref="A2:A10001"/>'), "in.xlsx") == "10000 rows"


def test_two_million_unused_strings_are_quickly_read():
    assert (
        read_under_cap(xlsx(column('t="s"><v>1999999</v>'), "<si><t>unused</t></si>" * 2_000_000), "in.xlsx")
        == "1 rows"
    )


def test_a_cell_in_the_last_row_and_column_costs_nothing():
    rows = column(*["><v>1</v>"] * 100) + '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    assert read_under_cap(xlsx(rows), "in.xlsx") == "100 rows"


def test_an_ods_cell_that_is_repeated_over_a_whole_sheet_is_refused():
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table")
    )
    cell = '<table:table-cell table:number-columns-repeated="1000" office:value-type="float" office:value="1"/>'
    table = f'<table:table><table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row></table:table>'
    content = zipped(**{"content.xml": f"<office:spreadsheet {spaces}>{table}</office:spreadsheet>"})
    assert "it repeats over 20,000,000 cells or spaces, the limit" in read_under_cap(content, "in.ods")


def test_texts_among_true_numbers_have_their_own_decimal_mark(db, cli):
    db("CREATE TABLE t (n serial, qty int, price numeric)")
    rows = [["qty", "price"], [2, 1.125], ["1.500", "1.250"], [7, "18,87"]]
    assert cli.load(saved(workbook(a=rows)), name="in.xlsx").counts == {"inserted": 3}
    assert db("SELECT qty, price::text FROM t ORDER BY n") == [(2, "1.125"), (1500, "1250"), (7, "18.87")]


def test_a_point_in_a_text_among_true_numbers_is_not_assumed_to_be_decimal(db, cli):
    alone = saved(workbook(a=[["qty", "price"], [2, 1], ["1.500", 2]]))
    assert '"1.500" is ambiguous' in cli.load(alone, "--create", name="in.xlsx").error
    cli.load(saved(workbook(a=[["qty", "price"], [2, "18,87"], ["1.500", "0,5"]])), "--create", name="in.xlsx")
    assert db("SELECT sum(qty) FROM t") == [(1502,)]


def test_amounts_typed_as_text_make_numeric_columns_and_digits_do_not(db, cli):
    rows = [["code", "price", "fee", "zip"], ["17", "1.250,5", "$3", "0.5"], ["18", "0,5", "$4", "00731"]]
    result = cli.load(saved(workbook(a=rows)), "--create", name="in.xlsx")
    assert db.types() == {"code": "text", "price": "numeric", "fee": "numeric", "zip": "text"}
    assert db("SELECT sum(price), sum(fee) FROM t") == [(1251, 7)]
    assert "code is text, because the workbook stores its digits as text." in result.err


def test_another_sheet_is_offered_if_no_sheet_has_any_of_the_columns(db, cli):
    content = saved(workbook(cover=[["Exported from ERP"], ["Confidential"]], data=[["id"], [1]]))
    db("CREATE TABLE t (other int)")
    assert "read another sheet than cover" in cli.load(content, name="in.xlsx").error
