"""Starting a load when a new file in its source is complete."""

import uuid

from loadstone.loading import templates
from loadstone.loading.document import Load
from loadstone.runtime import run_dates
from loadstone.runtime.errors import LoadstoneError
from loadstone.service.accounts import users
from loadstone.service.definitions import jobs, notices
from loadstone.service.definitions.run_times import Timetable
from loadstone.service.installation import Installation
from loadstone.service.rights.children import answer_of
from loadstone.service.rights.grants import grant_for_job
from loadstone.service.run_outcomes import storable
from loadstone.service.running import placement, runs, watch_problems
from loadstone.service.running.watch_problems import ProblemSubject
from loadstone.service.running.watch_state import Stamps, WatchState, needs_all_files
from loadstone.service.store import Db, Row, one

# One failed look may be a blip. It is repeated within this many seconds, and only then is anyone told.
_SECOND_LOOK_SECONDS = 30

_DUE = """SELECT j.* FROM schedules s JOIN jobs j ON j.key = s.job_key
    WHERE s.next_at <= now() AND s.watch_seconds IS NOT NULL AND j.key <> ALL(%s) AND (s.error IS NOT NULL) = %s
    ORDER BY s.next_at LIMIT 1 FOR UPDATE OF s SKIP LOCKED"""
# Long enough for a look to end, so that no other begins meanwhile.
_CLAIM = "UPDATE schedules SET next_at = now() + interval '2 minutes' WHERE job_key = %s"
_WATCH = """SELECT s.watched, s.watch_seconds, s.commits_each_file, now() FROM schedules s
    WHERE job_key = %s AND watch_seconds IS NOT NULL AND NOT is_paused FOR UPDATE"""
_LOOKED = "UPDATE schedules SET error = %s, next_at = now() + make_interval(secs => %s) WHERE job_key = %s"


def poll_due(installation: Installation, worker: str, is_failing: bool = False) -> None:
    """Only at sources that the worker of this name could read.

    Those whose last look failed are looked at apart, so that a server which hangs delays no working watch.
    """
    passed: list[int] = []
    while True:
        with installation.store.transaction() as db:
            if not (job := one(db, _DUE, [passed, is_failing])):
                return
            passed.append(job["key"])
            owner, document = users.by_id(db, job["owner_id"]), jobs.document_of(db, job["key"], job["version"])
            if placement.worker_for(db, owner, document, job["runs_on"]) not in (None, worker):
                continue
            db.execute(_CLAIM, [job["key"]])
        assert isinstance(document, Load)
        _poll(installation, job, owner, document)


def _poll(installation: Installation, job: Row, owner: users.User, document: Load) -> None:
    found, error = {}, None
    try:
        with installation.store.transaction() as db:
            document = templates.fill(document, {}, run_dates.variables(Timetable.of_job(db, job["key"]).now))
            grant = grant_for_job(installation, db, owner, document)
        found = answer_of(grant, "stamps", {"source": document.source.as_data()})
    except LoadstoneError as failure:
        error = failure
    with installation.store.transaction() as db:
        # The job first, as everything that locks both does. NO KEY lets a run that is ending refer to it.
        current = one(db, "SELECT * FROM jobs WHERE key = %s FOR NO KEY UPDATE", [job["key"]])
        if not current or not (watch := one(db, _WATCH, [job["key"]])):
            return
        state, seconds = WatchState.from_json(watch["watched"]), watch["watch_seconds"]
        if current["version"] == job["version"]:
            state.failed_looks = state.failed_looks + 1 if error else 0
            if not error:
                _clear_source_problem(db, current)
                _act(db, current | watch, document, state, found)
            elif state.failed_looks == 1:
                seconds = min(seconds, _SECOND_LOOK_SECONDS)
            else:
                _report_source_problem(db, current, error)
        state.save(db, job["key"])
        db.execute(_LOOKED, [error and storable(str(error)), seconds, job["key"]])


def _report_source_problem(db: Db, job: Row, error: LoadstoneError) -> None:
    if watch_problems.is_new(db, job["key"], ProblemSubject.SOURCE, error):
        run = runs.record_failed_poll(db, job, error)
        watch_problems.add(db, job["key"], ProblemSubject.SOURCE, error, run["id"])
        notices.of_ended_run(db, run)


def _clear_source_problem(db: Db, job: Row) -> None:
    if cleared := watch_problems.clear(db, job["key"], ProblemSubject.SOURCE, "Its source can be read again."):
        runs.restore_last_run(db, job["key"])
        watch_problems.announce_cleared(db, job["key"], cleared)


def _act(db: Db, job: Row, document: Load, state: WatchState, found: Stamps) -> None:
    complete = {path: stamp for path, stamp in found.items() if state.seen.get(path) == stamp}
    state.seen = found
    if runs.has_unfinished_run(db, job["key"]):
        return
    # One that no worker saw to its end, such as a run that was stopped in the queue.
    if state.run and (last := one(db, "SELECT * FROM runs WHERE id = %s", [uuid.UUID(state.run)])):
        state.record(db, last, {})
    now, takes_all = job["now"].timestamp(), needs_all_files(document)
    _clear_problems_of_missing_files(db, job["key"], state)
    state.follow_remount()
    state.forget_missing(now, takes_all)
    # A job that always reloads would load a file again after a chmod, so these get a run that compares the content.
    would_reload = document.reload == "always" and document.receipts and not takes_all
    doubtful = {path: stamp for path, stamp in complete.items() if would_reload and state.may_be_unchanged(path)}
    others = {path: stamp for path, stamp in complete.items() if path not in doubtful}
    files, reload = state.files_to_load(others, job["version"], now), None
    if not files:
        files, reload = state.files_to_load(doubtful, job["version"], now), "changed"
    # A replace waits until no file is being written.
    if not files or (takes_all and complete != found):
        return
    commits_each = job["commits_each_file"] and not takes_all
    wanted = complete if takes_all else files
    state.run = str(runs.start_for_files(db, job, wanted, state.done_members(files), commits_each, reload))


def _clear_problems_of_missing_files(db: Db, job: int, state: WatchState) -> None:
    if gone := state.retries.keys() - state.seen.keys() - state.missing_since.keys():
        cleared = watch_problems.clear(
            db, job, ProblemSubject.FILE, "is no longer in the source, and was not loaded.", gone
        )
        if state.retries.keys().isdisjoint(state.seen):
            cleared += watch_problems.clear(
                db, job, ProblemSubject.RUN, "The files that it failed on are no longer there."
            )
        watch_problems.announce_cleared(db, job, cleared)
