"""Schedules on a controlled clock, against a store with no server and no worker."""

import threading
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from loadstone.jobs.document import job_from
from loadstone.runtime.errors import UsageError
from loadstone.service import settings
from loadstone.service.accounts import users
from loadstone.service.definitions import jobs, notices, schedules
from loadstone.service.definitions.notices import NoticeForm
from loadstone.service.definitions.schedules import ScheduleForm
from loadstone.service.installation import open_installation
from loadstone.service.scheduling import scheduler
from loadstone.service.store import value
from tests.support.graphs import workflow

BERLIN = ZoneInfo("Europe/Berlin")


def at(text, zone=UTC):
    return datetime.fromisoformat(text).replace(tzinfo=zone)


class Office:
    def __init__(self, installation):
        self.here = installation
        with installation.store.transaction() as db:
            db.execute("TRUNCATE users, activity CASCADE; INSERT INTO users (name, is_admin) VALUES ('ann', false)")
            self.ann = users.by_name(db, "ann")

    def job(self, db, name):
        return jobs.submit(
            self.here, db, self.ann, jobs.Draft(document=job_from(workflow(name=name, hops=["Start -> Start"])))
        )

    def schedule(self, now, name="a", **form):
        with self.here.store.transaction() as db:
            return schedules.save(db, self.ann, self.job(db, name), ScheduleForm(**form), now)

    def sql(self, query, *given):
        with self.here.store.transaction() as db:
            cursor = db.execute(query, given or None)
            return [tuple(row.values()) for row in cursor] if cursor.description else None

    def tick(self, now, runs_end=True):
        scheduler.tick(self.here, now)
        if runs_end:
            self.sql("UPDATE runs SET status = 'succeeded', finished_at = %s WHERE status = 'queued'", now)

    def due(self):
        return [due for (due,) in self.sql("SELECT due_at FROM runs ORDER BY due_at")]


@pytest.fixture
def office(installation):
    return Office(installation)


@pytest.mark.parametrize(("day", "due"), [("2027-03-28", "01:00"), ("2027-10-31", "00:30")])
@pytest.mark.parametrize("outage", [0, 5], ids=["always up", "down at the time"])
def test_a_time_that_the_clocks_skip_or_repeat_has_one_run(office, day, due, outage):
    midnight = at(day, BERLIN).astimezone(UTC)
    office.schedule(midnight, cron="30 2 * * *", time_zone="Europe/Berlin")
    for number in range(6 * 8):
        if not 14 <= number < 14 + outage:
            office.tick(midnight + timedelta(minutes=10 * number))
    assert office.due() == [at(f"{day} {due}")]


def test_a_schedule_that_is_enabled_at_three_first_runs_tomorrow(office):
    shown = office.schedule(at("2027-01-04 15:00"), cron="0 9 * * *")
    assert (shown.in_words, shown.next_times) == (
        "At 09:00 every day",
        [at(f"2027-01-0{day} 09:00") for day in range(5, 10)],
    )
    office.tick(at("2027-01-05 08:59:59"))
    assert office.due() == []
    office.tick(at("2027-01-05 09:00"))
    assert office.due() == [at("2027-01-05 09:00")]


def test_after_an_outage_one_run_catches_up_and_after_a_pause_none(office):
    office.schedule(at("2027-01-01"), cron="0 9 * * *")
    office.tick(at("2027-01-10 12:00")), office.tick(at("2027-01-10 12:01"))
    assert len(office.due()) == 1
    office.schedule(at("2027-01-10 13:00"), cron="0 9 * * *", is_paused=True)
    office.tick(at("2027-01-20"))
    office.schedule(at("2027-01-20 10:00"), cron="0 9 * * *")
    office.tick(at("2027-01-20 10:01"))
    assert len(office.due()) == 1


def test_runs_never_overlap_and_a_skipped_one_is_recorded(office):
    office.schedule(at("2027-01-01"), cron="@hourly")
    office.tick(at("2027-01-01 01:00"), runs_end=False), office.tick(at("2027-01-01 02:00"), runs_end=False)
    assert office.sql("SELECT status FROM runs ORDER BY due_at") == [("queued",), ("skipped",)]


