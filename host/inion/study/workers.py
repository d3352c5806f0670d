"""Runs a function over items on an `Executor`, local or Dask's, and outlives the death of a worker."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from inion.errors import InionError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Opener = Callable[[], AbstractContextManager[Executor]]

# ProcessPoolExecutor takes no more on Windows.
MAX_LOCAL_JOBS = 61
_TRIES_ALONE = 2
_CONNECT_TIMEOUT_S = 10


def _prepare_worker() -> None:
    # Ctrl-C reaches every process of the terminal, and the parent answers for all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name in ("INION_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # As in the command itself: searching for cycles as often as Python would is a tenth of a short job.
    gc.set_threshold(50_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def local_processes(jobs: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    # Spawned on every system: forking is unsafe beside the progress bar's thread.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _prepare_worker) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextmanager
def dask_cluster(address: str, progress: Callable[[str], None] = lambda stage: None) -> Iterator[Executor]:
    try:
        from distributed.client import Client, ClosedClientError
    except ImportError as error:
        raise InionError("--scheduler needs Dask: pip install 'inion[cluster]'", "missing_extra") from error
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InionError(f"No Dask scheduler answered at {address}: {error}", "no_scheduler") from error
    # The client logs a lost scheduler as pages of traceback, where one line will do.
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        if not client.nthreads():
            progress(f"Waiting: the cluster at {address} has no worker yet")
        # Not pure: the same call must run again once its file has changed.
        yield client.get_executor(pure=False)
    except (CancelledError, ClosedClientError) as error:
        message = f"The cluster at {address} dropped the work. Run the same command to go on."
        raise InionError(message, "no_scheduler") from error
    finally:
        client.close()
        log.disabled = was_disabled


def run_all(
    function: Callable[[Item], Outcome], items: Iterable[Item], open_executor: Opener, at_once: int
) -> Generator[tuple[Item, Outcome | BaseException], None, None]:
    """Each item with its outcome, or with the executor's error, as they finish.

    Dask moves a dead worker's tasks by itself. A process pool breaks as a whole, and cannot say which item was to
    blame, so each that was running is tried alone in a new pool.
    """
    waiting = deque(items)
    while waiting:
        for suspect in (yield from _until_broken(function, waiting, open_executor, at_once)):
            for _ in range(_TRIES_ALONE):
                if not (yield from _until_broken(function, deque([suspect]), open_executor, 1)):
                    break
            else:
                yield suspect, BrokenExecutor("its process died each time, perhaps for lack of memory")


def _until_broken(
    function: Callable[[Item], Outcome], waiting: deque[Item], open_executor: Opener, at_once: int
) -> Generator[tuple[Item, Outcome | BaseException], None, list[Item]]:
    """Returns the items that were running when the executor broke."""
    running: dict[Future[Outcome], Item] = {}
    with open_executor() as executor:
        while waiting or running:
            while waiting and len(running) < at_once:
                item = waiting.popleft()
                try:
                    running[executor.submit(function, item)] = item
                except BrokenExecutor:
                    return [*running.values(), item]
            # With a timeout, Ctrl-C is seen on Windows too.
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                error = future.exception()
                if isinstance(error, BrokenExecutor):
                    return list(running.values())
                yield running.pop(future), error or future.result()
    return []
