"""Pentaho's Getting Started tutorial, with the mouse and the keyboard alone."""

from playwright.sync_api import expect

from tests.support.canvas import (
    browse,
    drag_in,
    draw_hops,
    new,
    pick,
    properties,
    results,
    run,
    save_as,
    step,
    type_in,
)
from tests.support.console import field, follow, press, see
from tests.support.loadstone import SHARED, needs_shared

FILES = SHARED / "pdi-tutorial" / "files"


def read_the_files(page):
    drag_in(page, "File input", 70, 90)
    with properties(page, "File input", "Read Sales Data"):
        browse(page, "Path", f"{FILES}/", "sales_data.csv")
        press(page, "Preview")
        see(page, "not UTF-8")
        page.keyboard.press("Escape")
        type_in(page, "Encoding", "cp850")
        press(page, "Get fields")
        expect(field(page, "Columns 24 name")).to_have_value("CONTACTFIRSTNAME")
        press(page, "Preview")
        see(page, "It gives 2,823 rows")
        page.keyboard.press("Escape")
    drag_in(page, "File input", 70, 280)
    with properties(page, "File input", "Read Postal Codes"):
        browse(page, "Path", f"{FILES}/", "Zipssortedbycitystate.csv")
        press(page, "Get fields")
        type_in(page, "Columns 3 type", "text")


def resolve_missing_zips(page):
    drag_in(page, "Filter", 250, 90)
    draw_hops(page, "Read Sales Data", "Filter")
    with properties(page, "Filter", "Filter Missing Zips"):
        pick(page, "Test 1 column", "POSTALCODE")
        # With no value, the first test is "is empty".
        expect(field(page, "Condition")).to_have_value("concat(\"POSTALCODE\") = ''")
        pick(page, "Test 1 operator", "is not empty")
        expect(field(page, "Condition")).to_have_value("concat(\"POSTALCODE\") <> ''")
    drag_in(page, "Map values", 560, 90)
    drag_in(page, "Lookup", 250, 280)
    draw_hops(page, "Filter Missing Zips", "Map values")
    draw_hops(page, "Filter Missing Zips", "Lookup")
    draw_hops(page, "Read Postal Codes", "Lookup")
    with properties(page, "Lookup", "Lookup Missing Zips"):
        pick(page, "Step", "Read Postal Codes")
        for number, key in enumerate(["CITY", "STATE"], 1):
            press(page, "Add to Keys")
            pick(page, f"Keys {number} column", key)
        press(page, "Add to Take")
        pick(page, "Take 1 column", "POSTALCODE")
        type_in(page, "Take 1 name", "ZIP_RESOLVED")
        pick(page, "If several", "Last")
    drag_in(page, "Select and convert", 430, 280)
    draw_hops(page, "Lookup Missing Zips", "Select and convert", "Map values")
    with properties(page, "Select and convert", "Prepare Field Layout"):
        pick(page, "Drop", "POSTALCODE")
        field(page, "Step name").click()
        press(page, "Add to Convert")
        pick(page, "Convert 1 column", "ZIP_RESOLVED")
        type_in(page, "Convert 1 name", "POSTALCODE")


def clean_and_write(page, table):
    with properties(page, "Map values", "Value Mapper"):
        pick(page, "Column", "COUNTRY")
        press(page, "Add to Values")
        type_in(page, "Values 1 from", "United States")
        type_in(page, "Values 1 to", "USA")
    drag_in(page, "Number range", 710, 90)
    drag_in(page, "Table output", 860, 90)
    draw_hops(page, "Value Mapper", "Number range", "Table output")
    with properties(page, "Number range"):
        pick(page, "Column", "SALES")
        type_in(page, "Into", "DEALSIZE")
        for number, cells in enumerate([("", "3000", "Small"), ("3000", "7000", "Medium"), ("7000", "", "Large")], 1):
            press(page, "Add to Ranges")
            for heading, text in zip(["at least", "below", "value"], cells, strict=True):
                type_in(page, f"Ranges {number} {heading}", text)
    with properties(page, "Table output", "Write to Database"):
        pick(page, "Database", "warehouse")
        type_in(page, "Table", table)
        pick(page, "Mode", "Replace")
        press(page, "The table needs SQL")
        expect(field(page, "SQL")).to_contain_text("dealsize")
        press(page, "Run this SQL")
        expect(page.get_by_text("The table needs")).to_have_count(0)


def draw_the_job(page):
    for title, x in [("Start", 120), ("File exists", 340), ("Transformation", 560)]:
        drag_in(page, title, x, 160)
    draw_hops(page, "Start", "File exists", "Transformation")
    with properties(page, "File exists"):
        browse(page, "Path", f"{FILES}/")
        pick(page, "Type of file", "CSV and text")
        press(page, "sales_data.csv")
    with properties(page, "Transformation"):
        browse(page, "Job", "Getting Started Transformation")


@needs_shared
def test_the_tutorial(page, service, ann, target, db):
    service.admin.post("/folders", path=str(FILES), user=ann.name)
    new(page, "Transformation")
    read_the_files(page)
    resolve_missing_zips(page)
    clean_and_write(page, f"{db.schema}.sales_data")
    save_as(page, "Getting Started Transformation")
    expect(page.get_by_role("img", name="problem")).to_have_count(0)
    run(page)
    for label in ["true · 2,747", "false · 76", "21,379"]:
        expect(page.locator(".hop").get_by_text(label, exact=True).first).to_be_visible()

    follow(page, "Jobs")
    new(page, "Workflow")
    draw_the_job(page)
    save_as(page, "Sample Job")
    run(page)
    expect(step(page, "Transformation").get_by_role("img", name="succeeded")).to_be_visible()
    expect(results(page).get_by_role("log")).to_contain_text("sales_data.csv")
    page.get_by_role("tab", name="Step metrics").click()
    expect(results(page).get_by_role("row").filter(has_text="Write to Database")).to_contain_text("2,823")

    follow(page, "Schedule")
    press(page, "Add a schedule")
    pick(page, "Every", "Week")
    pick(page, "On", "Sunday")
    field(page, "At").focus()
    page.keyboard.type("0900A")
    press(page, "Save the schedule")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    see(page, "At 09:00 on Sunday")
    expect(page.get_by_label("Next times").get_by_role("listitem")).to_have_count(5)

    figures = "SELECT count(*), count(postalcode), count(DISTINCT country), sum(sales)::text FROM sales_data"
    assert db(figures) == [(2823, 2823, 19, "10032628.85")]
    assert db.value("SELECT count(*) FROM sales_data WHERE postalcode = '94177'") == 62
    sizes = dict(db("SELECT dealsize, count(*) FROM sales_data GROUP BY 1"))
    assert sizes == {"Small": 1282, "Medium": 1384, "Large": 157}
