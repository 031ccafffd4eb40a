import pytest

from loadstone.formats.header import HeaderUnclearError
from loadstone.runtime.errors import LoadstoneError
from tests.support.reading import read_table

TRAVEL = ["Date", "Travel Air", "Travel Rail", "Total"]
DAYS = "2024-01-31,1,2,3\n2024-02-01,4,5,9\n"


@pytest.mark.parametrize(
    ("titles", "table"),
    [
        ("Staff costs,,,\n,,,\n", "name,grade,unit,cost\nAnn,A,HR,5\n"),
        ("Staff costs,,,\n,,,\n", "name,grade,unit,site\nAnn,,,\nBo,,,\n"),
        ("Staff list,,\n", "name,grade,unit\nAnn,A,HR\nBo,B,IT\n"),
        ("Sales, by region, 2024, final\n", "id,amt\n1,5\n2,6\n"),
        ("Sales,North,South,East\n\n", "id,amt\n1,5\n2,6\n"),
        ("Sales, by region\n", "id,amt\n1,5\n2,6\n"),
        ("Sales, 2024\n", "id,amt\n1,5\n2,6\n"),
        ("Report\n", "id,name,amt\n1,,\n"),
        ("Report\nfor May\n\n", "id,name,amt\n1,Ada,\n"),
        ("Exported,2024-01-31\n\n", "name,amt\nAnn,5\nBo,6\n"),
        ("Account,123\nFrom,2024-01-01\nTo,2024-01-31\n\n", "day,text,amt\n2024-01-02,Rent,5\n"),
        ("# Station 7, Kew\n# Units: mm\n" * 70, "day,rain\n2024-01-02,5\n"),
        ("Population\n\n", "country,2019,2020\nFR,67.2,67.4\nDE,83.1,83.2\n"),
        ("Details,,Values,\n", "id,name,qty,amt\n1,Ada,2,3\n"),
        ("Month,May,,,,\n", "a,b,c,d,e,f\nx,1,2,3,4,5\n"),
        ("Gifts,,,\n\nAnn,,April to June,\n\n", "day,from,gift,value\nNIL,,,\n"),
        ("Meetings,,,\n", "name,month,with,purpose\nAnn,May,Bo,Talk\n"),
        ("Staff, by unit, in May\n", "name,city\nAnn,Rome\nBo,Oslo\n"),
        ("", "area,all,0,1,2+\nKew,12,5,4,3\n"),
        ("", "name,1,2,3\nAnn,5,4,3\n"),
        ("", "site,00:00,00:30\nKew,84,78\n"),
    ],
)
def test_the_header_is_found_and_each_title_is_named(titles, table):
    found, (header, *rows) = read_table(titles + table), table.splitlines()
    assert (found.names, found.rows, found.rejects) == (header.split(","), rows, {})
    assert list(found.passed_over) == [line for line, text in enumerate(titles.splitlines(), 1) if text.strip(",")]


def test_a_title_above_one_short_row_leaves_that_row_the_only_reject():
    found = read_table("Report\nid,name,amt\n1,Ada\n")
    assert (found.names, found.rejects) == (["id", "name", "amt"], {3: "expected 3 fields, found 2"})


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("Staff,\nname,unit\nAnn,HR\nBo,IT\n", "skip: 1"),
        ("Exported by,Ann,,\nid,name,qty,amt\n1,Ada,2,3\n2,Bo,4,5\n", "skip: 1"),
        ("Rate,7\n\nname,amt\nAnn,5\nBo,6\n", "skip: 2"),
        ("Ann,1,2,3\nBo,5,4,3\n", "header: false"),
        ("Ann,1950,2010\nBo,1960,2020\n", "header: false"),
        ("name,score,\nAnn,absent,sick\nBo,4,\nCy,5,\n", "skip: 0"),
    ],
)
def test_a_question_offers_the_right_answer(text, fix):
    with pytest.raises(HeaderUnclearError, match=fix):
        read_table(text)


@pytest.mark.parametrize("known", [[], ["date", "travel_air", "travel_rail", "total"]], ids=["create", "table"])
@pytest.mark.parametrize("title", ["", "Expenses in May,,,\n,,,\n"])
@pytest.mark.parametrize(
    "header",
    [
        "Date,Travel,,Total\n,Air,Rail,\n",
        "Date,Travel,Travel,Total\nDate,Air,Rail,Total\n",
        "Date,Travel,.,Total\n.,Air,Rail,.\n",
    ],
)
def test_the_names_of_a_stacked_header_are_joined(known, title, header):
    for options in ({}, {"header_rows": 2}):
        found = read_table(title + header + DAYS + header + DAYS, known=known, **options)
        assert (found.names, found.rows) == (TRAVEL, DAYS.splitlines() * 2)


