"""`loadstone schedule` and `loadstone notify`, for a job on a running server."""

import json
import os
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from loadstone.cli import options
from loadstone.cli.options import flag, stated, text
from loadstone.cli.remote import DEFAULT_SERVER, Job, Project, Server, client_for
from loadstone.cli.terminal import show, table
from loadstone.runtime.errors import UsageError

TimeZone = Annotated[str | None, text("NAME", "Such as Europe/Berlin. Default: UTC.")]
_FORM = ("cron", "time_zone", "watch_seconds", "after", "commits_each_file", "is_paused")


def schedule(
    job: Job,
    cron: Annotated[str | None, text("LINE", "Minute, hour, day, month and weekday, such as '0 9 * * sun'.")] = None,
    time_zone: TimeZone = None,
    watch: Annotated[int | None, text("SECONDS", "Start a load when a new file has not changed for this long.")] = None,
    after: Annotated[list[str] | None, text("JOB", "Start when these jobs have succeeded, for their run date.")] = None,
    each_file: Annotated[
        bool | None, flag("Whether a watch commits each file alone.", "--commit-each-file/--commit-together")
    ] = None,
    pause: Annotated[
        bool | None, flag("Pause or resume the schedule. Runs missed in a pause are not made up.", "--pause/--resume")
    ] = None,
    remove: Annotated[bool, flag("Remove the schedule.", "--remove")] = False,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """Show or change when a job runs."""
    client, path = client_for(server, project), ("jobs", job, "schedule")
    found = client.send("DELETE", *path) if remove else client.get(*path)
    changes = stated({"time_zone": time_zone, "is_paused": pause, "commits_each_file": each_file})
    changes |= {"cron": cron, "watch_seconds": watch, "after": after or []} if cron or watch or after else {}
    if changes and not remove:
        kept = {key: found[key] for key in _FORM if found and (found["watch_seconds"] or key != "commits_each_file")}
        found = client.send("PUT", *path, **kept | changes, based_on=found["revision"] if found else "")
    show(json.dumps(found) if as_json else _in_words(found) if found else f"{job} has no schedule.")


def notify(
    job: Job,
    on: Annotated[
        str | None, text("EVENT,...", "Any of failure, success and rejects. Default: failure.", "--on")
    ] = None,
    mail: Annotated[list[str] | None, text("ADDRESS", "Who gets a mail.")] = None,
    connection: Annotated[str | None, text("NAME", "The mail server.")] = None,
    webhook: Annotated[bool, flag("POST to the address in LOADSTONE_WEBHOOK.", "--webhook")] = False,
    expected_by: Annotated[
        str | None, text("LINE", "Also notify if no file has been loaded by each of these cron times.")
    ] = None,
    time_zone: TimeZone = None,
    remove: Annotated[int | None, text("N", "Remove the notice with this number.")] = None,
    project: Project = None,
    server: Server = DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List, add or remove a job's notices."""
    client, path = client_for(server, project), ("jobs", job, "notices")
    if webhook and not os.environ.get("LOADSTONE_WEBHOOK"):
        raise UsageError("Put the webhook's address in LOADSTONE_WEBHOOK, which keeps it out of the process list.")
    if remove is not None:
        client.send("DELETE", *path, str(remove))
    elif on or mail or connection or webhook or expected_by:
        form = {
            "connection": connection,
            "recipients": mail,
            "webhook": os.environ["LOADSTONE_WEBHOOK"] if webhook else None,
        }
        events = options.names(on or "failure") + ["late"] * bool(expected_by)
        client.post(*path, events=events, **stated(form | {"expected_by": expected_by, "time_zone": time_zone}))
    found = client.get(*path)
    rows = [
        (each["id"], ", ".join(each["events"]), each["webhook"] or ", ".join(each["recipients"]), each["error"])
        for each in found
    ]
    listing = table(["number", "on", "to", "last error"], rows) if rows else f"{job} has no notices."
    show(json.dumps({"notices": found}) if as_json else listing)


def _in_words(found: Any) -> str:
    zone = ZoneInfo(found["time_zone"])
    head = (
        found["in_words"]
        + f" ({found['time_zone']})" * bool(found["cron"])
        + "."
        + " It is paused." * found["is_paused"]
    )
    times = [f"  {datetime.fromisoformat(each).astimezone(zone):%a %d %b %Y, %H:%M}" for each in found["next_times"]]
    return "\n".join(filter(None, [head, *times, found["error"]]))
