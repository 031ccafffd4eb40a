"""Doing the next piece of work while this one is used."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from loadstone.runtime.errors import StoppedError

T = TypeVar("T")
R = TypeVar("R")

# Seconds between looks at whether the other side has gone.
_PATIENCE = 0.1


@dataclass
class _End:
    error: BaseException | None = None


def mapped_ahead(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like map, with several threads working on the next few items. Results and errors come in order."""
    wanted: queue.SimpleQueue[tuple[T, Future[R]] | None] = queue.SimpleQueue()
    started: deque[Future[R]] = deque()

    def work() -> None:
        for item, future in iter(wanted.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(item))
                except BaseException as error:
                    future.set_exception(error)

    # Not a ThreadPoolExecutor, whose threads would hold up the exit while a server stalls.
    for _ in range(threads):
        threading.Thread(target=work, daemon=True).start()
    try:
        for item in items:
            started.append(Future())
            wanted.put((item, started[-1]))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        for future in started:
            future.cancel()
        for _ in range(threads):
            wanted.put(None)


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
