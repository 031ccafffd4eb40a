"""The wizard's fields for fixed widths and for JSON, and its way through the other formats."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_wizard import open_wizard, pick_table
from tests.browser.test_wizard_keeps_work import step
from tests.formats.test_workbooks import merged_order
from tests.loading.test_formats_everywhere import FILES
from tests.support.console import choose, field, fill, press, see
from tests.support.loadstone import write


def upload(page, name, content):
    page.get_by_text("Uploaded file").click()
    page.get_by_label("Data file to upload").set_input_files(write(name, content))


def test_the_ruler_sets_the_widths(page, target):
    target.make("id int, name text, amt numeric")
    open_wizard(page)
    upload(page, "stock.txt", "001Bär         10.50\n002Ann Lee      2.00\n003Bo         110.00\n")
    see(page, "looks like a file of fixed-width columns")
    choose(page, "File type", "Fixed width")
    for position in (4, 9, 14, 9):
        press(page, f"Start a field at character {position}")
    fill(page, Characters_1_to_3="id", Characters_4_to_13="name", Characters_14_to_20="amt")
    expect(field(page, "Widths")).to_have_value("id:3,name:10,amt:7")
    expect(page.get_by_role("table", name="First rows")).to_contain_text("amt")
    step(page, "Target")
    pick_table(page, target)
    choose(page, "Table", "t")
    step(page, "Review and Start")
    press(page, "Start Now")
    see(page, "3 inserted")
    assert target.db.rows()[1] == (2, "Ann Lee", 2)


@pytest.mark.parametrize("name", ["in.xml", "avro.tar.gz"])
def test_other_formats_load(page, target, name):
    target.make("id int, name text")
    open_wizard(page)
    upload(page, name, FILES[name][0])
    if "records" in FILES[name][1]:
        page.get_by_role("group", name="Path of the records: a.r").get_by_role("button").click()
    expect(page.get_by_role("table", name="First rows")).to_contain_text("Bär")
    press(page, "Advanced File Options")
    expect(field(page, "Date format")).to_be_visible()
    expect(field(page, "Delimiter")).to_have_count(0 if "avro" in name else 1)
    step(page, "Target")
    pick_table(page, target)
    choose(page, "Table", "t")
    step(page, "Review and Start")
    press(page, "Start Now")
    see(page, "2 inserted")
    assert target.db.rows() == [(1, "Bär"), (300_000, "Bo")]


def test_a_count_that_includes_its_own_line_and_quoted_empty_fields_have_fields(page, target):
    open_wizard(page)
    upload(page, "in.csv", 'id,name\n1,""\n2,Bo\nTRAILER,3\n')
    page.get_by_role("group", name="Other lines in the footer's count: 1").get_by_role("button").click()
    see(page, "a count that agrees with the rows")
    press(page, "Advanced File Options")
    expect(field(page, "Other lines in the footer's count")).to_have_value("1")
    choose(page, "Quoted empty fields", "NULL")
    see(page, '"" read as NULL')


def test_a_merged_amount_is_asked_about_and_has_a_field(page, target):
    open_wizard(page)
    upload(page, "in.xlsx", merged_order(100))
    page.get_by_role("group", name="Merged cells to fill down: Labels").get_by_role("button").click()
    see(page, "merged cells filled down: 1 in Order No., 1 in region")
    expect(field(page, "Merged cells to fill down")).to_have_value("Labels, and load an amount once")
    choose(page, "Merged cells to fill down", "All")
    see(page, "1 in amount")


def test_two_currencies_are_asked_about(page, target):
    open_wizard(page)
    upload(page, "in.csv", "id,price\n1,$5.00\n2,¥500\n".encode())
    page.get_by_role("group", name="Columns that may mix currencies: price").get_by_role("button").click()
    see(page, "amounts in $ and ¥ in price")


def test_quotes_anywhere_and_rounding_are_saved_and_can_be_turned_off(page, service, target, ann):
    target.make("name text, amount numeric(10,2)")
    job = ann.post("/jobs", document=target.job(ann.upload("a.csv", b'name,amount\na"b,c"d,1\nx,2\n'), name="quoted"))
    quotes, rounding = page.get_by_label("Quotes count anywhere"), page.get_by_label("Reject a value that")
    for is_on in (True, False):
        page.goto(f"{service.url}/jobs/{job['id']}/edit")
        press(page, "Advanced File Options")
        quotes.click()
        step(page, "Target")
        rounding.click()
        step(page, "Review and Start")
        press(page, "Submit")
        see(page, "No runs yet")
        saved = ann.get("/jobs/quoted/yaml")
        assert ("quotes_anywhere: true" in saved, "rounding: reject" in saved) == (is_on, is_on)


def test_a_json_documents_records_are_chosen_from_its_lists(page, target):
    open_wizard(page)
    upload(page, "in.json", '{"links": [{"rel": "next"}], "data": [{"id": 1, "at": {"city": "Bonn"}, "tags": ["x"]}]}')
    page.get_by_role("group", name="Path of the records: data").get_by_role("button").click()
    expect(field(page, "Path of the records")).to_have_value("data")
    page.get_by_label("Make columns of nested objects").check()
    expect(page.get_by_role("table", name="First rows")).to_contain_text("at_city")
    fill(page, Nested_list_to_load_as_rows="tags")
    expect(page.get_by_role("table", name="First rows")).to_contain_text("parent_id")
