"""The columns that a transformation only copies from file to file. As decimals, 1.1 and 1.10 would come out alike."""

from collections.abc import Callable, Mapping
from typing import Any

from loadstone.graph.document import Hop
from loadstone.runtime.names import loose
from loadstone.transformation.row_step import RowStep
from loadstone.transformation.steps.file_output import FileOutput

# These do nothing with a column that their settings do not name.
_SELECTIVE = {"file_input", "filter", "switch", "compute", "select", "sequence", "sort", "lookup", "join", "log"}


def only_copied(steps: Mapping[str, RowStep], hops_into: Mapping[str, list[Hop]]) -> Callable[[str], bool]:
    """A test of a column's name. In doubt it says no."""
    if any(len(hops_into[name]) > 1 + bool(step.side_key) or not _is_selective(step) for name, step in steps.items()):
        return lambda name: False
    named = "".join(_words(step.model_dump(exclude_unset=True, exclude={"path"})) for step in steps.values())
    return lambda name: loose(name).isalnum() and loose(name) not in named


def _is_selective(step: RowStep) -> bool:
    if isinstance(step, FileOutput):
        return step.written_format == "csv" and not step.each_column
    return step.type in _SELECTIVE


def _words(setting: Any) -> str:
    if isinstance(setting, dict):
        return "".join(map(_words, [*setting, *setting.values()]))
    return "".join(map(_words, setting)) if isinstance(setting, list) else loose(str(setting))
