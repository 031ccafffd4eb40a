"""What Ctrl-C and SIGTERM do to a command."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from loadstone.runtime.errors import LoadstoneError

_stop_to_ask: threading.Event | None = None
_interrupts_raised = 0


def handle_interrupts() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        # A shell starts a background job with Ctrl-C ignored, and so it should stay.
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


@contextmanager
def interrupts_ignored() -> Iterator[None]:
    """Once the commit is on its way, a stop could only make the report untrue."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def interrupts_unwrapped() -> Iterator[None]:
    """A library may turn an interrupt into an error of its own, as Pydantic does while it builds a validator."""
    before = _interrupts_raised
    try:
        yield
    except Exception as error:
        if _interrupts_raised == before or isinstance(error, LoadstoneError):
            raise
        raise KeyboardInterrupt from error


def soften_next_interrupt(stop: threading.Event) -> None:
    """After a commit, one must only ask the run to stop: breaking in could report as failed a load that is done."""
    global _stop_to_ask
    # A workflow's steps have threads of their own, and its walker takes an interrupt gently.
    if threading.current_thread() is threading.main_thread():
        _stop_to_ask = stop


def _interrupt(number: int, frame: object) -> None:
    global _interrupts_raised
    if not _stop_to_ask or _stop_to_ask.is_set():
        _interrupts_raised += 1
        raise KeyboardInterrupt
    _stop_to_ask.set()
