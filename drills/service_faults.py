"""Faults that meet a load which the service runs."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import httpx

from drills import moments
from drills.cargo import BrokenPromiseError
from drills.ground import Service
from drills.moments import Moment
from drills.round import PATIENCE_SECONDS, Round


def kill_run(round: Round) -> None:
    service = round.ground.server_and_worker
    _run(round, service, lambda: [os.kill(child, signal.SIGKILL) for child in service.run_processes()])


def kill_worker(round: Round) -> None:
    _run(round, round.ground.server_and_worker, round.ground.server_and_worker.kill_worker)


def kill_server(round: Round) -> None:
    _run(round, round.ground.lone_server, round.ground.lone_server.kill_server)


def restart_store(round: Round) -> None:
    service, crashes = round.ground.server_and_worker, round.chance.random() < 0.5
    round.story.append("a crash" if crashes else "a shutdown")
    _run(round, service, lambda: service.store.restart(crashes))


def _run(round: Round, service: Service, strike: Callable[[], object]) -> None:
    moment, cargo = Moment.random(round.chance, moments.ALL, lambda _: strike()), round.cargo
    moment.holds_load = round.chance.random() < 0.5
    # Told to load always, a repeated run has only its own receipts to keep it from loading twice.
    job = cargo.job(round.source) | {"database": cargo.table, "reload": round.chance.choice(["ask", "always"])}
    login = round.ground.target.login
    with round.watched_port(moment) as port:
        address = {"kind": "database", "host": "127.0.0.1", "port": port, "user": login["user"], "database": "postgres"}
        service.admin.post("/connections", name=cargo.table, address=address, password=login["password"])
        run = service.admin.post("/jobs", document=job, start=True)["latest_run"]
        run = _ended(service, run["id"])
    round.judge(run)
    if run["status"] != "succeeded":
        raise BrokenPromiseError(f"the service did not see the run through: {run['error']}")


def _ended(service: Service, id: str) -> dict:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        # The server or its store may be away.
        with suppress(httpx.TransportError):
            reply = service.admin.http.get(f"/runs/{id}")
            if reply.is_success and reply.json()["finished_at"]:
                return reply.json()
        time.sleep(0.2)
    raise BrokenPromiseError("the run never ended")


FAULTS = [kill_run, kill_worker, kill_server, restart_store]
