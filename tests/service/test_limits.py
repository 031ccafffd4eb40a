"""What a job cannot do unless its owner is an Admin."""

import socket
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from loadstone.runtime.errors import LoadstoneError
from loadstone.service.child.grant import Grant
from tests.support.graphs import hop, step, workflow
from tests.support.loadstone import write
from tests.support.proxy import proxy
from tests.support.service import Server


def grant(**changes):
    fields = {
        "folders": [],
        "writable_folders": [],
        "uploads": "/none",
        "home": "/none",
        "connections": {},
        "vouched": [],
    }
    return Grant(**{"is_admin": False, "store_host": "", "store_port": 0, **fields, **changes})


def test_no_command(service, target, ann):
    target.make("id int")
    document = target.job({"command": "echo id; echo 1"})
    assert (
        ann.refusal("POST", "/jobs", document=document, allow_commands=True) == "Only an Admin's job may run a command."
    )
    admin = service.user(is_admin=True)
    admin.connect(target)
    assert "The job runs a command on the server" in admin.refusal("POST", "/jobs", document=document)
    job = admin.post("/jobs", document=document, allow_commands=True, start=True)
    assert admin.ended(job["latest_run"])["counts"]["inserted"] == 1
    service.admin.call("PATCH", f"/users/{admin.name}", {"is_admin": False})
    assert admin.ended(admin.post(f"/jobs/{job['id']}/runs"))["error"] == "Only an Admin's job may run a command."


def test_no_way_out_of_the_open_folders(service, target, ann, tmp_path):
    target.make("id int")
    write("open/a.csv", "id\n1\n")
    write("closed/b.csv", "id\n2\n")
    service.user().upload("theirs.csv", b"id\n3\n")
    folder = service.admin.post("/folders", path=str(tmp_path / "open"), user=ann.name)
    job = ann.run(target.job(f"{tmp_path}/open/"))["job_id"]
    outside = ["closed/b.csv", "open/../closed/b.csv", "*/b.csv", "open/*/../../closed/b.csv"]
    for place in [
        *(f"{tmp_path}/{path}" for path in outside),
        f"file://{service.home}/key",
        "upload://../*/theirs.csv",
    ]:
        assert "outside the folders" in ann.refusal("POST", "/previews/source", source=place)
    for place in ("-", "~/b.csv", "closed/b.csv"):
        assert "needs its whole path" in ann.refusal("POST", "/jobs", document=target.job(place))
    for link, goal in [("b.csv", "closed/b.csv"), ("sub", "closed")]:
        (tmp_path / "open" / link).symlink_to(tmp_path / goal)
        assert "outside the folders" in ann.ended(ann.post(f"/jobs/{job}/runs"))["error"]
        (tmp_path / "open" / link).unlink()
    service.admin.call("DELETE", f"/folders/{folder['id']}")
    assert "outside the folders" in ann.ended(ann.post(f"/jobs/{job}/runs"))["error"]
    assert target.db.rows() == [(1,)]


def test_the_home_and_the_processes_stay_closed_even_if_the_root_is_opened(service, ann):
    service.admin.post("/folders", path="/", user=ann.name)
    for place in (f"{service.home}/key", f"/proc/{service.process.pid}/environ"):
        assert "outside the folders" in ann.refusal("POST", "/previews/source", source=place)


def test_an_upload_cannot_make_the_server_open_a_file(ann):
    text = "GPLOAD: {INPUT: [SOURCE: {FILE: [/a]}, TRANSFORM: x, TRANSFORM_CONFIG: /a.yaml], OUTPUT: [TABLE: t]}"
    assert "Run `loadstone convert` beside it" in ann.refusal("POST", "/job-imports", text=text)


def test_no_job_reaches_the_store(service, ann):
    with service.store() as store:
        info = store.info
        login = {"kind": "database", "user": info.user, "database": info.dbname}

        def trial(caller, **address):
            return caller.post("/connections/test", form={"address": login | address, "password": info.password})[
                "message"
            ]

        assert "Only an Admin can connect through a socket" in trial(ann, host=info.host)
        assert "Loadstone's own store" in trial(service.admin, host=info.host)
        with proxy(f"{info.host}/.s.PGSQL.{info.port}") as port:
            assert "Loadstone's own store" in trial(ann, host="127.0.0.1", port=port)


@pytest.mark.parametrize("address", ["169.254.0.7", "fe80::7%lo", "::ffff:169.254.0.7"])
def test_a_link_local_address_is_refused(address):
    """Only the check is called. Nothing is sent to these."""
    with pytest.raises(LoadstoneError, match="link-local"):
        grant().check_address(address)
    assert grant(is_admin=True).check_address(address) is None


