"""Telling, from its name in a target database, whether a session belongs to an attempt that has been given up."""

import re

from loadstone.service.running.workers import SILENCE_SECONDS
from loadstone.service.store import Db, Row, value

_NAME = re.compile(r"loadstone ([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}) ([0-9]{1,9})")
# Should its worker wake, it will find that the run is no longer its own.
_GIVE_UP = f"""UPDATE runs SET status = 'queued' WHERE id = %s AND attempt = %s AND status = 'running'
    AND heartbeat_at < now() - interval '{SILENCE_SECONDS} seconds'"""


def session_name(run: Row) -> str:
    return f"loadstone {run['id']} {run['attempt']}"


def is_abandoned(db: Db, name: str) -> bool:
    """One that has gone silent is given up now. A run of another store is not ours to judge."""
    if not (named := _NAME.fullmatch(name)):
        return False
    run, attempt = named[1], int(named[2])
    db.execute(_GIVE_UP, [run, attempt])
    return bool(value(db, "SELECT attempt <> %s OR status <> 'running' FROM runs WHERE id = %s", [attempt, run]))
