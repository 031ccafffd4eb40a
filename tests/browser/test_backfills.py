from datetime import date

import pytest
from playwright.sync_api import expect

from loadstone.service.child.grant import STORE_SCHEMA
from tests.support.console import choose, field, fill, press, see


def test_gaps_are_picked_in_the_calendar_and_run(page, service, ann, target):
    target.make("id int")
    for day in (8, 9, 11, 12):
        ann.upload(f"north_202401{day:02}.csv", f"id\n{day}\n".encode())
    document = target.job("upload://${SHOP}_${RUN_DATE:%Y%m%d}.csv", name="Sales", parameters={"SHOP": "north"})
    job = ann.post("/jobs", document=document)["id"]
    ann.call("PUT", f"/jobs/{job}/schedule", {"cron": "0 9 * 1 mon-fri", "is_paused": True})
    page.goto(f"{service.url}/jobs/{job}")
    press(page, "Run with…")
    fill(page, Run_date=date(2024, 1, 8))
    press(page, "Run")
    see(page, "run date Jan 8, 2024")
    see(page, "Succeeded")

    def day(label):
        return page.get_by_role("button", name=label, exact=True)

    page.goto(f"{service.url}/jobs/{job}?tab=calendar&month=2024-02")
    expect(day("Jan 13, 2024: No run")).to_be_disabled()
    expect(day("Jan 5, 2024: No run")).to_be_enabled()
    day("Jan 8, 2024: Succeeded").click()
    day("Jan 12, 2024: Missing").click(modifiers=["Shift"])
    press(page, "Run 5 days…")
    press(page, "Start the backfill")
    expect(day("Jan 10, 2024: Failed")).to_be_visible()
    page.get_by_role("tab", name="Runs").click()
    expect(page.get_by_role("heading", name="Run dates")).to_have_count(0)
    see(page, "1 of 4 runs done")
    page.get_by_role("tab", name="Calendar").click()
    (backfill,) = ann.get(f"/jobs/{job}/backfills")
    assert str(service.home) not in str(backfill)
    assert "has moved on" in ann.refusal("POST", f"/backfills/{backfill['id']}/resume", skip=True, based_on=0)
    press(page, "Skip Jan 10, 2024")
    expect(day("Jan 12, 2024: Succeeded")).to_be_visible()
    assert target.db.rows() == [(8,), (9,), (11,), (12,)]
    press(page, "Pick the gaps")
    see(page, "Run 14 days…")

    page.goto(f"{service.url}/runs?result=failed")
    see(page, "for Jan 10, 2024")

    page.goto(f"{service.url}/jobs/{job}/edit?step=1")
    fill(page, Run_date=date(2024, 1, 9))
    see(page, "north_20240109.csv")
    expect(field(page, "Default of SHOP")).to_have_value("north")


def test_a_job_is_set_to_start_after_another(page, service, ann):
    for name in ("First", "Second"):
        ann.post("/jobs", document={"kind": "workflow", "name": name, "steps": [{"name": "Start", "type": "start"}]})
    page.goto(f"{service.url}/jobs/Second?tab=schedule")
    press(page, "Add a schedule")
    page.get_by_text("After other jobs").click()
    choose(page, "After the jobs", "First")
    press(page, "Save the schedule")
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    see(page, "When First has succeeded")
    assert ann.get("/jobs/Second/schedule")["after"] == ["First"]


@pytest.mark.parametrize(("opener", "starter"), [("Run with…", "Run"), ("Backfill a range…", "Start the backfill")])
def test_a_form_starts_only_the_version_whose_parameters_it_showed(page, service, ann, opener, starter):
    document = {"kind": "workflow", "name": "Tidy", "steps": [{"name": "Start", "type": "start"}]}
    ann.post("/jobs", document=document | {"parameters": {"SHOP": "north", "OLD": "x"}})
    page.goto(f"{service.url}/jobs/Tidy?tab=calendar")
    page.route("**/document?*", lambda route: route.fulfill(status=500))
    press(page, opener)
    see(page, "The server answered 500")
    expect(page.get_by_role("button", name=starter, exact=True)).to_be_disabled()
    press(page, "Cancel")
    page.unroute("**/document?*")

    press(page, opener)
    fill(page, SHOP="south", OLD="y")
    if "Backfill" in opener:
        fill(page, First_day=date(2024, 1, 8), Last_day=date(2024, 1, 8))
    ann.post("/jobs", document=document | {"parameters": {"SHOP": "north", "NEW": "x"}}, edits="Tidy")
    # The page behind the form has seen the new version by itself.
    expect(page.locator("dd").last).to_have_text("2")
    press(page, starter)
    see(page, "Someone has saved Tidy since you opened this form")
    assert ann.get("/jobs/Tidy")["latest_run"] is None
    expect(field(page, "NEW")).to_be_visible()
    press(page, starter)
    expect(page.get_by_role("dialog")).to_have_count(0)
    run = ann.get("/jobs/Tidy")["latest_run"]
    with service.store() as store:
        (request,) = store.execute(f"SELECT request FROM {STORE_SCHEMA}.runs WHERE id = %s", [run["id"]]).fetchone()
    assert (run["version"], request["parameters"]) == (2, {"SHOP": "south"})
