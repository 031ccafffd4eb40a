"""Asking for the order of files that commit one by one, while none has committed and either answer still works."""

from dataclasses import replace
from itertools import pairwise

from loadstone.files.content import Content
from loadstone.loading.run import LoadRun
from loadstone.loading.sources import listed_places
from loadstone.loading.table_load import TableLoad
from loadstone.runtime.errors import LoadstoneError, StoppedError, TransientError, UsageError
from loadstone.tables.destination import Destination
from loadstone.tables.file_names import other_orders
from loadstone.tables.report import LoadReport
from loadstone.tables.target import Target
from loadstone.tables.writer.file_order import FileOrderError


def check_file_order(run: LoadRun, contents: list[Content]) -> None:
    """If their order is in doubt, tries the files together in a dry run, which compares their keys."""
    listed = listed_places(contents)
    if any(target.file_order != "ask" for target in run.job.target) or not other_orders(listed, listed):
        return
    job = run.job.model_copy(update={"error_limit": "100%"})
    trial = replace(run, job=job, report=LoadReport(True, run.report.run), rejects_file=None)
    for target in (each for each in job.target if each.is_keyed):
        paths = {content.path for content in contents}
        try:
            with run.sessions.errors_explained(), trial.unit_of_work() as unit:
                destination = trial.destination(unit, target)
                unit.lock_tables()
                load = TableLoad(trial, unit, _for_trial(target, destination), destination, contents)
                load.decide()
                # So far, the report has only the files that are skipped.
                paths -= {file.path for file in load.report(is_complete=False).files}
                if load.has_work and other_orders(paths, listed):
                    load.write()
        except (FileOrderError, StoppedError, TransientError, UsageError):
            raise
        except LoadstoneError as error:
            orders = other_orders(paths, listed)
            for second, first in (pair for each in orders.values() for pair in pairwise(each) if pair[0] > pair[1]):
                finding = f"The files may share keys, and could not be compared: {error.message}"
                raise FileOrderError(finding, first, second, orders) from None


def _for_trial(target: Target, destination: Destination) -> Target:
    """Between two commits, the order columns decide only if the table keeps them."""
    table = destination.table
    is_kept = target.compare_with_stored and (not table or all(map(table.index.find, target.order_by)))
    ranking = {"order_by": target.order_by * is_kept, "ignore": target.ignore + target.order_by * (not is_kept)}
    return target.model_copy(
        update={"expect_rows": None, "assert_": [], "expect": [], "repeated_hour": "later", **ranking}
    )
