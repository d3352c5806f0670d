"""Shares a large native job among threads. The C releases the GIL, and how a job is cut never changes its bits."""

import os
from collections.abc import Callable
from functools import cache

from inion.errors import InionError

# About a millisecond of work: several times what it costs to start a thread.
_SAMPLES_A_THREAD = 1 << 20
# Python sees Ctrl-C only between calls, so no call is given much more than a tenth of a second.
_SAMPLES_A_CALL = 1 << 26


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def thread_limit() -> int:
    """`INION_THREADS` as it was at the first large job, or the number of cores that this process may use."""
    text = os.environ.get("INION_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        raise InionError(f"INION_THREADS is {text!r}. Unset it, or set it to a whole number from 1 up.")
    return int(text) if text else usable_cores()


def is_small(samples: int) -> bool:
    """Whether a job is best done in one call, on the caller's thread."""
    return samples < 2 * _SAMPLES_A_THREAD


def share(kernel: Callable[..., int], job: tuple, items: int, samples_an_item: int, multiple: int) -> None:
    """Call `kernel(*job, first, last)` on slices that cover the items, each a multiple of `multiple` long."""
    samples = items * samples_an_item
    if is_small(samples):
        failed = items and kernel(*job, 0, items)
    else:
        threads = min(thread_limit(), samples // _SAMPLES_A_THREAD)
        calls = threads * -(-samples // (threads * _SAMPLES_A_CALL))
        size = multiple * -(-items // (calls * multiple))

        def run(first: int) -> int:
            return kernel(*job, first, min(first + size, items))

        if threads == 1 or size >= items:
            failed = any(map(run, range(0, items, size)))
        else:
            from concurrent.futures import ThreadPoolExecutor

            # A pool that outlived the call would be left without threads in a forked child.
            with ThreadPoolExecutor(threads) as pool:
                failed = any(pool.map(run, range(0, items, size)))
    if failed:
        raise MemoryError("no memory for the native code's scratch space")
