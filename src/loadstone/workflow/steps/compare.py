"""The Compare a value step."""

import datetime
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import model_validator

from loadstone.runtime.documents import Texts, setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.wording import shortened
from loadstone.workflow.step import Outcome, StepRun, WorkflowStep

Comparison = Literal["=", "!=", "<", "<=", ">", ">="]
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_OF_TEXT: dict[str, Callable[[str, str], object]] = {
    "contains": operator.contains,
    "starts with": str.startswith,
    "ends with": str.endswith,
    "matches": lambda value, pattern: re.fullmatch(pattern, value),
}


class Compare(WorkflowStep):
    """Answers yes if a variable, or a column of the first result row, passes a test."""

    type, title, folder, icon = "compare", "Compare a value", "Conditions", "equal"
    is_instant = True

    variable: str | None = setting("A variable's name. One with no value is empty.", None)
    column: str | None = setting("In place of a variable, a column of the first result row.", None, rare=True)
    value: str | None = setting("In place of a variable, any text with variables in it.", None, rare=True)
    test: Literal[
        Comparison, "between", "in", "contains", "starts with", "ends with", "matches", "has a value", "is true"
    ] = setting("`matches` takes a regular expression for the whole value. True is y, yes, true or 1.", "=")
    to: Texts = setting("What it is compared with. `between` takes two values, and `in` any number.", [])
    negate: bool = setting("Answer yes if the test fails.", False)
    read_as: Literal["auto", "text", "number", "date"] = setting(
        "`auto` orders by number if all the values are numbers, and tests equality as text.", "auto", rare=True
    )
    date_format: str | None = setting("Such as %d/%m/%Y. Default: ISO 8601.", None, rare=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(each is not None for each in (self.variable, self.column, self.value)) != 1:
            raise ValueError("give one of a variable, a column and a value")
        if self.test != "in" and (len(self.to) != 2 if self.test == "between" else len(self.to) > 1):
            raise ValueError("`between` needs two values to compare with, and the other tests one")
        return self

    def run(self, run: StepRun) -> Outcome:
        text = self._subject(run)
        try:
            holds = self._holds(text)
        except (ValueError, ArithmeticError, re.error):
            raise LoadstoneError(
                f"'{shortened(text, 60)}' cannot be compared with {', '.join(self.to)} as {self.read_as}. Check both."
            ) from None
        what = self.variable or self.column or "the value"
        return Outcome(
            None
            if holds != self.negate
            else f"{what} fails the test {'not ' * self.negate}{self.test} {', '.join(self.to)}".strip() + "."
        )

    def _subject(self, run: StepRun) -> str:
        if self.column is None:
            return self.value if self.value is not None else run.variables.get(self.variable or "", "")
        try:
            return run.result.rows.value(0, self.column) or ""
        except (ValueError, IndexError):
            raise LoadstoneError(
                f"There is no result row with a column {self.column}. Check the step before."
            ) from None

    def _holds(self, text: str) -> bool:
        others = self.to or [""]
        if self.test in ("has a value", "is true"):
            return bool(text) if self.test == "has a value" else text.lower() in ("y", "yes", "true", "1")
        if self.test in _OF_TEXT:
            return bool(_OF_TEXT[self.test](text, others[0]))
        value, *bounds = self._read([text, *others])
        if self.test == "between":
            return bool(bounds[0] <= value <= bounds[1])
        return value in bounds if self.test == "in" else COMPARISONS[self.test](value, bounds[0])

    def _read(self, texts: list[str]) -> list[Any]:
        are_numbers = all(re.fullmatch(r"\s*[-+]?\d+(\.\d+)?\s*", text) for text in texts)
        if self.read_as == "number" or (self.read_as == "auto" and are_numbers and self.test not in ("=", "!=", "in")):
            return [Decimal(text) for text in texts]
        if self.read_as == "date":
            moment, form = datetime.datetime, self.date_format
            return [(moment.strptime(text, form) if form else moment.fromisoformat(text)).timestamp() for text in texts]
        return texts
