"""The load document. Flags, YAML and every importer produce this, and one engine runs it."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loadstone.formats.options import ReadOptions
from loadstone.runtime import sqltext
from loadstone.runtime.context import RunOptions
from loadstone.runtime.documents import Document, Model, Seconds, Texts, setting, to_yaml, validate

Mode = Literal["insert", "replace", "update", "merge"]


def _error_limit(value: Any) -> str:
    text = str(value).replace(" ", "")
    if not re.fullmatch(r"\d+|\d+(\.\d+)?%", text) or (text.endswith("%") and Fraction(text[:-1]) > 100):
        raise ValueError("must be a number of rows, such as 10, or a percentage, such as 0.5%")
    return text


def _script(text: str) -> str:
    if command := sqltext.transaction_command(text):
        raise ValueError(f"runs inside the load's transaction, so it cannot hold {command}. Take that out")
    return text


def _one_expression(text: str) -> str:
    if not sqltext.is_one_expression(text):
        raise ValueError("must be one SQL expression. Check its brackets, and leave out semicolons")
    return text


def _one_or_several(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Expression = Annotated[str, AfterValidator(_one_expression)]
ErrorLimit = Annotated[str, BeforeValidator(_error_limit)]
Script = Annotated[str, AfterValidator(_script)]


class Source(ReadOptions):
    short_key = "path"

    path: Texts = setting("A file, a folder or a wildcard.", [], "file")
    connection: str | None = setting("For files in S3 or on an SFTP or FTP server.", None, "files connection")
    command: str | None = setting("A shell command whose output is read.", None, "code", rare=True)
    command_folder: str | None = setting("Where the command runs.", None, rare=True)
    fail_on_stderr: bool = setting("Fail if the command writes to standard error.", False, rare=True)
    file_column: str | None = setting("The name of an added column that holds the file's path.", None, rare=True)
    metadata_column: str | None = setting("The same, as JSON.", None, rare=True)
    allow_nothing: bool = setting("Go on if there is no file, or only empty ones.", False, rare=True)

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if not self.command and not (self.path and all(self.path)):
            raise ValueError("needs a path")
        return self


class Target(Model):
    short_key = "table"

    table: str = setting("TABLE or SCHEMA.TABLE.", pick="table")
    mode: Mode = setting("Add the rows, swap the table's for them, change those that match, or do both.", "insert")
    match: Texts = setting("For update and merge, the columns that must agree. Default: the primary key.", [], "column")
    create: bool = setting("Make the table if it is missing.", False)
    order_by: Texts = setting("Of rows with one key, the greatest by these columns wins.", [], "column", rare=True)
    update_columns: Texts = setting("The columns that an update changes. Default: all.", [], "column", rare=True)
    update_when: Expression | None = setting("Update a row only if this SQL is true.", None, "code", rare=True)
    delete_when: Expression | None = setting(
        "In a merge, delete the rows for which this is true.", None, "code", rare=True
    )
    where: Expression | None = setting("Load only the rows for which this SQL is true.", None, "code", rare=True)
    mapping: dict[str, Expression | None] = setting("For a column of the table, the SQL that fills it.", {}, rare=True)
    pair_by_name: bool = setting("Also fill the columns that are not mapped, by their names.", True, rare=True)
    ignore: Texts = setting("Input columns to leave out.", [], "column", rare=True)
    skip_serial_columns: bool = setting("A file with no header has no field for a serial column.", False, rare=True)
    compare_with_stored: bool = setting("Keep a stored row that is newer, by the order columns.", True, rare=True)
    bare_names: Literal["either", "stored"] = setting(
        "Which row a bare name in a condition means.", "either", rare=True
    )
    add_columns: bool = setting("Add the columns that the table lacks.", False, rare=True)
    distributed_by: Texts = setting("A new Greenplum table's distribution key.", [], "column", rare=True)
    allow_empty: bool = setting("Let replace leave the table empty.", False, rare=True)

    @property
    def is_keyed(self) -> bool:
        return self.mode in ("update", "merge")

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        keyed_only = {
            "match columns": self.match and not self.create,
            "order columns": self.order_by,
            "update columns": self.update_columns,
            "an update condition": self.update_when,
        }
        for what, is_given in keyed_only.items():
            if is_given and not self.is_keyed:
                raise ValueError(f"{self.mode} mode has no use for {what}. Choose the mode merge or update")
        if self.delete_when and self.mode != "merge":
            raise ValueError("a delete condition needs the mode merge")
        if self.create and self.mode == "update":
            raise ValueError("a new table has no rows to update. Choose the mode merge")
        return self


Targets = Annotated[list[Target], BeforeValidator(_one_or_several)]


class Load(Document):
    sql_keys = frozenset({"before", "after", "where", "mapping", "update_when", "delete_when"})
    shell_keys = frozenset({"command"})

    kind: Literal["load"] = "load"
    parameters: dict[str, str] = Field(default={})
    source: Source
    database: str | None = None
    target: Annotated[Targets, Field(min_length=1)]
    error_limit: ErrorLimit = "0"
    reload: Literal["ask", "always", "changed", "never"] = "ask"
    commit: Literal["run", "file"] = "run"
    before: Script | None = None
    after: Script | None = None
    work_schema: str | None = None
    receipts: bool = True
    time_zone: str | None = None
    lock_timeout: Seconds = 300
    retries: Annotated[int, Field(ge=0)] = 0
    retry_wait: Seconds = 30

    @model_validator(mode="after")
    def _check_commit(self) -> Self:
        if self.commit == "file" and (self.before or any(target.mode == "replace" for target in self.target)):
            raise ValueError("with a commit for each file, replace mode or SQL before would undo the earlier files")
        return self

    def adjusted(self, options: RunOptions) -> "Load":
        data = self.model_dump(mode="json", exclude_unset=True)
        data |= {key: value for key in ("reload", "error_limit") if (value := getattr(options, key)) is not None}
        if options.encoding:
            data["source"].setdefault("encoding", options.encoding)
        if options.create:
            data["target"] = [target | {"create": True} for target in data["target"]]
        return validate(Load, data, lambda path: f"--{str(path[-1] if path else 'create').replace('_', '-')}")

    def as_yaml(self) -> str:
        """As short as one would write it by hand."""
        data = self.as_data()
        source = data["source"]
        if len(source.get("path", ())) == 1:
            source["path"] = source["path"][0]
        targets = [target["table"] if len(target) == 1 else target for target in data["target"]]
        data["source"] = source["path"] if source.keys() == {"path"} else source
        data["target"] = targets[0] if len(targets) == 1 else targets
        if self.error_limit.isdigit() and "error_limit" in data:
            data["error_limit"] = int(self.error_limit)
        return to_yaml(_as_written(data))


def _as_written(value: Any, key: str = "") -> Any:
    """A document's parameters have been filled, so what still looks like one is text."""
    if isinstance(value, dict):
        return {name: _as_written(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return re.sub(r"\$(?=\{[\w.]+\})", "$$", value) if isinstance(value, str) and key not in Load.shell_keys else value
