"""An uploaded job file to a document, with its secrets moved into connections."""

import re
from pathlib import Path

from pydantic import Field, SecretStr

from loadstone.importers.jobs import Overrides, open_job
from loadstone.load.document import Load
from loadstone.runtime import yamltree
from loadstone.runtime.addresses import is_name, without_secrets
from loadstone.runtime.errors import UsageError
from loadstone.service import addresses, connections
from loadstone.service.connections import ConnectionForm
from loadstone.service.errors import TooLargeError
from loadstone.service.shapes import Given, Shown
from loadstone.service.store import Db
from loadstone.service.users import User
from loadstone.service.vault import Vault


class JobFile(Given):
    text: str
    file_name: str = "job.yaml"
    parameters: dict[str, str] = Field(default={})
    # A connection to use, as `name` or `name/database`, whichever database the file names.
    database: str | None = None


class Imported(Shown):
    document: Load
    notes: list[str]


def read(file: JobFile) -> Imported:
    """The slow part, which needs no store. Its document may still hold secrets."""
    if len(file.text.encode(errors="replace")) > yamltree.MOST_BYTES:
        raise TooLargeError("A job file may have 1 MiB. To load a data file, use the wizard.")
    overrides = Overrides(file.parameters, {}, file.database is not None, may_open_files=False)
    job, differences = open_job(file.text.removeprefix("\ufeff"), Path(file.file_name), overrides)
    # Parameters have been filled in, and a default may be a secret.
    job = job.model_copy(update={"database": file.database or job.database, "parameters": {}})
    return Imported(document=job, notes=[str(difference) for difference in differences])


def move_secrets(db: Db, vault: Vault, user: User, imported: Imported) -> Imported:
    job, notes = imported.document, list(imported.notes)
    source = job.source

    def connection_for(url: str, what: str) -> tuple[str, str]:
        address, password = addresses.parse(url)
        form = ConnectionForm(address=address, password=SecretStr(password) if password else None)
        name = connections.add(db, vault, user, user, form).name
        notes.append(f"The {what} is in your connection {name}.")
        return name, address.database

    database = job.database
    if database and not is_name(database):
        try:
            database = "/".join(filter(None, connection_for(database, "database's login")))
        except UsageError as error:
            database = None
            notes.append(f"{error} Choose a connection for the target.")
    logins = {re.sub(r"(?<!/)/(?!/).*", "", place) for place in source.path if without_secrets(place) != place}
    if len(logins) > 1:
        raise UsageError("The source's places have different logins. Make a job for each.")
    stated = source.connection if source.connection and not is_name(source.connection) else ""
    url = f"{logins.pop()}?{stated.partition('?')[2]}" if logins else stated
    changes: dict[str, object] = {"path": [without_secrets(place) for place in source.path]}
    if url:
        changes["connection"] = connection_for(url, "source's login")[0]
    return Imported(
        document=job.model_copy(update={"database": database, "source": source.model_copy(update=changes)}), notes=notes
    )
