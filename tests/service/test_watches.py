"""Watches against a real store, source and target. The test takes the looks and runs the queue, so nothing waits."""

import json
import os
import threading
import zipfile
from pathlib import Path

import pytest

from loadstone.jobs.document import job_from
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import TransientError, UsageError
from loadstone.service.accounts import users
from loadstone.service.child.previews import stamps
from loadstone.service.definitions import jobs, notices, schedules
from loadstone.service.managing import job_list
from loadstone.service.monitoring import attention
from loadstone.service.rights import connections
from loadstone.service.running import runs
from loadstone.service.running.supervision import supervise
from loadstone.service.running.watch_state import WatchState
from loadstone.service.running.workers import Identity
from loadstone.service.scheduling import deliveries, watching
from tests.support.loadstone import write


class Watch:
    def __init__(self, here, target):
        self.here, self.target = here, target
        with here.store.transaction() as db:
            db.execute("TRUNCATE users, activity CASCADE; INSERT INTO users (name, is_admin) VALUES ('ann', true)")
            self.ann = users.by_name(db, "ann")
            form = connections.ConnectionForm(name="warehouse", address=target.address, password=target.password)
            connections.add(db, here.vault, self.ann, self.ann, form)

    def submit(self, **settings):
        document = job_from(self.target.job(f"{Path.cwd()}/in/", name="Sales", **settings))
        with self.here.store.transaction() as db:
            self.job = jobs.submit(self.here, db, self.ann, jobs.Draft(document=document))

    def schedule(self, **form):
        with self.here.store.transaction() as db:
            return schedules.save(db, self.ann, self.job, schedules.ScheduleForm(watch_seconds=60, **form))

    def start(self, **settings):
        self.submit(**settings)
        self.schedule()
        form = notices.NoticeForm(events=["failure", "rejects"], webhook="http://127.0.0.1:9/")
        with self.here.store.transaction() as db:
            notices.add(db, self.here.vault, self.ann, self.job, form)

    def sql(self, query, *given):
        with self.here.store.transaction() as db:
            cursor = db.execute(query, given or None)
            return [tuple(row.values()) for row in cursor] if cursor.description else None

    def look(self, times=2):
        for _ in range(times):
            (is_failing,) = self.sql("UPDATE schedules SET next_at = now() RETURNING error IS NOT NULL")[0]
            watching.poll_due(self.here, "local", is_failing)

    def work(self):
        """The events of the notices that the queued runs and the looks before them have given."""
        for (run,) in self.sql("SELECT id FROM runs WHERE status = 'queued'"):
            supervise(self.here, run, Identity("local", 1), threading.Event())
        self.messages = [message for _, message in sorted(self.sql("DELETE FROM deliveries RETURNING id, message"))]
        return [message["event"] for message in self.messages]

    def turn(self):
        self.look()
        return self.work()

    def let_a_day_pass(self):
        ((state,),) = self.sql("SELECT watched FROM schedules")
        for retry in state["retries"].values():
            retry["due"] = retry["due"] and retry["due"] - 86_400
        self.sql("UPDATE schedules SET watched = %s", json.dumps(state))

    @property
    def results(self):
        return [status for (status,) in self.sql("SELECT status FROM runs ORDER BY created_at")]

    @property
    def summary(self):
        with self.here.store.transaction() as db:
            return job_list.summary(db, self.ann, self.job["key"])


@pytest.fixture
def watch(installation, target, monkeypatch):
    # A process for each look would be most of the test's time.
    monkeypatch.setattr(watching, "answer_of", lambda grant, work, request: stamps(request, RunContext()))
    target.make("id int")
    Path("in").mkdir()
    return Watch(installation, target)


