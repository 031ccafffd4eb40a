"""A child's channel to its worker: lines of JSON, out on standard output and back on standard input."""

import json
import os
import queue
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from loadstone.runtime.commits import CommitTracker
from loadstone.runtime.context import Callee, Library
from loadstone.runtime.errors import StoppedError, error_from_json
from loadstone.service.child.grant import Grant

# After a stop and any commit, how long the work has to end by itself. Ending the process also undoes its transaction.
_GRACE_SECONDS = 5


class WorkerChannel:
    """Sends events and questions to the worker, and ends the process when that asks for a stop, or has gone."""

    def __init__(self) -> None:
        self.order = json.loads(sys.stdin.buffer.readline())
        self.stop, self.commits = threading.Event(), CommitTracker()
        self._sending, self._asking = threading.Lock(), threading.Lock()
        self._answers: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: str, body: Any) -> None:
        # With its worker gone, the work is about to be stopped.
        with self._sending, suppress(BrokenPipeError):
            print(json.dumps({kind: body}, default=str), flush=True)

    def ask(self, **question: Any) -> Any:
        with self._asking:
            self.send("question", question)
            if (answer := self._answers.get()) is None:
                self._answers.put(None)
                raise StoppedError
        if "error" in answer:
            raise error_from_json(answer["error"])
        return answer["answer"]

    def _listen(self) -> None:
        with suppress(ValueError):
            for message in map(json.loads, sys.stdin.buffer):
                if "stop" in message:
                    threading.Thread(target=self._stop_gently, daemon=True).start()
                else:
                    self._answers.put(message)
        # The worker has died or has lost the run, so nobody is left to hear how a commit ends.
        self.stop.set()
        self._answers.put(None)
        threading.Event().wait(_GRACE_SECONDS)
        os._exit(1)

    def _stop_gently(self) -> None:
        self.stop.set()
        self.commits.wait(lambda: False, _GRACE_SECONDS)
        os._exit(1)


class AskedConnections(Mapping[str, str]):
    """Those of the grant, and any other of the owner's that a step turns out to name."""

    def __init__(self, line: WorkerChannel, grant: Grant) -> None:
        self._line, self._grant = line, grant
        self._known: dict[str, dict[str, Any] | None] = {
            name: {"url": url, "is_vouched": name in grant.vouched} for name, url in grant.connections.items()
        }

    def __contains__(self, name: object) -> bool:
        if name not in self._known:
            self._known[str(name)] = self._line.ask(connection=name)
        return self._known[str(name)] is not None

    def __getitem__(self, name: str) -> str:
        if name not in self or not (found := self._known[name]):
            raise KeyError(name)
        return self._grant.pinned(found["url"], found["is_vouched"])

    def __iter__(self) -> Iterator[str]:
        return (name for name, found in self._known.items() if found)

    def __len__(self) -> int:
        return len(list(iter(self)))


class AskedJobs(Library):
    """Each is fetched once, so that a run has one version of it throughout."""

    def __init__(self, line: WorkerChannel) -> None:
        self._line = line
        self._known: dict[str, Callee] = {}

    def open(self, reference: str, folder: str, given: Mapping[str, str], inherited: Mapping[str, str]) -> Callee:
        from loadstone.jobs.document import job_from
        from loadstone.loading import templates

        if reference not in self._known:
            job = job_from(self._line.ask(job=reference))
            self._known[reference] = Callee(job, job.name or reference)
        if (callee := self._known[reference]).job.kind != "load":
            return callee
        templates.check_given(callee.job, given)
        return replace(callee, job=templates.fill(callee.job, given, inherited))
