from playwright.sync_api import expect

from tests.browser.test_wizard import open_wizard, pick_table, upload
from tests.browser.test_wizard_keeps_work import step
from tests.support.console import choose, follow, press, see


def test_undo_shows_what_would_change_and_what_is_in_the_way(page, target):
    target.make("id int PRIMARY KEY, qty int")
    target.db("INSERT INTO t VALUES (1, 10)")
    open_wizard(page)
    upload(page, "id,qty\n1,99\n2,99\n")
    press(page, "Next")
    press(page, "Next")
    pick_table(page, target)
    lineage = page.get_by_label("Keep lineage")
    page.get_by_label("Create the table").check()
    expect(lineage).to_be_checked()
    page.get_by_label("Create the table").uncheck()
    expect(lineage).not_to_be_checked()
    lineage.check()
    choose(page, "Table", "t")
    page.get_by_role("radio", name="Merge").check()
    for button in ("Next", "Next", "Start Now"):
        press(page, button)
    see(page, "1 inserted, 1 updated")
    page.get_by_role("table").get_by_role("link").first.click()

    target.db("UPDATE t SET qty = 5 WHERE id = 2")
    press(page, "Undo")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("An undo would lose those changes")
    expect(dialog.get_by_role("button", name="Undo")).to_be_disabled()
    dialog.get_by_label("Undo it all the same").check()
    expect(dialog).to_contain_text("1 row would be removed, and 1 put back")
    expect(dialog.get_by_role("table")).to_contain_text("restored110")
    assert target.db.count() == 2
    dialog.get_by_role("button", name="Undo").click()
    see(page, "1 row removed, 1 put back")
    assert target.db.rows() == [(1, 10, None, None)]
    page.go_back()
    expect(page.get_by_role("link", name="Undone")).to_be_visible()

    # The table has the lineage columns now.
    follow(page, "Edit")
    step(page, "Mapping")
    expect(page.get_by_role("row").filter(has_text="qty")).to_contain_text("99")


def test_a_second_tab_cannot_undo_a_run_again(page, service, target, ann):
    target.make("id int")
    document = target.job(ann.upload("a.csv", b"id\n1\nx\n"), name="stock", error_limit=1)
    run = ann.run(document | {"target": {"table": target.table, "lineage": True}})
    page.goto(f"{service.url}/runs/{run['id']}")
    press(page, "Undo")
    see(page, "1 row would be removed")
    ann.ended(ann.post(f"/runs/{run['id']}/undo"))
    ann.ended(ann.post("/jobs/stock/runs"))
    press(page.get_by_role("dialog"), "Undo")
    expect(page.get_by_role("link", name="Undone")).to_be_visible()
    see(page, "No reject of this run is open")
    assert ([each["kind"] for each in ann.get("/jobs/stock/runs")], target.db.count()) == (["load", "undo", "load"], 1)
