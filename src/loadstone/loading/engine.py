"""Running a load, from its document to its report."""

from collections.abc import Collection, Mapping
from pathlib import Path

from loadstone.database.sessions import Sessions
from loadstone.files.content import Content
from loadstone.files.patterns import LeftOut
from loadstone.files.source import SourceFile
from loadstone.loading.committed_files import CommittedFiles
from loadstone.loading.document import Load
from loadstone.loading.run import LoadRun, reported
from loadstone.loading.sources import find_contents, listed_places
from loadstone.loading.survey import WrongSampleError
from loadstone.loading.table_load import TableLoad
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import (
    Fix,
    LoadstoneError,
    StoppedError,
    TransientError,
    UnknownOutcomeError,
    UsageError,
    combined,
)
from loadstone.runtime.events import Notice
from loadstone.runtime.wording import counted
from loadstone.tables.audit.export import is_export
from loadstone.tables.audit_setup import prepare_audit_tables
from loadstone.tables.checks.results import CheckError
from loadstone.tables.commit_outcome import CommitLog, Outcome
from loadstone.tables.counts import Counts
from loadstone.tables.reject_log import LimitError
from loadstone.tables.rejects_file import RejectsFile
from loadstone.tables.report import FileReport, FileStatus, LoadReport, StoredFileOutcome
from loadstone.tables.unit_of_work import UnitOfWork

_SHOWN_FAILURES = 20


def run_load(
    job: Load,
    context: RunContext,
    dry_run: bool = False,
    rejects_path: Path | None = None,
    only: Mapping[str, str] | None = None,
    done: Collection[str] = (),
    log: CommitLog | None = None,
) -> LoadReport:
    """A failure does not raise: it is in the report.

    `only` has the path and stamp of each file that may be read. Where each file has its own commit, `done` has the
    `done_members` of an earlier report, which are left alone. A load without receipts notes its commits in `log`.
    """
    committed = CommittedFiles(done, None if job.receipts or dry_run else log)
    return reported(_Attempts(job, context, rejects_path, only, committed).run, context, dry_run)


