"""How a column of the main rows is compared with one of the other side, in a lookup or a join."""

import re
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field

from loadstone.runtime.documents import Model, setting
from loadstone.runtime.errors import Fix, LoadstoneError, UsageError
from loadstone.runtime.wording import counted
from loadstone.transformation import sql_types
from loadstone.transformation.context import StepContext
from loadstone.transformation.functions import MAX_DECIMALS
from loadstone.transformation.rows import ROW, Rows
from loadstone.transformation.stored_types import stored_type
from loadstone.transformation.workspace import Workspace

if TYPE_CHECKING:
    from loadstone.transformation.collated_keys import CollatedKeys

NULLS_MATCH = "NULL equals NULL."
_PADDED = re.compile(r"(character|bpchar)(\(\d+\))?")
_FLOAT_DIGITS = 15
_WHOLE_NUMERIC = re.compile(r"numeric\((\d|1[0-8]),0\)")


def _fits_float(type: str) -> bool:
    """Whether a float holds every number of this PostgreSQL type."""
    found = sql_types.in_duckdb(type) or ""
    return found == "DOUBLE" or 0 < sql_types.size_of(found)[0] <= _FLOAT_DIGITS


class Key(Model):
    short_key = "column"

    column: str = setting("A column of the main rows.", pick="column")
    other: str | None = setting("The other side's column. Default: the one of that name.", None, "side column")
    test: Literal["=", "<>", "<", "<=", ">", ">=", "like"] = setting(
        "How the other side's column must compare with it.", "=", rare=True
    )
    ignore_case: bool = setting("For text.", False, rare=True)
    convert: Literal["column", "other"] | None = setting(
        "If only one of the two is text: the one to convert to the other's type.", None, rare=True
    )
    ignore_padding: bool = setting(
        "If the other side's column is a char(n) in a database: spaces at the end do not count.", True, rare=True
    )
    decimals: Annotated[int, Field(ge=0, le=MAX_DECIMALS)] | None = setting(
        "Round a float to this many decimal places, unless the other side's numbers may have over 15 digits.",
        None,
        rare=True,
    )
    to_integer: Literal["round", "cut", "by_type"] | None = setting(
        "If the other side's column is an integer: round a fraction, with a tie going up, or cut it off. "
        "`by_type` cuts one from a database's numeric that may have over 15 digits, rounds one from its other types, "
        "and fails on any other for which the two differ.",
        None,
        rare=True,
    )

    def operands(self, main: Rows, side: Rows) -> tuple[str, str]:
        """SQL for the main row's key and the other side's, in types that can be compared."""
        names = self.column, self.other or self.column
        values = [main.sql(names[0], "a"), side.sql(names[1], "b")]
        types = main.type(names[0]), side.type(names[1])
        if types.count("VARCHAR") == 1:
            # With no choice stated, `check` has found that the text column has no values.
            index = types.index("VARCHAR") if not self.convert else int(self.convert == "other")
            if types[index] != "VARCHAR":
                values[index] = (main, side)[index].text(names[index], "ab"[index])
            else:
                target = "DECIMAL(38,18)" if types[1 - index].startswith("DECIMAL") else types[1 - index]
                values[index] = f"TRY({sql_types.converted(values[index], 'VARCHAR', target)})"
        stored = side.stored_types.get(side.name(names[1])) or ""
        if self.ignore_padding and self.test != "like" and types[0] == "VARCHAR" and _PADDED.fullmatch(stored):
            values = [f"rtrim({each}, ' ')" for each in values]
        if self._becomes_integer(main, side):
            values[0] = f"floor({values[0]} + 0.5)" if self.to_integer == "round" else f"trunc({values[0]})"
        elif (
            self.decimals is not None
            and types[0] == "DOUBLE"
            and _fits_float(stored or sql_types.in_postgres(types[1]))
        ):
            values[0] = f"round_float({values[0]}, {self.decimals})"
        if self.ignore_case and types == ("VARCHAR", "VARCHAR"):
            return f"lower({values[0]})", f"lower({values[1]})"
        return values[0], values[1]

    def _becomes_integer(self, main: Rows, side: Rows) -> bool:
        other = side.name(self.other or self.column)
        is_integer = sql_types.is_whole(side.type(other)) or _WHOLE_NUMERIC.fullmatch(
            side.stored_types.get(other) or ""
        )
        return bool(self.to_integer and is_integer) and sql_types.kind_of(main.type(self.column)) == "number"

    def settled(self, workspace: Workspace, main: Rows, side: Rows) -> Self:
        """With round or cut in place of by_type."""
        if self.to_integer != "by_type" or not self._becomes_integer(main, side):
            return self
        name, value, choice = main.name(self.column), main.sql(self.column), "cut"
        differing = f"FROM {main.view} WHERE floor({value} + 0.5) <> trunc({value}) ORDER BY 1 LIMIT 1"
        for number, text in workspace.run(f"SELECT {ROW}, {main.text(name)} {differing}"):
            if not (type := stored_type(workspace, main.view, name)):
                file, line = main.place(number)
                raise LoadstoneError(
                    f"{file}, line {line}, column {name}: {text} is to be compared with an integer, and its type does "
                    "not say whether to round it or to cut it. In a Pentaho or Hop file, give it a type in Select "
                    "values: a Number is rounded, and a BigNumber is cut.",
                    Fix("to_integer", "round this key", "round"),
                    Fix("to_integer", "cut it", "cut"),
                )
            choice = "round" if _fits_float(type) else "cut"
        return self.model_copy(update={"to_integer": choice})

    def report_fractions(self, ctx: StepContext, main: Rows, side: Rows) -> None:
        if not self._becomes_integer(main, side):
            return
        value = main.sql(self.column)
        if count := ctx.workspace.value(f"SELECT count(*) FROM {main.view} WHERE {value} <> trunc({value})"):
            verb = "rounded" if self.to_integer == "round" else "cut"
            ctx.log(f"{self.column} has {counted(count, 'fraction')}, {verb} to be compared with an integer.")

    def sql(self, main: Rows, side: Rows, nulls_match: bool, collated: "CollatedKeys | None" = None) -> str:
        one, two = self.operands(main, side)
        is_text = main.type(self.column) == "VARCHAR" or self.convert == "column"
        if collated and is_text and not self.ignore_case:
            if self.test != "=":
                return collated.test(two, self.test, one)
            all_values = f"SELECT {one} FROM {main.view} a UNION ALL SELECT {two} FROM {side.view} b"
            one, two = collated.keys(one, two, all_values)
        if not nulls_match or self.test != "=":
            return f"{two} {self.test} {one}"
        # Text that is no value of the other type matches nothing, not even NULL.
        nulls = f"({main.sql(self.column, 'a')} IS NULL) = ({side.sql(self.other or self.column, 'b')} IS NULL)"
        return f"{two} IS NOT DISTINCT FROM {one}" + f" AND {nulls}" * bool(self.convert)

    def check(self, workspace: Workspace, main: Rows, side: Rows) -> None:
        """Refuse text beside another type, since 02134 equals 2134 as a number and not as text."""
        if self.decimals is not None:
            workspace.require("round_float")
        sides = [(main, self.column), (side, self.other or self.column)]
        types = [rows.type(name) for rows, name in sides]
        if self.convert or types.count("VARCHAR") != 1 or sql_types.UNKNOWN in types:
            return
        text_index = types.index("VARCHAR")
        rows, name = sides[text_index]
        if not workspace.value(f"SELECT count({rows.sql(name)}) FROM {rows.view}"):
            return
        own, other = (f"{name} is {sql_types.in_postgres(rows.type(name))}" for rows, name in sides)
        choices, type = ("column", "other"), sql_types.in_postgres(types[1 - text_index])
        raise UsageError(
            f"The key {own}, and the other side's {other}. Text such as 02134 equals 2134 as a number, but not as "
            "text. Give both columns one type where they are read, or say in the key which one to convert.",
            Fix("convert", f"compare them as {type}", choices[text_index]),
            Fix("convert", "compare them as text", choices[1 - text_index]),
        )
