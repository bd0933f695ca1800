"""The program in which a submission runs. It imports nothing of ours and knows no answers.

It talks to the grader in lines of JSON. The grader trusts none of them, so a submission gains
nothing by tampering with what is here. Its limits are kept by the operating system.
"""

import __future__

import ast
import builtins
import io
import json
import os
import random
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec
from typing import Any

# Python's audit events.
STARTS_A_PROCESS = {
    *("os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile"),
    *("os.system", "subprocess.Popen", "_winapi.CreateProcess"),
}
CHANGES_A_FILE = {
    *("os.chflags", "os.chmod", "os.chown", "os.link", "os.mkdir", "os.remove", "os.removexattr"),
    *("os.rename", "os.rmdir", "os.setxattr", "os.symlink", "os.truncate", "os.utime"),
    *("shutil.copyfile", "shutil.rmtree", "_winapi.CopyFile2"),
}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
DRAWING = {"matplotlib", "mpl_toolkits", "seaborn", "IPython"}
LAZY_HINTS = __future__.annotations.compiler_flag  # a type hint needs no import


class Channel:
    """The standard streams, kept for the grader. What is printed goes to standard error."""

    def __init__(self) -> None:
        self.incoming, self.outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, **message: Any) -> None:
        self.outgoing.write(json.dumps(message).encode() + b"\n")
        self.outgoing.flush()

    def receive(self) -> Any:
        return json.loads(self.incoming.readline())


class NullPlot:
    """Stands in for a plotting library and all its objects, so that a plot costs no marks."""

    __path__ = __all__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: Any, **__: Any) -> Any:
        return self

    def __iter__(self) -> Iterator[Any]:
        yield self

    def __exit__(self, *_: Any) -> None:
        pass

    __getitem__ = __setitem__ = __enter__ = __call__
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __call__

    def subplots(self, nrows: int = 1, ncols: int = 1, **options: Any) -> tuple:
        import numpy as np

        axes = np.empty((nrows, ncols), dtype=object)
        axes.fill(self)
        return self, axes.squeeze()[()] if options.get("squeeze", True) else axes


class Importer:
    """Refuses our packages by name, and puts a ``NullPlot`` in the place of those that draw."""

    def __init__(self, forbidden: list[str]) -> None:
        self.forbidden = forbidden

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in self.forbidden:
            raise ImportError(f"a submission may not import {name}")
        loader: Any = self
        return ModuleSpec(name, loader) if name.partition(".")[0] in DRAWING else None

    def create_module(self, spec: ModuleSpec) -> NullPlot:
        return NullPlot()

    def exec_module(self, module: NullPlot) -> None:
        pass


def confine(setup: dict[str, Any]) -> None:
    """Have the system restrict this process, and Python refuse the same things in words."""
    sys.path += setup["libraries"]
    keep_devnull()
    confinement: dict[str, Any] = {}
    exec(setup["confinement"], confinement)
    confinement["confine"](setup["limits"], **setup["restrictions"])
    sys.addaudithook(audit)
    sys.meta_path.insert(0, Importer(setup["forbidden"]))


def audit(event: str, arguments: tuple) -> None:
    """Refuse before anything is touched. Where there is no isolation, the files are the user's."""
    if event in STARTS_A_PROCESS:
        raise PermissionError("a submission may not start other processes")
    if event == "open":
        file, _, flags = arguments
        writes = flags & WRITING and not isinstance(file, int)
    elif event == "sqlite3.connect":
        writes = arguments[0] != ":memory:"
    else:
        writes = event in CHANGES_A_FILE
    if writes:
        raise PermissionError("a submission may not write, move or delete files")


def keep_devnull() -> None:
    """Let ``open(os.devnull, "w")``, the usual way to silence prints, work when no other does."""
    devnull, real_open = os.open(os.devnull, os.O_RDWR), open

    def open_file(file: Any, *arguments: Any, **keywords: Any) -> Any:
        is_devnull = isinstance(file, str | os.PathLike) and os.fspath(file) == os.devnull
        return real_open(os.dup(devnull) if is_devnull else file, *arguments, **keywords)

    builtins.open = io.open = open_file


