"""Trying a connection of any kind."""

from contextlib import ExitStack

from loadstone.runtime.context import RunContext

_LOCK_SECONDS = 5


def try_login(url: str, context: RunContext) -> str:
    """Says what was found. Each kind's library is imported as needed, since a person may be waiting."""
    match url.partition("://")[0]:
        case "smtp" | "smtps":
            from loadstone.workflow.mailing import check_login

            return check_login(url)
        case "s3":
            from loadstone.files.s3 import check_keys

            return check_keys(url)
        case "sftp" | "ftp" | "ftps":
            from loadstone.files import listing

            with ExitStack() as resources:
                listing.find("/~/loadstone-connection-test", url, resources)
            return "Logged in."
        case "http" | "https":
            from loadstone.workflow.web_calls import request

            with request("HEAD", url, {}, any_status=True) as (status, _):
                return f"The server answers, with {status}."
        case _:
            from loadstone.database.session import open_session

            with open_session(url, context, _LOCK_SECONDS) as session:
                return f"Connected to {session.value('SELECT version()').partition(' on ')[0]}."
