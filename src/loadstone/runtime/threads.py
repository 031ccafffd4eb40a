"""Doing the next piece of work while this one is used."""

import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from loadstone.runtime.errors import StoppedError

T = TypeVar("T")

# Seconds between looks at whether the other side has gone.
_PATIENCE = 0.1


@dataclass
class _End:
    error: BaseException | None = None


def ahead(items: Iterable[T], depth: int = 1, stop: threading.Event | None = None) -> Generator[T, None, None]:
    """Yield the items, which a thread works out up to `depth` in advance. Its error is raised here, in order."""
    ready: queue.Queue[T | _End] = queue.Queue(depth)
    abandoned = threading.Event()

    def offer(item: T | _End) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                ready.put(item, timeout=_PATIENCE)
                return True
        return False

    def produce() -> None:
        try:
            if all(offer(item) for item in items):
                offer(_End())
        except BaseException as error:
            offer(_End(error))
        finally:
            if isinstance(items, Generator):
                items.close()

    # A daemon, because it may be blocked on a pipe or a stalled server when the run ends.
    threading.Thread(target=produce, daemon=True).start()
    try:
        while not (stop and stop.is_set()):
            try:
                item = ready.get(timeout=_PATIENCE)
            except queue.Empty:
                continue
            if not isinstance(item, _End):
                yield item
            elif item.error:
                raise item.error
            else:
                return
        raise StoppedError
    finally:
        abandoned.set()