def load(namespace: dict[str, Any], cells: dict[str, str], experiments: bool) -> list[str]:
    """Run the code a statement at a time, so that a stray one costs nothing. Lists what failed."""
    failures = []
    for name, code in cells.items():
        place = f"<your {name}>"
        try:
            statements = parse(code, place).body
        except (SyntaxError, ValueError) as error:
            failures.append(f"{type(error).__name__}: {error}")
            continue
        for statement in statements:
            if experiments or not is_experiment(statement, namespace):
                try:
                    exec(compile(ast.Module([statement], []), place, "exec", LAZY_HINTS), namespace)
                except BaseException as error:
                    failures.append(describe(error))
    return failures[:10]


def is_experiment(statement: ast.stmt, namespace: dict[str, Any]) -> bool:
    """Whether it is a loop, or calls on the submission's own functions, and defines none."""
    nodes = list(ast.walk(statement))
    if any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes):
        return False
    called = [getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)]
    homes = [getattr(namespace.get(name), "__module__", None) for name in called]
    return "submission" in homes or any(isinstance(node, ast.For | ast.While) for node in nodes)


def parse(code: str, name: str) -> ast.Module:
    with suppress(SyntaxError):
        return ast.parse(code, name)
    return ast.parse(re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", code), name)  # a notebook's magics


def describe(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename[:5] == "<your"]
    place = f" ({frames[-1].filename[1:-1]}, line {frames[-1].lineno})" if frames else ""
    cause = {
        MemoryError: "it went over the memory limit",
        SystemExit: "it called exit() instead of returning",
        NotImplementedError: "it is not written yet",
    }
    known = next((words for kind, words in cause.items() if isinstance(error, kind)), None)
    return (known or f"{type(error).__name__}: {error}"[:500]) + place


def plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"return numbers, lists or arrays, not a {type(value).__name__}")


def remote_env(channel: Channel, n_states: int, n_actions: int) -> Any:
    """An environment whose every step is taken by the grader."""
    import gymnasium as gym
    import numpy as np

    def ask(**request: Any) -> tuple:
        channel.send(**request)
        *result, mask = channel.receive()
        return *result, {"action_mask": np.array(mask, dtype=np.int8)}

    class Hidden(gym.Env):
        observation_space = gym.spaces.Discrete(n_states)
        action_space = gym.spaces.Discrete(n_actions, seed=0)

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            super().reset(seed=seed)
            return ask(reset=True)

        def step(self, action: Any) -> Any:
            return ask(step=plain(action))

    return Hidden()


def call(channel: Channel, namespace: dict[str, Any], request: dict[str, Any]) -> Any:
    import numpy as np

    name, arguments = request["function"], request["arguments"]
    if not callable(namespace.get(name)):
        raise NameError(f"there is no function called {name}")
    arguments |= {key: np.array(arguments[key]) for key in request["arrays"]}
    if request["env"]:
        arguments["env"] = remote_env(channel, *request["env"])
    random.seed(0)  # so that grading again gives the same marks
    np.random.seed(0)  # noqa: NPY002
    return plain(namespace[name](*arguments.values()))


def main() -> None:
    channel = Channel()
    confine(channel.receive())
    import numpy  # noqa: F401  (if this fails, the fault is not the submission's)

    channel.send(ready=True)
    module = sys.modules["submission"] = type(sys)("submission")
    vars(module)["display"] = NullPlot()  # a notebook has it without an import
    channel.send(failures=load(vars(module), **channel.receive()))
    while request := channel.receive():
        try:
            channel.send(answer=call(channel, vars(module), request))
        except BaseException as error:
            channel.send(error=describe(error))


if __name__ == "__main__":
    main()
