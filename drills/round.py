"""One round: a table, its files, a load that meets a fault, and the checks that follow."""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from psycopg.conninfo import make_conninfo

from drills.cargo import BrokenPromiseError, Cargo
from drills.ground import Ground
from drills.moments import Moment
from tests.support.proxy import proxy

# Longer than this is a hang.
PATIENCE_SECONDS = 120


class Round:
    def __init__(self, ground: Ground, seed: int) -> None:
        self.ground, self.chance = ground, random.Random(seed)
        self.cargo = Cargo.random(self.chance, f"round_{seed}")
        self.folder = ground.folder / self.cargo.table
        self.source = str(self.folder / "in")
        self.process: subprocess.Popen | None = None
        # What was done to it, and how it ended.
        self.story = [str(self.cargo)]
        self.outcome = ""

    def __enter__(self) -> "Round":
        (self.folder / "in").mkdir(parents=True)
        for name, content in self.cargo.files.items():
            (self.folder / "in" / name).write_bytes(content)
        with self.ground.target.connect() as db:
            self.cargo.lay_table(db)
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self.folder)
        with self.ground.target.connect() as db:
            db.execute(f"DROP TABLE {self.cargo.table}")

    def change_cargo(self, **changes: Any) -> None:
        self.__exit__()
        self.cargo = replace(self.cargo, **changes)
        self.story[0] = str(self.cargo)
        self.__enter__()

    def move_to_s3(self) -> None:
        for name, content in self.cargo.files.items():
            self.ground.bucket.put(f"{self.cargo.table}/{name}", content)
        self.source = self.ground.bucket.url(f"{self.cargo.table}/")

    @contextmanager
    def watched_port(self, moment: Moment) -> Iterator[int]:
        self.story.append(moment.kind)
        with proxy(self.ground.target.socket, moment.upward, moment.downward) as port:
            yield port
        if not moment.has_come or not moment.has_passed.wait(PATIENCE_SECONDS):
            raise BrokenPromiseError("the load ended before its fault")

    def load(
        self, moment: Moment | None = None, s3_port: int = 0, wrapper: Sequence[str] = (), retries: int = 0
    ) -> dict[str, Any] | None:
        """The command's report. None if it was killed."""
        job, url = self.folder / "job.yaml", self.ground.target.server.url
        job.write_text(json.dumps(self.cargo.job(self.source) | {"retries": retries, "retry_wait": "1s"}))
        endpoint = f"http://127.0.0.1:{s3_port or self.ground.s3_address[1]}"
        with self.watched_port(moment) if moment else nullcontext() as port:
            url = make_conninfo(url, host="127.0.0.1", port=port, sslmode="disable") if port else url
            command = [*wrapper, sys.executable, "-m", "loadstone", "run", str(job), "--db", url, "--json"]
            environment = os.environ | {"AWS_ENDPOINT_URL": endpoint, "TMPDIR": str(self.folder)}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            self.process = process = subprocess.Popen(command, env=environment, text=True, **pipes)
            try:
                out, err = process.communicate(timeout=PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise BrokenPromiseError(f"the load hangs: {process.communicate()[1][-1000:]}") from None
        if process.returncode == -9:
            return None
        if "Traceback" in err or not out or process.returncode != (json.loads(out)["status"] == "failed"):
            raise BrokenPromiseError(f"the load crashed with status {process.returncode}: {err[-2000:]}")
        return json.loads(out)

    def judge(self, report: dict[str, Any] | None) -> None:
        """Hold the status against the table. Then load again with no fault, which must leave every row there once."""
        status = report["status"] if report else "killed"
        if report and report["error"]:
            self.story.append(report["error"].splitlines()[-1][:160])
        landed = self.landed()
        self.outcome = f"{status}, {landed} loaded"
        if (status == "succeeded") != (landed == "all") and status != "killed":
            raise BrokenPromiseError(f"the status is untrue: {self.outcome}")
        again = self.load()
        if not again or again["error"] or self.landed() != "all":
            raise BrokenPromiseError(f"the next load did not finish the work: {again and again['error']}")

    def landed(self) -> str:
        with self.ground.target.connect() as db:
            return self.cargo.landed(db)