class _Attempts:
    """Tries a load until it succeeds, fails for good, or has used up its retries."""

    def __init__(
        self,
        job: Load,
        context: RunContext,
        rejects_path: Path | None,
        only: Mapping[str, str] | None,
        done: CommittedFiles,
    ) -> None:
        self._job, self._context, self._rejects_path, self._only = job, context, rejects_path, only
        self._rejects_file: RejectsFile | None = None
        self._done = done

    def run(self, report: LoadReport) -> None:
        job = self._job
        for retries_left in range(0 if report.dry_run else job.retries, -1, -1):
            left_out = LeftOut()
            try:
                return self._attempt(report, left_out)
            except TransientError as error:
                # What a pipe gave cannot be read again.
                if not retries_left or "-" in job.source.path:
                    raise
                self._context.emit(Notice(f"{error.message} Trying again in {job.retry_wait:g} s."))
                self._context.pause(job.retry_wait)
                report.tables, report.rejects = [], []
                report.merge(self._done.report)
            finally:
                for table in report.tables[:1]:
                    table.notes = list(dict.fromkeys([*table.notes, *left_out.notes]))
        return None

    def _attempt(self, report: LoadReport, left_out: LeftOut) -> None:
        job, context = self._job, self._context
        # Checked first, so that a wrong name does not wait for a download.
        context.database_url(job.database)
        with Sessions(context, job.lock_timeout, job.time_zone, job.serving) as sessions:
            was_committed = self._was_committed(LoadRun(job, sessions, report))
            unopened: dict[SourceFile, LoadstoneError] = {}
            contents = find_contents(
                job.source, context, sessions, self._only, unopened if job.commit == "file" else None, left_out=left_out
            )
            for order in {target.file_order for target in job.target} - {"ask", "name"}:
                from loadstone.tables.file_names import in_file_order

                by_path = {content.path: content for content in contents}
                contents = [by_path[path] for path in in_file_order(list(by_path), order, listed_places(contents))]
            report.outcomes = self._outcomes_so_far(contents)
            if was_committed:
                return
            if self._rejects_path and not (self._rejects_file and self._done):
                self._rejects_file = RejectsFile(self._rejects_path, {content.path for content in contents})
            run = LoadRun(job, sessions, report, self._rejects_file, bool(context.due_at) or self._only is not None)
            _prepare_tables(run)
            if (
                len(contents) == len(job.target) == 1
                and not (unopened or job.source.database)
                and is_export(contents[0])
            ):
                from loadstone.loading.replay import replay_export

                replay_export(run, contents[0])
            elif job.commit == "file":
                self._commit_each(run, contents, unopened)
            else:
                _transaction(run, contents, report, self._done)

    def _was_committed(self, run: LoadRun) -> bool:
        """Whether an earlier attempt has committed the whole load. Whatever it has committed goes into the report."""
        if not (self._done.log and self._done.log.earlier):
            return False
        with run.unit_of_work(self._done.log) as unit:
            unit.session(run.job.database)
            is_whole = self._done.recover(unit.was_committed())
        run.report.merge(self._done.report)
        return is_whole

    def _outcomes_so_far(self, contents: list[Content]) -> dict[str, StoredFileOutcome]:
        outcomes: dict[str, StoredFileOutcome] = {}
        for content in contents:
            stored = content.file.stored
            outcome = outcomes.setdefault(stored.path, StoredFileOutcome(stored.stamp, stored.place))
            outcome.members.append(content.path)
            outcome.done_members += [content.path] * (content.path in self._done)
        return outcomes

    def _commit_each(self, run: LoadRun, contents: list[Content], unopened: dict[SourceFile, LoadstoneError]) -> None:
        """One bad file fails the run, but does not hold up the others."""
        remaining = [content for content in contents if content.path not in self._done]
        # Asked now, since the first file to load would hide that the table was empty.
        with run.unit_of_work() as unit:
            for load in _table_loads(run, unit, remaining):
                load.selection.earlier_receipts(remaining)
        if len(remaining) > 1 and any(target.is_keyed for target in run.job.target):
            from loadstone.loading.separate_commits import check_separate_commits

            check_separate_commits(run, remaining)
        failures: list[LoadstoneError] = []
        for file, cause in unopened.items():
            failures.append(cause if cause.message.startswith(file.path) else cause.within(file.path))
            run.report.outcomes[file.path] = StoredFileOutcome(file.stamp, file.place, [file.path], error=cause)
        for content in remaining:
            own, outcome = LoadReport(), run.report.outcomes[content.file.stored.path]
            try:
                with run.sessions.errors_explained():
                    _transaction(run, [content], own, self._done, contents)
                self._done.add([content.path], own)
                outcome.done_members.append(content.path)
                self._done.save()
            except UnknownOutcomeError as error:
                outcome.error = error
                raise
            except (StoppedError, UsageError):
                raise
            except LoadstoneError as error:
                if run.sessions.is_any_lost:
                    raise
                for table in own.tables:
                    table.files = [FileReport(content.path, FileStatus.FAILED, error.message)]
                failures.append(error if error.message.startswith(content.path) else error.within(content.path))
                outcome.error = outcome.error or error
            finally:
                run.report.merge(own)
        if failures:
            heading = f"{len(failures):,} of {counted(len(contents) + len(unopened), 'file')} failed."
            failure = combined(failures[:_SHOWN_FAILURES], heading)
            is_worth_retrying = any(isinstance(each, TransientError) for each in failures)
            raise TransientError(failure.message, *failure.fixes) if is_worth_retrying else failure


