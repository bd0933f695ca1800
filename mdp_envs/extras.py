"""What to tell a user who lacks one of the optional packages."""

from importlib.util import find_spec

EXTRAS = {  # the name that is imported: its extra, and what that installs
    "distributed": ("dask", '"dask[distributed]"'),
    "minigrid": ("minigrid", "minigrid"),
    "pandas": ("pandas", "pandas"),
    "pettingzoo": ("pettingzoo", "pettingzoo"),
    "sb3_contrib": ("sb3", "stable-baselines3 sb3-contrib"),
    "stable_baselines3": ("sb3", "stable-baselines3 sb3-contrib"),
    "torch": ("sb3", "torch"),
    "trl": ("trl", "trl"),
}


def require(package: str, job: str) -> None:
    """Raise ``ModuleNotFoundError``, with the command that installs it, if ``package`` is missing.

    Args:
        package: One of ``EXTRAS``.
        job: What needs it, as the subject of a sentence.
    """
    if find_spec(package) is None:
        extra, distributions = EXTRAS[package]
        raise ModuleNotFoundError(
            f"{job} needs {package}: pip install {distributions}, "
            f'or in a clone, pip install ".[{extra}]"',
            name=package,
        )
