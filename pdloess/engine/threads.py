"""Short-lived thread pools. No thread outlives its call, so forking is safe."""

import inspect
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import numpy as np

from .progress import tracked
from .segments import Array

_worker = threading.local()


def usable_cores() -> int:
    """Return the cores that affinity, quotas and the environment allow, or 1 in a dask task."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(("dask.", "distributed.worker")):
            return 1
        frame = frame.f_back
    limits = [_cores(os.getpid())]
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        # OpenMP takes a list, whose first number is for the outermost level.
        limit = os.environ.get(name, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit) > 0:
            limits.append(int(limit))
    return min(limits)


@cache
def _cores(process: int) -> int:
    """Asked once in each process, since it reads files."""
    from joblib import cpu_count

    return int(cpu_count())


def run[Job](task: Callable[[Job], object], jobs: Sequence[Job], workers: int | None) -> None:
    """Call `task` on every job. A call from inside another's pool stays on its thread."""
    cancelled = getattr(_worker, "cancelled", None)
    if cancelled is not None or len(jobs) < 2 or (workers := workers or usable_cores()) == 1:
        for job in jobs if len(jobs) < 2 else tracked(jobs, len(jobs)):
            if cancelled is not None and cancelled.is_set():
                raise CancelledError
            task(job)
        return

    def like_caller(job: Job) -> None:
        context.copy().run(task, job)

    # Threads do not inherit context variables, such as NumPy's error state.
    cancelled, context = threading.Event(), copy_context()
    pool = ThreadPoolExecutor(workers, "pdloess", setattr, (_worker, "cancelled", cancelled))
    try:
        for _ in tracked(pool.map(like_caller, jobs), len(jobs)):
            pass
    except BaseException:
        # Ctrl-C returns at once; running jobs stop at their next step.
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()


def matmul(a: Array, b: Array) -> Array:
    """``a @ b`` for a tall `a`, in pieces too small for BLAS to start threads beside ours."""
    rows = max(1, 2**17 // max(b.size, 1))
    whole, out = len(a) // rows * rows, np.empty((len(a), b.shape[1]))
    np.matmul(a[:whole].reshape(-1, rows, len(b)), b, out=out[:whole].reshape(-1, rows, b.shape[1]))
    np.matmul(a[whole:], b, out=out[whole:])
    return out