def test_a_header_of_three_rows():
    text = "Unit,Staff,,,,Cost\n,Junior,,Senior,,\n,Heads,FTE,Heads,FTE,\nHR,1,1,2,2,9\n"
    groups = [f"Staff {grade} {measure}" for grade in ("Junior", "Senior") for measure in ("Heads", "FTE")]
    assert read_table(text).names == ["Unit", *groups, "Cost"]


def test_a_stated_height_is_obeyed():
    assert read_table("Order,Net\nID,Amount\n1,5\n", header_rows=2).names == ["Order ID", "Net Amount"]
    assert read_table("Date,Travel,,Total\n,Air,Rail,\n" + DAYS, header_rows=1).rows[0] == ",Air,Rail,"


@pytest.mark.parametrize(
    "text",
    [
        "name,city\nAnn,Rome,\nBo,Oslo,\n",
        "Staff list\n\nname,city\nAnn,Rome,\nBo,Oslo,\n",
        'name,city\n"Ann","Rome",""\n"Bo","Oslo",""\n',
        "name,city\nAnn,Rome,,,\nBo,Oslo,,,\n",
        "name,city,,,\nAnn,Rome,,,\nBo,Oslo,,,\n",
    ],
)
def test_empty_fields_with_no_name_are_no_columns(text):
    found = read_table(text)
    assert (found.names, found.rows, found.rejects) == (["name", "city"], ["Ann,Rome", "Bo,Oslo"], {})


@pytest.mark.parametrize(("header", "rows"), [("id,name", 2), ("id,name,", 200)])
def test_text_in_an_unnamed_last_field_is_a_reject_that_says_so(header, rows):
    found = read_table(f"{header}\n" + "1,Ann,\n" * rows + "2,Bo,late\n")
    assert found.rejects == {rows + 2: 'field 3 holds "late", but the header has no name for it'}


def test_short_rows_do_not_make_a_mark_inside_quotes_the_delimiter():
    found = read_table('"id","tags","ok"\n' + '"1","a; b; c"\n' * 3, fill_missing_fields=True)
    assert (found.names, found.rows) == (["id", "tags", "ok"], ["1,a; b; c,"] * 3)


def test_a_header_that_lacks_a_name_is_one_error():
    with pytest.raises(LoadstoneError, match="line 1: the header has 2 names, but the rows have 3 fields"):
        read_table('"x","y"\n"1",5,6\n"2",7,8\n"3",9,0\n')


@pytest.mark.parametrize(
    ("text", "looks"),
    [
        ('<?xml version="1.0"?>\n<rows>\n<row id="1"/>\n</rows>\n', "XML"),
        ("<!DOCTYPE html>\n<html><body>Not found</body></html>\n", "a web page"),
        ("%PDF-1.7\n", "a PDF document"),
        ("ID  NAME      AMT\n1   Ada       1.5\n2   Bo Li    12.0\n", "fixed-width"),
        ("HDR20240131\n0001Ada       00150\n0002Bo Li     01200\n0003Cy        00007\nTRL3\n", "fixed-width"),
    ],
)
def test_another_kind_of_file_is_not_read_as_one_column(text, looks):
    with pytest.raises(LoadstoneError, match=f"It looks like .*{looks}"):
        read_table(text)
    assert len(read_table(text, format="csv", header=False, footer=0).names) == 1


def test_one_column_of_text_is_not_taken_for_fixed_widths():
    assert read_table("full name\nAnn  Lee\nBob Day\n<b>Cy</b>\n").rows == ["Ann  Lee", "Bob Day", "<b>Cy</b>"]


def test_labelled_details_as_wide_as_the_table_are_titles():
    details = "Rates\nName:,BE.L40,DE.L40\nUnits:,PERCENT,PERCENT\n\n"
    found = read_table(details + "month,be,de\nJan,5.1,4.8\nFeb,5.2,4.7\n")
    assert (found.names, list(found.passed_over)) == (["month", "be", "de"], [1, 2, 3])


def test_empty_last_fields_that_excel_left_off_are_null():
    start, short = "id,name,note\n" + "1,Ann,\n" * 14 + "2,Bo,late\n", "3,Cy\n"
    found = read_table(start + short * 16 + "4,Di,soon\n" * 16 + short * 2)
    assert (len(found.rows), found.rows[15], found.rejects) == (49, "3,Cy,", {})
    assert list(read_table(start + short * 16 + "4\n").rejects) == [33]
    # Short rows that do not fill a block of 16 are damaged ones.
    assert len(read_table(start + short * 2).rejects) == 2
    assert len(read_table(start + "1,Ann,\n" + short * 16).rejects) == 16