def _prepare_tables(run: LoadRun) -> None:
    job = run.job
    with run.unit_of_work() as unit:
        destinations = [run.destination(unit, target) for target in job.target]
        if len(set(destinations)) < len(destinations):
            raise UsageError("The job names one table twice. Give each of its mappings a job of its own.")
        for target, destination in zip(job.target, destinations, strict=True):
            if not target.create and not (job.before and not run.dry_run):
                destination.require_table()
            if job.receipts and not job.before:
                destination.audit_tables.require_schema()
    for target in job.target if job.receipts and not run.dry_run else ():
        prepare_audit_tables(run.sessions, job.database, target.table, job.work_schema)


def _table_loads(
    run: LoadRun, unit: UnitOfWork, contents: list[Content], among: list[Content] | None = None
) -> list[TableLoad]:
    destinations = [run.destination(unit, target) for target in run.job.target]
    unit.lock_tables()
    pairs = zip(run.job.target, destinations, strict=True)
    return [TableLoad(run, unit, target, destination, contents, among) for target, destination in pairs]


def _transaction(
    run: LoadRun, contents: list[Content], report: LoadReport, done: CommittedFiles, among: list[Content] | None = None
) -> None:
    """Load the files into every table, all or nothing. `among` is all the run's files, if each commits alone."""
    # The job's own SQL might do something that no rollback takes back, so it must not run twice.
    may_sample = len(run.job.target) == 1 and not run.job.before
    try:
        _try_transaction(run, contents, report, done, among, may_sample)
    except WrongSampleError:
        _try_transaction(run, contents, report, done, among, may_sample=False)


def _try_transaction(
    run: LoadRun,
    contents: list[Content],
    report: LoadReport,
    done: CommittedFiles,
    among: list[Content] | None,
    may_sample: bool,
) -> None:
    job = run.job
    with run.unit_of_work(done.log) as unit:
        loads, session = _table_loads(run, unit, contents, among), unit.session(job.database)
        busy: list[TableLoad] = []
        is_complete = has_saved_rejects = False
        try:
            for load in loads:
                load.decide()
            busy = [load for load in loads if load.has_work]
            if busy:
                run.context.check_may_work()
            if busy and job.before:
                for load in loads:
                    load.expect_sql_before(job.before)
                has_deleted = run.run_script(session, job.before, "before")
                for load in loads:
                    load.note_sql_before(has_deleted)
            for load in busy:
                load.write(may_sample)
            has_saved_rejects = True
            _save_rejects(run, busy)
            if busy:
                run.run_script(session, job.after, "after")
            for load in loads:
                load.check_written()
                if job.after:
                    load.note_own_sql()
                load.record()
            path = contents[0].path if among else None
            unit.commit(done.log and done.state_for(path, [load.report(is_complete=True) for load in loads]))
            is_complete = True
        except LimitError as error:
            is_complete = run.dry_run and error.is_complete
            raise
        except WrongSampleError:
            # The second try reports the rows and the rejects.
            loads, busy = [], []
            raise
        except CheckError:
            is_complete = run.dry_run
            raise
        finally:
            is_complete |= unit.outcome == Outcome.COMMITTED
            report.has_committed |= is_complete and not run.dry_run and any(load.has_loaded for load in loads)
            for load in loads:
                table = load.report(is_complete)
                if among and not is_complete:
                    # Beside files that did load, the counts of one that did not would no longer add up.
                    table.counts = Counts()
                if among and run.dry_run and len(among) > 1:
                    table.unpredicted.append("how one file's rows bear on another's, since each is tried alone")
                report.add(table, load.log.first)
            if run.rejects_file and not has_saved_rejects and any(load.log.count for load in busy):
                run.rejects_file.add(reject for load in busy for reject in load.log)


def _save_rejects(run: LoadRun, loads: list[TableLoad]) -> None:
    if run.rejects_file and loads:
        run.rejects_file.add(reject for load in loads for reject in load.log)
    elif not run.job.receipts and (count := sum(load.log.count for load in loads)):
        raise LoadstoneError(
            f"Without receipts, {counted(count, 'reject')} would be lost. Keep receipts, or fix the file.",
            Fix("rejects", "write the rejects to a file", None, "FILE", is_command_option=True),
        )
