"""The load document. Flags, YAML and every importer produce this, and one engine runs it."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loadstone.formats.options import ReadOptions
from loadstone.runtime import sqltext
from loadstone.runtime.documents import Document, Model, Seconds, Texts, to_yaml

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

    path: Texts = Field(default=[])
    connection: str | None = None
    command: str | None = None
    command_folder: str | None = None
    fail_on_stderr: bool = False
    file_column: str | None = None
    metadata_column: str | None = None
    allow_nothing: bool = False

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if not self.command and not (self.path and all(self.path)):
            raise ValueError("needs a path")
        return self


class Target(Model):
    short_key = "table"

    table: str
    mode: Mode = "insert"
    match: Texts = Field(default=[])
    order_by: Texts = Field(default=[])
    update_columns: Texts = Field(default=[])
    update_when: Expression | None = None
    delete_when: Expression | None = None
    where: Expression | None = None
    mapping: dict[str, Expression | None] = Field(default={})
    pair_by_name: bool = True
    ignore: Texts = Field(default=[])
    skip_serial_columns: bool = False
    compare_with_stored: bool = True
    bare_names: Literal["either", "stored"] = "either"
    create: bool = False
    add_columns: bool = False
    distributed_by: Texts = Field(default=[])
    allow_empty: bool = False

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


class Load(Document):
    sql_keys = frozenset({"before", "after", "where", "mapping", "update_when", "delete_when"})
    shell_keys = frozenset({"command"})

    kind: Literal["load"] = "load"
    source: Source
    database: str | None = None
    target: Annotated[list[Target], BeforeValidator(_one_or_several), Field(min_length=1)]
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
