"""Running a workflow's steps: from Start, depth first, along the hops that each step's outcome opens."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

from loadstone.graph.document import reached
from loadstone.graph.results import Result, each_once
from loadstone.graph.scope import Scope
from loadstone.graph.step_type import Palette
from loadstone.runtime.errors import Fix, LoadstoneError, StoppedError, UnknownOutcomeError
from loadstone.runtime.events import StepStatus
from loadstone.workflow.attempt import StepAttempt
from loadstone.workflow.checkpoint import Checkpoint, Json, PendingStep
from loadstone.workflow.document import is_followed
from loadstone.workflow.step import EngineHooks, Outcome, WorkflowStep, call_id, is_before_load

_TICK_SECONDS = 0.05
_MAX_BRANCHES = 200
_MAX_ERRORS = 100


@dataclass(eq=False)
class _Branch:
    """Steps that run one after another, the last first. It waits while branches that it launched are running."""

    steps: list[PendingStep]
    parent: "_Branch | None" = None
    attempt: StepAttempt | None = None


@dataclass
class _JoinState:
    """The branches' steps that have arrived at a Join."""

    branch: _Branch
    steps: list[PendingStep] = field(default_factory=list)
    is_broken: bool = False


class Walker:
    """Decides which step runs next, in one workflow. Each step that takes time runs on a thread of its own."""

    def __init__(
        self,
        scope: Scope,
        palette: Palette[WorkflowStep],
        engine: EngineHooks,
        checkpoint: Checkpoint,
        save: Callable[[Json, bool], None],
    ) -> None:
        """`save` gets each checkpoint, and whether that must be durable before the next step runs."""
        self._scope, self._job, self._palette, self._save = scope, scope.job, palette, save
        self._engine = engine
        self._lock, self._stop = scope.journal.lock, scope.context.stop
        self._branches = [_Branch(checkpoint.waiting[::-1])]
        self._errors, self._failed = checkpoint.errors, checkpoint.failed
        self._join_states = {name: _JoinState(self._branches[0], is_broken=True) for name in checkpoint.broken_joins}
        self._ended: queue.SimpleQueue[_Branch] = queue.SimpleQueue()
        self._fixes: dict[Fix, None] = {}
        self._is_aborted = self._is_outcome_unknown = False
        self._result = Result()
        self._joins = {name for name, step in self._job.by_name.items() if step.type == "join"}
        self._following = {name: [hop.to for hop in hops] for name, hops in self._job.hops_from.items()}
        self._can_reach = cache(lambda step, join: join in reached([step], self._following | {join: []}))
        self._is_before_load = cache(partial(is_before_load, scope))
        scope.variables.update(checkpoint.variables)
        if gone := [pending.step for pending in checkpoint.waiting if pending.step not in self._job.by_name]:
            raise LoadstoneError(f"The run stopped at {gone[0]}, which the job no longer has. Start it afresh.")

    def walk(self) -> Result:
        """The result of the last step. Raises if any step has failed the run."""
        while self._is_running or (not self._is_ending and (self._branches or self._join_states)):
            try:
                self._advance()
            except KeyboardInterrupt:
                self._stop.set()
        # A stop that came during the last step, and did not end it, has come too late.
        if not self._errors and not any(branch.steps for branch in self._branches) and not self._join_states:
            return self._result
        with suppress(StoppedError):
            self._save(self._checkpoint().as_json(), False)
        # It outranks a stop, and keeps the step that called this workflow from trying it again.
        if self._is_outcome_unknown and self._errors:
            raise UnknownOutcomeError("\n".join(self._errors), *self._fixes)
        raise StoppedError() if self._stop.is_set() else LoadstoneError("\n".join(self._errors), *self._fixes)

    @property
    def _is_running(self) -> bool:
        return any(branch.attempt for branch in self._branches)

    @property
    def _is_ending(self) -> bool:
        return self._is_aborted or self._stop.is_set()

    def _advance(self) -> None:
        if self._is_ending:
            for attempt in filter(None, (branch.attempt for branch in self._branches)):
                attempt.stop.set()
        else:
            with self._lock:
                has_moved = self._drop_finished_branches() | self._open_join()
                waiting = {branch.parent for branch in self._branches}
            for branch in [
                branch for branch in self._branches if branch.steps and not branch.attempt and branch not in waiting
            ]:
                has_moved = True
                self._start_next(branch)
            if has_moved and self._ended.empty():
                return
        with suppress(queue.Empty):
            self._continue_from(self._ended.get(timeout=_TICK_SECONDS))

    def _drop_finished_branches(self) -> bool:
        done = [branch for branch in self._branches if not branch.steps and not branch.attempt]
        for branch in done:
            self._branches.remove(branch)
            for other in self._branches:
                other.parent = branch.parent if other.parent is branch else other.parent
        return bool(done)

    def _start_next(self, branch: _Branch) -> None:
        with self._lock:
            pending = branch.steps.pop()
            if pending.step in self._joins:
                self._join_states.setdefault(pending.step, _JoinState(branch)).steps.append(pending)
                return
            branch.attempt = attempt = StepAttempt(self._scope, self._engine, pending, self._save_now)

        def execute(action: WorkflowStep) -> None:
            try:
                attempt.execute(action)
            finally:
                self._ended.put(branch)

        try:
            action = self._palette.settings_of(self._job.by_name[pending.step], self._scope.variables)
            if action.is_instant:
                execute(action)
            else:
                threading.Thread(target=execute, args=(action,), daemon=True).start()
        except LoadstoneError as error:
            attempt.error = error
            self._ended.put(branch)

    def _open_join(self) -> bool:
        """One that nothing more can reach. Of Joins in a loop that wait only for each other, the first."""
        if not self._join_states:
            return False
        live = {
            pending.step
            for branch in self._branches
            for pending in [*branch.steps, *([branch.attempt.pending] if branch.attempt else [])]
        }
        free = [name for name in self._join_states if not any(self._can_reach(step, name) for step in live)]
        first = [
            name
            for name in free
            if not any(self._can_reach(other, name) for other in self._join_states if other != name)
        ]
        if not (name := next(iter(first or ([] if live else free)), None)):
            return False
        join_state = self._join_states.pop(name)
        parent: _Branch | None = join_state.branch
        while parent and parent not in self._branches:
            parent = parent.parent
        branch = _Branch(
            [], parent, StepAttempt(self._scope, self._engine, self._joined(name, join_state), self._save_now)
        )
        assert branch.attempt
        if join_state.is_broken:
            branch.attempt.outcome = Outcome(refusal="a step before it has failed.")
            self._failed += [pending for pending in join_state.steps if not pending.follows_error][:_MAX_ERRORS]
        self._branches.append(branch)
        self._ended.put(branch)
        return True

    def _joined(self, name: str, join_state: _JoinState) -> PendingStep:
        # In an order that does not depend on which branch was faster.
        steps = sorted(join_state.steps, key=lambda pending: pending.id) or self._failed[:1]
        files = each_once([file for pending in steps for file in pending.result.files])
        rows = next((pending.result.rows for pending in steps if pending.result.rows.columns), steps[0].result.rows)
        follows_error = join_state.is_broken or any(pending.follows_error for pending in steps)
        return PendingStep(name, steps[0].id, Result(files, rows), follows_error=follows_error)

    def _continue_from(self, branch: _Branch) -> None:
        attempt = branch.attempt
        assert attempt
        attempt.close()
        with self._lock:
            branch.attempt = None
            if attempt.status == StepStatus.STOPPED:
                branch.steps.append(replace(attempt.pending, was_running=True))
                if not self._is_aborted:
                    self._stop.set()
                return
            if attempt.status == StepStatus.SUCCEEDED:
                self._scope.journal.counts.settle(call_id(attempt.pending.id, 0))
            self._is_outcome_unknown |= isinstance(attempt.error, UnknownOutcomeError)
            steps = self._steps_after(attempt)
            if self._flag(attempt, "parallel") and len(steps) > 1:
                self._branches += [_Branch([pending], branch) for pending in steps]
            else:
                branch.steps += reversed(steps)
            if len(self._branches) > _MAX_BRANCHES:
                self._errors.append(
                    f"More than {_MAX_BRANCHES} branches are running at once. See whether a loop forks."
                )
                self._is_aborted = True
            if attempt.action and attempt.action.has_effects:
                with suppress(StoppedError):
                    self._save_now()

    def _steps_after(self, attempt: StepAttempt) -> list[PendingStep]:
        pending, has_succeeded = attempt.pending, attempt.status == StepStatus.SUCCEEDED
        step = self._job.by_name[pending.step]
        self._result = (
            attempt.action.result_after(pending.result, attempt.outcome) if attempt.action else pending.result
        )
        hops = (
            []
            if step.type == "abort"
            else [hop for hop in self._job.hops_from[pending.step] if is_followed(hop, has_succeeded)]
        )
        steps = [pending.next(hop.to, f"{index} {has_succeeded}", self._result) for index, hop in enumerate(hops)]
        if has_succeeded:
            self._note_fetched_files(pending, self._result)
            return steps
        reason = str(attempt.error or attempt.outcome.refusal)
        if not pending.follows_error:
            self._scope.variables.update(ERROR=reason, FAILED_STEP=pending.step)
        if step.type == "join":
            self._break_joins_after(pending.step)
        elif (attempt.error or not hops) and not self._flag(attempt, "allowed_to_fail"):
            message = attempt.error.message if attempt.error else reason
            self._fail(pending.refused or pending if step.type == "abort" else pending, pending, message)
            self._fixes |= dict.fromkeys(attempt.error.fixes if attempt.error else ())
            steps = [replace(each, follows_error=True) for each in steps]
        elif not attempt.error:
            steps = [replace(each, refused=replace(pending, refused=None)) for each in steps]
        self._is_aborted |= step.type == "abort"
        return steps

    def _note_fetched_files(self, pending: PendingStep, result: Result) -> None:
        """A file's source may be gone by now, so a new run must learn of the file until a step has loaded it."""
        before = pending.result.files
        if result.files is before or pending.follows_error or not self._is_before_load(pending.step):
            return
        unloaded, paths, known = self._scope.journal.unloaded, {file.path for file in result.files}, set(before)
        unloaded.remove(file for file in before if file.path not in paths)
        unloaded.add(file for file in result.files if file.fetched_by and file not in known)

    def _fail(self, resumes_at: PendingStep, pending: PendingStep, reason: str) -> None:
        if len(self._errors) < _MAX_ERRORS:
            self._errors.append(f"{pending.step}: {reason}")
            self._failed += [] if pending.follows_error else [resumes_at]
        self._break_joins_after(pending.step)

    def _break_joins_after(self, step: str) -> None:
        nearest = reached(self._following[step], self._following | {join: [] for join in self._joins})
        for join in nearest & self._joins:
            # In a loop, a Join that has just failed must not fail again for the same error.
            if step not in self._joins or not self._can_reach(join, step):
                self._join_states.setdefault(join, _JoinState(_Branch([]))).is_broken = True

    def _flag(self, attempt: StepAttempt, key: str) -> bool:
        """As written, if the step's settings could not be read."""
        written = self._job.by_name[attempt.pending.step].settings.get(key) in (True, "true")
        return bool(getattr(attempt.action, key, written))

    def _save_now(self) -> None:
        with self._lock:
            self._save(self._checkpoint().as_json(), True)

    def _checkpoint(self) -> Checkpoint:
        running = [replace(branch.attempt.pending, was_running=True) for branch in self._branches if branch.attempt]
        upcoming = [pending for branch in reversed(self._branches) for pending in reversed(branch.steps)]
        at_joins = [pending for join_state in self._join_states.values() for pending in join_state.steps]
        broken = [name for name, join_state in self._join_states.items() if join_state.is_broken]
        return Checkpoint(self._scope.variables.own, running + upcoming + at_joins, self._errors, self._failed, broken)
