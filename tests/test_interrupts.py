"""A Ctrl-C ends a run as stopped, wherever it strikes."""

import signal

import pytest

from loadstone.runtime import interrupts
from loadstone.runtime.errors import StoppedError
from loadstone.tables.report import LoadReport


def test_an_interrupt_that_a_library_wraps_in_its_own_error_is_a_stop(monkeypatch):
    monkeypatch.setattr(interrupts, "_stop_to_ask", None)
    report = LoadReport()
    with report.recording():
        try:
            interrupts._interrupt(signal.SIGINT, None)
        except KeyboardInterrupt:
            raise ValueError("as Pydantic does while it builds a validator") from None
    assert isinstance(report.error, StoppedError)
    with pytest.raises(ZeroDivisionError), report.recording():
        _ = 1 / 0
