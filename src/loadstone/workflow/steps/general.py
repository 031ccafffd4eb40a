"""Steps that steer a workflow."""

from collections.abc import Iterable
from typing import Any

from loadstone.formats.properties import read_properties
from loadstone.graph.variables import Reach
from loadstone.runtime.documents import Seconds, setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.parameters import resolved
from loadstone.workflow.single_files import small_text
from loadstone.workflow.step import StepRun, WorkflowStep


class _Marker(WorkflowStep):
    folder, is_instant = "General", True

    def run(self, run: StepRun) -> None:
        pass


class Start(_Marker):
    """Where a run begins. A workflow has one."""

    type, title, icon = "start", "Start", "play"


class Join(_Marker):
    """Waits for every branch that can still arrive, and goes on once, with all their result files. If a step before
    it has failed the run, it takes its failure hops."""

    type, title, icon = "join", "Join", "join"


class Success(_Marker):
    """Ends a branch. An earlier error still fails the run, unless that step is allowed to fail."""

    type, title, icon = "success", "Success", "check"


class Dummy(_Marker):
    """Does nothing. Use it to gather hops, or to end a branch."""

    type, title, icon = "dummy", "Dummy", "circle"


class SetVariables(WorkflowStep):
    """Gives variables their values, for the steps that follow."""

    type, title, folder, icon = "set_variables", "Set variables", "General", "variable"
    is_instant = True

    variables: dict[str, str | None] = setting("Each name, with its value.", {})
    increase: dict[str, int] = setting("Counters, each with what to add to it. One with no value is 0.", {}, rare=True)
    file: str | None = setting("A file of NAME=VALUE lines, which is read first.", None, "file", rare=True)
    reach: Reach = setting(
        "Whether the workflow that called this one, or all above it, get them too.", "workflow", rare=True
    )

    @classmethod
    def variables_set(cls, settings: dict[str, Any]) -> Iterable[str] | None:
        lists = [settings.get("variables"), settings.get("increase")]
        return None if settings.get("file") else [name for each in lists if isinstance(each, dict) for name in each]

    def run(self, run: StepRun) -> None:
        variables = run.variables
        values = resolved(read_properties(small_text(run, self.file)), variables) if self.file else {}
        for name, value in (values | self.variables).items():
            variables.set(name, value or "", self.reach)
        for name, amount in self.increase.items():
            try:
                variables.set(name, str(int(variables.get(name) or 0) + amount), self.reach)
            except ValueError:
                raise LoadstoneError(f"{name} does not hold a whole number, so it cannot be increased.") from None


class Delay(WorkflowStep):
    """Waits for a time."""

    type, title, folder, icon = "delay", "Delay", "Conditions", "clock"

    wait: Seconds = setting("Such as 30s, 5m or 2h.")

    def run(self, run: StepRun) -> None:
        run.context.pause(self.wait)
