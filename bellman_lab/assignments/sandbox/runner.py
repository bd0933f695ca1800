"""The program in which a submission runs. It imports nothing of ours and knows no answers.

It talks to the grader in lines of JSON. The grader trusts none of them, so a submission gains
nothing by tampering with what is here. Its limits are kept by the operating system.
"""

import __future__

import ast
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

STARTS_A_PROCESS = {"os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen"}
DRAWING = {"matplotlib", "mpl_toolkits", "seaborn", "IPython"}
LAZY_HINTS = __future__.annotations.compiler_flag  # a type hint needs no import


class Line:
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


class Blank:
    """What a submission draws with. There is no screen or disk, and a plot must cost no marks."""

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
    """Refuses our packages by name, and puts a ``Blank`` in the place of those that draw."""

    def __init__(self, forbidden: list[str]) -> None:
        self.forbidden = forbidden

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name in self.forbidden:
            raise ImportError(f"a submission may not import {name}")
        loader: Any = self
        return ModuleSpec(name, loader) if name.partition(".")[0] in DRAWING else None

    def create_module(self, spec: ModuleSpec) -> Blank:
        return Blank()

    def exec_module(self, module: Blank) -> None:
        pass


def confine(orders: dict[str, Any]) -> None:
    """Have the system restrict this process, and explain the commonest refusals in words."""
    sys.path += orders["libraries"]
    confinement: dict[str, Any] = {}
    exec(orders["confinement"], confinement)
    confinement["confine"](orders["limits"], **orders["restrictions"])

    def explain(event: str, arguments: tuple) -> None:
        if event in STARTS_A_PROCESS:
            raise PermissionError("a submission may not start other processes")

    sys.addaudithook(explain)
    sys.meta_path.insert(0, Importer(orders["forbidden"]))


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


def remote_env(line: Line, n_states: int, n_actions: int) -> Any:
    """An environment whose every step is taken by the grader."""
    import gymnasium as gym
    import numpy as np

    def ask(**request: Any) -> tuple:
        line.send(**request)
        *result, mask = line.receive()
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


def call(line: Line, namespace: dict[str, Any], request: dict[str, Any]) -> Any:
    import numpy as np

    name, arguments = request["function"], request["arguments"]
    if not callable(namespace.get(name)):
        raise NameError(f"there is no function called {name}")
    arguments |= {key: np.array(arguments[key]) for key in request["arrays"]}
    if request["env"]:
        arguments["env"] = remote_env(line, *request["env"])
    random.seed(0)  # so that grading again gives the same marks
    np.random.seed(0)  # noqa: NPY002
    return plain(namespace[name](*arguments.values()))


def main() -> None:
    line = Line()
    confine(line.receive())
    import numpy  # noqa: F401  (if this fails, the fault is not the submission's)

    line.send(ready=True)
    module = sys.modules["submission"] = type(sys)("submission")
    vars(module)["display"] = Blank()  # a notebook has it without an import
    line.send(failures=load(vars(module), **line.receive()))
    while request := line.receive():
        try:
            line.send(answer=call(line, vars(module), request))
        except BaseException as error:
            line.send(error=describe(error))


if __name__ == "__main__":
    main()
