from contextlib import ExitStack
from pathlib import Path

import pytest

from loadstone.files import listing
from loadstone.files.source import ChangedError
from tests.support.file_servers import PASSWORD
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
