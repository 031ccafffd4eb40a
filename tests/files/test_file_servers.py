import os
import time
from contextlib import ExitStack
from pathlib import Path

import asyncssh
import pytest
from pyftpdlib.handlers import FTPHandler

from loadstone.files import listing
from loadstone.files.source import ChangedError
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.login_errors import LoginError
from loadstone.workflow.connection_kinds import try_login
from tests.support.file_servers import PASSWORD, USER, two_step_sftp
from tests.support.graphs import step, workflow
from tests.support.loadstone import write


@pytest.fixture(params=["sftp", "ftp", "ftps"])
def server(request):
    return request.getfixturevalue(request.param)


def test_a_folder_loads_once_and_no_password_is_kept(db, cli, server):
    db("CREATE TABLE t (id int)")
    write(server.root / "in/a b.csv", "id\n" + "1\n" * 1_200_000)
    write(server.root / "in/sub/c.csv", "id\n2\n")
    write(server.root / "in/d.csv.part", "id\n3\n")
    login = ("--source-connection", server.connection)
    first = cli.load_from(f"{server.address}/in/", *login)
    assert (first.counts, first.statuses) == ({"inserted": 1_200_001}, {"a b.csv": "loaded", "c.csv": "loaded"})
    assert cli.load_from("/in/*.c?v", *login).statuses == {"a b.csv": "skipped"}
    assert PASSWORD not in first.out + first.err + str(db("SELECT * FROM _loadstone_receipts"))


def test_messages(db, cli, server):
    db("CREATE TABLE t (id int)")
    place = f"{server.address}/in.csv"
    assert "No file matches" in cli.load_from(place, "--source-connection", server.connection).error
    assert (
        "refused the login"
        in cli.load_from(place, "--source-connection", server.connection.replace(PASSWORD, "no")).error
    )
    assert "Check the address" in cli.load_from(f"{server.scheme}://127.0.0.1:9/in.csv").error
    assert (
        "another server"
        in cli.load_from(f"{server.scheme}://127.0.0.2/in.csv", "--source-connection", server.connection).misuse
    )


def test_a_file_that_grows_while_it_is_read_fails(server):
    write(server.root / "in.csv", "id\n1\n")
    with ExitStack() as resources:
        (file,) = listing.find("/in.csv", server.connection, resources)
        write(server.root / "in.csv", "id\n12\n")
        with pytest.raises(ChangedError):
            list(file.chunks())


def test_sftp_checks_the_host_key_and_takes_a_client_key(db, cli, sftp):
    db("CREATE TABLE t (id int)")
    write(sftp.root / "in.csv", "id\n1\n")

    def load(settings=""):
        return cli.load_from(f"{sftp.address}/~/in.csv", "--source-connection", f"sftp://?key=client_key{settings}")

    assert sftp.trust in load().error
    assert "not the expected one" in load("&host_key=SHA256:other").error
    known = Path(write(".ssh/known_hosts", f"[127.0.0.1]:{sftp.port} {Path('host_key.pub').read_text()}"))
    assert load().counts == {"inserted": 1}
    known.write_text(f"[127.0.0.1]:{sftp.port} ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{'A' * 43}\n")
    assert "not the expected one" in load().error


def test_ftps_checks_the_certificate(db, cli, ftps):
    db("CREATE TABLE t (id int)")
    assert "is not trusted" in cli.load_from(ftps.connection.partition("?")[0] + "/in.csv").error


def put(cli, server, **settings):
    return cli.graph(
        workflow(step("Put", "put", path="a.csv", to="/drop", to_connection=server.connection, **settings))
    )


@pytest.mark.parametrize("letters", ["w", "ew", "elw", "elwd"])
def test_an_ftp_folder_that_takes_only_uploads(cli, ftp, letters):
    write("a.csv", "id\n1\n"), (ftp.root / "drop").mkdir()
    ftp.allow_only(letters)
    assert put(cli, ftp).code == 0
    kept = {path.name: path.read_text() for path in (ftp.root / "drop").iterdir()}
    assert kept.pop("a.csv") == "id\n1\n"
    # Only a login that may list, but neither rename nor delete, leaves the empty file with which that was tried.
    assert list(kept.values()) == [""] * (letters == "elw")


def test_an_sftp_folder_that_takes_only_uploads(cli, sftp):
    write("a.csv", "first"), (sftp.root / "drop").mkdir()
    sftp.refused |= {"stat", "lstat", "scandir", "rename", "remove", "mkdir"}
    assert put(cli, sftp).code == 0
    write("a.csv", "second")
    assert put(cli, sftp).code == 1
    assert [(path.name, path.read_text()) for path in (sftp.root / "drop").iterdir()] == [("a.csv", "first")]
    assert put(cli, sftp, if_exists="replace").code == 0
    assert (sftp.root / "drop/a.csv").read_text() == "second"


@pytest.mark.parametrize("letters", ["er", "lr"])
def test_a_refused_ftp_listing_is_not_an_empty_folder(ftp, letters):
    write(ftp.root / "in/a.csv", "id\n1\n")
    ftp.allow_only(letters)
    with ExitStack() as resources, pytest.raises(LoadstoneError, match=r"refused .*550 Not enough privileges"):
        listing.find("/in/*.csv", ftp.connection, resources)


