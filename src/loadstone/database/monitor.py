"""A thread beside a session, which cancels its statement on a stop and reports whose lock it waits for."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.events import Notice
from loadstone.runtime.wording import shortened

_TICK_SECONDS = 0.1
_TICKS_BETWEEN_LOCK_CHECKS = 4

# pg_blocking_pids would be shorter, but Greenplum 6 lacks it. Of several holders, the strongest comes first.
_HOLDER = """
    SELECT a.pid, a.usename, a.application_name, a.query
    FROM pg_locks wanted
    JOIN pg_locks held ON held.granted AND held.pid <> wanted.pid AND held.locktype = wanted.locktype
     AND (held.database, held.relation, held.transactionid::text, held.classid, held.objid) IS NOT DISTINCT FROM
         (wanted.database, wanted.relation, wanted.transactionid::text, wanted.classid, wanted.objid)
     AND held.mode <> 'AccessShareLock'
    JOIN pg_stat_activity a ON a.pid = held.pid
    WHERE wanted.pid = %s AND NOT wanted.granted
    ORDER BY held.mode = 'RowShareLock', a.xact_start LIMIT 1"""


class SessionMonitor:
    def __init__(
        self, connection: psycopg.Connection[Any], connect: Callable[[], psycopg.Connection[Any]], context: RunContext
    ) -> None:
        self.holder = ""
        # Whether the statement was waiting for a lock at the last look.
        self.is_waiting = False
        # The session adds one for each thing that it sends. While this moves, it cannot be stuck.
        self.activity_count = 0
        self._connection, self._connect, self.context = connection, connect, context
        # Behind a pooler, the session sets it anew for each transaction.
        self.backend = connection.info.backend_pid
        self._ended = threading.Event()
        # Held while the connection is touched, so that it is not closed meanwhile.
        self._using = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._cancel_on_stop, daemon=True).start()
        threading.Thread(target=self._report_locks, daemon=True).start()

    def end(self) -> None:
        with self._using:
            self._ended.set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._using:
            yield

    def _is_busy(self) -> bool:
        with self._using:
            active = psycopg.pq.TransactionStatus.ACTIVE
            return not self._ended.is_set() and self._connection.info.transaction_status == active

    def _cancel_on_stop(self) -> None:
        while not self._ended.wait(_TICK_SECONDS):
            if self.context.stop.is_set() and self._is_busy():
                with self._using, suppress(psycopg.Error):
                    self._connection.cancel_safe(timeout=2)

    def _report_locks(self) -> None:
        side, seen = None, -1
        # A role with no second connection to spare only loses the name.
        with suppress(psycopg.Error, LoadstoneError):
            while not self._ended.wait(_TICK_SECONDS * _TICKS_BETWEEN_LOCK_CHECKS):
                is_still, seen = seen == self.activity_count, self.activity_count
                found = None
                if is_still and self._is_busy():
                    side = side or self._connect()
                    if found := side.execute(_HOLDER, [self.backend]).fetchone():
                        self._announce(*found)
                        self._end_if_abandoned(side, found[0], found[2])
                self.is_waiting = bool(found)
        if side:
            side.close()

    def _end_if_abandoned(self, side: psycopg.Connection[Any], process: int, program: str | None) -> None:
        """A run on a frozen machine would hold its locks for as long as that lasts."""
        if program and self.context.is_abandoned(program):
            with suppress(psycopg.errors.InsufficientPrivilege):
                side.execute("SELECT pg_terminate_backend(%s)", [process])

    def _announce(self, process: int, user: str, program: str | None, query: str | None) -> None:
        holder = f"process {process} (user {user}, {program or 'no program name'})"
        if holder != self.holder:
            self.holder = holder
            last = shortened(" ".join((query or "").split()), 80)
            self.context.emit(Notice(f"Waiting for a lock held by {holder}. Its last statement: {last}"))
