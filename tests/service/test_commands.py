from tests.support.database import wait_until
from tests.support.loadstone import start, write
from tests.support.service import PASSWORD, Caller, Server


def test_a_jobs_life_from_the_command_line(target, ann, remote):
    target.make("id int")
    ann.upload("7.csv", b"id\n1\n")
    with target.gate() as wait:
        write("job.yaml", f"source: upload://${{N}}.csv\ndatabase: warehouse\ntarget: {target.table}\nafter: {wait}")
        id = remote("submit", "job.yaml", "--name", "nightly", "-p", "N=7", "--json").json["id"]
        assert remote("list").out == "No job is running. --all lists the others.\n"
        assert id in remote("list", "--all").out
        assert remote("wait", id).err == "Error: nightly has never run. Start it first.\n"
        assert remote("start", "nightly").err == "Started nightly.\n"
        wait_until(lambda: target.db.is_running(wait))
        assert "nightly" in remote("list").out
        assert remote("remove", "nightly").code == 1
        assert remote("stop", id).code == 0
        assert (remote("wait", "nightly").code, remote("status", id).out) == (
            1,
            "nightly is stopped. Last run stopped.\n",
        )
    remote("start", "--all")
    assert remote("logs", "nightly", "-f").out.endswith("Succeeded: 1 read = 1 inserted.\n")
    assert remote("wait", "nightly", "--json").json["latest_run"]["status"] == "succeeded"
    assert remote("remove", "--all").err == "Removed nightly.\n"
    assert remote("status", "nightly", "--json").error == "There is no job nightly."


def test_messages(remote, monkeypatch):
    assert "pass --all" in remote("start", "--json").misuse
    assert "Cannot reach" in remote("list", "--server", "http://127.0.0.1:9", "--json").error
    monkeypatch.setenv("LOADSTONE_TOKEN", "wrong")
    assert "valid API token" in remote("list", "--json").error


def test_accounts_from_the_command_line_beside_a_running_server(service, cli):
    process = start("user", "add", "Carol", "--home", service.home, stdin=-1)
    assert process.communicate(PASSWORD + "\n")[1] == "Added carol.\n"
    cli("user", "change", "carol", "--admin", "--home", service.home)
    assert "carol" in cli("user", "list", "--home", service.home).out
    assert cli("user", "token", "carol", "--home", service.home).out.startswith("lst_")
    assert Caller(service, "carol").sign_in().get("/users")


def test_one_server_to_a_home_and_no_home_among_other_files(service, tmp_path):
    assert "Another server is using" in start("serve", "--home", service.home, "--port", "0").communicate()[1]
    write("mine.txt", "")
    mode = tmp_path.stat().st_mode
    assert "holds other files" in start("serve", "--home", tmp_path, "--port", "0").communicate()[1]
    assert tmp_path.stat().st_mode == mode


def test_the_demo_leaves_its_jobs_for_the_console(home, s3_endpoint):
    for _ in range(2):
        out, err = start("demo", "--home", home).communicate()
        assert "50,000 read = 49,996 inserted + 4 rejected" in err
        assert "sales has 4 open rejects." in out
        assert "1 read, and at least 1,000 expected" in err
        assert "1 row removed, 2 put back" in err
        assert f"serve --home {home}" in err
    with Server(home, s3_endpoint) as server:
        admin = server.set_up().admin
        job, summary, sunday = (admin.get(f"/jobs/Demo {name}") for name in ("sales", "summary", "Sunday"))
        assert (summary["kind"], sunday["schedule"], sunday["latest_run"]["status"]) == (
            "transformation",
            "paused",
            "succeeded",
        )
        assert len(admin.get(f"/runs/{job['latest_run']['id']}/books")[0]["causes"]) == 3
        assert server.user().post("/previews/catalog", database="playground")["tables"]["public"] == [
            "sales",
            "sales_by_month",
        ]
        assert "only Admin" in admin.refusal("PATCH", "/users/root", is_admin=False)


def test_submit_keeps_a_loads_comments_and_not_its_password(ann, remote):
    text = f"# Weekly.\nname: L\nsource: {ann.upload('a.csv', b'id')}\ntarget: t\n"
    text += "database: postgresql://u:s3cret@127.0.0.1:1/d  # Ours.\n"
    for comment in ("", "# Ask Bo first.\n"):
        assert remote("submit", write("l.yaml", text + comment)).code == 0
        saved = ann.get("/jobs/L/yaml")
        assert ("# Weekly." in saved, "# Ours." in saved, comment in saved, "s3cret" in saved) == (
            True,
            True,
            True,
            False,
        )


def test_submit_keeps_a_workflows_comments_and_not_its_password(ann, remote):
    text = "# Weekly.\nkind: workflow\nname: W\ndatabase: postgresql://u:s3cret@127.0.0.1:1/d  # Ours.\n"
    assert remote("submit", write("w.yaml", text + "steps: [{name: S, type: start}]\n")).code == 0
    saved = ann.get("/jobs/W/yaml")
    assert ("# Weekly." in saved, "# Ours." in saved, "s3cret" in saved) == (True, True, False)
