"""Using every core for compiled work, which releases the interpreter's lock."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any

_thread = threading.local()
_DONE = object()


@cache
def _helpers() -> tuple[ThreadPoolExecutor, int]:
    import loky  # Its count respects a container's quota.

    count = loky.cpu_count() - 1
    return ThreadPoolExecutor(max(count, 1), "logfolio"), count


if hasattr(os, "register_at_fork"):  # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_helpers.cache_clear)


@contextmanager
def one_core() -> Iterator[None]:
    """Keep `side_by_side` on this thread, because the other cores are taken."""
    before = getattr(_thread, "alone", False)
    _thread.alone = True
    try:
        yield
    finally:
        _thread.alone = before


class _OneBlasThread:
    """A context for work that has its own threads. Any number of threads may be inside."""

    def __init__(self) -> None:
        self.lock, self.inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.inside:
                self.limit = _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")
            self.inside += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.inside -= 1
            if not self.inside:
                self.limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


@lru_cache(1)
def _thread_pools(modules: int) -> Any:
    """Looks again after an import, which may have brought another BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def free_cores() -> int:
    """How many other cores this thread may give work to."""
    return 0 if getattr(_thread, "alone", False) else _helpers()[1]


def in_background(work: Callable[[], object], count: int) -> list[Future[object]]:
    """Offer `work` to so many threads. It must end by itself, and may never be started."""
    offers = []
    with suppress(RuntimeError):  # No thread starts once the main one has ended.
        for _ in range(count):
            offers.append(_helpers()[0].submit(work))
    return offers


def side_by_side[Item](
    work: Callable[[Item], object], items: Sequence[Item], worthwhile: bool = True
) -> None:
    """Call `work` on every item, in any order and on any thread."""
    if not worthwhile or len(items) < 2 or not free_cores():
        for item in items:
            work(item)
        return
    waiting, abandoned = iter(items), threading.Event()

    def drain() -> None:
        with one_core():
            try:
                for item in waiting:
                    work(item)
            finally:  # After an error or Ctrl-C, the other threads start nothing new.
                for _ in waiting:
                    pass

    def help_out() -> None:
        _thread.abandoned = abandoned
        drain()

    helping = in_background(help_out, min(free_cores(), len(items) - 1))
    try:
        drain()
        for future in helping:
            if not future.cancel():
                future.result()
    finally:
        abandoned.set()
        wait([future for future in helping if not future.cancel()])


def stop_if_abandoned() -> None:
    """Long work calls this, since Ctrl-C reaches only the thread that handed it out."""
    if (abandoned := getattr(_thread, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


def in_turns(jobs: Sequence[Iterator[object]], worthwhile: bool = True) -> None:
    """Exhaust every job, a turn at a time, so that a few long ones share the cores evenly."""
    waiting, failed = deque(jobs), threading.Event()

    def take_turns(_: object) -> None:
        try:
            while not failed.is_set():
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                if next(job, _DONE) is not _DONE:
                    waiting.append(job)
        except BaseException:
            failed.set()
            raise

    side_by_side(take_turns, jobs, worthwhile)
