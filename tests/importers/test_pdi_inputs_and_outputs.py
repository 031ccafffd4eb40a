"""PDI's steps that read and write the contents of files."""

import datetime
import json
from pathlib import Path

import openpyxl
import pytest
import xlrd

from tests.support.loadstone import write
from tests.support.pdi import ROWS, fields, grid, ktr

DECLARED = fields(
    {"name": "id", "type": "Integer", "format": "#"},
    {"name": "name", "type": "String", "nullif": "-", "ifnull": "nobody"},
    {"name": "note", "type": "String", "trim_type": "both"},
)


@pytest.mark.parametrize("type", ["TextFileInput", "OldTextFileInput", "CsvInput"])
def test_text_files_are_read_by_position(after, type):
    write("in/a.txt", 'X;Y;Z;extra\r\n1;"a;b"; c ;x\r\n2;-;"";x\r\n3\r\n')
    source = (
        {"filename": "in\\a.txt"}
        if type == "CsvInput"
        else {
            "file": {
                "name": f"file://{Path('in').absolute()}",
                "filemask": r"a\.txt",
                "file_required": False,
                "type": "CSV",
            }
        }
    )
    assert after(type, None, separator=";", enclosure='"', header=True, fields=DECLARED, **source) == [
        "id name note",
        ("1", "a;b", "c"),
        ("2", "nobody", None),
        ("3", "nobody", None),
    ]


def test_excel_json_and_file_names(after):
    book = openpyxl.Workbook()
    for row in [["id", "name", "day"], [1, None, datetime.date(2027, 1, 3)], ["2", "b", "04/01/2027"]]:
        book.active.append(row)
    book.save("in.xlsx")
    declared = fields(*DECLARED["field"][:2], {"name": "day", "type": "Date", "format": "dd/MM/yyyy"})
    tags = {
        "file": {"name": "in.xlsx"},
        "sheets": {"sheet": {"name": "Sheet", "startrow": 0, "startcol": 0}},
        "header": True,
        "spreadsheet_type": "POI",
    }
    assert after("ExcelInput", None, fields=declared, **tags)[1:] == [
        ("1", "nobody", "2027-01-03 00:00:00"),
        ("2", "b", "2027-01-04 00:00:00"),
    ]
    text = json.dumps({"rows": [{"id": 1}, {"id": 2.0, "name": {"first": "b"}}]})
    paths = fields(
        {"name": "id", "path": "$.rows[*].id", "type": "Integer"},
        {"name": "name", "path": "$.rows.*.['name'].first", "type": "String"},
    )
    assert after("JsonInput", None, file={"name": write("in.json", text)}, fields=paths) == [
        "id name",
        ("1", None),
        ("2", "b"),
    ]
    assert after(
        "JsonInput",
        grid("j", [text]),
        "id",
        IsInFields=True,
        valueField="j",
        fields=fields({"name": "id", "path": "$..id", "type": "Number"}),
    ) == ["1", "2"]
    assert after(
        "JsonOutput",
        only="j",
        operation_type="outputvalue",
        outputValue="j",
        jsonBloc="data",
        nrRowsInBloc=1,
        fields=fields({"name": "n", "element": "N"}),
    )[:2] == ['{"data":[{"N":7}]}', '{"data":[{"N":null}]}']
    assert after(
        "GetFileNames",
        None,
        "short_filename",
        file={"name": str(Path.cwd()), "filemask": r"in\..*", "exclude_filemask": ".*json"},
    ) == ["in.xlsx"]


@pytest.mark.parametrize("type", ["TextFileOutput", "TextFileOutputLegacy"])
def test_text_file_output(run, type):
    tags = {
        "separator": ";",
        "enclosure": '"',
        "header": True,
        "format": "UNIX",
        "file": {"name": "out/o", "extention": "txt"},
    }
    assert run(type, grid("s x:Number b:Boolean", ["a;b", 5, "Y"], ["", "", ""]), **tags).code == 0
    assert Path("out/o.txt").read_text() == 's;x;b\n"a;b";5.0;Y\n;;\n'
    listed = fields(
        {"name": "x", "type": "Number", "format": "0.00", "nullif": "NULL"},
        {"name": "s", "type": "String", "length": 2},
    )
    assert run(type, **tags | {"format": "DOS", "enclosure_forced": True, "header": False}, fields=listed).code == 0
    assert Path("out/o.txt").read_bytes() == b'2.50;"b "\r\nNULL;\r\n-2.50;"A "\r\n'


