"""The keys of a job file that are for the service: when the job runs, where, and who is told."""

import re
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from loadstone.graph.mailing import check_address
from loadstone.jobs.document import Job
from loadstone.runtime.documents import Model, Seconds, Several, Texts, setting
from loadstone.service.definitions.cron import Cron, TimeZone
from loadstone.service.definitions.notices import MAX_NOTICES, Event, NoticeForm
from loadstone.service.definitions.schedules import ScheduleForm, commits_each_file
from loadstone.service.running.workers import NAME_PATTERN

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def _webhook(text: str) -> str:
    if not _VARIABLE.fullmatch(text):
        raise ValueError("its address is a secret. Name the variable that holds it, such as ${SLACK_WEBHOOK}")
    return text


def _interval(seconds: float) -> float:
    if not (seconds.is_integer() and 1 <= seconds <= 86_400):
        raise ValueError("must be a whole number of seconds, from 1s to 1d")
    return seconds


def _in_order(events: list[Event]) -> list[Event]:
    return [event for event in get_args(Event) if event in events]


def _one_or_several(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value or []


class FileSchedule(Model):
    """When the service starts the job."""

    short_key = "cron"

    cron: Cron | None = setting("Minute, hour, day, month and weekday, such as 0 9 * * sun.", None)
    time_zone: TimeZone = setting("The zone of the cron line and of the run date, such as Europe/Berlin.", "UTC")
    watch: Annotated[Seconds, AfterValidator(_interval)] | None = setting(
        "Start a load when a new file has not changed for this long, such as 30s.", None
    )
    commit_each_file: bool | None = setting("For a watch. Default: yes, unless the job has SQL before.", None)
    after: Annotated[Texts, AfterValidator(lambda names: sorted(set(names)))] = setting(
        "Start when all of these jobs have succeeded.", []
    )
    paused: bool = setting("Keep the schedule, but start nothing.", False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.cron, self.watch, self.after))) != 1:
            raise ValueError("needs exactly one of cron, watch and after")
        if self.commit_each_file is not None and not self.watch:
            raise ValueError("commit_each_file is for a watch")
        return self

    def as_form(self) -> ScheduleForm:
        return ScheduleForm(
            cron=self.cron,
            time_zone=self.time_zone,
            watch_seconds=int(self.watch) if self.watch else None,
            commits_each_file=self.commit_each_file,
            after=self.after,
            is_paused=self.paused,
        )

    def resolved(self, job: Job) -> Self:
        """With the default of `commit_each_file`, which depends on the job, written out."""
        is_left_open = self.watch and self.commit_each_file is None
        return self.model_copy(update={"commit_each_file": commits_each_file(job)}) if is_left_open else self


class FileNotice(Model):
    """Who is notified about the job, and when."""

    on: Annotated[Several[Event], AfterValidator(_in_order), Field(min_length=1)] = setting(
        "Any of failure, success, rejects and late.", ["failure"]
    )
    mail: Several[Annotated[str, Field(max_length=300), AfterValidator(check_address)]] = setting(
        "Who gets a mail.", [], max_length=50
    )
    connection: Annotated[str, AfterValidator(str.lower)] | None = setting("The mail server's connection.", None)
    webhook: Annotated[str, AfterValidator(_webhook)] | None = setting(
        "The variable that holds the address to POST to, such as ${SLACK_WEBHOOK}.", None
    )
    expected_by: Cron | None = setting("For late: a cron line. By each of its times, a file must have loaded.", None)
    time_zone: TimeZone = setting("The zone of that line.", "UTC")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.webhook) == bool(self.mail) or bool(self.mail) != bool(self.connection):
            raise ValueError("needs mail and connection, or else webhook")
        if ("late" in self.on) != bool(self.expected_by):
            raise ValueError("`on: late` and expected_by go together")
        return self

    @property
    def variable(self) -> str | None:
        return self.webhook[2:-1] if self.webhook else None

    def as_form(self, address: str | None) -> NoticeForm:
        return NoticeForm(
            events=self.on,
            connection=self.connection,
            recipients=self.mail,
            webhook=SecretStr(address) if address else None,
            expected_by=self.expected_by,
            time_zone=self.time_zone,
        )


class ServiceSettings(Model):
    schedule: FileSchedule | None = setting("When the service starts the job.", None)
    notices: Annotated[list[FileNotice], BeforeValidator(_one_or_several)] = setting(
        "Who is notified about the job, and when.", [], max_length=MAX_NOTICES
    )
    runs_on: Annotated[str, Field(pattern=NAME_PATTERN)] | None = setting(
        "The worker that must run it: a name, local or any.", None
    )
