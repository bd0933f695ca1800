"""Comparing agents over seeds: many runs, in parallel, that survive being interrupted."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import joblib
import numpy as np
from tqdm import tqdm

from agents import registry, sb3
from agents.algorithms.td_lambda import TDLambda
from agents.core.horizons import training_gamma
from agents.core.learner import Learner, as_environment
from agents.experiments import runs
from agents.experiments.comparison import Comparison
from agents.experiments.measuring import Yardstick
from agents.experiments.runs import Factory, Run
from agents.reading.observations import observations, observers, offered_actions
from agents.storage.fingerprints import SOURCE_DIGEST, fingerprint
from mdp_envs import MDP, model_of
from mdp_envs.options import whole

Agent = str | Factory


def compare(
    env: gym.Env | MDP,
    agents: Agent | Iterable[Agent] | Mapping[str, Agent] | None = None,
    *,
    steps: int = 200_000,
    seeds: int | Iterable[int] = 10,
    checkpoints: int | Iterable[int] = 20,
    gamma: float | None = None,
    n_jobs: int | None = None,
    resume: str | PathLike | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Train each agent from each seed for ``steps`` steps, and score it exactly along the way.

    An agent is a name from ``NAMES``, a Stable-Baselines3 class, or a factory:
    ``factory(env, seed=seed)`` returns an object that has ``learn(steps)`` and that ``policy_of``
    can read. A dict gives them your own labels.
    ``seeds`` and ``checkpoints`` are counts or lists. ``gamma`` replaces the model's discount.

    Runs use all cores, unless ``n_jobs`` or ``joblib.parallel_config`` says otherwise, and give
    the same results on any workers. With a folder as ``resume``, each finished run is kept there
    and not done again. ``progress`` shows a bar; by default, on a terminal or in a notebook.
    """
    env = as_environment(env)
    mdp = model_of(env)
    problem = mdp if gamma is None else mdp.replace(gamma=gamma)
    default = "minimax_q" if mdp.is_game else "q_learning"
    labelled = _labelled(default if agents is None else agents)
    entrants = {label: _entrant(agent, problem) for label, agent in labelled.items()}
    seeds, checkpoints = _seeds(seeds), _checkpoints(checkpoints, whole("steps", steps))
    yardstick = Yardstick(env, problem.gamma)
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
        joblib.delayed(_job)((label, seed), *entrants[label], yardstick, seed, checkpoints)
        for label, seed in wanted
        if (label, seed) not in done
    ]
    hidden = None if progress is None else not progress
    with tqdm(total=len(wanted), initial=len(done), unit="run", disable=hidden, leave=False) as bar:
        for key, run in _pool(n_jobs, len(jobs))(jobs):
            if paths:
                run.save(paths[key])
            done[key] = run
            bar.update()

    return Comparison(
        mdp=mdp,
        gamma=problem.gamma,
        optimal_value=yardstick.optimal_value,
        time_limit=yardstick.limit,
        optimal_episode_return=best_episode,
        seeds=seeds,
        steps=checkpoints,
        runs={label: tuple(done[label, seed] for seed in seeds) for label in entrants},
    )


def _job(key: tuple[str, int], factory: Factory, needs: str | None, *rest: Any) -> tuple[Any, Run]:
    if needs in registry.DEEP:
        sb3.library("torch")  # before the run begins, which keeps torch to one thread
    return key, runs.train(factory, needs == "table", *rest)


def _pool(n_jobs: int | None, n_runs: int) -> joblib.Parallel:
    _, configured = joblib.parallel.get_active_backend()
    if n_jobs is None and configured is None:
        n_jobs = max(1, min(joblib.cpu_count(), n_runs))
    # One run at a time, and as each one ends, so that an interruption loses none that finished.
    return joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)


def _labelled(agents: Any) -> dict[str, Agent]:
    if isinstance(agents, Mapping):
        pairs = [(str(label), agent) for label, agent in agents.items()]
    else:
        listed = (
            list(agents)
            if isinstance(agents, Iterable) and not isinstance(agents, str)
            else [agents]
        )
        pairs = [(agent if isinstance(agent, str) else _name(agent), agent) for agent in listed]
    if not pairs:
        raise ValueError("there are no agents to compare")
    if len(dict(pairs)) < len(pairs):
        labels = [label for label, _ in pairs]
        raise ValueError(f"agents need different labels, not {labels}: pass them in a dict")
    return dict(pairs)


def _name(factory: Any) -> str:
    inner = getattr(factory, "func", factory)
    return getattr(inner, "__name__", type(inner).__name__)


def _entrant(agent: Agent, problem: MDP) -> tuple[Factory, str | None]:
    """The factory of an agent, and what it needs: "table", a deep agent's name, or None."""
    if isinstance(agent, str):
        agent = partial(registry.make, agent)
    if not callable(agent):
        raise TypeError(
            f"every seed needs a new agent, so pass a name, a class or a function "
            f"factory(env, seed), not {agent!r}"
        )
    inner: Any = getattr(agent, "func", agent)
    keywords = getattr(agent, "keywords", {})
    if sb3.is_algorithm(inner) and not getattr(agent, "args", ()):
        agent, inner = partial(registry.make, inner, **keywords), registry.make
    if inner is registry.make and isinstance(agent, partial) and agent.args:
        name = registry.name_of(agent.args[0])
        registry.check_fit(name, problem)
        needs = "table" if name in registry.TABULAR else name
    elif isinstance(inner, type) and issubclass(inner, Learner):
        needs = "table"
    else:
        return agent, None
    if "gamma" in keywords or inner is TDLambda:
        return agent, needs
    return partial(agent, gamma=training_gamma(problem)), needs


def _seeds(seeds: int | Iterable[int]) -> tuple[int, ...]:
    given = seeds if isinstance(seeds, Iterable) else range(whole("seeds", seeds))
    listed = tuple(whole("a seed", seed, 0) for seed in given)
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be one or more different numbers, not {list(listed)}")
    return listed


def _checkpoints(checkpoints: int | Iterable[int], steps: int) -> tuple[int, ...]:
    """The steps at which to measure, in order, the last step among them."""
    if not isinstance(checkpoints, Iterable):
        n = min(whole("checkpoints", checkpoints), steps)
        return tuple(steps * i // n for i in range(1, n + 1))
    listed = {whole("a checkpoint", checkpoint, 0) for checkpoint in checkpoints}
    if max(listed, default=0) > steps:
        raise ValueError(f"the checkpoint {max(listed)} lies beyond steps={steps}")
    return tuple(sorted({*listed, steps}))


def _stem(label: str, entrant: tuple, yardstick: Yardstick, checkpoints: tuple[int, ...]) -> str:
    """A file name that changes with everything, but the seed, that a run's result depends on."""
    mdp, env = yardstick.mdp, yardstick.env
    model = tuple(mdp.outcomes), mdp.options | {"states": None, "actions": None}
    seen = np.asarray(observations(env, np.arange(mdp.n_states))) if observers(env) else None
    problem = model, seen, offered_actions(env), yardstick.gamma, yardstick.limit
    code = SOURCE_DIGEST, version("stable_baselines3") if entrant[1] in registry.DEEP else None
    try:
        digest = fingerprint((entrant, problem, checkpoints, code))
    except Exception as error:
        raise TypeError(
            f"to resume, the settings of {label!r} must be told from others, but its factory "
            f"refers to something that cannot be pickled: {error}"
        ) from error
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', label)[:40]}-{digest[:16]}"
