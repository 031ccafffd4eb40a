"""Backfills, and the calendar of a job's run dates."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from loadstone.service.definitions import jobs
from loadstone.service.definitions.run_times import RunDate
from loadstone.service.running import backfills, run_calendar
from loadstone.service.running.backfills import Backfill, BackfillForm, Resumption
from loadstone.service.running.run_calendar import Calendar
from loadstone.web.dependencies import CurrentInstallation, CurrentUser
from loadstone.web.upload_names import ReportRoute

router = APIRouter(route_class=ReportRoute)
Id = Annotated[int, Path(ge=0, lt=2**63)]


@router.get("/jobs/{job}/calendar")
def get_calendar(
    job: str,
    first: Annotated[RunDate, Query()],
    last: Annotated[RunDate, Query()],
    installation: CurrentInstallation,
    user: CurrentUser,
) -> Calendar:
    with installation.store.transaction() as db:
        return run_calendar.of_job(db, jobs.find(db, user, job)["key"], first, last)


@router.get("/jobs/{job}/backfills")
def list_backfills(job: str, installation: CurrentInstallation, user: CurrentUser) -> list[Backfill]:
    with installation.store.transaction() as db:
        return backfills.of_job(db, jobs.find(db, user, job)["key"])


@router.post("/jobs/{job}/backfills")
def start_backfill(job: str, body: BackfillForm, installation: CurrentInstallation, user: CurrentUser) -> Backfill:
    """Runs the job for each scheduled time on those days, in order. Asked for again, an unfinished one goes on."""
    with installation.store.transaction() as db:
        return Backfill(
            **backfills.find(db, user, backfills.start(db, user, jobs.find(db, user, job, lock=True), body))
        )


@router.get("/backfills/{id}")
def get_backfill(id: Id, installation: CurrentInstallation, user: CurrentUser) -> Backfill:
    with installation.store.transaction() as db:
        return Backfill(**backfills.find(db, user, id))


@router.post("/backfills/{id}/stop")
def stop_backfill(id: Id, installation: CurrentInstallation, user: CurrentUser) -> Backfill:
    with installation.store.transaction() as db:
        backfills.stop(db, user, id)
        return Backfill(**backfills.find(db, user, id))


@router.post("/backfills/{id}/resume")
def resume_backfill(id: Id, body: Resumption, installation: CurrentInstallation, user: CurrentUser) -> Backfill:
    with installation.store.transaction() as db:
        backfills.resume(db, user, id, body)
        return Backfill(**backfills.find(db, user, id))