def test_every_kind_of_connection_passes_that_check_before_it_is_made():
    """With loopback standing in for a forbidden address."""
    program = """
import sys
from contextlib import ExitStack
from loadstone.files import listing
from loadstone.runtime.errors import LoadstoneError
from loadstone.service.child import grant
from loadstone.workflow.connection_kinds import try_login

class Strict(grant.Grant):
    def check_address(self, host):
        raise LoadstoneError("forbidden")

def attempt(work, *arguments):
    try:
        work(*arguments)
    except LoadstoneError as error:
        print("forbidden" in str(error))

server = f"localhost:{sys.argv[1]}"
strict = Strict(False, [], [], "", "", {}, [], "", 0)
strict.confine()
attempt(strict.pinned, f"host=localhost port={sys.argv[1]}", False)
attempt(listing.find, "s3://b/k", f"s3://a:b@{server}", ExitStack())
attempt(listing.find, f"sftp://ann@{server}/k", None, ExitStack())
attempt(listing.find, f"ftp://{server}/k", None, ExitStack())
attempt(try_login, f"smtp://{server}", None)
attempt(try_login, f"http://{server}", None)
"""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", program, str(listener.getsockname()[1])]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == ["True"] * 6
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_no_cloud_identity_and_no_environment(service, ann, bucket):
    place = bucket.put("in.csv", b"id\n1\n")
    assert "No AWS keys were found" in ann.refusal("POST", "/previews/source", source=place)
    assert service.admin.post("/previews/source", source=place)["rows"] == [["1"]]
    text = "source: /${AWS_ACCESS_KEY_ID}\ntarget: t"
    assert "AWS_ACCESS_KEY_ID has no value" in ann.refusal("POST", "/job-imports", text=text)


def test_no_password_file_and_no_ssh_key(home, s3_endpoint, target, sftp, tmp_path):
    try:
        psycopg.connect(target.db.url, user=target.address["user"], password="wrong").close()
        pytest.skip("this server asks for no password")
    except psycopg.OperationalError:
        pass
    Path(write(".pgpass", f"*:*:*:*:{target.password}\n")).chmod(0o600)
    write(".ssh/id_ed25519", (tmp_path / "client_key").read_text())
    server = Server(home, s3_endpoint)
    server.environment |= {"PGPASSWORD": target.password, "PGPASSFILE": str(tmp_path / ".pgpass")}
    host_key = sftp.trust.partition("=")[2]
    addresses = [
        target.address,
        {"kind": "sftp", "host": "127.0.0.1", "port": sftp.port, "user": "ann", "host_key": host_key},
    ]
    with server:
        for caller, works in [(server.set_up().admin, True), (server.user(), False)]:
            assert [caller.post("/connections/test", form={"address": each})["works"] for each in addresses] == [
                works
            ] * 2


def test_an_admin_starts_a_job_with_its_owners_rights(service, target, ann, tmp_path):
    target.make("id int")
    folder = service.admin.post("/folders", path=str(tmp_path), user=ann.name)
    job = ann.post("/jobs", document=target.job(f"{tmp_path}/{write('a.csv', 'id')}"))
    service.admin.call("DELETE", f"/folders/{folder['id']}")
    assert "outside the folders" in service.admin.ended(service.admin.post(f"/jobs/{job['id']}/runs"))["error"]


def test_what_is_too_large_is_refused_before_it_is_read(service, ann):
    def endless():
        for _ in range(6):
            yield b"x" * (1 << 20)

    assert ann.send("PUT", "/uploads/a.csv", content=endless()).status_code == 413
    assert (
        ann.send("POST", "/job-imports", content=endless(), headers={"Content-Type": "application/json"}).status_code
        == 413
    )
    with socket.create_connection(("127.0.0.1", service.port)) as link:
        link.sendall(b"PUT /api/uploads/a.csv HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n")
        assert link.recv(100).startswith(b"HTTP/1.1 413")
    assert ann.get("/uploads") == []
    assert "may have 1 MiB" in ann.refusal("POST", "/job-imports", text="#" * 2_000_000)
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))
    assert "aliases counted" in ann.refusal("POST", "/job-imports", text=bomb)


def test_a_folder_is_read_only_until_an_admin_allows_writing(service, ann, tmp_path):
    write("drop/a.csv", "id\n1\n")
    write("drop/old/b.csv", "id\n2\n")
    drop = tmp_path / "drop"
    folder = service.admin.post("/folders", path=str(drop), user=ann.name)
    assert "already" in service.admin.refusal("POST", "/folders", path=f"{drop}/old/..", user=ann.name)
    changes = [
        step("Copy", "copy", path=f"{drop}/a.csv", to=f"{drop}/c.csv"),
        step("Zip", "zip", path=f"{drop}/a.csv", to=f"{drop}/a.zip"),
        step("Make", "create_folder", path=f"{drop}/new"),
        step("Delete", "delete", path=f"{drop}/old/b.csv"),
        step("Delete folder", "delete_folder", path=f"{drop}/old"),
        step("Move", "move", path=f"{drop}/a.csv", to="upload://moved.csv"),
    ]
    read = step("Read", "copy", path=f"{drop}/a.csv", to="upload://read.csv", if_exists="replace")
    steps = [read, *(each | {"allowed_to_fail": True} for each in changes)]
    document = workflow(*steps, hops=[hop("Start", each["name"]) for each in steps], name="W")
    errors = {each["name"]: each["error"] for each in ann.run(document)["steps"] if each["error"]}
    assert list(errors) == [each["name"] for each in changes]
    assert all(f"{drop} is open to you for reading only." in error for error in errors.values())
    assert sorted(path.name for path in drop.rglob("*")) == ["a.csv", "b.csv", "old"]
    assert [each["name"] for each in ann.get("/uploads")] == ["read.csv"]

    service.admin.call("PATCH", f"/folders/{folder['id']}", {"is_writable": True})
    assert [each["error"] for each in ann.run(document)["steps"] if each["error"]] == []
    assert sorted(path.name for path in drop.iterdir()) == ["a.zip", "c.csv", "new"]
