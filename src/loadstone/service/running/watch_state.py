"""What a watch knows of each file in its source. It is stored with the schedule, and every release's must open."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from psycopg.types.json import Json

from loadstone.files.disk import differ_only_by_inode, have_same_size_and_date
from loadstone.loading.document import Load
from loadstone.runtime.errors import LoadstoneError, UnknownOutcomeError, error_from_json
from loadstone.service.definitions import jobs
from loadstone.service.run_outcomes import RunStatus
from loadstone.service.running import watch_problems
from loadstone.service.running.watch_problems import ProblemSubject
from loadstone.service.store import Db, Row, one

# A file is tried again after this long, and then after twice as long each time, up to a day.
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 300, 86_400
# Files that have left the source are remembered too, since a mount or a folder may come back.
_REMEMBERED_MISSING = 1000
_HELD = "The watch leaves this file alone until it changes. If its rows are missing, start the job by hand."

# By path.
Stamps = dict[str, str]


@dataclass
class Retry:
    """A file that a run has left unloaded."""

    stamp: str
    # Of the job. With another, the file is tried at once.
    version: int
    tries: int
    # In seconds since 1970. None if the file may have committed, and another try could double its rows.
    due: float | None
    # If not, the run failed as a whole, and the file goes with the next one that starts.
    is_at_fault: bool
    # Those files in an archive that have committed.
    done_members: list[str]

    def is_due(self, version: int, now: float) -> bool:
        return self.due is not None and (version != self.version or now >= self.due)


@dataclass
class WatchState:
    # What the latest look found.
    seen: Stamps = field(default_factory=dict)
    loaded: Stamps = field(default_factory=dict)
    retries: dict[str, Retry] = field(default_factory=dict)
    # The run that the watch started last, until its outcome is recorded here.
    run: str | None = None
    # The failed looks in a row.
    failed_looks: int = 0
    # When each remembered file was first found missing, in seconds since 1970.
    missing_since: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: dict[str, Any] | None) -> Self:
        if not data:
            return cls()
        retries = {path: Retry(**retry) for path, retry in data.get("retries", {}).items()}
        failed_looks, missing_since = data.get("failed_looks", 0), data.get("missing_since", {})
        return cls(data["seen"], data["loaded"], retries, data["run"], failed_looks, missing_since)

    def save(self, db: Db, job: int) -> None:
        db.execute("UPDATE schedules SET watched = %s WHERE job_key = %s", [Json(asdict(self)), job])

    def follow_remount(self) -> None:
        """A file on disk that is seen with a new inode number, and nothing else new, keeps its outcome."""
        for path, stamp in self.seen.items():
            if "://" in path:
                continue
            if differ_only_by_inode(stamp, self.loaded.get(path, "")):
                self.loaded[path] = stamp
            if (retry := self.retries.get(path)) and differ_only_by_inode(stamp, retry.stamp):
                retry.stamp = stamp

    def forget_missing(self, now: float, takes_all: bool) -> None:
        """Keeps the files that went missing last, and never only some of those that went at once.

        A job that `takes_all` its files must see one return, since it may have run without that one meanwhile.
        """
        in_part = {path: each.stamp for path, each in self.retries.items() if each.due is None or each.done_members}
        known = {} if takes_all else self.loaded | in_part
        missing = [path for path, stamp in known.items() if path not in self.seen and _has_time(path, stamp)]
        since = {path: self.missing_since.get(path, now) for path in missing}
        oldest = min(sorted(since.values())[-_REMEMBERED_MISSING:], default=now)
        self.missing_since = kept = {path: time for path, time in since.items() if time >= oldest}
        self.loaded = {
            path: each
            for path, each in self.loaded.items()
            if path in kept or self.seen.get(path) == each or self.may_be_unchanged(path)
        }
        self.retries = {path: each for path, each in self.retries.items() if path in kept or path in self.seen}

    def may_be_unchanged(self, path: str) -> bool:
        """Whether a file on disk has the size and the date with which it was loaded."""
        return "://" not in path and have_same_size_and_date(self.seen.get(path, ""), self.loaded.get(path, ""))

    def files_to_load(self, complete: Stamps, version: int, now: float) -> Stamps:
        """Of the complete files, those that the next run takes. Empty if none is new or due."""
        waiting = {path: stamp for path, stamp in complete.items() if self.loaded.get(path) != stamp}
        retries = {path: retry for path, retry in self.retries.items() if waiting.get(path) == retry.stamp}
        due = {path for path in waiting if path not in retries or retries[path].is_due(version, now)}
        return {
            path: stamp for path, stamp in waiting.items() if path in due or (due and not retries[path].is_at_fault)
        }

    def done_members(self, files: Stamps) -> list[str]:
        own = (retry for path, retry in self.retries.items() if files.get(path) == retry.stamp)
        return [member for retry in own for member in retry.done_members]

    def record(self, db: Db, run: Row, outcomes: dict[str, Any]) -> bool:
        """Learn from an ended load of the job. False if it is the watch's own, and has failed for no new cause.

        `outcomes` are its report's `file_outcomes`. A run that a person started can only add to the loaded files.
        """
        job, is_own = run["job_key"], self.run == str(run["id"])
        has_succeeded = run["status"] == RunStatus.SUCCEEDED
        tried: Stamps = run["request"]["only"] if is_own else {path: each["stamp"] for path, each in outcomes.items()}
        done = {path for path in tried if has_succeeded or (path in outcomes and outcomes[path]["is_done"])}
        for path in done:
            self.loaded[path] = tried[path]
            self.retries.pop(path, None)
        cleared = watch_problems.clear(db, job, ProblemSubject.FILE, "has loaded.", done)
        if has_succeeded or (done and not _error_of_whole(run, outcomes)):
            cleared += watch_problems.clear(db, job, ProblemSubject.RUN, "Its files are loading again.")
        is_news = True
        if is_own:
            self.run = None
            is_news = self._record_failures(db, run, {path: tried[path] for path in tried.keys() - done}, outcomes)
        watch_problems.announce_cleared(db, job, cleared)
        return is_news

    def _record_failures(self, db: Db, run: Row, unloaded: Stamps, outcomes: dict[str, Any]) -> bool:
        job, whole = run["job_key"], _error_of_whole(run, outcomes)
        document = jobs.document_of(db, job, run["version"])
        assert isinstance(document, Load)
        is_safe_to_repeat = needs_all_files(document) or (document.receipts and document.reload != "always")
        errors = {path: error_from_json(each["failure"]) for path, each in outcomes.items() if each["failure"]}
        if isinstance(whole, UnknownOutcomeError) and not is_safe_to_repeat:
            # Unless the run has said which file it was committing, it may be any of them.
            if not any(isinstance(error, UnknownOutcomeError) for error in errors.values()):
                errors = dict.fromkeys(unloaded, whole)
            whole = None
        is_news = bool(whole and watch_problems.add(db, job, ProblemSubject.RUN, whole, run["id"]))
        for path, stamp in unloaded.items():
            outcome, earlier = outcomes.get(path, {}), self.retries.get(path)
            earlier = earlier if earlier and earlier.stamp == stamp else None
            error = errors.get(path)
            tries = earlier.tries + 1 if earlier and earlier.version == run["version"] else 1
            wait = min(_FIRST_RETRY_SECONDS << min(tries - 1, 10), _LONGEST_RETRY_SECONDS)
            due = run["finished_at"].timestamp() + wait
            if isinstance(error, UnknownOutcomeError) and not is_safe_to_repeat:
                error, due = UnknownOutcomeError(f"{error.message} {_HELD}"), None
            members = outcome.get("done_members", earlier.done_members if earlier else [])
            self.retries[path] = Retry(stamp, run["version"], tries, due, bool(error), members)
            if error:
                is_news |= watch_problems.add(db, job, ProblemSubject.FILE, error, run["id"], path)
        return is_news


def _has_time(path: str, stamp: str) -> bool:
    """Whether the stamp tells a file that returns from a new one. A bucket's is only a hash of the content."""
    scheme, is_remote, _ = path.partition("://")
    return not is_remote or (scheme in ("sftp", "ftp", "ftps") and not stamp.endswith(":None"))