@pytest.mark.parametrize("type", ["ExcelOutput", "TypeExitExcelWriterStep"])
def test_excel_output(run, type):
    assert run(type, header=True, file={"name": "o", "extention": "xlsx", "sheetname": "Data"}).code == 0
    assert list(openpyxl.load_workbook("o.xlsx")["Data"].values) == [
        ("s", "n", "x"),
        ("b", 7, 2.5),
        (None, None, None),
        ("A", -3, -2.5),
    ]


def test_xls_output(run):
    rows = grid("s n:Integer d:Date:yyyy-MM-dd", ["=é", 7, "2027-01-31"], ["", "", ""], ["x", -3, ""])
    assert run("ExcelOutput", rows, header=True, file={"name": "o", "extention": "xls", "sheetname": "Data"}).code == 0
    sheet = xlrd.open_workbook("o.xls").sheet_by_name("Data")
    assert [sheet.row_values(row) for row in range(4)] == [["s", "n", "d"], ["=é", 7, 46418], [""] * 3, ["x", -3, ""]]
    assert list(sheet.row_types(1)) == [xlrd.XL_CELL_TEXT, xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE]


def test_a_file_name_from_a_field(run):
    tags = {"fileNameInField": True, "fileNameField": "to", "header": True, "format": "UNIX", "separator": ";"}
    tags |= {"file": {"extention": "txt"}, "fields": fields({"name": "v", "type": "String"})}
    assert run("TextFileOutput", grid("to v", ["out/a", 1], ["b", 2], ["out/a", 3]), **tags).code == 0
    assert [Path(name).read_text() for name in ("out/a.txt", "b.txt")] == ["v\n1\n3\n", "v\n2\n"]
    assert "has no to" in run("TextFileOutput", grid("to v", ["c", 1], ["", 2]), **tags).json["error"]
    assert not Path("c.txt").exists()


def test_excel_input_from_a_later_column_with_the_sheets_name(after):
    book = openpyxl.Workbook()
    for row in [["note", "a"], ["x", "one"], [None, "two"]]:
        book.active.append(row)
    book.save("i.xlsx")
    tags = {"file": {"name": "i.xlsx"}, "header": True, "sheets": {"sheet": {"name": "Sheet", "startcol": 1}}}
    tags |= {"fields": fields({"name": "a", "type": "String"})}
    assert after("ExcelInput", None, **tags) == ["a", ("one",), ("two",)]
    assert after("ExcelInput", None, sheetfield="tab", rownumfield="n", **tags)[:2] == [
        "a tab n",
        ("one", "Sheet", "1"),
    ]


def test_a_text_file_with_no_fields_listed_has_each_value_as_pdi_writes_it(run):
    columns = "n:Number big:BigNumber day:Date:dd.MM.yyyy"
    source = grid(columns, ["1234567.89", "1.5", "02.01.2020"], ["600000.07", "2.255", None])
    assert run("TextFileOutput", source, file={"name": "o", "extention": "txt"}, separator=";", format="UNIX").code == 0
    assert Path("o.txt").read_text() == "1234567.89;1.5;02.01.2020\n600000.07;2.255;\n"


