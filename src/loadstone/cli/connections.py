"""`loadstone connection`: the connections of a running server."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loadstone.cli import options
from loadstone.cli.options import flag, stated, text
from loadstone.cli.remote import DEFAULT_SERVER, Project, Server, client_for
from loadstone.cli.terminal import paint, say, show, table
from loadstone.cli.users import read_secret
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError, did_you_mean
from loadstone.runtime.wording import counted

if TYPE_CHECKING:
    from loadstone.cli.client import Client

connection = typer.Typer(help="Add, list, test, limit and remove the server's connections.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The connection's name.")]


@connection.command()
def add(
    name: Name,
    url: Annotated[
        str, typer.Argument(metavar="URL", help="Such as postgresql://etl@dw/sales. Leave the password out.")
    ],
    password_stdin: Annotated[
        bool, flag("Read the password from standard input, or ask for it on a terminal.", "--password-stdin")
    ] = False,
    password_from: Annotated[
        str | None, text("env:NAME|file:PATH", "For an Admin: have the server read the password there for each run.")
    ] = None,
    private_key: Annotated[
        Path | None, text("FILE", "An SSH, PGP or service account key. The password is then its passphrase.")
    ] = None,
    max_runs: Annotated[int | None, text("N", "How many runs may use it at once. Default: no limit.")] = None,
    shared: Annotated[bool, flag("For an Admin: let everyone's jobs use it.", "--shared")] = False,
    replace: Annotated[bool, flag("Change the connection if it exists, as for a new password.", "--replace")] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Add a connection. Its secret is stored encrypted, and is never shown again."""
    from loadstone.runtime.yamltree import read_text
    from loadstone.service.rights import addresses

    client = client_for(server, project)
    address, password = addresses.parse(url)
    if sum(map(bool, (password, password_stdin, password_from))) > 1:
        raise UsageError("The password is given in two ways. Keep one.")
    if password:
        say(paint("Other users of this machine can see a password in a command. Use --password-stdin.", "yellow"))
    inputs = {field.key for field in address.form}
    if private_key and "private_key" not in inputs:
        raise UsageError(f"A connection of the kind {address.title} has no key. Leave out --private-key.")
    secret = "passphrase" if private_key and "passphrase" in inputs else "password"
    form: dict[str, Any] = {
        secret: _password() if password_stdin else password or None,
        "private_key": read_text(private_key) if private_key else None,
        "max_runs": max_runs,
        "secret_sources": {secret: password_from} if password_from else None,
    }
    form = stated(form) | {"name": name, "address": address.model_dump(), "is_shared": shared}
    if found := next(iter(_named(client, name)), None) if replace else None:
        form["is_shared"] |= found["is_shared"]
        saved = client.send("PUT", "connections", str(found["id"]), **form)
    else:
        saved = client.post("connections", **form)
    show(json.dumps(saved) if as_json else f"{'Changed' if found else 'Added'} {saved['name']}: {saved['summary']}.")


@connection.command("list")
def list_connections(project: Project = None, server: Server = DEFAULT_SERVER, as_json: options.Json = False) -> None:
    """List the connections."""
    found = client_for(server, project).get("connections")
    rows = [
        (each["name"], each["address"]["kind"], "shared" if each["is_shared"] else each["owner"], each["summary"])
        for each in found
    ]
    listing = table(["name", "kind", "owner", "address"], rows) if rows else "There are no connections."
    show(json.dumps({"connections": found}) if as_json else listing)


@connection.command("test")
def try_connection(
    name: Name, project: Project = None, server: Server = DEFAULT_SERVER, as_json: options.Json = False
) -> None:
    """Have the server log in with a connection. Exits with 1 if it cannot."""
    client = client_for(server, project)
    result = client.post("connections", "test", id=_one_named(client, name)["id"])
    if not result["works"]:
        raise LoadstoneError(result["message"], *(Fix(**fix) for fix in result["fixes"]))
    show(json.dumps({"status": "succeeded", "message": result["message"]}) if as_json else result["message"])


@connection.command()
def remove(name: Name, project: Project = None, server: Server = DEFAULT_SERVER, as_json: options.Json = False) -> None:
    """Remove a connection that no job uses."""
    client = client_for(server, project)
    found = _one_named(client, name)
    client.send("DELETE", "connections", str(found["id"]))
    show(json.dumps({"status": "succeeded"}) if as_json else f"Removed {found['name']}.")


@connection.command()
def limit(
    name: Name,
    runs: Annotated[int, typer.Argument(metavar="N", min=0, help="0 removes the limit.")],
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Set how many runs may use a connection at once. Others wait in the queue."""
    client = client_for(server, project)
    found = _one_named(client, name)
    form = {key: found[key] for key in ("address", "is_shared")} | {"based_on": found["revision"]}
    saved = client.send("PUT", "connections", str(found["id"]), **form, max_runs=runs or None)
    allowed = counted(runs, "run") if runs else "any number of runs"
    show(json.dumps(saved) if as_json else f"{saved['name']} allows {allowed} at a time.")


def _password() -> str:
    password = read_secret("Password")
    if not password:
        raise UsageError("The password is empty. Write it to standard input, or leave out --password-stdin.")
    return password


def _named(client: "Client", name: str) -> list[Any]:
    """As a job would find it: the owner's own before a shared one, and never another owner's."""
    return list(client.get("connections", name=name))


def _one_named(client: "Client", name: str) -> Any:
    if found := _named(client, name):
        return found[0]
    others = [each["name"] for each in client.get("connections")]
    advice = " Name its project with --project." if name.lower() in others else did_you_mean(name, others)
    raise LoadstoneError(f"There is no connection {name}.{advice}")
