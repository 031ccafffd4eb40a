"""The Copy, move or delete files step."""

from functools import partial
from typing import Literal, Self

from pydantic import model_validator

from loadstone.files.places import Location
from loadstone.graph.file_set import SelectedFile
from loadstone.graph.results import ResultFile
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.wording import counted
from loadstone.transformation.computing import BadRowError, without_rows
from loadstone.transformation.context import StepContext
from loadstone.transformation.output_files import PendingFile, identity
from loadstone.transformation.row_step import FallibleStep
from loadstone.transformation.rows import Rows
from loadstone.transformation.table_reading import texts_of


class ProcessFiles(FallibleStep):
    """Copies, moves or deletes the file that each row names, and passes the row on. Copies are put in place with the
    run's commit, and a file is deleted only after it, so later steps see the files as they were. A row whose file is
    missing is a bad row."""

    type, title, folder, icon = "process_files", "Copy, move or delete files", "Output", "move"

    action: Literal["copy", "move", "delete"] = setting("What to do with each file.", "copy")
    path_from: str = setting("The column that has the file's path.", pick="column")
    to_from: str | None = setting("For a copy or a move, the column that has the new path.", None, "column")
    if_exists: Literal["fail", "replace", "skip"] = setting(
        "What to do if a file of that name is there. `fail` makes a bad row.", "fail"
    )
    connection: str | None = setting(
        "For files in a bucket, or on an SFTP or FTP server. It is for both paths.", None, "files connection"
    )
    to_result: bool = setting("Make the new files result files of the workflow.", True, rare=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.to_from) == (self.action == "delete"):
            raise ValueError("a copy or a move needs the column with the new path, and a delete has none")
        return self

    def run(self, ctx: StepContext) -> Rows:
        faults, count = dict[int, tuple[str, str]](), 0
        # The files that are to be deleted, and those that are to be written.
        to_delete, written = dict[object, SelectedFile](), set[object]()
        for number, path, *to in texts_of(ctx, ctx.rows, [self.path_from, *filter(None, [self.to_from])]):
            ctx.run_context.raise_if_stopped()
            try:
                source = self._source(ctx, path, to_delete, written)
                if to and not self._copy(ctx, source, to[0], to_delete, written):
                    continue
            except BadRowError as error:
                faults[int(number or 0)] = error.column, error.reason
                continue
            count += 1
            to_delete |= {} if self.action == "copy" else {identity(source.location): source}
        if ctx.mode == "run":
            ctx.after_commit.append(partial(self._finish, ctx, list(to_delete.values()), count))
        return without_rows(ctx, self, faults)

    def _source(
        self, ctx: StepContext, path: str | None, to_delete: dict[object, SelectedFile], written: set[object]
    ) -> SelectedFile:
        location = self._location(ctx, self.path_from, path)
        if identity(location) in written or ctx.output_files.has(location):
            raise BadRowError(self.path_from, "this run writes that file, so it is not there before the commit")
        if identity(location) in to_delete or not (file := location.file()):
            raise BadRowError(self.path_from, "there is no such file")
        return SelectedFile(file, location, file.name_of_copy, self.connection)

    def _location(self, ctx: StepContext, column: str, path: str | None) -> Location:
        if not path or not path.strip():
            raise BadRowError(column, "it has no path")
        location = ctx.stores.location(path, self.connection)
        if location.is_visible_folder():
            raise BadRowError(column, "it is a folder, and not a file")
        return location

    def _copy(
        self,
        ctx: StepContext,
        source: SelectedFile,
        path: str | None,
        to_delete: dict[object, SelectedFile],
        written: set[object],
    ) -> bool:
        """False if the file is skipped."""
        assert self.to_from
        target = self._location(ctx, self.to_from, path)
        if identity(target) == identity(source.location) or identity(target) in to_delete:
            raise BadRowError(self.to_from, "it is a file that this step copies or moves")
        is_twice = identity(target) in written
        if is_twice or target.visible_file():
            if self.if_exists == "skip":
                return False
            if is_twice or self.if_exists == "fail":
                raise BadRowError(self.to_from, "an earlier row writes it" if is_twice else "it is there already")
        written.add(identity(target))

        def on_delivery(made: ResultFile) -> None:
            ctx.result.files += [made] * self.to_result

        if ctx.mode == "run":
            if_exists: Literal["fail", "replace"] = "replace" if self.if_exists == "replace" else "fail"
            ctx.output_files.add(
                PendingFile(
                    target, self.connection, if_exists, lambda _: source.file.chunks(), False, on_delivery, ctx.log
                )
            )
        return True

    def _finish(self, ctx: StepContext, to_delete: list[SelectedFile], count: int) -> None:
        """A failure here would have the committed work retried, so a file that cannot be deleted is a warning."""
        for each in to_delete:
            try:
                if not ctx.output_files.has(each.location) and ctx.stores.as_seen(each.result):
                    each.location.store.delete(each.location.path)
            except LoadstoneError as error:
                ctx.log(f"{each.file.path} was not deleted. {error.message}", "warning")
                count -= 1
        verb = {"copy": "Copied", "move": "Moved", "delete": "Deleted"}[self.action]
        ctx.log(f"{verb} {counted(count, 'file')}.")