def needs_all_files(job: Load) -> bool:
    return any(target.is_snapshot for target in job.target)


def record_run(db: Db, run: Row, outcomes: dict[str, Any]) -> bool:
    """In the transaction that ends a run. False if a watch started it, and it has failed for no new cause."""
    query = "SELECT watched FROM schedules WHERE job_key = %s AND watch_seconds IS NOT NULL FOR UPDATE"
    if run["kind"] != "load" or not (schedule := one(db, query, [run["job_key"]])):
        return True
    state = WatchState.from_json(schedule["watched"])
    if state.run != str(run["id"]):
        # The stamp of a command's output is not that of its file.
        outcomes = {path: each for path, each in outcomes.items() if state.seen.get(path) == each["stamp"]}
    is_news = state.record(db, run, outcomes)
    state.save(db, run["job_key"])
    return is_news


def _error_of_whole(run: Row, outcomes: dict[str, Any]) -> LoadstoneError | None:
    """None if the run has not failed, or only for the faults of single files."""
    if run["status"] != RunStatus.FAILED:
        return None
    if not run["failure"]:
        # It was ended from outside, or by an earlier release.
        return (LoadstoneError if run["report"] else UnknownOutcomeError)(run["error"])
    is_each_known = outcomes and all(each["is_done"] or each["failure"] for each in outcomes.values())
    return None if is_each_known else error_from_json(run["failure"])
