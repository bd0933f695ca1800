"""Comparing agents over seeds: many runs, in parallel, that survive being interrupted."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from agents import checks
from agents.experiments.comparison import Comparison
from agents.experiments.entrants import Agents, Entrant, entrants_of
from agents.experiments.measuring import Yardstick
from agents.experiments.runs import Run, train
from agents.experiments.workers import in_parallel
from agents.reading.observations import observations, observers, offered_actions
from agents.storage.fingerprints import SOURCE_DIGEST, fingerprint
from mdp_envs import MDP, model_of
from mdp_envs.options import check_int

Steps = tuple[int, ...]


def compare(
    env: gym.Env | MDP,
    agents: Agents | None = None,
    *,
    steps: int = 200_000,
    seeds: int | Iterable[int] = 10,
    checkpoints: int | Iterable[int] = 20,
    gamma: float | None = None,
    metrics: str | Iterable[str] | None = None,
    n_jobs: int | None = None,
    resume: str | PathLike | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Train each agent from each seed for ``steps`` steps, and score it exactly along the way.

    An agent is a name from ``NAMES``, a Stable-Baselines3 class, or a factory:
    ``factory(env, seed=seed)`` returns an object that has ``learn(steps)`` and that ``policy_of``
    can read. A dict gives them your own labels.
    ``seeds`` and ``checkpoints`` are counts or lists. ``gamma`` replaces the model's discount.
    ``metrics`` names the figures to compute besides regret or exploitability; by default, all.

    Runs use all cores, unless ``n_jobs`` or ``joblib.parallel_config`` says otherwise, and give
    the same results on any workers. With a folder as ``resume``, each finished run is kept there
    and not done again. ``progress`` shows a bar; by default, on a terminal or in a notebook.
    """
    env = checks.environment(env)
    mdp = model_of(env)
    problem = mdp if gamma is None else mdp.replace(gamma=gamma)
    default = "minimax_q" if mdp.is_game else "q_learning"
    entrants = entrants_of(default if agents is None else agents, problem)
    seeds, checkpoints = _seeds(seeds), _checkpoints(checkpoints, check_int("steps", steps))
    yardstick = Yardstick(env, problem.gamma, metrics)
    best_episode = yardstick.optimal_episode_return()

    wanted = [(label, seed) for label in entrants for seed in seeds]
    done: dict[tuple[str, int], Run] = {}
    paths = {}
    if resume is not None:
        Path(resume).mkdir(parents=True, exist_ok=True)
        stems = {label: _stem(label, entrants[label], yardstick, checkpoints) for label in entrants}
        paths = {
            (label, seed): Path(resume, f"{stems[label]}-{seed}.npz") for label, seed in wanted
        }
        for key, path in paths.items():
            with suppress(FileNotFoundError, ValueError):  # a missing or damaged run is done again
                done[key] = Run.load(path)

    jobs = [
        partial(_job, label, entrants[label], yardstick, seed, checkpoints)
        for label, seed in wanted
        if (label, seed) not in done
    ]
    hidden = None if progress is None else not progress
    with tqdm(total=len(wanted), initial=len(done), unit="run", disable=hidden, leave=False) as bar:
        for key, run in in_parallel(jobs, n_jobs):
            if paths:
                run.save(paths[key])
            done[key] = run
            bar.update()

    return Comparison(
        mdp=mdp,
        optimum=yardstick.best,
        time_limit=yardstick.limit,
        optimal_episode_return=best_episode,
        seeds=seeds,
        steps=checkpoints,
        runs={label: tuple(done[label, seed] for seed in seeds) for label in entrants},
    )


def _job(label: str, entrant: Entrant, yardstick: Yardstick, seed: int, checkpoints: Steps) -> Any:
    return (label, seed), train(entrant, yardstick, seed, checkpoints)


def _seeds(seeds: int | Iterable[int]) -> tuple[int, ...]:
    given = seeds if isinstance(seeds, Iterable) else range(check_int("seeds", seeds))
    listed = tuple(check_int("a seed", seed, 0) for seed in given)
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be one or more different numbers, not {list(listed)}")
    return listed


def _checkpoints(checkpoints: int | Iterable[int], steps: int) -> Steps:
    """The steps at which to measure, in order, the last step among them."""
    if not isinstance(checkpoints, Iterable):
        n = min(check_int("checkpoints", checkpoints), steps)
        return tuple(steps * i // n for i in range(1, n + 1))
    listed = {check_int("a checkpoint", checkpoint, 0) for checkpoint in checkpoints}
    if max(listed, default=0) > steps:
        raise ValueError(f"the checkpoint {max(listed)} lies beyond steps={steps}")
    return tuple(sorted({*listed, steps}))


def _stem(label: str, entrant: Entrant, yardstick: Yardstick, checkpoints: Steps) -> str:
    """A file name that changes with everything, but the seed, that a run's result depends on."""
    mdp, env = yardstick.mdp, yardstick.env
    model = tuple(mdp.outcomes), mdp.options | {"states": None, "actions": None}
    seen = np.asarray(observations(env, np.arange(mdp.n_states))) if observers(env) else None
    problem = model, seen, offered_actions(env), yardstick.gamma, yardstick.limit
    code = SOURCE_DIGEST, version("stable_baselines3") if entrant.is_deep else None
    try:
        digest = fingerprint((entrant, problem, checkpoints, yardstick.metrics, code))
    except Exception as error:
        raise TypeError(
            f"to resume, the settings of {label!r} must be told from others, but its factory "
            f"refers to something that cannot be pickled: {error}"
        ) from error
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', label)[:40]}-{digest[:16]}"
