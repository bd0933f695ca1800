"""One run of an experiment: train one agent from one seed, and measure it along the way."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import astuple, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks, sb3
from agents.core.history import History
from agents.core.learner import Learner
from agents.experiments.budgets import Budget
from agents.experiments.counter import StepCounter
from agents.experiments.evaluator import Evaluator, Recorder
from agents.experiments.inputs import Digests, noting_files_sought
from agents.experiments.specs import AgentSpec
from agents.experiments.training_functions import Retrained
from agents.language import FineTuner
from agents.reading.masks import offered_actions
from agents.reading.problems import Problem, declared
from agents.reading.reader import AgentReader
from agents.reading.trained import Train

_global_generators = threading.Lock()


class Run(NamedTuple):
    """What one agent did from one seed."""

    figures: dict[str, NDArray[np.float64]]  # for each metric, a value at each checkpoint
    episode_figures: dict[str, NDArray[np.float64]]  # the same for each episode; none by steps
    steps: NDArray[np.int64]  # those taken by each checkpoint
    policy: NDArray[np.float64]  # (S, A), at the end
    regret_by_state: NDArray[np.float64]  # (S,), of that policy; NaN in a game
    training_gamma: float  # NaN if the agent does not say
    inputs: Digests  # the files that it read, if it is to be kept


def train(spec: AgentSpec, env: gym.Env, evaluator: Evaluator, seed: int, budget: Budget) -> Run:
    """Train a new agent on a copy of ``env``, and measure it at each checkpoint."""
    if spec.gamma is not None:
        return _retrain(spec.factory, spec.gamma, env, evaluator, seed, budget)
    if spec.is_deep:
        sb3.library("torch")  # now, so that _repeatable finds it
    factory = spec.factory
    mdp = declared(env) or evaluator.mdp  # the same model, perhaps with flattened observations
    if isinstance(factory, partial):
        factory = deepcopy(factory)  # or all seeds would share the array given as `memory`

    with _repeatable(seed) if spec.runs_alone else nullcontext():
        counter = StepCounter(deepcopy(env), mdp, seed, evaluator.episode_gaps)
        with noting_files_sought():
            agent = factory(counter, seed=seed)
        if not hasattr(agent, "learn"):
            raise TypeError(f"a factory must return an agent with learn(steps), not {agent!r}")
        if mdp.is_game and sb3.is_model(agent):
            raise checks.game_refusal(type(agent).__name__)
        can_pause = isinstance(agent, Learner | FineTuner)
        if can_pause:
            is_ours = getattr(agent.env, "unwrapped", None) is counter.unwrapped
            if not is_ours or agent.num_timesteps:
                raise ValueError("a factory must make a new agent, on the environment it is given")

        recorder = Recorder(evaluator, AgentReader(agent, Problem(mdp, counter)))
        history = None
        if not can_pause:
            counter.train(agent, budget, lambda: recorder.record(counter.visits))
        elif budget.unit == "steps":
            for more in np.diff([0, *budget.checkpoints]):
                agent.learn(more)
                recorder.record(_visits(agent, counter))
        else:
            history = _learn_by_episodes(agent, budget, counter, recorder)

    figures = {metric: np.array(values) for metric, values in recorder.figures.items()}
    episode_figures, steps = {}, np.array(budget.checkpoints)
    if budget.unit == "episodes":
        history = history or counter.history()
        episode_figures = evaluator.episode_figures(history)
        steps = np.cumsum([0, *history.length])[steps]
    gamma = float(getattr(agent, "gamma", np.nan))
    return Run(
        figures, episode_figures, steps, recorder.policy, recorder.regret_by_state(), gamma, {}
    )


def _retrain(
    function: Train, gamma: float, env: gym.Env, evaluator: Evaluator, seed: int, budget: Budget
) -> Run:
    """A training function cannot be paused, so it starts afresh for each checkpoint."""
    mdp = evaluator.mdp
    offered = mdp.replace(mask=offered_actions(Problem(mdp, env)))
    agent = Retrained(function, offered, evaluator.time_limit, gamma)
    recorder = Recorder(evaluator, AgentReader(agent, Problem(agent.mdp, None)))
    for steps in budget.checkpoints:
        with _repeatable(seed):
            agent.train(steps, seed)
        recorder.record(None)
    figures = {metric: np.array(values) for metric, values in recorder.figures.items()}
    tables = np.array(budget.checkpoints), recorder.policy, recorder.regret_by_state()
    return Run(figures, {}, *tables, gamma, {})


def _learn_by_episodes(
    agent: Learner | FineTuner, budget: Budget, counter: StepCounter, recorder: Recorder
) -> History:
    """Train a tabular agent from one checkpoint to the next, and return all its episodes."""
    if isinstance(agent, FineTuner):
        raise ValueError("a fine-tuner learns from batches, and not by episodes: compare by steps")
    exact, weights = recorder.evaluator.exact_values(agent)
    # The counter sees the true states and rewards, but only of an agent that steps it.
    gaps = recorder.evaluator.episode_gaps if agent.compiled else None
    parts = []
    for done, checkpoint in pairwise([0, *budget.checkpoints]):
        left = None if budget.steps is None else budget.steps - agent.num_timesteps
        agent.learn(left, episodes=checkpoint - done, exact=exact, weights=weights, optimum=gaps)
        if len(agent.history) < checkpoint - done:
            raise budget.overrun(done + len(agent.history))
        parts.append(astuple(agent.history))
        recorder.record(_visits(agent, counter))
    history = History(*map(np.concatenate, zip(*parts, strict=True)))
    if not counter.steps:
        return history
    counter.end_episode()
    if len(seen := counter.history()) != len(history):
        raise ValueError("a wrapper in the factory changes what an episode is: put it on env")
    return replace(seen, error=history.error)


def _visits(agent: Learner | FineTuner, counter: StepCounter) -> NDArray[np.int64] | None:
    """``(S, A)``: how often the agent has taken each action in each state, if that is known."""
    if isinstance(agent, FineTuner):
        return None
    if counter.visits is not None and counter.visits.sum() == agent.num_timesteps:
        return counter.visits
    return agent.visits_by_state  # it sampled the model, and never stepped the environment


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Seed the global generators, which deep agents use, and put them back afterwards.

    Runs in one process take turns, and torch keeps to one thread, because the sums of several
    round differently. So a run gives the same result on any worker.
    """
    with _global_generators:
        torch = sys.modules.get("torch")
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if torch is not None:
            threads, torch_state = torch.get_num_threads(), torch.get_rng_state()
            torch.set_num_threads(1)
            torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            if torch is not None:
                torch.set_num_threads(threads)
                torch.set_rng_state(torch_state)
