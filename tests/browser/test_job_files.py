import zipfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.console import follow, press, see
from tests.support.loadstone import write


def test_a_folder_is_planned_applied_and_exported_and_an_edit_shows(page, service, target, ann):
    def choose_folder(limit):
        write("jobs/stock.yaml", f"source: upload://a.csv\ndatabase: warehouse\ntarget: t\nerror_limit: {limit}\n")
        page.get_by_label("Folder", exact=True).set_input_files("jobs")

    write("jobs/.github/ci.yaml", "on: push")
    follow(page, "Export or apply")
    choose_folder("many")
    see(page, "stock.yaml, line 4, error_limit: must be a number of rows")
    choose_folder(1)
    see(page, "+error_limit: 1")
    assert ann.get("/jobs")["total"] == 0
    page.route("**/api/apply", lambda route: route.fulfill(status=500), times=1)
    press(page, "Apply")
    press(page, "Plan again")
    press(page, "Apply")
    see(page, f"Applied to {ann.name}")

    ann.post("/jobs", document=ann.get("/jobs/stock/document") | {"error_limit": "5%"}, edits="stock")
    choose_folder(2)
    see(page, "since the last apply, and so has its file.")
    expect(page.get_by_role("button", name="Apply", exact=True)).to_be_disabled()
    with page.expect_download() as download:
        press(page, "Download a zip")
    assert b"error_limit: 5%" in zipfile.ZipFile(Path(download.value.path())).read("stock.yaml")

    page.goto(f"{service.url}/jobs/stock")
    see(page, "It has been edited since.")
    page.get_by_text("What differs").click()
    see(page, "-error_limit: 5%")

    # An edit that comes after the plan has not been shown, so it is not replaced.
    page.goto(f"{service.url}/job-files")
    page.get_by_label("Replace the edits").check()
    choose_folder(2)
    see(page, "-error_limit: 5%")
    ann.post("/jobs", document=ann.get("/jobs/stock/document") | {"error_limit": "7%"}, edits="stock")
    press(page, "Apply")
    press(page, "Plan again")
    see(page, "-error_limit: 7%")
    press(page, "Apply")
    see(page, f"Applied to {ann.name}")
    assert ann.get("/jobs/stock/document")["error_limit"] == "2"
