"""Running one step once: its variables, its time limit and its retries."""

import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from loadstone.graph.journal import LOGGED_TIMES
from loadstone.graph.scope import Scope
from loadstone.runtime.commits import CommitTracker
from loadstone.runtime.errors import LoadstoneError, StoppedError, UnknownOutcomeError, UsageError
from loadstone.runtime.events import Committing, Event, Level, Notice, Phase, StepStatus
from loadstone.workflow.checkpoint import PendingStep
from loadstone.workflow.step import EngineHooks, Outcome, StepRun, WorkflowStep, cut_off_error

_TICK_SECONDS = 0.05
# A step that is asked to stop has this long, after any commit, and is then abandoned. It checks its stop before any
# further change.
_GRACE_SECONDS = 3


class _AbandonedError(LoadstoneError):
    pass


class StepAttempt:
    """One execution of a step, with its retries. Setting `stop` ends it."""

    def __init__(
        self, scope: Scope, engine: EngineHooks, pending: PendingStep, save_checkpoint: Callable[[], None]
    ) -> None:
        self.pending, self._scope, self._engine, self._save_now = pending, scope, engine, save_checkpoint
        self.action: WorkflowStep | None = None
        self.outcome = Outcome()
        self.error: LoadstoneError | None = None
        self.stop = threading.Event()
        self._is_takeover = pending.was_running
        self._state = scope.journal.begin(scope.full_name(pending.step))
        self._start = time.monotonic()

    @property
    def status(self) -> StepStatus:
        if self.error:
            return StepStatus.STOPPED if isinstance(self.error, StoppedError) else StepStatus.FAILED
        return StepStatus.NO if self.outcome.refusal else StepStatus.SUCCEEDED

    def execute(self, action: WorkflowStep) -> None:
        """Leaves what happened in `outcome` or `error`."""
        self.action = action
        try:
            if self._is_takeover and not action.is_repeatable:
                raise cut_off_error()
            if not (self._is_takeover and action.finds_own_outcome):
                self._scope.context.check_may_work()
            if not action.is_instant:
                self._log("Started.")
            if action.has_effects:
                self._save_now()
            self.outcome = self._with_retries(action)
        except LoadstoneError as error:
            self.error = error

    def close(self) -> None:
        seconds, status = time.monotonic() - self._start, self.status
        reason = str(self.error) if status == StepStatus.FAILED else self.outcome.refusal
        self._scope.journal.end(self._state, status, seconds, reason)
        if status == StepStatus.FAILED:
            self._log(str(reason), "error")
        elif status == StepStatus.NO:
            self._log(f"No: {reason}", "warning")
        elif self.action and not self.action.is_instant:
            self._log(f"{status.capitalize()} in {seconds:.1f} s.")
        if self._state.times == LOGGED_TIMES:
            self._log("Its later executions are counted, but not logged.", "detail")

    def _log(self, text: str, level: Level = "info") -> None:
        if self._state.times <= LOGGED_TIMES:
            self._scope.log(self.pending.step, text, level)

    def _with_retries(self, action: WorkflowStep) -> Outcome:
        for _ in range(action.retries):
            try:
                return self._try(action)
            except (StoppedError, UsageError, UnknownOutcomeError, _AbandonedError):
                raise
            except LoadstoneError as error:
                self._log(f"{error} Trying again in {action.retry_wait:g} s.", "warning")
                self._is_takeover = False
                if self.stop.wait(action.retry_wait):
                    raise StoppedError from None
        return self._try(action)

    def _try(self, action: WorkflowStep) -> Outcome:
        if self.stop.is_set():
            raise StoppedError
        pending, outer = self.pending, self._scope.context
        context = replace(outer, stop=threading.Event(), commits=CommitTracker(outer.commits), emit=self._on_event)

        def save(progress: Any, is_durable: bool) -> None:
            with self._scope.journal.lock:
                pending.progress = progress
                if is_durable:
                    self._save_now()

        run = StepRun(
            self._scope,
            self._engine,
            pending.step,
            context,
            pending.result,
            pending.id,
            pending.progress,
            self._is_takeover,
            save,
        )
        ended: list[Outcome | LoadstoneError] = []
        if action.is_instant:
            _perform(action, run, ended)
        else:
            # A daemon, because it may be stuck on a server that has gone silent.
            self._wait_for(
                threading.Thread(target=_perform, args=(action, run, ended), daemon=True), action, run, ended
            )
        if isinstance(ended[0], LoadstoneError):
            raise ended[0]
        return ended[0]

    def _wait_for(
        self, work: threading.Thread, action: WorkflowStep, run: StepRun, ended: list[Outcome | LoadstoneError]
    ) -> None:
        deadline = time.monotonic() + (action.time_limit or float("inf"))
        work.start()
        while work.is_alive() and not self.stop.is_set() and time.monotonic() < deadline:
            work.join(_TICK_SECONDS)
        if not work.is_alive():
            return
        run.context.stop.set()
        run.context.commits.wait(lambda: not work.is_alive(), _GRACE_SECONDS)
        if ended and isinstance(ended[0], Outcome | UnknownOutcomeError):
            return
        if self.stop.is_set():
            raise StoppedError
        kind = _AbandonedError if work.is_alive() else LoadstoneError
        raise kind(f"It was ended at its time limit of {action.time_limit:g} s. See what held it up, or allow more.")

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Notice | Phase) and not isinstance(event, Committing):
            self._scope.log(self.pending.step, event.text, "warning" if isinstance(event, Notice) else "detail")
        else:
            self._scope.context.emit(event)


def _perform(action: WorkflowStep, run: StepRun, ended: list[Outcome | LoadstoneError]) -> None:
    try:
        with run.resources:
            outcome = action.run(run) or Outcome()
        ended.append(outcome)
    except LoadstoneError as error:
        ended.append(error)
    except Exception as error:
        # Even then the failure hop must be followed, so that someone is told.
        run.log(traceback.format_exc(), "detail")
        ended.append(LoadstoneError(f"The step met a bug in Loadstone ({error!r}). Please report this."))
