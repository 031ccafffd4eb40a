"""Result files that were fetched or failed to load. They are kept in the checkpoint until a run has loaded them."""

import threading
from collections.abc import Iterable
from typing import Any

from loadstone.graph.results import ResultFile
from loadstone.runtime.long_lists import LongList


class UnloadedFiles:
    """A person may correct such a file between runs, so a later run takes it as it is then."""

    def __init__(self, stored: Iterable[dict[str, Any]] = ()) -> None:
        self._files = {each["path"]: ResultFile(**each) for each in stored}
        self._from_earlier_run = set(self._files)
        self._listed: list[ResultFile] | None = None
        self._lock = threading.Lock()

    def add(self, files: Iterable[ResultFile]) -> None:
        with self._lock:
            for file in files:
                # A list that only grows is not saved again with each checkpoint.
                if self._listed is not None and file.path not in self._files:
                    self._listed.append(file)
                else:
                    self._listed = None
                self._files[file.path] = file

    def remove(self, files: Iterable[ResultFile]) -> None:
        with self._lock:
            for file in files if self._files else ():
                self._from_earlier_run.discard(file.path)
                if self._files.pop(file.path, None):
                    self._listed = None

    def in_transit(self, fetched_by: str) -> list[ResultFile]:
        """Those that a step has noted while it moved them, which have no stamp yet."""
        with self._lock:
            return [file for file in self._files.values() if file.fetched_by == fetched_by and not file.stamp]

    def left_by_earlier_run(self) -> list[ResultFile]:
        with self._lock:
            return [self._files[path] for path in sorted(self._from_earlier_run)]

    def as_json(self) -> LongList:
        with self._lock:
            if self._listed is None:
                self._listed = list(self._files.values())
            return LongList(self._listed, vars)
