"""The load document. Flags, YAML and every importer produce this, and one engine runs it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from loadstone.formats.options import ReadOptions
from loadstone.runtime.addresses import without_secrets
from loadstone.runtime.context import Reload, RunOptions, SameContent
from loadstone.runtime.documents import Document, Seconds, Texts, setting, to_yaml, validate
from loadstone.runtime.serving_keys import WithServing
from loadstone.tables.target import ErrorLimit, Script, Target


def _one_or_several(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Source(ReadOptions):
    short_key = "path"

    path: Texts = setting("A file, a folder or a wildcard.", [], "file")
    connection: str | None = setting(
        "For files in a bucket, or on an SFTP, FTP or web server.", None, "files connection"
    )
    database: str | None = setting("A database of any kind to read instead of files.", None, "database", rare=True)
    table: str | None = setting("The table to read there: TABLE or SCHEMA.TABLE.", None, rare=True)
    query: str | None = setting("In place of a table, a query in that database's own SQL.", None, "code", rare=True)
    incremental: str | None = setting(
        "A column that only grows, such as an ID or a time. Each run reads the rows that are new by it.",
        None,
        rare=True,
    )
    recheck_rows: Annotated[int, Field(ge=0)] | None = setting(
        "Look for late rows only among this many of the newest loaded rows. Default: among all.", None, rare=True
    )
    decrypt_key: str | None = setting(
        "For PGP-encrypted files: a PGP key's connection, or a key file.", None, "key connection", rare=True
    )
    command: str | None = setting("A shell command whose output is read.", None, "code", rare=True)
    command_folder: str | None = setting("The folder in which the command runs.", None, rare=True)
    fail_on_stderr: bool = setting("Fail if the command writes to standard error.", False, rare=True)
    file_column: str | None = setting("The name of an added column that holds the file's path.", None, rare=True)
    metadata_column: str | None = setting(
        "The name of an added column that holds the file's path as JSON.", None, rare=True
    )
    allow_nothing: bool = setting("Succeed if there is no file, or only empty ones.", False, rare=True)
    allow_missing: Texts = setting(
        "Columns that a file may lack although earlier files from its folder had them.", [], "column", rare=True
    )

    @property
    def summary(self) -> str:
        if self.database:
            return f"{self.table or 'a query'} in {without_secrets(self.database)}"
        return ", ".join(self.path) or "a command"

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if not self.database and not self.command and not (self.path and all(self.path)):
            raise ValueError("needs a database" if self.table or self.query else "needs a path")
        return self

    @model_validator(mode="after")
    def _check_database(self) -> Self:
        if not self.database and (self.table or self.query or self.incremental):
            raise ValueError("a table, a query and an incremental column are for a source that is a database")
        if self.recheck_rows is not None and not self.incremental:
            raise ValueError("rows are rechecked only in an incremental load, so name its column")
        if self.database and bool(self.table) == bool(self.query):
            raise ValueError("give either a table or a query to read from the database")
        if self.database and (self.path or self.command or self.connection or self.decrypt_key or self.format):
            raise ValueError("a database has no path, command, format or key, and is named in place of a connection")
        return self


Targets = Annotated[list[Target], BeforeValidator(_one_or_several)]


class _LoadKeys(Document):
    sql_keys = frozenset(
        {"before", "after", "where", "mapping", "update_when", "delete_when", "replace_where", "check", "assert"}
    )
    portable_sql_keys = frozenset({"query"})
    shell_keys = frozenset({"command"})

    kind: Literal["load"] = setting("The kind of job.", "load")
    parameters: dict[str, str | None] = setting(
        "Each parameter's default. One with no default must be given to each run.", {}
    )
    source: Source = setting("What to read.")
    database: str | None = setting("A connection, CONNECTION/DATABASE, or a URL. Default: libpq's settings.", None)
    target: Annotated[Targets, Field(min_length=1)] = setting("The table. With a list, each table gets all the rows.")
    error_limit: ErrorLimit = setting("Bad rows to allow: a number, or a percentage of each file.", "0")
    reload: Reload = setting("When to load a file that has a receipt.", "ask")
    same_content: SameContent = setting("What to do with a copy, under another name, of a loaded file.", "ask")
    commit: Literal["run", "file"] = setting("Commit once for the run, or after each file.", "run")
    before: Script | None = setting("SQL to run first, in the load's transaction.", None)
    after: Script | None = setting("SQL to run last, in the load's transaction.", None)
    work_schema: str | None = setting("Where receipts and rejects are kept. Default: the table's schema.", None)
    receipts: bool = setting("Keep receipts and rejects. Without them, every file loads every time.", True)
    time_zone: str | None = setting("The zone of times that have no offset. Default: the server's.", None)
    lock_timeout: Seconds = setting("How long to wait for a lock.", 300)
    retries: Annotated[int, Field(ge=0)] = setting("How often to retry after a network fault or a lock.", 0)
    retry_wait: Seconds = setting("How long to wait before each retry.", 30)


class Load(WithServing, _LoadKeys):
    @model_validator(mode="after")
    def _check_commit(self) -> Self:
        if self.commit == "file" and (self.before or any(target.is_snapshot for target in self.target)):
            raise ValueError(
                "with a commit for each file, a replace, a snapshot or SQL before would undo the earlier files"
            )
        return self

    @model_validator(mode="after")
    def _check_file_order(self) -> Self:
        if len({target.file_order for target in self.target} - {"ask"}) > 1:
            raise ValueError("all the tables get the files in one order. Give them the same one")
        return self

    @model_validator(mode="after")
    def _check_incremental(self) -> Self:
        if self.source.incremental and any(target.is_snapshot for target in self.target):
            raise ValueError("an incremental load reads only new rows, so a replace or a snapshot would lose the rest")
        if self.source.incremental and not self.receipts:
            raise ValueError("an incremental load keeps its mark in the receipts, and so needs them")
        return self

    def for_target(self, target: Target) -> "Load":
        """With the source as that table reads it. Settings that name the records' columns do not apply to a list's."""
        if not target.unnest:
            return self
        formats = {
            key: {name: each for name, each in getattr(self.source, key).items() if name == "*"}
            for key in ("date_format", "decimal")
        }
        changes = {"unnest": target.unnest, "columns": {}, "rename": {}, **formats}
        return self.model_copy(update={"source": self.source.model_copy(update=changes)})

    def adjusted(self, options: RunOptions) -> "Load":
        """With the options of one run in place of its own settings."""
        data = self.model_dump(mode="json", exclude_unset=True)
        data |= {
            key: value
            for key in ("reload", "same_content", "error_limit")
            if (value := getattr(options, key)) is not None
        }
        if options.encoding:
            data["source"].setdefault("encoding", options.encoding)
        if options.create:
            data["target"] = [target | {"create": True} for target in data["target"]]
        return validate(Load, data, lambda path: f"The option {path[-1] if path else 'create'}")

    def as_yaml(self) -> str:
        """As short as one would write it by hand."""
        data = self.as_data()
        source = data["source"]
        if len(source.get("path", ())) == 1:
            source["path"] = source["path"][0]
        if len(source.get("sheet", ())) == 1:
            source["sheet"] = source["sheet"][0]
        targets = [target["table"] if len(target) == 1 else target for target in data["target"]]
        data["source"] = source["path"] if source.keys() == {"path"} else source
        data["target"] = targets[0] if len(targets) == 1 else targets
        if self.error_limit.isdigit() and "error_limit" in data:
            data["error_limit"] = int(self.error_limit)
        return to_yaml(data)


_KEPT_SOURCE_KEYS = {*ReadOptions.model_fields, "file_column", "metadata_column"}


def job_for_receipt(job: Load, target: Target) -> dict[str, Any]:
    """What a replay needs. No address, connection or command is among it, and so no secret."""
    # Through the job's serializer, which is built already. Those of its parts would take as long as a small load.
    own = job.for_target(target).model_copy(update={"target": [target]})
    wanted: dict[str, Any] = {"source": _KEPT_SOURCE_KEYS, "target": True}
    data = own.model_dump(mode="json", include=wanted, exclude_defaults=True)
    return {"source": data["source"], "target": data["target"][0], "time_zone": job.time_zone}
