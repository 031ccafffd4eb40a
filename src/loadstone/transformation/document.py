"""The transformation document."""

from typing import Literal

from loadstone.graph.document import Graph
from loadstone.runtime.context import Reload, SameContent
from loadstone.runtime.documents import setting
from loadstone.runtime.serving_keys import WithServing
from loadstone.tables.target import ErrorLimit


class _TransformationKeys(Graph):
    kind: Literal["transformation"] = setting("The kind of job.")
    error_limit: ErrorLimit = setting("Bad rows to allow in all steps, besides those that follow an error hop.", "0")
    append_by: Literal["name", "position"] = setting("How the columns of several hops into one step line up.", "name")
    # A parameter may have a type, and one name may have several.
    functions: dict[str, str] = setting("Functions for expressions: each as `name(a, b)`, with its SQL.", {})
    time_zone: str | None = setting("The zone of times that have no offset. Default: the server's.", None)
    work_schema: str | None = setting("Where receipts and rejects are kept. Default: the table's schema.", None)
    receipts: bool = setting("Keep receipts and rejects. Without them, every file loads every time.", True)
    reload: Reload = setting("When to read a file again whose rows it has inserted into a table.", "ask")
    same_content: SameContent = setting("What to do with a copy, under another name, of a loaded file.", "ask")


class Transformation(WithServing, _TransformationKeys):
    @property
    def may_add_to_files(self) -> bool:
        """Whether a run could leave rows in a file that the next run would not replace."""
        return any(step.settings.get("if_exists", "replace") not in ("replace", "fail") for step in self.steps)
