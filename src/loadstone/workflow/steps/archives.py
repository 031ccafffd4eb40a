"""The Zip and Unzip steps."""

import posixpath
import time
import zipfile
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, BinaryIO

from pydantic import Field

from loadstone.files.archives import Archives
from loadstone.files.source import CHUNK_BYTES, SourceFile, printable
from loadstone.graph import delivery
from loadstone.graph.delivery import IF_EXISTS, IfExists, Stamping
from loadstone.graph.file_set import NameFilter, Regex, SelectedFile
from loadstone.graph.results import ResultFile, each_once
from loadstone.runtime.context import RunContext
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.long_lists import LongList
from loadstone.runtime.scratch import scratch_errors, scratch_file
from loadstone.runtime.wording import counted
from loadstone.workflow.step import Outcome, StepRun
from loadstone.workflow.steps.files import OnFiles

_MAX_MEMBERS = 100_000


def _distinct(names: list[str]) -> Iterator[str]:
    """A repeat gets a number before its extension."""
    taken, repeats = set(names), Counter[str]()
    for name in names:
        free, (stem, extension) = name, posixpath.splitext(name)
        while repeats[name] and free in taken:
            repeats[name] += 1
            free = f"{stem}_{repeats[name]}{extension}"
        repeats[name] = repeats[name] or 1
        taken.add(free)
        yield free


def pack(files: Iterable[SelectedFile], into: BinaryIO, context: RunContext) -> None:
    files = list(files)
    with scratch_errors(), zipfile.ZipFile(into, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, name in zip(files, _distinct([printable(each.relative) for each in files]), strict=True):
            entry = zipfile.ZipInfo(name, time.localtime()[:6])
            entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
            with archive.open(entry, "w", force_zip64=(each.file.size or 1 << 31) >= 1 << 30) as member:
                member.writelines(delivery.until_stopped(each.file.chunks(), context))
    into.seek(0)


class _Archiving(OnFiles):
    writes = ("to",)
    connection_of = {"path": "connection", "to": "to_connection"}

    to: str
    to_connection: str | None = setting(
        "For a place in a bucket, or on an SFTP or FTP server.", None, "files connection"
    )
    if_exists: IfExists = setting(IF_EXISTS, "fail")
    delete_source: bool = setting("Afterwards, delete what was read.", False)

    def run(self, run: StepRun) -> Outcome:
        """Nothing is deleted until all is made. An attempt that finds that noted only finishes the deleting."""
        if run.progress:
            made, read = ([ResultFile(**file) for file in run.progress[key]] for key in ("made", "read"))
        else:
            made, read = self.make(run)
        if self.delete_source:
            run.save_progress({"made": LongList(made, vars), "read": LongList(read, vars)}, True)
            for each in filter(None, map(run.stores.as_seen, read)):
                each.location.store.delete(each.location.path)
        return Outcome(files=made)

    @abstractmethod
    def make(self, run: StepRun) -> tuple[list[ResultFile], list[ResultFile]]:
        """The files that it has made, and those that it has taken everything from."""


class Zip(Stamping, _Archiving):
    """Packs files into a zip, which becomes the result file."""

    type, title, icon = "zip", "Zip", "zip"

    to: str = setting("The zip's path.", pick="file", min_length=1)

    def make(self, run: StepRun) -> tuple[list[ResultFile], list[ResultFile]]:
        to = run.stores.location(self.stamped(self.to, run.context), self.to_connection)
        earlier = to.visible_file()
        files = [each for each in self.files(run) if not earlier or each.file.path != earlier.path]
        if not files or not (location := delivery.free_location(to, self.if_exists)):
            return [], []
        with scratch_file(self) as packed:
            pack(files, packed, run.context)
            made = delivery.deliver(
                location, iter(partial(packed.read, CHUNK_BYTES), b""), self.to_connection, run.context
            )
        run.log(f"Packed {counted(len(files), 'file')} into {made.path}.")
        return [made], [each.result for each in files]


class Unzip(_Archiving):
    """Unpacks zip or tar archives into a folder. Their files become the result files. One that would write outside the
    folder, or past the size limit, is refused before anything is written."""

    type, title, icon = "unzip", "Unzip", "unzip"

    to: str = setting("The folder, which is made if need be.", pick="folder", min_length=1)
    size_limit: Annotated[int, Field(ge=1)] = setting("The most MiB that one archive may unpack to.", 10_240, rare=True)
    members: Regex | None = setting(
        "Unpack only the files whose whole name matches this regular expression.", None, rare=True
    )
    excluding_members: Regex | None = setting(
        "Do not unpack the files that match this regular expression.", None, rare=True
    )

    def run(self, run: StepRun) -> Outcome:
        with run.loading_result_files():
            made = super().run(run).files or []
        signature = run.signature(self)
        made = [replace(file, fetched_by=signature) for file in made]
        return Outcome(files=each_once([*run.unloaded_copies(signature), *made]))

    def make(self, run: StepRun) -> tuple[list[ResultFile], list[ResultFile]]:
        archives, made, read = Archives(self.size_limit << 20), list[ResultFile](), list[ResultFile]()
        run.resources.callback(archives.close)
        folder = run.stores.location(self.to, self.to_connection)
        for each in self.files(run, may_be_none=run.has_unloaded_copies(run.signature(self))):
            members, is_whole = self._members(archives, each.file), True
            for member in members:
                location = folder.below(member.location.replace("\\", "/"))
                if (there := location.visible_file()) and delivery.has_same_content(member, there, run.context):
                    made.append(delivery.as_result(location, self.to_connection))
                elif free := delivery.free_location(location, self.if_exists):
                    made.append(delivery.deliver(free, member.chunks(), self.to_connection, run.context))
                else:
                    is_whole = False
            read += [each.result] * is_whole
            run.log(f"Unpacked {counted(len(members), 'file')} from {each.file.path}.")
        return made, read

    def _members(self, archives: Archives, archive: SourceFile) -> list[SourceFile]:
        members = archives.members(archive, NameFilter(matching=self.members, excluding=self.excluding_members).accepts)
        for member in members:
            parts = member.location.replace("\\", "/").split("/")
            if ".." in parts or not parts[0] or parts[0].endswith(":"):
                raise LoadstoneError(
                    f"{archive.path} holds {member.location}, which leads outside its folder. Ask for a new archive."
                )
        # The reader gives no more of a member than its stated size, so that can be trusted.
        if len(members) > _MAX_MEMBERS or sum(member.size or 0 for member in members) > self.size_limit << 20:
            raise LoadstoneError(
                f"{archive.path} unpacks to more than {self.size_limit:,} MiB or {_MAX_MEMBERS:,} files. "
                "If you trust it, raise the size limit."
            )
        return members