@pytest.mark.parametrize("settings", [{"reload": "always"}, {"receipts": False}], ids=str)
def test_a_bad_file_is_told_once_and_makes_no_other_load_twice(watch, db, settings):
    watch.start(**settings)
    write("in/a.csv", "id\n1\n"), write("in/bad.csv", "id\nx\n"), write("in/c.csv.part", "id\n3\n")
    assert watch.turn() == ["failure"]
    Path("in/c.csv.part").rename("in/c.csv")
    assert (watch.turn(), watch.turn(), watch.results) == ([], [], ["failed", "succeeded"])
    assert "bad.csv" in watch.summary.watch_problem
    watch.let_a_day_pass()
    assert (watch.turn(), watch.results[2:]) == ([], ["failed"])
    write("in/bad.csv", "id\n22\n")
    assert (watch.turn(), watch.messages[0]["subject"]) == (["recovered"], "Sales has recovered")
    assert (db.rows(), watch.summary.watch_problem) == ([(1,), (3,), (22,)], None)


def test_rejects_are_told_beside_a_bad_file_and_its_removal_clears_it(watch):
    watch.start(error_limit=1)
    write("in/a.csv", "id\n1\nx\n"), write("in/bad.csv", "id\ny\nz\n")
    assert watch.turn() == ["failure", "rejects"]
    assert "bad.csv, line" not in watch.messages[1]["body"]
    Path("in/bad.csv").unlink()
    assert watch.turn() == ["recovered"]
    assert "bad.csv is no longer in the source" in watch.messages[0]["body"]


def test_the_good_member_of_an_archive_loads_once(watch, db):
    watch.start(reload="always")
    with zipfile.ZipFile("in/both.zip", "w") as archive:
        archive.writestr("a.csv", "id\n1\n"), archive.writestr("b.csv", "id\nx\n")
    assert watch.turn() == ["failure"]
    watch.let_a_day_pass()
    assert (watch.turn(), watch.results, db.rows()) == ([], ["failed"] * 2, [(1,)])


def test_a_damaged_archive_holds_up_no_other_file(watch, db):
    watch.start()
    write("in/a.zip", b"PK\x03\x04 and no more")
    assert watch.turn() == ["failure"]
    write("in/b.csv", "id\n1\n")
    # Both are then due in one run.
    watch.look(1)
    watch.let_a_day_pass()
    assert (watch.turn(), db.rows(), "a.zip" in watch.summary.watch_problem) == ([], [(1,)], True)


def test_a_file_that_a_person_has_loaded_is_left_alone(watch, db):
    watch.start(reload="always")
    write("in/a.csv", "id\n1\nx\n")
    watch.turn()
    with watch.here.store.transaction() as store:
        runs.start(store, watch.ann, watch.job, runs.Start(error_limit=1))
    assert watch.work() == ["recovered", "rejects"]
    watch.let_a_day_pass()
    assert (watch.turn(), len(watch.results), db.count()) == ([], 2, 1)


def test_a_cause_that_fails_every_file_is_told_once(watch, db):
    watch.start()
    db("ALTER TABLE t RENAME TO away")
    write("in/a.csv", "id\n1\n")
    assert watch.turn() == ["failure"]
    write("in/b.csv", "id\n2\n")
    assert watch.turn() == []
    db("ALTER TABLE away RENAME TO t")
    write("in/c.csv", "id\n3\n")
    assert (watch.turn(), db.count()) == (["recovered"], 3)


def test_a_source_out_of_reach_gives_one_failed_run_a_notice_and_a_mark(watch, db):
    watch.start(reload="always")
    write("in/a.csv", "id\n1\n")
    watch.turn()
    Path("in").rename("unmounted")
    watch.look(1)
    assert watch.work() == []
    assert (watch.turn(), watch.results) == (["failure"], ["succeeded", "failed"])
    assert "The watch cannot read its source. There is no folder" in watch.summary.latest_run.error
    assert (watch.turn(), "no folder" in watch.summary.watch_problem) == ([], True)
    Path("unmounted").rename("in")
    assert (watch.turn(), watch.summary.latest_run.status, db.count()) == (["recovered"], "succeeded", 1)
    with watch.here.store.transaction() as store:
        assert [group.kind for group in attention.groups(store, watch.ann) if group.kind != "worker"] == []


def test_files_that_return_to_an_empty_mount_point_do_not_load_again(watch, db):
    watch.start(reload="always")
    write("in/a.csv", "id\n1\n")
    watch.turn()
    Path("in").rename("unmounted"), Path("in").mkdir()
    watch.turn()
    Path("unmounted").rename("in")
    write("in/b.csv", "id\n2\n")
    assert (watch.turn(), db.rows()) == ([], [(1,), (2,)])