def test_one_schedule_that_raises_does_not_hold_up_the_others(office):
    for name in "abc":
        office.schedule(at("2027-01-01"), name, cron="0 9 * * *")
    office.sql(
        "UPDATE schedules SET time_zone = 'Gone/Zone', "
        "next_at = next_at - interval '1 minute' WHERE job_key = (SELECT min(key) FROM jobs)"
    )
    office.tick(at("2027-01-01 09:00"))
    assert office.sql("SELECT name FROM runs JOIN jobs ON key = job_key ORDER BY 1") == [("b",), ("c",)]
    assert "Gone/Zone" in office.sql("SELECT max(error) FROM schedules")[0][0]


def test_two_schedulers_on_one_store_fire_each_due_time_once(office):
    for number in range(8):
        office.schedule(at("2027-01-01"), f"job {number}", cron="* * * * *")
    together = threading.Barrier(2)

    def keep_time():
        with open_installation(office.here.home, None) as own:
            for minute in range(1, 21):
                together.wait()
                scheduler.tick(own, at("2027-01-01") + timedelta(minutes=minute))
                together.wait()

    threads = [threading.Thread(target=keep_time) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert office.sql("SELECT count(*), count(DISTINCT (job_key, due_at)) AS times FROM runs") == [(160, 160)]
    assert office.sql("SELECT max(error) FROM schedules") == [(None,)]


def test_a_late_file_is_noticed_once_for_each_time_that_passes_without_one(office):
    with office.here.store.transaction() as db:
        form = NoticeForm(events=["late"], webhook="http://127.0.0.1:9/x", expected_by="0 10 * * sun")
        notices.add(db, office.here.vault, office.ann, office.job(db, "a"), form, at("2027-01-01"))
    office.schedule(at("2027-01-01"), cron="0 9 * * sun")
    told, late = [], []
    for sunday, has_loaded in [("03", True), ("10", False), ("17", True)]:
        office.tick(at(f"2027-01-{sunday} 09:00"))
        office.sql("UPDATE runs SET has_loaded = %s WHERE due_at = %s", has_loaded, at(f"2027-01-{sunday} 09:00"))
        office.tick(at(f"2027-01-{sunday} 10:00")), office.tick(at(f"2027-01-{sunday} 10:01"))
        told.append(len(office.sql("SELECT 1 FROM deliveries")))
        late.append(office.sql("SELECT late_since FROM notices")[0][0])
    assert (told, late) == ([0, 1, 1], [None, at("2027-01-10 10:00"), None])
    assert "expected by Sun 10 Jan 2027, 10:00 (UTC)" in office.sql("SELECT message->>'body' FROM deliveries")[0][0]


def test_old_logs_are_pruned_and_their_runs_stay(office):
    office.schedule(at("2020-01-01"), cron="0 9 * * *")
    office.tick(at("2020-01-01 09:00")), office.tick(datetime.now(UTC))
    for days, logs in [("0", 2), ("90", 1)]:
        with office.here.store.transaction() as db:
            settings.put(db, settings.DAYS_TO_KEEP_LOGS, days)
            db.commit()
            scheduler.prune(office.here)
            assert (value(db, "SELECT count(DISTINCT run_id) FROM log_lines"), len(office.due())) == (logs, 2)


@pytest.mark.parametrize(
    "form",
    [{"cron": "0 9 * *"}, {"cron": "0 0 30 2 *"}, {"cron": "0 25 * * *"}, {"cron": "@daily", "time_zone": "../x"}, {}],
)
def test_a_wrong_schedule_is_refused(form):
    with pytest.raises(ValueError, match=r"0 9 \* \* sun|Europe/Berlin|has a cron line"):
        ScheduleForm(**form)


def test_a_job_that_must_be_given_a_parameter_cannot_be_scheduled(office):
    document = job_from(workflow(name="a", parameters={"DAY": None, "SHOP": "7"}))
    with office.here.store.transaction() as db:
        job = jobs.submit(office.here, db, office.ann, jobs.Draft(document=document))
        with pytest.raises(UsageError, match=r"nobody to ask for DAY\. "):
            schedules.save(db, office.ann, job, ScheduleForm(cron="0 9 * * 0"))
        assert schedules.save(db, office.ann, job, ScheduleForm(cron="0 9 * * 0", is_paused=True)).is_paused
