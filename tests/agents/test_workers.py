"""Experiments on each of joblib's back ends, and what a kill leaves behind."""

import subprocess
import sys

import psutil
import pytest

PROGRAM = """
import os, sys, time, joblib
from agents.experiments.workers import in_parallel

def job():
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(100)

with joblib.parallel_config(backend=sys.argv[1]):
    print(sorted(in_parallel([lambda n=n: n * n for n in range(5)], 2)), flush=True)
    list(in_parallel([job, job], 2))
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_workers_take_lambdas_and_end_when_their_caller_is_killed(backend):
    command = [sys.executable, "-c", PROGRAM, backend]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as caller:
        try:
            assert caller.stdout.readline() == "[0, 1, 4, 9, 16]\n"
            workers = [psutil.Process(int(caller.stdout.readline())) for _ in range(2)]
        finally:
            caller.kill()
    for _ in range(100):
        if all(map(has_ended, workers)):
            return
        psutil.wait_procs(workers, timeout=0.1)
    for worker in workers:
        worker.kill()
    pytest.fail("the workers outlived their caller")
