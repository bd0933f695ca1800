"""The environment that a name stands for: an id, ``module:Id-v0`` or ``my_file.py:MyEnv``."""

import importlib.util
import inspect
import sys
import traceback
import warnings
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

from bellman_lab.cli import terminal
from mdp_envs import MDP, MDPEnv, extras


def is_in_python_file(name: str) -> bool:
    """Whether a name has the form ``my_file.py:MyEnv``, or is a Python file's."""
    return name.rpartition(":")[0].endswith(".py") or name.endswith(".py")


def make_from_file(name: str, settings: dict[str, Any]) -> gym.Env:
    """Call the class or function that ``my_file.py:MyEnv`` names, or take the object as it is."""
    made = object_in_file(name, example="MyEnv")
    if callable(made):
        try:
            inspect.signature(made).bind(**settings)
        except TypeError as error:
            raise TypeError(f"{name}: {about_options(error)}; options go in --set") from None
        _check_flags(made, settings)
        made = made(**settings)
    elif settings:
        raise ValueError(f"{name} is already made, so it takes no --set {next(iter(settings))}")
    if not isinstance(made, gym.Env | MDP):
        raise TypeError(f"{name} gives a {type(made).__name__}, not a gymnasium.Env or an MDP")
    return MDPEnv(made) if isinstance(made, MDP) else made


def object_in_file(name: str, example: str) -> Any:
    """Run the file of ``my_file.py:name``, and return what it calls by that name."""
    if name.endswith(".py"):
        raise ValueError(f"name the class or function in the file too, as in {name}:{example}")
    file, _, attribute = name.rpartition(":")
    module = import_file(Path(file))
    if not hasattr(module, attribute):
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise ValueError(f"{file} has no {attribute!r}; it defines {', '.join(own) or 'nothing'}")
    return getattr(module, attribute)


def import_file(path: Path) -> ModuleType:
    """Import a file under its own name, by which worker processes can import it too."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    path = path.resolve()
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec: Any = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
        del sys.modules[path.stem]
    sys.modules.setdefault(path.stem, module)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise ValueError(f"{path.name}{line}: {type(error).__name__}: {error}") from error
    return module


def make_registered(name: str, settings: dict[str, Any], limit: int | None) -> gym.Env:
    """``gym.make``, with its complaints in the terms of the command line."""
    if ":" in name and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # module:Name-v0 may be a module of the user's, here
    keywords: dict[str, Any] = {"max_episode_steps": limit, **settings}
    try:
        with warnings.catch_warnings(record=True) as caught:  # held back, should an error follow
            env = gym.make(name, **keywords)
    except (gym.error.NameNotFound, gym.error.NamespaceNotFound):
        raise ValueError(_unknown(name)) from None
    except gym.error.Error as error:
        raise ValueError(_unknown(name) if "Malformed" in str(error) else str(error)) from None
    except ModuleNotFoundError:
        if name.startswith("minigrid:"):
            extras.require("minigrid", name)
        raise
    except TypeError as error:
        raise TypeError(about_options(error)) from None
    except (LookupError, AssertionError) as error:
        raise ValueError(f"{name} cannot be made with the options {settings}: {error!r}") from None
    for warning in caught:
        terminal.warn(str(warning.message))
    _check_flags(type(env.unwrapped), settings)
    return env


def _check_flags(maker: Any, settings: dict[str, Any]) -> None:
    """An environment would take any text for true, "no" and "off" included."""
    for option, parameter in inspect.signature(maker).parameters.items():
        if isinstance(parameter.default, bool) and settings.get(option, True) not in (True, False):
            raise ValueError(f"{option} must be true or false, not {settings[option]!r}")


def _unknown(name: str) -> str:
    module, colon, key = name.rpartition(":")
    if key.startswith(("MiniGrid-", "BabyAI-")) and not module:
        return f"name the package too, as in minigrid:{key}"
    close = get_close_matches(key, gym.registry, n=1)
    hint = (
        f"did you mean {module}{colon}{close[0]}?"
        if close
        else "`bellman list` shows the environments"
    )
    return f"there is no environment or file called {name!r}: {hint}"


def about_options(error: TypeError) -> str:
    """Python's complaint about a keyword, without the call that Gymnasium appends to it."""
    message = str(error).partition(" was raised from the environment creator")[0]
    _, found, keyword = message.partition("got an unexpected keyword argument")
    return f"there is no option{keyword}" if found else message
