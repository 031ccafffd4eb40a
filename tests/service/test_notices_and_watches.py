import json

from tests.support.database import wait_until
from tests.support.loadstone import write


def add_mail(user, mailbox):
    user.post(
        "/connections", name="post", address={"kind": "mail", "host": "127.0.0.1", "port": mailbox.port, "tls": "off"}
    )


def test_a_failure_notice_gives_the_cause_and_a_link(service, ann, target, mailbox, web):
    target.make("id int")
    add_mail(ann, mailbox)
    job = ann.post("/jobs", document=target.job(ann.upload("a.csv", b"id\n1\n<!here>\n"), name="Sales"))["id"]
    ann.post(f"/jobs/{job}/notices", events=["failure"], connection="post", recipients=["oncall@example.org"])
    ann.post(f"/jobs/{job}/notices", events=["rejects", "success"], webhook=f"{web.url}/s3cret")
    failed = ann.ended(ann.post(f"/jobs/{job}/runs"))
    wait_until(lambda: mailbox)
    assert (mailbox[0]["subject"], web) == ("Sales failed", [])
    assert "1 bad row, and the error limit is 0" in mailbox[0].text
    assert f"{service.url}/runs/{failed['id']}" in mailbox[0].text
    run = ann.ended(ann.post(f"/jobs/{job}/runs", error_limit=1))
    wait_until(lambda: "Told the webhook." in [line["text"] for line in ann.get(f"/runs/{run['id']}/log")])
    ((_, path, _, body),) = web
    sent = json.loads(body)
    assert (path, sent["event"], sent["rows"]["rejected"], len(mailbox)) == ("/s3cret", "rejects", 1, 1)
    assert "<!here>" not in sent["text"]
    assert [each["webhook"] for each in ann.get(f"/jobs/{job}/notices")] == [None, "127.0.0.1"]
    assert "s3cret" not in "".join(ann.replies)


def test_a_notice_that_cannot_be_sent_is_tried_again(service, ann, target, web):
    target.make("id int")
    job = ann.post("/jobs", document=target.job(ann.upload("a.csv", b"id\n1\n")))["id"]
    notice = ann.post(f"/jobs/{job}/notices", events=["success"], webhook=web.url)
    web.status = 500
    assert "answered 500" in ann.refusal("POST", f"/jobs/{job}/notices/{notice['id']}/test")
    ann.post(f"/jobs/{job}/runs")
    wait_until(lambda: ann.get(f"/jobs/{job}/notices")[0]["error"])
    web.status = 200
    with service.store() as store:
        store.execute("UPDATE deliveries SET next_at = now() WHERE notice_id = %s", [notice["id"]])
    wait_until(lambda: not ann.get(f"/jobs/{job}/notices")[0]["error"])
    assert [json.loads(body)["event"] for *_, body in web] == ["test", "success", "success"]


def test_a_watch_loads_each_complete_file_once_and_a_bad_one_holds_up_no_other(service, ann, target, tmp_path):
    target.make("id int")
    service.admin.post("/folders", path=str(tmp_path), user=ann.name)
    write("in/day.csv.part", "id\n1\n"), write("in/first.csv", "id\n0\n")
    job = ann.post("/jobs", document=target.job(f"{tmp_path}/in/"))["id"]
    ann.call("PUT", f"/jobs/{job}/schedule", {"watch_seconds": 1})

    def ended():
        return [run["status"] for run in ann.get(f"/jobs/{job}/runs") if run["finished_at"]][::-1]

    wait_until(ended)
    assert target.db.rows() == [(0,)]
    (tmp_path / "in/day.csv.part").rename(tmp_path / "in/day.csv")
    wait_until(lambda: len(ended()) == 2)
    write("new/a.csv", "id\nx\n"), write("new/b.csv", "id\n2\n")
    (tmp_path / "new").rename(tmp_path / "in/new")
    wait_until(lambda: len(ended()) == 3)
    assert (ended(), target.db.rows()) == (["succeeded", "succeeded", "failed"], [(0,), (1,), (2,)])
    write("in/new/a.csv", "id\n3\n")
    wait_until(lambda: len(ended()) == 4)
    assert target.db.rows() == [(0,), (1,), (2,), (3,)]
    ann.call("DELETE", f"/jobs/{job}/schedule")


def test_the_servers_own_clock_starts_a_run_and_the_command_line_sets_it_all(
    service, ann, target, cli, mailbox, monkeypatch
):
    add_mail(ann, mailbox)
    monkeypatch.setenv("LOADSTONE_TOKEN", ann.post("/tokens", name="cli")["token"])
    monkeypatch.setenv("LOADSTONE_SERVER", service.url)
    text = (
        "kind: workflow\nparameters: {N: '1'}\nsteps: [{name: Start, type: start}, {name: Say, type: log, "
        "message: 'N=${N}'}]\nhops: [Start -> Say]"
    )
    assert cli("submit", write("Weekly.yaml", text)).code == 0
    shown = cli("schedule", "Weekly", "--cron", "0 9 * * sun", "--time-zone", "Europe/Berlin").out.splitlines()
    assert (shown[0], len(shown)) == ("At 09:00 on Sunday (Europe/Berlin).", 6)
    assert (
        "a@example.org"
        in cli("notify", "Weekly", "--on", "success", "--mail", "a@example.org", "--connection", "post").out
    )
    with service.store() as store:
        store.execute(
            "UPDATE schedules SET next_at = now() WHERE job_key IN (SELECT key FROM jobs WHERE id = %s)",
            [ann.get("/jobs/Weekly")["id"]],
        )
    wait_until(lambda: mailbox)
    assert ann.get("/jobs/Weekly")["latest_run"]["started_by"] == "The schedule"
    assert "It is paused." in cli("schedule", "Weekly", "--pause").out
    assert (cli("start", "Weekly", "-p", "N=2").code, cli("wait", "Weekly").code) == (0, 0)
    assert "Say: N=2" in cli("logs", "Weekly").out
    assert cli("schedule", "Weekly", "--remove").out == "Weekly has no schedule.\n"
