"""Comparing the keys of files that commit one by one, while none has committed and every answer still works."""

from dataclasses import replace
from itertools import pairwise

from loadstone.files.content import Content
from loadstone.loading.run import LoadRun
from loadstone.loading.sources import listed_places
from loadstone.loading.table_load import TableLoad
from loadstone.runtime.errors import LoadstoneError, StoppedError, TransientError, UsageError
from loadstone.runtime.names import loose
from loadstone.tables.file_names import other_orders
from loadstone.tables.report import LoadReport
from loadstone.tables.target import Target
from loadstone.tables.writer.file_order import FileOrderError, SeparateCommitsError


def check_separate_commits(run: LoadRun, contents: list[Content]) -> None:
    """If the last file to commit may not be the one that should win a key, tries them together in a dry run."""
    job = run.job.model_copy(update={"error_limit": "100%"})
    trial = replace(run, job=job, report=LoadReport(True, run.report.run), rejects_file=None)
    may_ask = all(target.file_order in ("ask", "name") for target in job.target)
    for target in (each for each in job.target if each.is_keyed):
        changes: dict[str, object] = {"expect_rows": None, "assert_": [], "expect": [], "repeated_hour": "later"}
        changes["file_order"] = target.file_order if may_ask else "name"
        _Trial(trial, target.model_copy(update=changes), contents).run()


class _Trial:
    def __init__(self, run: LoadRun, target: Target, contents: list[Content]) -> None:
        self._run, self._target, self._contents = run, target, contents
        self._listed = listed_places(contents)
        self._skipped: set[str] = set()
        self._needs_ranking = target.first_wins or (bool(target.order_by) and not self._is_order_stored())

    def run(self) -> None:
        if not (self._is_in_doubt(self._contents) and (error := self._failure(self._contents))):
            return
        orders = self._other_orders(self._contents)
        for second, first in (pair for each in orders.values() for pair in pairwise(each) if pair[0] > pair[1]):
            raise FileOrderError(_not_compared(error), first, second, orders)
        # A bad file will fail by itself, and must not hold up the others.
        good = [each for each in self._contents if not self._failure([each])]
        if self._is_in_doubt(good) and (error := self._failure(good)):
            raise SeparateCommitsError(_not_compared(error))

    def _is_order_stored(self) -> bool:
        """Between two commits, the order columns decide only if the table keeps them."""
        target = self._target
        with self._run.unit_of_work() as unit:
            table = self._run.destination(unit, target).table
        mapped = {loose(name): text for name, text in target.mapping.items()}
        is_filled = all(
            mapped.get(name, target.pair_by_name and name not in map(loose, target.ignore))
            for name in map(loose, target.order_by)
        )
        return target.compare_with_stored and is_filled and (not table or all(map(table.index.find, target.order_by)))

    def _other_orders(self, contents: list[Content]) -> dict[str, list[str]]:
        paths = {each.path for each in contents} - self._skipped
        return other_orders(paths, self._listed) if self._target.file_order == "ask" else {}

    def _is_in_doubt(self, contents: list[Content]) -> bool:
        is_several = sum(each.path not in self._skipped for each in contents) > 1
        return is_several and (self._needs_ranking or bool(self._other_orders(contents)))

    def _failure(self, contents: list[Content]) -> LoadstoneError | None:
        """Raises a question about the files' keys, and returns any other error."""
        run = self._run
        try:
            with run.sessions.errors_explained(), run.unit_of_work() as unit:
                destination = run.destination(unit, self._target)
                unit.lock_tables()
                load = TableLoad(run, unit, self._target, destination, contents)
                load.decide()
                # So far, the report has only the files that are skipped.
                self._skipped |= {file.path for file in load.report(is_complete=False).files}
                if load.has_work and (len(contents) == 1 or self._is_in_doubt(contents)):
                    load.write()
        except (FileOrderError, SeparateCommitsError, StoppedError, TransientError, UsageError):
            raise
        except LoadstoneError as error:
            return error
        return None


def _not_compared(error: LoadstoneError) -> str:
    return f"The files may share keys, and could not be compared: {error.message}"
