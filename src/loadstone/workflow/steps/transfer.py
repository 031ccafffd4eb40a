"""Steps that copy and move files, between any two places."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from loadstone.files.places import Location
from loadstone.graph import delivery
from loadstone.graph.delivery import IF_EXISTS, IfExists, Stamping
from loadstone.graph.file_set import SelectedFile
from loadstone.graph.results import ResultFile, each_once
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.events import Level
from loadstone.runtime.long_lists import LongList
from loadstone.runtime.wording import counted
from loadstone.workflow.step import Outcome, StepRun
from loadstone.workflow.steps.files import OnFiles

_LOGGED_FILES = 20
# Is told of a file before its source is gone.
_Note = Callable[[ResultFile], None]


def _identity(source: SelectedFile) -> str:
    return f"{source.file.path} {source.file.stamp}"


class _Transfer(Stamping, OnFiles):
    writes: ClassVar[tuple[str, ...]] = ("to",)
    connection_of = {"path": "connection", "to": "to_connection"}

    to: str = setting(
        "A folder, which is made if need be. For one file, its new path will do.", pick="folder", min_length=1
    )
    to_connection: str | None = setting(
        "For a folder in a bucket, or on an SFTP or FTP server.", None, "files connection"
    )
    if_exists: IfExists = setting(f"{IF_EXISTS} One with the same content is taken as done.", "fail")
    as_file: bool = setting("Treat the destination as a file, even with no extension.", False, rare=True)
    flatten: bool = setting("Leave out the subfolders that the files are in.", False, rare=True)

    @property
    def deletes_source(self) -> bool:
        return False

    def run(self, run: StepRun) -> Outcome:
        signature, progress = run.signature(self), run.progress or {"done": [], "made": []}
        done, made = list(progress["done"]), [ResultFile(**file) for file in progress["made"]]
        unloaded = {file.source or file.path: file for file in run.unloaded_copies(signature)}
        files = self.files(run, may_be_none=bool(unloaded))

        def progress_now() -> dict[str, LongList] | None:
            return {"done": LongList(done), "made": LongList(made, vars)} if done else None

        def note(file: ResultFile) -> None:
            run.note_move(replace(file, fetched_by=signature), progress_now())

        for index, (each, target) in enumerate(zip(files, self._targets(run, files), strict=True)):
            source = _identity(each)
            level: Level = "info" if index < _LOGGED_FILES else "detail"
            # The earlier copy may have been corrected, so it is not fetched again.
            if source in unloaded:
                self._delete_source(run, each)
            elif copy := self._transfer(run, each, target, note):
                made.append(replace(copy, fetched_by=signature, source=source))
                run.log(f"{each.file.path} → {copy.path}", level)
            else:
                run.log(
                    f"{each.file.path} was left, as its name is taken.", "info" if index < _LOGGED_FILES else "detail"
                )
            done.append(each.file.path)
            run.save_progress(progress_now(), False)
        run.end_moves(signature)
        if len(files) != 1:
            run.log(f"{'Moved' if self.deletes_source else 'Copied'} {counted(len(made), 'file')}.")
        return Outcome(files=each_once([*unloaded.values(), *made]))

    def _targets(self, run: StepRun, files: list[SelectedFile]) -> list[Location]:
        to = run.stores.location(self.to, self.to_connection)
        is_one = len(files) == 1 and files[0].file.named and not run.progress
        # A name with no extension is a folder's: `archive` must not become a file on the first Sunday.
        if self.as_file and len(files) > 1:
            raise LoadstoneError(f"{len(files):,} files cannot all become {to.name}. Give a folder.")
        if self.as_file or (
            is_one and to.name and ("." in to.name or to.visible_file()) and not to.is_visible_folder()
        ):
            return [to.folder.below(self.stamped(to.name, run.context))] * len(files)
        names = [self.stamped(each.location.name if self.flatten else each.relative, run.context) for each in files]
        if self.if_exists != "rename" and (twice := [name for name, count in Counter(names).items() if count > 1]):
            raise LoadstoneError(f"Two files would both become {twice[0]}. Keep their folders, or let them be renamed.")
        return [to.below(name) for name in names]

    def _transfer(self, run: StepRun, source: SelectedFile, target: Location, note: _Note) -> ResultFile | None:
        run.context.raise_if_stopped()
        there, location = target.visible_file(), source.location
        if there and self.if_exists != "skip" and delivery.has_same_content(source.file, there, run.context):
            if (
                self.deletes_source
                and location.name.lower() == target.name.lower()
                and delivery.is_same_folder(target, location)
            ):
                raise LoadstoneError(f"{source.file.path} would be moved onto itself. Check where it is to go.")
            # The one may be a link to the other, which would be left with nothing to lead to.
            if not self.deletes_source or not target.store.is_link(target.path):
                return self._finish(run, source, target, note)
        if not (free := delivery.free_location(target, self.if_exists)):
            return None
        run.stores.as_seen(source.result)
        if self.deletes_source and type(free.store) is type(location.store):
            # With no source, since nothing says yet that a file of this name is its copy.
            note(ResultFile(free.store.address(free.path), self.to_connection, ""))
            if location.store.rename(location.path, free.store, free.path):
                return delivery.as_result(free, self.to_connection)
        delivery.deliver(free, source.file.chunks(), self.to_connection, run.context)
        return self._finish(run, source, free, note)

    def _finish(self, run: StepRun, source: SelectedFile, target: Location, note: _Note) -> ResultFile:
        made = delivery.as_result(target, self.to_connection)
        if self.deletes_source:
            note(replace(made, source=_identity(source)))
        self._delete_source(run, source)
        return made

    def _delete_source(self, run: StepRun, source: SelectedFile) -> None:
        if self.deletes_source and run.stores.as_seen(source.result):
            source.location.store.delete(source.location.path)


class Copy(_Transfer):
    """Copies files between disks, buckets and servers. A copy gets its name only when it is whole. The copies become
    the result files."""

    type, title, icon = "copy", "Copy", "copy"


class Move(_Transfer):
    """Moves files between disks, buckets and servers. A file is deleted only once its copy is whole. With no path, it
    moves just what the step before loaded, and not a file that has come or changed since."""

    type, title, icon = "move", "Move", "move"
    writes = ("path", "to")

    @property
    def deletes_source(self) -> bool:
        return True


class _WithServer(_Transfer):
    delete_source: bool = setting("Delete each file once its copy is whole.", False)

    @property
    def deletes_source(self) -> bool:
        return self.delete_source


class Get(_WithServer):
    """Fetches files from an FTP, FTPS or SFTP server."""

    type, title, icon = "get", "Get from FTP or SFTP", "download"

    connection: str = setting("The server.", pick="files connection")


class Put(_WithServer):
    """Sends files to an FTP, FTPS or SFTP server."""

    type, title, icon = "put", "Put to FTP or SFTP", "upload"

    to_connection: str = setting("The server.", pick="files connection")
