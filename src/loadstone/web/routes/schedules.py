"""When and where a job runs, and who is told."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from loadstone.service.api_models import RequestModel
from loadstone.service.definitions import cron, jobs, notice_texts, notices, schedules
from loadstone.service.definitions.notices import Notice, NoticeChange, NoticeForm
from loadstone.service.definitions.schedules import Schedule, ScheduleForm
from loadstone.service.rights.authorization import Action
from loadstone.service.running import workers
from loadstone.service.scheduling import deliveries
from loadstone.web.dependencies import CurrentInstallation, CurrentUser

router = APIRouter()


class Placement(RequestModel):
    # A worker's name, `local` for the server's own, or `any`. With none, it goes by whether the job needs a disk.
    runs_on: Annotated[str, Field(pattern=workers.NAME_PATTERN)] | None
    # The choice that the change began from, or "" if there was none. If the job has another by now, nothing is saved.
    based_on: str | None = None


@router.post("/previews/schedule")
def preview_schedule(body: ScheduleForm, user: CurrentUser) -> Schedule:
    return schedules.described(body, datetime.now(UTC))


@router.get("/time-zones")
def list_time_zones(user: CurrentUser) -> list[str]:
    return cron.time_zones()


@router.get("/jobs/{job}/schedule")
def get_schedule(job: str, installation: CurrentInstallation, user: CurrentUser) -> Schedule | None:
    with installation.store.transaction() as db:
        return schedules.of_job(db, jobs.find(db, user, job)["key"])


@router.put("/jobs/{job}/schedule")
def set_schedule(job: str, body: ScheduleForm, installation: CurrentInstallation, user: CurrentUser) -> Schedule:
    with installation.store.transaction() as db:
        return schedules.save(db, user, jobs.find(db, user, job), body)


@router.delete("/jobs/{job}/schedule")
def remove_schedule(
    job: str, installation: CurrentInstallation, user: CurrentUser, based_on: str | None = None
) -> None:
    """With `based_on`, only if the schedule still has that revision."""
    with installation.store.transaction() as db:
        schedules.remove(db, user, jobs.find(db, user, job), based_on)


@router.put("/jobs/{job}/placement")
def place_job(job: str, body: Placement, installation: CurrentInstallation, user: CurrentUser) -> None:
    with installation.store.transaction() as db:
        jobs.place(db, user, jobs.find(db, user, job, lock=True), body.runs_on, body.based_on)


@router.get("/jobs/{job}/notices")
def list_notices(job: str, installation: CurrentInstallation, user: CurrentUser) -> list[Notice]:
    with installation.store.transaction() as db:
        return notices.of_job(db, installation.vault, jobs.find(db, user, job)["key"])


@router.post("/jobs/{job}/notices")
def add_notice(job: str, body: NoticeForm, installation: CurrentInstallation, user: CurrentUser) -> Notice:
    with installation.store.transaction() as db:
        return notices.add_once(db, installation.vault, user, jobs.find(db, user, job), body)


@router.put("/jobs/{job}/notices/{id}")
def change_notice(
    job: str, id: int, body: NoticeChange, installation: CurrentInstallation, user: CurrentUser
) -> Notice:
    with installation.store.transaction() as db:
        return notices.change(db, installation.vault, user, jobs.find(db, user, job), id, body, body.based_on)


@router.post("/jobs/{job}/notices/{id}/test")
def try_notice(job: str, id: int, installation: CurrentInstallation, user: CurrentUser) -> None:
    with installation.store.transaction() as db:
        found = jobs.find(db, user, job, Action.OPERATE)
        notice, message = notices.find(db, found["key"], id), notice_texts.of_trial(db, found)
    deliveries.send(installation, notice | {"owner_id": found["owner_id"]}, message)


@router.delete("/jobs/{job}/notices/{id}")
def remove_notice(
    job: str, id: int, installation: CurrentInstallation, user: CurrentUser, based_on: str | None = None
) -> None:
    """With `based_on`, only if the notice still has that revision."""
    with installation.store.transaction() as db:
        notices.remove(db, user, jobs.find(db, user, job), id, based_on)
