"""The grader's end of a running submission: it enforces the limits, and checks every reply."""

import json
import math
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from bellman_lab.assignments.cases import Case
from bellman_lab.assignments.config import Limits
from bellman_lab.assignments.sandbox.isolation import PACKAGES, Isolation, Sandbox, libraries

MAX_ANSWER_BYTES = 2**22
STARTUP_SECONDS = 120
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
GARBLED = "it sent the grader something that is not an answer"


class Failure(Exception):
    """The submission gave no answer. The message says why."""


class Process:
    """A submission in a process of its own, to be closed after use or after a ``Failure``."""

    def __init__(self, sandbox: Sandbox, limits: Limits, calls: int) -> None:
        """Start an empty process. If that fails no student is at fault, so it is an OSError."""
        self.limits, self.last_printed, self.stopped_because = limits, b"", ""
        resources = {
            "RLIMIT_AS": limits.memory_mb * 2**20,
            "RLIMIT_CPU": math.ceil(limits.seconds * (calls + 1)) + 10,  # in case the grader dies
            "RLIMIT_NPROC": 0,
            "RLIMIT_CORE": 0,
            "RLIMIT_NOFILE": 256,
        }
        # This stops files in memory, which RLIMIT_AS does not count. It is only for a process that
        # cannot open a real file to write: that would empty the file, and then fail to fill it.
        if sandbox.isolation is not Isolation.NONE:
            resources["RLIMIT_FSIZE"] = 0
        setup = {
            "libraries": libraries(),
            "forbidden": PACKAGES,
            "confinement": Path(__file__).with_name("confinement.py").read_text("utf-8"),
            "restrictions": sandbox.restrictions(),
            "limits": resources,
        }
        needed = {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
        self.child: Any = subprocess.Popen(
            sandbox.command(Path(__file__).with_name("runner.py").read_text("utf-8")),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=ENVIRONMENT | needed,
            cwd=Path.cwd().anchor,
            start_new_session=True,
        )
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()
        try:
            with self._within(STARTUP_SECONDS):
                self._exchange(setup)
        except Failure as failure:
            self.close()
            last_line = self.last_printed.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(f"the sandbox did not start: {last_line or failure}") from None

    def load(self, cells: dict[str, str], experiments: bool) -> list[str]:
        """Run the submission's code, and list the statements that failed."""
        with self._within(self.limits.seconds):
            failures = self._exchange({"cells": cells, "experiments": experiments}).get("failures")
        if not isinstance(failures, list):
            raise Failure(GARBLED)
        return [str(failure)[:600] for failure in failures[:10]]

    def call(self, function: str, case: Case) -> Any:
        """What ``function`` returns for ``case``, as plain data."""
        arrays = {k: v.tolist() for k, v in case.arguments.items() if isinstance(v, np.ndarray)}
        env: Any = case.env
        spaces = env and [int(env.observation_space.n), int(env.action_space.n)]
        request = {"function": function, "arguments": case.arguments | arrays, "env": spaces}
        with self._within(self.limits.seconds):
            reply = self._exchange(request | {"arrays": list(arrays)})
            if env:
                reply = self._serve(env, case.arguments["steps"], reply)
        if "answer" not in reply:
            raise Failure(str(reply.get("error", GARBLED))[:600])
        return reply["answer"]

    def close(self) -> None:
        self._stop("")
        self.child.wait()
        self.listener.join(timeout=5)
        for stream in self.child.stdin, self.child.stdout:
            with suppress(OSError):
                stream.close()

    def _serve(self, env: gym.Env, budget: int, request: dict[str, Any]) -> dict[str, Any]:
        """Reset and step ``env`` on request, until a message of another kind comes."""
        steps, playing = 0, False
        mask: list[int] = []
        while "reset" in request or "step" in request:
            result: list[Any]
            if "reset" in request:
                (*result, info), playing = env.reset(), True
            else:
                action, steps = request["step"], steps + 1
                if steps > budget:
                    raise Failure(f"it took more than its budget of {budget:,} steps")
                if not playing:
                    raise Failure("it called step() with no episode under way: call reset() first")
                if type(action) is not int or not 0 <= action < len(mask) or not mask[action]:
                    raise Failure(
                        f"it took action {action!r:.40}, which action_mask does not allow"
                    )
                state, reward, terminated, truncated, info = env.step(action)
                result, playing = [state, reward, terminated, truncated], not terminated | truncated
            mask = info["action_mask"].tolist()
            request = self._exchange([int(result[0]), *result[1:], mask])
        return request

    def _exchange(self, message: Any) -> dict[str, Any]:
        with suppress(OSError):  # if it is gone, the read finds that out
            self.child.stdin.write(json.dumps(message).encode() + b"\n")
            self.child.stdin.flush()
        line = self.child.stdout.readline(MAX_ANSWER_BYTES)
        if len(line) == MAX_ANSWER_BYTES:
            raise Failure(f"its answer is over {MAX_ANSWER_BYTES // 2**20} MB")
        if not line.endswith(b"\n") or self.stopped_because:
            status = self.child.wait()
            raise Failure(self.stopped_because or f"it exited or crashed, with status {status}")
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(line), dict):
                return reply
        raise Failure(GARBLED)

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        reason = f"it went over the time limit of {seconds:g} s"
        timer = threading.Timer(seconds, self._stop, [reason])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _listen(self) -> None:
        printed = 0
        with self.child.stderr as stream:
            while chunk := stream.read1():
                printed += len(chunk)
                self.last_printed = (self.last_printed + chunk)[-1000:]
                if printed > self.limits.output_kb * 1024:
                    self._stop(f"it printed more than the limit of {self.limits.output_kb} kB")
                    return

    def _stop(self, reason: str) -> None:
        self.stopped_because = self.stopped_because or reason
        if self.child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                if hasattr(os, "killpg"):
                    os.killpg(self.child.pid, signal.SIGKILL)
                self.child.kill()
