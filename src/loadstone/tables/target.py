"""The settings that say how rows are written to a table. Loads and transformations share them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from loadstone.formats.options import ListPath
from loadstone.runtime import sqltext
from loadstone.runtime.documents import Model, Seconds, Several, Texts, setting
from loadstone.tables.checks.settings import Check, Query, RowRange
from loadstone.tables.limits import RowLimit

Mode = Literal["insert", "replace", "update", "merge", "history"]


def _script(text: str) -> str:
    if command := sqltext.transaction_command(text):
        raise ValueError(f"runs inside the load's transaction, so it cannot hold {command}. Take that out")
    return text


def _one_expression(text: str) -> str:
    if not sqltext.is_one_expression(text):
        raise ValueError("must be one SQL expression. Check its brackets, and leave out semicolons")
    return text


Expression = Annotated[str, AfterValidator(_one_expression)]
ErrorLimit = RowLimit
Script = Annotated[str, AfterValidator(_script)]


class Target(Model):
    short_key = "table"

    table: str = setting("TABLE or SCHEMA.TABLE.", pick="table")
    mode: Mode = setting(
        "Insert rows, replace the table's rows, update matches, merge (update or insert), or keep history.", "insert"
    )
    match: Texts = setting(
        "For update, merge and history, the columns that must agree. Default: the primary key.", [], "column"
    )
    create: bool = setting("Make the table if it is missing.", False)
    order_by: Texts = setting(
        "If a key repeats, take the row that sorts last by these columns.", [], "column", rare=True
    )
    first_wins: bool = setting("If a key repeats, take its first row instead of its last.", False, rare=True)
    file_order: Literal["ask", "name", "number", "listed", "date", "day_first", "month_first"] = setting(
        "Take files by name, by number, as listed, or by their names' dates. Ask is by name, but stops if in doubt.",
        "ask",
        rare=True,
    )
    repeated_hour: Literal["ask", "in_order", "later"] = setting(
        "If a key comes twice in the hour that the clocks repeat: stop, take both moments in order, or only the later.",
        "ask",
        rare=True,
    )
    update_columns: Texts = setting("The columns that an update changes. Default: all.", [], "column", rare=True)
    update_when: Expression | None = setting("Update a row only if this SQL is true.", None, "code", rare=True)
    delete_when: Expression | None = setting(
        "In a merge, delete the rows for which this is true.", None, "code", rare=True
    )
    delete_missing: bool = setting("In merge and history, remove the rows whose key the input lacks.", False, rare=True)
    max_missing: RowLimit = setting("The most rows, or the share, that may be removed as missing.", "50%", rare=True)
    replace_by: Texts = setting(
        "Replace only the rows with the input's values in these columns.", [], "column", rare=True
    )
    replace_where: Expression | None = setting(
        "Replace only the rows for which this SQL is true.", None, "code", rare=True
    )
    combine_files: bool = setting(
        "Let several files have rows of one replaced part, or one key of a snapshot.", False, rare=True
    )
    track_columns: Texts = setting(
        "The columns whose change makes a new version. Default: all.", [], "column", rare=True
    )
    valid_from: str = setting("In history, the column for the time at which a version begins.", "valid_from", rare=True)
    valid_to: str = setting("In history, the column for the time at which a version ends.", "valid_to", rare=True)
    current_flag: str | None = setting(
        "In history, the column that marks the current version, or none. Default: one such as is_current.",
        None,
        rare=True,
    )
    as_of: str | None = setting("In history, the date or time that the input is for. Default: now.", None, rare=True)
    check: Several[Expression] = setting("SQL conditions. A row for which one is false is a reject.", [], rare=True)
    expect_rows: RowRange | None = setting("How many rows the input must have, such as 1000..5000.", None, rare=True)
    assert_: Annotated[Several[Query], Field(alias="assert")] = setting(
        "Queries that must give true before the commit.", [], rare=True
    )
    expect: list[Check] = setting("More checks that must hold before the commit.", [], rare=True)
    where: Expression | None = setting("Load only the rows for which this SQL is true.", None, "code", rare=True)
    mapping: dict[str, Expression | None] = setting("For a column of the table, the SQL that fills it.", {}, rare=True)
    pair_by_name: bool = setting("Also fill the columns that are not mapped, by their names.", True, rare=True)
    ignore: Texts = setting("Input columns to leave out.", [], "column", rare=True)
    skip_serial_columns: bool = setting("A file with no header has no field for a serial column.", False, rare=True)
    compare_with_stored: bool = setting("Keep a stored row that is newer, by the order columns.", True, rare=True)
    insert_null_keys: bool = setting(
        "In a merge, insert a row that has NULL in a match column, at every load, and do not reject it.",
        False,
        rare=True,
    )
    bare_names: Literal["either", "stored"] = setting(
        "Whether a bare name in a condition is the input's or the table's.", "either", rare=True
    )
    unnest: ListPath | None = setting(
        "A list in each JSON or XML record, whose items fill this table.", None, rare=True
    )
    add_columns: bool = setting("Add the columns that the table lacks.", False, rare=True)
    distributed_by: Texts = setting("A new Greenplum table's distribution key.", [], "column", rare=True)
    lineage: bool = setting(
        "Add the columns that tie each row to its file and line, so that a load can be undone.", False
    )
    keep_undo: Seconds = setting(
        "With lineage, how long the rows that a load changes or removes are kept for an undo.", 7 * 86400, rare=True
    )
    rounding: Literal["report", "reject"] = setting(
        "Whether a value that its column's type rounds or cuts is loaded and reported, or is a reject.",
        "report",
        rare=True,
    )
    allow_empty: bool = setting("Let replace leave the table empty.", False, rare=True)

    @property
    def is_keyed(self) -> bool:
        return self.mode in ("update", "merge", "history")

    @property
    def replaces_all(self) -> bool:
        return self.mode == "replace" and not self.replace_by and not self.replace_where

    @property
    def is_snapshot(self) -> bool:
        """Whether the input as a whole decides which stored rows go, so that no file of it may be skipped."""
        return self.mode == "replace" or self.delete_missing

    @property
    def refuses_shared_keys(self) -> bool:
        """Whether two files with one key, or with rows of one replaced part, may be two versions of one file."""
        return self.is_snapshot and not self.replaces_all and not self.combine_files

    @property
    def expressions(self) -> list[str]:
        """All the SQL that can read a source column."""
        texts = [*self.mapping.values(), self.where, self.update_when, self.delete_when, *self.check]
        return [text for text in texts if text]

    @property
    def checks(self) -> list[Check]:
        """Those of the whole load, however they are stated."""
        short = [{"rows": self.expect_rows}] * bool(self.expect_rows) + [{"assert": each} for each in self.assert_]
        return [*map(Check.model_validate, short), *self.expect]

    def for_replay(self) -> "Target":
        """A few rows of an earlier input are not held to what is expected of a whole one."""
        expect = [check for check in self.expect if check.unique or check.assert_]
        return self.without_removal().model_copy(update={"expect_rows": None, "expect": expect})

    def without_removal(self) -> "Target":
        """For rows that belong to an input whose removal is done, such as its replayed rejects."""
        check = [f"({self.replace_where}\n) IS TRUE"] * bool(self.replace_where) + self.check
        mode = "insert" if self.mode == "replace" else self.mode
        nothing: dict[str, Any] = {"replace_by": [], "replace_where": None, "delete_missing": False}
        return self.model_copy(update=nothing | {"mode": mode, "check": check})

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
        is_renamed = (self.valid_from, self.valid_to) != ("valid_from", "valid_to")
        is_versioned = is_renamed or self.track_columns or self.as_of or self.current_flag
        needs = {
            "a delete condition": (self.delete_when, ["merge", "history"]),
            "deleting the missing rows": (self.delete_missing, ["merge", "history"]),
            "replacing a part of the table": (self.replace_by or self.replace_where, ["replace"]),
            "inserting rows with no key": (self.insert_null_keys, ["merge"]),
            "a setting for versions": (is_versioned, ["history"]),
        }
        for what, (is_given, modes) in needs.items():
            if is_given and self.mode not in modes:
                raise ValueError(f"{what} needs the mode {' or '.join(modes)}")
        if self.replace_by and self.replace_where:
            raise ValueError("a replace goes either by columns or by a condition. Choose one")
        if self.insert_null_keys and self.delete_missing:
            raise ValueError("a row with no key cannot be matched or found missing. Choose one of the two settings")
        if self.valid_from == self.valid_to:
            raise ValueError("a version's beginning and end need a column each")
        if self.create and self.mode == "update":
            raise ValueError("a new table has no rows to update. Choose the mode merge")
        return self