def test_a_remount_that_changes_the_inode_numbers_loads_nothing_again(watch, db):
    watch.start(reload="always")
    write("in/a.csv", "id\n1\n")
    watch.turn()
    with watch.here.store.transaction() as store:
        (row,) = store.execute("SELECT job_key, watched FROM schedules WHERE watched IS NOT NULL").fetchall()
        state = WatchState.from_json(row["watched"])
        state.seen = state.loaded = {path: f"9{stamp}" for path, stamp in state.loaded.items()}
        state.save(store, row["job_key"])
    write("in/b.csv", "id\n2\n")
    assert (watch.turn(), db.rows()) == ([], [(1,), (2,)])


def test_a_new_mode_is_no_change_but_new_content_under_the_old_date_is(watch, db):
    watch.start(reload="always")
    path = Path(write("in/a.csv", "id\n1\n"))
    watch.turn()
    path.chmod(0o600)
    assert (watch.turn(), watch.turn(), db.rows(), len(watch.results)) == ([], [], [(1,)], 2)
    before = path.stat()
    path.write_text("id\n2\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (watch.turn(), db.rows()) == ([], [(1,), (2,)])


def test_only_the_latest_missing_files_are_remembered(monkeypatch):
    monkeypatch.setattr("loadstone.service.running.watch_state._REMEMBERED_MISSING", 2)
    state = WatchState(loaded=dict.fromkeys("abcde", "1"))
    for now, left in enumerate(["bcde", "e", "e"]):
        state.seen = dict.fromkeys(left, "1")
        state.forget_missing(now, takes_all=False)
    assert sorted(state.loaded) == ["b", "c", "d", "e"]


def test_a_missing_file_is_forgotten_if_a_new_one_could_have_its_stamp():
    dated = {"/in/a": "7:10:1:1", "sftp://host/a": "10:2026-01-01 00:00:00+00:00"}
    state = WatchState(loaded=dated | {"ftp://host/a": "10:None", "s3://bucket/a": '"etag"'})
    state.forget_missing(0, takes_all=False)
    assert state.loaded == dated


def test_a_recovery_is_not_told_before_its_failure(watch, monkeypatch):
    told, refusals = [], [TransientError("It is down.")] * 2

    def send(installation, notice, message, in_child):
        if refusals:
            raise refusals.pop()
        told.append(message["event"])

    monkeypatch.setattr(deliveries, "send", send)
    watch.start()
    ((notice,),) = watch.sql("SELECT id FROM notices")
    for event in ("failure", "recovered"):
        watch.sql("INSERT INTO deliveries (notice_id, message) VALUES (%s, %s)", notice, json.dumps({"event": event}))
        assert deliveries._send_next(watch.here, [notice])
    assert told == []
    watch.sql("UPDATE deliveries SET next_at = now() WHERE message->>'event' = 'recovered'")
    deliveries._send_next(watch.here, [notice])
    assert (told, watch.sql("SELECT id FROM deliveries")) == (["failure", "recovered"], [])


def test_a_file_whose_outcome_is_unknown_is_not_tried_again(watch):
    watch.start(receipts=False)
    write("in/a.csv", "id\n1\n")
    watch.look()
    watch.sql("UPDATE runs SET attempt = 3")
    assert watch.work() == ["failure"]
    watch.let_a_day_pass()
    watch.submit(receipts=False, error_limit=1)
    assert (watch.turn(), watch.results) == ([], ["failed"])
    assert "leaves this file alone until it changes" in watch.summary.watch_problem


def test_sql_before_and_a_commit_for_each_file_are_refused_together(watch):
    watch.start()
    with pytest.raises(UsageError, match="cannot commit each file alone"):
        watch.submit(before="SELECT 1")
    watch.schedule(commits_each_file=False)
    watch.submit(before="SELECT 1")
    with pytest.raises(UsageError, match="cannot commit each file alone"):
        watch.schedule(commits_each_file=True)
    assert not watch.schedule().commits_each_file
