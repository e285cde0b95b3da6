"""Runs a function over items on threads, and stops promptly when the caller is interrupted."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def stop_if_asked() -> None:
    """Long work calls this between blocks, since a thread cannot be interrupted from outside."""
    if (stop := getattr(_worker, "stop", None)) and stop.is_set():
        raise CancelledError


def each(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[Result, None, None]:
    """Yield results as they finish. Closing the generator abandons the rest."""
    todo = list(items)
    if workers == 1 or len(todo) <= 1:
        yield from map(work, todo)
        return
    with _pool(workers) as pool:
        for done in as_completed([pool.submit(work, item) for item in todo]):
            yield done.result()


@contextmanager
def in_background(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Starts the work, and yields a function that waits for its result."""
    with _pool(1) as pool:
        yield pool.submit(work).result


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Fetches the next item while the caller works on this one. No item may be None."""
    source = iter(items)
    with _pool(1) as pool:
        coming = pool.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, source, None)
            yield item


@contextmanager
def _pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    stop = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "stop", stop))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
