"""Running batches of backtests here, in local processes or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from logfolio.core.errors import InputError, require
from logfolio.sweeps.cells import Cell, Outcome, Task, run_cells
from logfolio.sweeps.fingerprints import release
from logfolio.sweeps.workers import begin_locally, pack_neighbours, packed, run_locally, run_packed

type Promise = Future[list[Outcome | str]]

TRIES = 3
"""How often a single cell may be lost with its worker before it is reported as failed."""
WAIT_SECONDS = 60
"""How long a cluster may be without workers."""
NO_WORKERS = "The cluster has no workers. Start one: dask worker ADDRESS"
NO_SCHEDULER = (
    "The Dask scheduler has stopped answering. Start it again; --out lets a sweep resume."
)
SAME_VERSION = "Install the same version of logfolio on every machine."


class Batch(NamedTuple):
    market: int
    cells: Sequence[Cell]
    losses: int = 0


class Pool(Protocol):
    workers: int

    def submit(self, batch: Batch) -> Promise: ...

    def recover(self) -> None:
        """Be ready again after a worker was lost."""

    def close(self) -> None: ...


def start(tasks: Sequence[Task], workers: int, client: Any) -> Pool:
    if client is not None:
        return Cluster(tasks, client)
    return Processes(tasks, workers) if workers > 1 else InProcess(tasks)


class InProcess:
    workers = 0

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks

    def submit(self, batch: Batch) -> Promise:
        future: Promise = Future()
        future.set_result(run_cells(self.tasks[batch.market], batch.cells))
        return future

    def recover(self) -> None:
        pass

    def close(self) -> None:
        pass


class Processes:
    def __init__(self, tasks: Sequence[Task], workers: int) -> None:
        self.tasks, self.workers = tasks, workers
        self.executor = self._start()

    def _start(self) -> Any:
        import loky

        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        return loky.ProcessPoolExecutor(
            self.workers, initializer=begin_locally, initargs=(self.tasks, os.getpid()), env=threads
        )

    def submit(self, batch: Batch) -> Promise:
        package, count = packed(batch.cells), len(batch.cells)
        future: Promise = self.executor.submit(run_locally, batch.market, package, count)
        return future

    def recover(self) -> None:
        self.close()
        self.executor = self._start()

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)


class Cluster:
    def __init__(self, tasks: Sequence[Task], client: Any) -> None:
        self.tasks, self.owns_client = list(tasks), isinstance(client, str)
        self.client = _connect(client) if self.owns_client else client
        pack_neighbours()
        try:
            self.recover()
        except BaseException:
            self.close()
            raise

    def submit(self, batch: Batch) -> Promise:
        arguments = self.scattered[batch.market], packed(batch.cells), len(batch.cells)
        future: Promise = Future()

        # Dask's own executor never resolves a future whose worker dies holding the result.
        def fetch(task: Any) -> None:
            try:
                future.set_result(task.result(timeout=WAIT_SECONDS))
            except BaseException as error:
                future.set_exception(error)

        with self._talking():
            self.client.submit(run_packed, *arguments, pure=False).add_done_callback(fetch)
        return future

    def recover(self) -> None:
        with self._talking():
            self.scattered = self.client.scatter(
                self.tasks, broadcast=True, hash=False, timeout=WAIT_SECONDS
            )
            self.workers = max(1, sum(self.client.nthreads().values()))
            releases = set(self.client.run(release, on_error="ignore").values())
        if releases - {release()}:
            raise InputError(f"A worker has other code than this machine. {SAME_VERSION}")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Tells a scheduler that is gone from one that only lacks workers."""
        try:
            yield
        except Exception as error:
            if isinstance(error, TimeoutError) and self.client.status == "running":
                raise InputError(NO_WORKERS) from None
            if isinstance(error, OSError) or self.client.status != "running":
                raise InputError(NO_SCHEDULER) from None
            raise InputError(f"The cluster refused the work: {error}. {SAME_VERSION}") from error

    def close(self) -> None:
        self.scattered = []
        if self.owns_client:
            self.client.close()


def _connect(address: str) -> Any:
    require("distributed", "cluster")
    import distributed

    connect: Any = distributed.Client
    try:
        return connect(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}.") from None


def completed(pool: Pool, batches: Iterable[Batch]) -> Iterator[tuple[Cell, Outcome | str]]:
    """Every cell with its outcome or error, in any order. Work lost with a worker runs again."""
    fresh, lost = iter(batches), deque[Batch]()
    running: dict[Promise, Batch] = {}
    limit = 2 * pool.workers + 1
    while True:
        # A batch that was lost twice runs alone, so that a cell that kills shows itself.
        while len(running) < limit and not any(b.losses > 1 for b in running.values()):
            if lost and lost[0].losses > 1 and running:
                break
            if (batch := lost.popleft() if lost else next(fresh, None)) is None:
                break
            running[_submitted(pool, batch)] = batch
        if not running:
            return
        done = wait(running, return_when=FIRST_COMPLETED).done
        if is_hurt := any(_failure(future) for future in done):
            done = wait(running).done
        for future in done:
            batch = running.pop(future)
            if not (failure := _failure(future)):
                yield from zip(batch.cells, future.result(), strict=True)
            elif batch.losses < 2:
                lost.append(batch._replace(losses=batch.losses + 1))
            elif len(batch.cells) > 1:
                lost.extend(batch._replace(cells=[cell]) for cell in batch.cells)
            elif batch.losses < TRIES:
                lost.append(batch._replace(losses=batch.losses + 1))
            else:
                yield batch.cells[0], f"No worker could finish it: {failure}"
        if is_hurt:  # Only now, since it may raise, and what has finished must be kept.
            pool.recover()


def _submitted(pool: Pool, batch: Batch) -> Promise:
    try:
        return pool.submit(batch)
    except RuntimeError as broken:  # A worker died since the last result came in.
        future: Promise = Future()
        future.set_exception(broken)
        return future


def _failure(future: Promise) -> str | None:
    if future.cancelled():
        return "it was cancelled"
    error = future.exception()
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}" if error else None
