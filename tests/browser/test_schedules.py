from playwright.sync_api import expect

from tests.support.console import follow, press, see


def test_a_watch_its_pause_and_a_webhook(page, service, ann, target, web):
    target.make("id int")
    job = ann.post("/jobs", document=target.job(ann.upload("a.csv", b"id\n1\n"), name="Sales"))["id"]
    page.goto(f"{service.url}/jobs/{job}?tab=schedule")
    press(page, "Add a schedule")
    page.get_by_text("When a new file is complete").click()
    press(page, "Save the schedule")
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    schedule = ann.get(f"/jobs/{job}/schedule")
    assert (schedule["watch_seconds"], schedule["is_paused"]) == (30, True)

    press(page, "Add a notice")
    page.get_by_text("Webhook", exact=True).click()
    page.locator("input[name=webhook]").fill(f"{web.url}/s3cret")
    press(page, "Add")
    press(page, "Send a test")
    see(page, "The test was sent.")
    assert len(web) == 1
    assert "s3cret" not in page.content()


def test_the_workers_page_shows_what_is_running(page, ann, target):
    target.make("id int")
    with target.gate() as wait:
        ann.post("/jobs", document=target.job(ann.upload("a.csv", b"id\n1\n"), name="Held", after=wait), start=True)
        follow(page, "Workers")
        expect(page.get_by_role("row").filter(has_text="Alive")).to_contain_text("Held")
