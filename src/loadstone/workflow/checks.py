"""Checking a workflow, and all that it calls, before its first step."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from loadstone.graph import checks
from loadstone.graph.checks import Finding
from loadstone.graph.document import Graph, Step, reached
from loadstone.graph.resources import ResourceKind
from loadstone.graph.scope import Launch
from loadstone.graph.step_type import Palette
from loadstone.graph.variables import FOLDERS
from loadstone.loading.document import Load
from loadstone.runtime import parameters, run_dates
from loadstone.runtime.context import Callee, RunContext
from loadstone.runtime.errors import UsageError
from loadstone.transformation import checks as row_checks
from loadstone.transformation import steps as row_steps
from loadstone.workflow.step import open_callee
from loadstone.workflow.steps import PALETTE


def palette_of(job: Graph) -> Palette[Any]:
    return PALETTE if job.kind == "workflow" else row_steps.PALETTE


def live_steps(job: Graph) -> list[Step]:
    """Those that a run may come to."""
    if job.kind != "workflow":
        return row_checks.live_steps(job)
    following = {
        name: [] if job.by_name[name].type == "abort" else [hop.to for hop in hops]
        for name, hops in job.hops_from.items()
    }
    found = reached(starts_of(job), following)
    return [step for step in job.steps if step.name in found]


def check_alone(job: Graph) -> Iterator[Finding]:
    """What is wrong with the job, whatever it is given."""
    yield from checks.check_settings(live_steps(job), palette_of(job))
    if job.kind != "workflow":
        yield from row_checks.check_shape(job)
        return
    starts = starts_of(job)
    if not starts:
        yield Finding("The workflow has no Start. Add one, with a hop to its first step.")
        return
    yield from (Finding("A workflow has one Start. Take this one out.", name) for name in starts[1:])
    for name in never_run(job):
        is_after_abort = name in reached(starts, _drawn(job, past_abort=True))
        cause = "Abort ends the run before it" if is_after_abort else "no hop leads to it from Start"
        yield Finding(f"It can never run: {cause}. Draw a hop to it, or disable it.", name)


def never_run(job: Graph) -> list[str]:
    """Steps behind a hop or a step that is disabled are not among them: that is done on purpose."""
    found = reached(
        [step.name for step in job.steps if step.type == "start" or not step.enabled], _drawn(job, past_abort=False)
    )
    return [name for name in job.by_name if name not in found]


def check_with_callees(job: Graph, context: RunContext, launch: Launch, resumed: Mapping[str, str]) -> list[Finding]:
    """`resumed` has the variables of a run that is being resumed."""
    tree = _CallTree(context, {*launch.given, *launch.environment, *resumed, *(FOLDERS if launch.folder else ())})
    known = ChainMap(
        dict.fromkeys(FOLDERS if launch.folder else (), launch.folder), dict(launch.given), dict(launch.environment)
    )
    defaults = parameters.resolved(
        {name: text for name, text in job.defaults.items() if name not in launch.given}, known
    )
    tree.add(Callee(job, "", launch.folder), ChainMap(dict(launch.given), defaults, dict(launch.environment)), [])
    return tree.findings()


def _commands(job: Graph, context: RunContext) -> Iterator[Finding]:
    for step in live_steps(job):
        try:
            if palette_of(job).resources_of(job, step, ResourceKind.COMMAND):
                context.require_commands()
        except UsageError as error:
            yield Finding.of(error, step.name)


def starts_of(job: Graph) -> list[str]:
    return [name for name, step in job.by_name.items() if step.type == "start"]


def _drawn(job: Graph, past_abort: bool) -> dict[str, list[str]]:
    following: dict[str, list[str]] = {step.name: [] for step in job.steps if past_abort or step.type != "abort"}
    for hop in job.hops:
        following.get(hop.start, []).append(hop.to)
    return following


@dataclass
class _CallTree:
    """A job and all that it calls, as far as that is known before it runs."""

    context: RunContext
    # Those that anything in the tree gives a value. None once a step may give any.
    variables: set[str] | None
    # Each with the workflows that lead to it, by its identity.
    members: dict[str, tuple[Graph, list[Graph]]] = field(default_factory=dict)
    problems: list[Finding] = field(default_factory=list)
    _open: list[str] = field(default_factory=list)

    def add(self, callee: Callee, values: Mapping[str, str], callers: list[Graph]) -> None:
        job: Graph = callee.job
        self.members[callee.identity] = job, callers
        self._add_variables(job.defaults)
        self._open.append(callee.identity)
        here = dict.fromkeys(FOLDERS if callee.folder else (), callee.folder)
        # A default may be made of other variables, such as the job's folder.
        defaults = parameters.resolved(job.defaults, ChainMap(here, dict(values)))
        for step in live_steps(job):
            if model := palette_of(job).types.get(step.type):
                self._add_variables(model.variables_set(step.settings))
            for called in palette_of(job).resources_of(job, step, ResourceKind.JOB):
                try:
                    self._follow(step, called.text, callee, ChainMap(here, dict(values), defaults), [*callers, job])
                except UsageError as error:
                    self.problems.append(Finding.of(error, step.name, job.name if callers else None))
        self._open.pop()

    def findings(self) -> list[Finding]:
        found = []
        for job, callers in self.members.values():
            definitions = checks.definitions_in([*callers, job])
            needs = checks.check_needs(job, live_steps(job), palette_of(job), self.context, self.variables, definitions)
            needs = chain(needs, _commands(job, self.context))
            found += [replace(each, job=job.name if callers else None) for each in [*check_alone(job), *needs]]
        return found + self.problems

    def _follow(
        self, step: Step, written: str, caller: Callee, values: Mapping[str, str], callers: list[Graph]
    ) -> None:
        reference = None
        with suppress(ValueError):
            # An empty value is one that a step is going to set.
            reference = parameters.fill(
                written, {name: values[name] for name in parameters.names_in(written) if values.get(name)}
            )
        if reference is None:
            self._add_variables(None)
            return
        callee = open_callee(
            self.context, step.type, reference, caller.folder, {}, _Anything(run_dates.variables_now())
        )
        if isinstance(callee.job, Load):
            return
        if callee.identity in self._open:
            raise UsageError(f"{reference} calls itself through this step. Use a loop of hops instead.")
        if callee.identity not in self.members:
            self.add(callee, values, callers)

    def _add_variables(self, names: Any) -> None:
        self.variables = None if names is None or self.variables is None else self.variables | set(names)


class _Anything(dict[str, str]):
    """Lets a load be opened before its parameters have their values."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        return "1"