def test_an_ftp_server_that_answers_an_empty_folder_with_an_error(ftp):
    (ftp.root / "in").mkdir()
    ftp.handler.ftp_NLST = lambda self, path: (
        self.respond("550 No files found.") if path.endswith("/in") else FTPHandler.ftp_NLST(self, path)
    )
    with ExitStack() as resources:
        assert listing.find("/in/", ftp.connection, resources) == []
        assert listing.find("/missing/deep/", ftp.connection, resources) == []
        write(ftp.root / "in/a.csv", "id\n1\n")
        with pytest.raises(LoadstoneError, match="refused /in/"):
            listing.find("/in/", ftp.connection, resources)


@pytest.mark.parametrize("kind", ["disk", "sftp", "ftp"])
def test_a_name_that_is_not_utf8_is_loaded_and_moved(db, cli, request, kind):
    db("CREATE TABLE t (id int)")
    server = kind != "disk" and request.getfixturevalue(kind)
    if kind == "ftp":
        server.handler.unicode_errors = "surrogateescape"
        server.handler.push = lambda self, text: FTPHandler.__mro__[1].push(self, os.fsencode(text))
        server.handler.ftp_NLST = lambda self, path: self.push_dtp_data(
            b"\r\n".join(os.fsencode(each.name) for each in Path(path).iterdir())
        )
    root, folder = (server.root, "") if server else (Path.cwd(), Path.cwd())
    name, connection = os.fsdecode(b"B\xe4r.csv"), server.connection if server else None
    write(root / "in" / name, "id\n1\n"), write(root / "in/plain.csv", "id\n2\n")
    steps = [
        step("Find", "find_files", path=f"{folder}/in/", connection=connection),
        step("Copy", "copy", to="copies"),
        step("Load", "load", source={"path": f"{folder}/in/", "connection": connection}, target="t"),
        step("Move", "move", to=f"{folder}/done", to_connection=connection),
    ]
    result = cli.graph(workflow(*steps))
    assert result.code == 0, result.err
    assert sorted(db.rows()) == [(1,), (2,)]
    for place in (Path("copies"), root / "done"):
        assert sorted(path.name for path in place.iterdir()) == [name, "plain.csv"]


@pytest.mark.parametrize("kind", ["disk", "sftp", "ftp"])
def test_a_write_deletes_the_part_files_that_killed_runs_left(cli, request, kind):
    server = kind != "disk" and request.getfixturevalue(kind)
    folder = (server.root if server else Path.cwd()) / "drop"
    stale, growing, foreign = ".0123456789abcdef.part", ".fedcba9876543210.part", ".theirs.part"
    for name in (stale, growing, foreign):
        write(folder / name, "x")
    for name in (stale, foreign):
        os.utime(folder / name, (0, time.time() - 25 * 3600))
    there = {"to": "/drop", "to_connection": server.connection} if server else {"to": "drop"}
    assert cli.graph(workflow(step("Copy", "copy", path=write("a.csv", "a"), **there))).code == 0
    assert {path.name for path in folder.iterdir()} == {"a.csv", growing, foreign}


@pytest.mark.parametrize("order", [["publickey", "password"], ["password", "publickey"]])
def test_an_sftp_login_that_needs_both_a_key_and_a_password(order):
    key = asyncssh.generate_private_key("ssh-ed25519")
    (
        key.write_private_key("plain"),
        key.write_private_key("locked", passphrase="phrase", rounds=1, ignore_few_rounds=True),
    )
    with two_step_sftp(order) as (address, passwords):

        def log_in(password, settings):
            return try_login(address.replace("@", f":{password}@") + settings, None)

        assert log_in(PASSWORD, "&key=plain") == "Logged in."
        assert log_in(PASSWORD, "&key=locked&passphrase=phrase") == "Logged in."
        for password, settings in [("phrase", "&key=locked"), ("wrong", "&key=plain"), (PASSWORD, "")]:
            with pytest.raises(LoginError):
                log_in(password, settings)
        assert "phrase" not in passwords


def test_a_refused_login_names_its_connection(db, cli, server, monkeypatch):
    monkeypatch.setenv("LOADSTONE_CONNECTION_VENDOR", server.connection.replace(PASSWORD, "no"))
    assert cli.load_from("/in.csv", "--source-connection", "vendor").error.startswith("Connection vendor: ")


def test_a_command_can_read_a_remote_file(db, cli, sftp):
    db("CREATE TABLE t (id int, name text, source text)")
    write(sftp.root / "in/a b.txt", "7")
    command = 'echo id,name,source; echo "$(cat "$LOADSTONE_FILE"),${LOADSTONE_FILE##*/},$LOADSTONE_SOURCE"'
    source = {"path": "/in/", "connection": sftp.connection, "command": command}
    assert cli.graph({"source": source, "target": "t"}, "--allow-commands").counts == {"inserted": 1}
    assert db.rows("t") == [(7, "a b.txt", f"sftp://{USER}@127.0.0.1:{sftp.port}/in/a b.txt")]
