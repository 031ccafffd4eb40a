from playwright.sync_api import expect

from tests.support.console import choose, field, fill, follow, press, see
from tests.support.database import wait_until
from tests.support.graphs import step, workflow


def test_rejects_are_paged_searched_replayed_and_dismissed_after_their_job_is_gone(page, service, target, ann):
    target.make("id int, day date")
    lines = ["id,day", "1,", *(f"x{number}," for number in range(60)), "=2"]
    ann.run(target.job(ann.upload("a.csv", "\n".join(lines).encode()), name="stock", error_limit=100))
    rows = page.get_by_role("table", name="Open rejects").get_by_role("textbox")
    follow(page, "Rejects")
    follow(page, target.table)
    expect(rows).to_have_count(50)
    fill(page, Text_of_line_3="")
    expect(page.get_by_role("button", name="Replay 1 corrected")).to_be_disabled()
    fill(page, Text_of_line_3="3,")
    press(page, "Page 2")
    fill(page, Text_of_line_62="62,03/04/2024")
    page.reload()
    press(page, "Replay 2 corrected")
    see(page, "a.csv, line 62, column day")
    fill(page, Search_the_rejects="x59")
    expect(rows).to_have_count(1)
    fill(page, Text_of_line_62="62,")
    page.get_by_role("button", name="Replay 2 corrected").dblclick()
    see(page, "2 rows went through, and 0 failed again.")
    see(page, "59 open in")
    assert target.db.rows() == [(1, None), (3, None), (62, None)]
    follow(page, "Jobs")
    with page.expect_response(lambda response: "result=rejects" in response.url):
        choose(page, "Result", "Rejects")
    expect(page.get_by_role("table", name="Jobs")).to_contain_text("stock")
    assert [job["name"] for job in ann.get("/jobs", result="rejects")["jobs"]] == ["stock"]
    follow(page, "Rejects")
    follow(page, target.table)

    ann.post("/job-actions", action="remove", jobs=["stock"])
    page.reload()
    see(page, "A job that has been removed")
    choose(page, "Cause", "expected 2 fields")
    expect(rows).to_have_count(1)
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_text().splitlines()[1] == ('upload://a.csv,63,,"expected 2 fields, found 1",\'=2')
    fill(page, Text_of_line_63="63,")
    press(page, "Replay 1 corrected")
    see(page, "58 open in")

    page.reload()
    page.get_by_label("Select reject 2", exact=True).check()
    press(page, "Dismiss 1 selected")
    press(page, "Dismiss")
    press(page, "Dismiss all 57")
    # These come while the question is open, and must not be dismissed unseen.
    ann.run(target.job(ann.upload("b.csv", b"id,day\n7,\ny,\n"), error_limit=1))
    press(page, "Dismiss")
    expect(field(page, "Text of line 3")).to_have_value("y,")
    see(page, "1 open in")
    assert target.db.count() == 5

    ann.post("/job-actions", action="remove", all=True)
    ann.call("DELETE", f"/connections/{next(each['id'] for each in ann.get('/connections') if each['may_change'])}")
    page.reload()
    press(page, "Take this table off the list")
    see(page, "No open rejects")


def test_a_workflows_rejects_are_listed_and_a_blank_replay_changes_nothing(target, ann):
    target.make("id int")
    load = step("Load", "load", source=ann.upload("a.csv", b"id\n1\nx\n"), target=target.table, error_limit=1)
    ann.run(workflow(load, name="Night", database="warehouse"))
    wait_until(lambda: [each["open_count"] for each in ann.get("/reject-tables")] == [1])
    path = f"/reject-tables/{ann.get('/reject-tables')[0]['id']}"
    assert "is blank" in ann.ended(ann.post(f"{path}/replays", corrections={1: " "}))["error"]
    assert [each["text"] for each in ann.get(f"{path}/rejects")["rejects"]] == ["x"]
    ann.ended(ann.post(f"{path}/replays", corrections={1: "2"}))
    wait_until(lambda: ann.get("/reject-tables") == [])


def test_a_workflows_run_leads_to_its_rejects_and_starts_again(page, service, target, ann):
    target.make("id int")
    load = target.job(ann.upload("a.csv", b"id\n1\nx\n"), error_limit=1)
    steps = [{"name": "Start", "type": "start"}, {"name": "Load", "type": "load", **load}]
    run = ann.run({"kind": "workflow", "name": "W", "steps": steps, "hops": ["Start -> Load"]})
    page.goto(f"{service.url}/runs/{run['id']}")
    follow(page, f"1 in {target.table}")
    expect(field(page, "Text of line 3")).to_have_value("x")
    page.go_back()
    page.get_by_role("button", name="Start", exact=True).and_(page.locator("button")).click()
    expect(page).not_to_have_url(f"{service.url}/runs/{run['id']}")
    assert len(ann.get("/jobs/W/runs")) == 2


def test_a_table_that_jobs_write_in_two_ways_is_listed_once(page, target, ann):
    target.make("id int")
    for name, table in [("first", "t"), ("second", '"t"')]:
        ann.run(
            target.job(
                ann.upload(f"{name}.csv", f"id\n{len(name)}\n{name}\n".encode()), table, name=name, error_limit=1
            )
        )
    wait_until(lambda: [each["open_count"] for each in ann.get("/reject-tables")] == [2])
    follow(page, "Rejects")
    listed = page.get_by_role("table", name="Tables with open rejects")
    expect(listed.get_by_role("link")).to_have_text([f'{target.db.schema}."t"', "first", "second"])
    (table,) = ann.get("/reject-tables")
    last = ann.get(f"/reject-tables/{table['id']}/rejects")["last_number"]
    assert ann.post(f"/reject-tables/{table['id']}/dismissals", last_number=last)["count"] == 2
    see(page, "No open rejects")


def test_a_replay_over_a_later_load_asks_first(page, target, ann):
    target.make("id int PRIMARY KEY, n int")
    merge = {"table": target.table, "mode": "merge"}
    for name, content in [("monday.csv", b"id,n\n1,x\n"), ("tuesday.csv", b"id,n\n1,3\n")]:
        ann.run(target.job(ann.upload(name, content), error_limit=1) | {"target": merge})
    follow(page, "Rejects")
    follow(page, target.table)
    fill(page, Text_of_line_2="1,2")
    press(page, "Replay 1 corrected")
    see(page, "tuesday.csv was loaded after them")
    press(page, "Replay with this")
    see(page, "1 row went through")
    assert target.db.rows() == [(1, 2)]
