"""`loadstone serve`, `worker`, `backup` and `restore`: commands that open an installation."""

import contextlib
import os
import re
import socket
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loadstone.cli.logs import LogFormat, start_logging
from loadstone.cli.options import text
from loadstone.cli.terminal import say
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.runtime.wording import counted

if TYPE_CHECKING:
    from loadstone.service.home import Home
    from loadstone.service.installation import Installation

PORT = 8470
HomePath = Annotated[
    Path | None,
    typer.Option(
        "--home",
        metavar="DIR",
        envvar="LOADSTONE_HOME",
        help="For the key, uploads and store. Default: ~/.local/share/loadstone; as root, /var/lib/loadstone.",
    ),
]
StoreUrl = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="URL", envvar="LOADSTONE_STORE", help="A PostgreSQL database, in place of the private one."
    ),
]
Concurrency = Annotated[int, typer.Option(metavar="N", min=0, max=64, help="How many jobs may run at once.")]


def home_at(path: Path | None) -> "Home":
    from loadstone.service.home import Home, default_path

    return Home(path or default_path())


@contextlib.contextmanager
def existing(path: Path | None, store: str | None) -> Iterator["Installation"]:
    from loadstone.service.installation import open_installation

    home = home_at(path)
    if not home.exists and not store:
        raise UsageError(f"{home.path} is not Loadstone's home. Name it with --home, or run `loadstone serve` first.")
    with open_installation(home, store) as installation:
        yield installation


def serve(
    home: HomePath = None,
    store: StoreUrl = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks any free port.")] = PORT,
    concurrency: Concurrency = 4,
    name_prefix: Annotated[
        str, typer.Option(metavar="TEXT", envvar="LOADSTONE_NAME_PREFIX", help="What default job names start with.")
    ] = "",
    max_upload: Annotated[
        int, typer.Option(metavar="MIB", min=1, help="The largest data file that may be uploaded.")
    ] = 1024,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", envvar="LOADSTONE_URL", help="The console's public address, for links in notices."
        ),
    ] = None,
    keep_logs: Annotated[
        int | None,
        typer.Option(
            metavar="DAYS",
            min=0,
            max=36_500,
            help="How long to keep logs, or 0 for ever. The value is saved. Default: 90.",
        ),
    ] = None,
    log_format: LogFormat = "text",
) -> None:
    """Run the console, the API, the scheduler and a worker."""
    import uvicorn

    from loadstone.service import settings
    from loadstone.service.accounts import tokens
    from loadstone.service.installation import open_installation
    from loadstone.service.rights import uploads
    from loadstone.service.running.worker import working
    from loadstone.service.running.workers import LOCAL
    from loadstone.service.scheduling.scheduler import scheduling
    from loadstone.web.app import application

    log = start_logging(log_format)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as resources:
        listener = resources.enter_context(_listen(host, port))
        place = home_at(home)
        resources.enter_context(place.served())
        uploads.delete_unfinished(place)
        opened = resources.enter_context(open_installation(place, store, takes_over=True))
        installation = replace(opened, name_prefix=name_prefix, max_upload_bytes=max_upload << 20)
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        own_url = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
        url = (url or own_url).rstrip("/")
        with installation.store.transaction() as db:
            token = tokens.new_setup_token(db)
            settings.put(db, settings.PUBLIC_URL, url)
            if keep_logs is not None:
                settings.put(db, settings.DAYS_TO_KEEP_LOGS, str(keep_logs))
        if concurrency:
            resources.enter_context(working(installation, concurrency))
        resources.enter_context(scheduling(installation, LOCAL))
        config = uvicorn.Config(
            application(installation),
            log_config=None,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        log.info("Loadstone is at %s, with its home in %s. Ctrl-C stops it.", own_url, place.path)
        if token:
            # After the #, so that it reaches no proxy's log.
            log.info("Make the first Admin with this link, which works once: %s/setup#%s", url, token)
        uvicorn.Server(config).run([listener])


def worker(
    home: HomePath = None,
    store: StoreUrl = None,
    concurrency: Concurrency = 4,
    name: Annotated[
        str | None, text("NAME", "The name by which jobs choose this worker. Default: the host's.", "--name")
    ] = None,
    log_format: LogFormat = "text",
) -> None:
    """Share a server's work. On another machine it needs --store, and the key in LOADSTONE_KEY."""
    from loadstone.service.running.worker import working
    from loadstone.service.running.workers import ANY, LOCAL, NAME_PATTERN
    from loadstone.service.scheduling.scheduler import scheduling

    # With no --store it is in the server's own home, and so has the server's disk.
    name = name or (socket.gethostname()[:64] if store else LOCAL)
    if not re.fullmatch(NAME_PATTERN, name) or name == ANY:
        raise UsageError(f"A worker's name may have 64 letters, digits and _ . -, and cannot be {ANY}. Pass --name.")
    log = start_logging(log_format)
    with (
        contextlib.suppress(KeyboardInterrupt),
        existing(home, store) as installation,
        working(installation, concurrency or 1, name),
        scheduling(installation, name),
    ):
        log.info("The worker is running, as %s. Ctrl-C stops it.", name)
        threading.Event().wait()


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The zip file to write.")],
    home: HomePath = None,
    store: StoreUrl = None,
) -> None:
    """Write the jobs, history, users, connections and uploads to one file. The server may be running."""
    from loadstone.service.backup import back_up

    with existing(home, store) as installation:
        jobs = back_up(installation.store, installation.home, file)
    key = installation.home.key_file if installation.home.key_file.exists() else "LOADSTONE_KEY"
    say(f"Wrote {counted(jobs, 'job')} to {file}. A restore also needs the key in {key}: keep a copy, apart from this.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `backup` wrote.")],
    home: HomePath = None,
    store: StoreUrl = None,
    key_file: Annotated[
        Path | None, text("FILE", "The key of the installation that was backed up. Default: LOADSTONE_KEY.")
    ] = None,
) -> None:
    """Fill a new home, or an empty store, from a backup."""
    from loadstone.runtime.yamltree import read_text
    from loadstone.service import backup
    from loadstone.service.home import KEY_VARIABLE
    from loadstone.service.installation import open_store

    place = home_at(home)
    if not (key := read_text(key_file).strip() if key_file else place.key()):
        raise UsageError(f"A restore needs the key of the old home. Pass --key-file, or set {KEY_VARIABLE}.")
    with open_store(place, store) as target:
        jobs = backup.restore(target, place, file, key)
    if os.environ.get(KEY_VARIABLE) != key:
        place.keep_key(key)
    say(f"Restored {counted(jobs, 'job')} into {place.path}. Their schedules are paused.")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise LoadstoneError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another with --host or --port."
        ) from None
    # asyncio sets this only on its own sockets. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
