"""Comparing agents over seeds: many runs, in parallel, that survive being interrupted."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import gymnasium as gym
from tqdm import tqdm

import planners
from agents import checks
from agents.core.horizons import never_ends
from agents.experiments.budgets import Budget, budget_of
from agents.experiments.comparison import Comparison
from agents.experiments.evaluator import Evaluator
from agents.experiments.inputs import files_read
from agents.experiments.parameter_sweeps import Variant
from agents.experiments.resuming import RunFolder, problem_settings
from agents.experiments.runs import Run, train
from agents.experiments.specs import Agents, AgentSpec, labelled, specs_of
from agents.experiments.workers import in_parallel
from agents.reading.masks import offered_actions
from agents.reading.problems import Problem, problem_of
from agents.sb3.flattening import flattened
from mdp_envs import MDP, MDPEnv, time_limit
from mdp_envs.options import check_int


def compare(
    env: gym.Env | MDP,
    agents: Agents | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 10,
    checkpoints: int | Iterable[int] | None = None,
    gamma: float | None = None,
    metrics: str | Iterable[str] | None = None,
    n_jobs: int | None = None,
    resume: str | PathLike | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Train each agent from each seed, and score it exactly along the way.

    Each agent learns from what ``env`` shows, through its wrappers. The results are the same on
    any workers.

    Args:
        env: An ``MDP`` or an environment. One that declares no model is explored first, as by
            ``MDP.from_env``.
        agents: One agent, a dict that gives agents your own labels, a `sweep`, or a list of those.
            An agent is a name from ``NAMES``, a tabular or Stable-Baselines3 class, or a factory:
            ``factory(env, seed=seed)`` returns an object that has ``learn(steps)`` and that
            ``policy_of`` can read. It may also be ``train(env_id, gamma, steps, seed)``, as for
            ``diagnose``. By default Q-learning, or minimax Q-learning in a game.
        steps: How long each run trains; by default 200,000 steps.
        episodes: How long each run trains, in episodes, each of which is then recorded too.
            ``steps`` becomes the most that a run may take. An agent whose ``learn`` has no
            ``episodes=``, such as a deep one, needs that and plans its schedules by it.
        seeds: How many seeds, counted from 0, or a list of them.
        checkpoints: How many times a run is scored, at equal intervals, or a list of the steps or
            episodes after which it is. By default 20, or 4 if an agent is a training function,
            which is called anew for each.
        gamma: The discount of the scores, and of every agent but a factory's; by default the
            model's.
        metrics: The figures to compute besides regret or exploitability; by default, all.
        n_jobs: The number of workers; by default what ``joblib.parallel_config`` says, or all
            cores.
        resume: A folder in which each finished run is kept. It is not done again unless the
            problem, the agent's code or settings, or a file that it read has changed.
        progress: Whether to show a bar; by default, on a terminal or in a notebook.

    Returns:
        Every figure of every run.

    Raises:
        ValueError: If an agent does not suit the problem, or an option is out of range.

    Example:
        >>> shop = gym.make("BellmanShop-v0")
        >>> result = compare(shop, "q_learning", steps=20_000, seeds=2, checkpoints=4, n_jobs=1)
        >>> result.values("q_learning", "regret").shape
        (2, 4)
    """
    given = checks.environment(env)
    mdp = problem_of(given).mdp
    discounted = mdp if gamma is None else mdp.replace(gamma=gamma)
    default = "minimax_q" if mdp.is_game else "q_learning"
    agents = labelled(default if agents is None else agents)
    specs = specs_of(agents, discounted)
    functions = [label for label, spec in specs.items() if spec.gamma is not None]
    if functions and episodes is not None:
        raise ValueError(f"the training function {functions[0]} counts steps: compare by steps")
    if checkpoints is None:
        checkpoints = 4 if functions else 20
    seeds, budget = _seeds(seeds), budget_of(steps, episodes, checkpoints)
    limit = min(filter(None, [time_limit(given), mdp.horizon]), default=None)
    if episodes is not None and limit is None and never_ends(mdp):
        raise ValueError("no episode ever ends here: give it a TimeLimit, or compare by steps")
    optimum = planners.solve(mdp, gamma=discounted.gamma)
    evaluator = Evaluator(mdp, optimum, limit, metrics, by_episodes=episodes is not None)

    masks = offered_actions(Problem(mdp, given))
    done: dict[str, dict[int, Run]] = {label: {} for label in specs}
    folder = None
    if resume is not None:
        folder = RunFolder(Path(resume), specs, (problem_settings(evaluator, masks), tuple(budget)))
        done = {label: folder.load(label, seeds) for label in specs}

    jobs = []
    for label, spec in specs.items():
        trains_on = given
        if (spec.is_tabular or spec.is_deep) and (masks == mdp.mask).all():
            # Our own agents sample the model, which is the same as stepping `env`, and faster.
            trains_on = MDPEnv(flattened(mdp) if spec.is_deep else mdp)
            trains_on = trains_on if limit is None else gym.wrappers.TimeLimit(trains_on, limit)
        job = partial(_job, label, spec, trains_on, evaluator, budget, folder is not None)
        jobs += [partial(job, seed) for seed in seeds if seed not in done[label]]
    total, hidden = len(specs) * len(seeds), None if progress is None else not progress
    with tqdm(
        total=total, initial=total - len(jobs), unit="run", disable=hidden, leave=False
    ) as bar:
        for label, seed, run in in_parallel(jobs, n_jobs):
            done[label][seed] = run
            if folder is not None:
                folder.save(label, seed, run)
            bar.update()

    return Comparison(
        mdp=mdp,
        optimum=optimum,
        time_limit=limit,
        optimal_episode_return=evaluator.optimal_episode_return,
        seeds=seeds,
        unit=budget.unit,
        checkpoints=budget.checkpoints,
        runs={label: tuple(done[label][seed] for seed in seeds) for label in specs},
        settings={label: _settings(agent) for label, agent in agents.items()},
    )


def _job(
    label: str,
    spec: AgentSpec,
    env: gym.Env,
    evaluator: Evaluator,
    budget: Budget,
    is_kept: bool,
    seed: int,
) -> tuple[str, int, Run]:
    if not is_kept:
        return label, seed, train(spec, env, evaluator, seed, budget)
    with files_read() as inputs:
        run = train(spec, env, evaluator, seed, budget)
    return label, seed, run._replace(inputs=inputs)


def _seeds(seeds: int | Iterable[int]) -> tuple[int, ...]:
    given = seeds if isinstance(seeds, Iterable) else range(check_int("seeds", seeds))
    listed = tuple(check_int("a seed", seed, 0) for seed in given)
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be one or more different numbers, not {list(listed)}")
    return listed


def _settings(agent: object) -> dict[str, object]:
    return {"algorithm": agent.algorithm} | agent.settings if isinstance(agent, Variant) else {}
