"""`loadstone user`: accounts, for whoever can open the home. It is also the way back in for a locked-out Admin."""

import getpass
import sys
from typing import Annotated, Any

import typer

from loadstone.cli.options import flag
from loadstone.cli.server import HomePath, StoreUrl, existing
from loadstone.cli.terminal import say, show, table
from loadstone.runtime.errors import UsageError

user = typer.Typer(help="Manage accounts. A password is asked for, or read from standard input.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]
_ACTOR = "the command line"


@user.command()
def add(
    name: Name,
    admin: Annotated[bool, flag("Make an Admin.", "--admin")] = False,
    sign_on: Annotated[
        bool, flag("They sign in through the identity provider, with no password.", "--sign-on")
    ] = False,
    home: HomePath = None,
    store: StoreUrl = None,
) -> None:
    """Add a user."""
    from loadstone.service.accounts import users

    new = _checked(
        users.NewUser, name=name, password=None if sign_on else _password(), is_admin=admin, uses_sign_on=sign_on
    )
    with existing(home, store) as installation, installation.store.transaction() as db:
        say(f"Added {users.add(db, _ACTOR, new).name}.")


@user.command("list")
def list_users(home: HomePath = None, store: StoreUrl = None) -> None:
    """List the users."""
    from loadstone.service.accounts import users

    with existing(home, store) as installation, installation.store.transaction() as db:
        rows = [
            (each.name, "Admin" if each.is_admin else "user", "yes" if each.is_active else "no")
            for each in users.list_all(db)
        ]
    show(table(["name", "role", "active"], rows))


@user.command()
def change(
    name: Name,
    password: Annotated[bool, flag("Set a new password.", "--password")] = False,
    admin: Annotated[bool | None, flag("Grant or revoke Admin rights.", "--admin/--no-admin")] = None,
    active: Annotated[
        bool | None, flag("Whether they can sign in, and their jobs run.", "--active/--no-active")
    ] = None,
    sign_on: Annotated[
        bool | None, flag("Whether they can sign in through the identity provider.", "--sign-on/--no-sign-on")
    ] = None,
    home: HomePath = None,
    store: StoreUrl = None,
) -> None:
    """Change a user."""
    from loadstone.service.accounts import users

    wanted = _checked(
        users.UserChange,
        password=_password() if password else None,
        is_admin=admin,
        is_active=active,
        uses_sign_on=sign_on,
    )
    with existing(home, store) as installation, installation.store.transaction() as db:
        say(f"Changed {users.change(db, _ACTOR, name, wanted).name}.")


@user.command()
def token(
    name: Name,
    days: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=3650, help="Days until it expires. Default: never.")
    ] = None,
    home: HomePath = None,
    store: StoreUrl = None,
) -> None:
    """Print a new API token for a user."""
    from loadstone.service.accounts import tokens, users

    with existing(home, store) as installation, installation.store.transaction() as db:
        made = tokens.new_api_token(db, _ACTOR, users.by_name(db, name), "from the command line", days)
    print(made)


def read_secret(prompt: str) -> str:
    return getpass.getpass(f"{prompt}: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def _password() -> str:
    password = read_secret("Password")
    if sys.stdin.isatty() and password != read_secret("Again"):
        raise UsageError("The two passwords differ.")
    return password


def _checked(model: Any, **values: Any) -> Any:
    from loadstone.runtime.documents import validate

    return validate(model, values, lambda path: f"The {path[0]}")
