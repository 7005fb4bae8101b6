"""Short-lived thread pools. No thread outlives its call, so forking is safe."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")

_worker = threading.local()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run(task: Callable[[Job], object], jobs: Sequence[Job], workers: int | None) -> None:
    """Call `task` on every job. A call from inside another's pool stays on its thread."""
    cancelled = getattr(_worker, "cancelled", None)
    if cancelled is not None or len(jobs) < 2 or (workers := workers or usable_cores()) == 1:
        for job in jobs:
            if cancelled is not None and cancelled.is_set():
                raise CancelledError
            task(job)
        return

    cancelled = threading.Event()
    pool = ThreadPoolExecutor(workers, "pdloess", setattr, (_worker, "cancelled", cancelled))
    try:
        for _ in pool.map(task, jobs):
            pass
    except BaseException:
        # Ctrl-C returns at once; running jobs stop at their next step.
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()