def test_documents_from_files(after):
    write("a.xml", '<r day="7"><i><n>1</n></i><i><n/></i></r>')
    listed = fields(
        {"name": "day", "xpath": "../day", "element_type": "attribut"},
        {"name": "n", "xpath": "n", "type": "Integer", "repeat": True},
    )
    settings = {"loopxpath": "/r/i", "fields": listed, "shortFileFieldName": "file"}
    expected = [("7", "1", "a.xml")] * 2
    assert after("getXMLData", None, file={"name": "a.xml"}, **settings) == ["day n file", *expected]
    from_field = after("getXMLData", grid("p", ["a.xml"]), IsInFields=True, IsAFile=True, XmlField="p", **settings)
    assert (from_field[0], [row[1:] for row in from_field[1:]]) == ("p day n file", expected)
    write("a.properties", "a=1\nb = two")
    listed = fields({"name": "k", "column": "key"}, {"name": "v", "column": "value"})
    assert after("PropertyInput", None, file={"name": "a.properties"}, fields=listed) == [
        "k v",
        ("a", "1"),
        ("b", "two"),
    ]
    content = fields({"name": "all", "element_type": "content"})
    assert after("LoadFileInput", None, file={"name": "a.properties"}, fields=content) == ["all", ("a=1\nb = two",)]


def test_an_input_passes_on_the_fields_that_came_with_each_path(after):
    write("a.txt", "1\n2\n")
    write("b.txt", "3\n")
    paths = grid("k p", ["x", "b.txt"], ["y", "a.txt"], ["z", "b.txt"])
    settings = {"accept_filenames": True, "accept_field": "p", "passing_through_fields": True}
    rows = after("TextFileInput", paths, fields=fields({"name": "k"}), **settings)
    assert rows == ["k p k_1", ("x", "b.txt", "3"), ("y", "a.txt", "1"), ("y", "a.txt", "2"), ("z", "b.txt", "3")]
    size = fields({"name": "size", "element_type": "size", "type": "Integer"})
    assert after("LoadFileInput", paths, "size", IsInFields=True, DynamicFilenameField="p", fields=size) == [
        "2",
        "4",
        "2",
    ]
    settings = {"filenamefield": "p", "resultfieldname": "r", "includefiletype": True, "filetypefieldname": "t"}
    rows = after("FileExists", grid("p", ["a.txt"], ["."], ["no"], [""]), **settings)
    assert [row[1:] for row in rows[1:]] == [("true", "file"), ("true", "folder"), ("false", None), ("false", None)]


def test_fixed_width_text_keeps_its_spaces(after):
    write("in.txt", 'a," 012\nb     7\nTOTAL\n')
    listed = fields(
        {"name": "s", "position": 0, "length": 4}, {"name": "n", "type": "Integer", "position": 4, "length": 3}
    )
    settings = {"footer": True, "rownum": True, "rownum_field": "nr", "noempty": True}
    rows = after("TextFileInput", None, file={"name": "in.txt", "type": "Fixed"}, fields=listed, **settings)
    assert rows == ["s n nr", ('a," ', "12", "1"), ("b   ", "7", "2")]


def test_xml_and_s3_outputs(cli, run):
    listed = fields({"name": "n", "content_type": "Attribute"}, {"name": "x", "element": "v", "format": "0.00"})
    file = {"name": "out", "extention": "xml"}
    assert run("XMLOutput", file=file, xml_main_element="R", xml_repeat_element="r", fields=listed).code == 0
    assert '<R>\n<r n="7"><v>2.50</v></r>\n<r><v/></r>' in Path("out.xml").read_text()
    output = {"name": "S", "type": "S3FileOutputPlugin", "separator": ",", "secret_key": "hush"}
    (converted,) = cli("convert", ktr(ROWS, output | {"file": {"name": "s3://key:hush@s3/b/out"}}), "--json").json[
        "files"
    ]
    assert (converted["runnable"], "path: s3://b/out\n" in converted["yaml"], "hush" in str(converted)) == (
        True,
        True,
        False,
    )


def test_rows_past_the_end_of_an_xls_sheet_are_refused(cli):
    rows = {"name": "in", "type": "RowGenerator", "limit": 65_536, "fields": fields({"name": "a", "type": "String"})}
    result = cli.run_file(ktr(rows, {"name": "S", "type": "ExcelOutput", "header": True, "file": {"name": "o"}}))
    assert "An .xls sheet holds 65,536 rows" in result.error
    assert not Path("o.xls").exists()
