"""Running jobs in parallel with joblib, on workers that do not outlive their caller."""

import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import joblib

T = TypeVar("T")

POLL_SECONDS = 0.2


def in_parallel(jobs: Sequence[Callable[[], T]], n_jobs: int | None) -> Iterator[T]:
    """The result of each job, as soon as joblib's active back end hands it over.

    So an interruption loses little that had finished. ``n_jobs`` is by default what
    ``joblib.parallel_config`` says, or else a worker for each core.
    """
    backend, configured = joblib.parallel.get_active_backend()
    if n_jobs is None and configured is None:
        n_jobs = max(1, min(joblib.cpu_count(), len(jobs)))
    options = {"n_jobs": n_jobs, "batch_size": 1, "max_nbytes": None}
    call, caller = joblib.delayed(_run), os.getpid()
    if backend.supports_return_generator:
        parallel = joblib.Parallel(return_as="generator_unordered", **options)
        yield from parallel(call(job, caller) for job in jobs)
        return
    # The multiprocessing back end returns only whole lists, and cannot pickle a lambda.
    calls = [call(joblib.wrap_non_picklable_objects(job), caller) for job in jobs]
    with joblib.Parallel(**options) as parallel:
        size = joblib.effective_n_jobs(parallel.n_jobs)
        for start in range(0, len(calls), size):
            yield from parallel(calls[start : start + size])


def _run(job: Callable[[], T], caller: int) -> T:
    exit_with(caller)
    return job()


def exit_with(caller: int) -> None:
    """In a worker that the process ``caller`` started, exit when that ends, even by SIGKILL.

    It does nothing in the caller itself, or in a cluster's worker that someone else started.
    """
    parent = multiprocessing.parent_process()
    if parent is not None and parent.pid == caller:
        _watch(parent)


@cache  # one thread for each worker
def _watch(parent: Any) -> None:
    def wait_and_exit() -> None:
        if parent.sentinel is not None:
            parent.join()
        else:  # loky gives no sentinel on POSIX, where an orphan gets another parent
            while os.getppid() == parent.pid:
                time.sleep(POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()
