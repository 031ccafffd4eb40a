"""Gets files into PostgreSQL and Greenplum, on time, and accounts for every row.

`load` and `run` are the Python interface. The names in `__all__` are public, and every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loadstone.api import load, run
from loadstone.runtime.errors import Fix, LoadstoneError, StoppedError, TransientError, UnknownOutcomeError, UsageError

if TYPE_CHECKING:
    from loadstone.api.report import Report
    from loadstone.formats.batch import Reject
    from loadstone.tables.checks.results import CheckError
    from loadstone.tables.counts import Counts
    from loadstone.tables.reject_log import LimitError

# Imported on first use, since Airflow and the like import a pipeline's modules far more often than they run it.
_LAZY = {
    "CheckError": "tables.checks.results",
    "Counts": "tables.counts",
    "LimitError": "tables.reject_log",
    "Reject": "formats.batch",
    "Report": "api.report",
}

__all__ = [
    "CheckError",
    "Counts",
    "Fix",
    "LimitError",
    "LoadstoneError",
    "Reject",
    "Report",
    "StoppedError",
    "TransientError",
    "UnknownOutcomeError",
    "UsageError",
    "load",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'loadstone' has no attribute {name!r}")
    return getattr(import_module(f"loadstone.{_LAZY[name]}"), name)
