"""One run of an experiment: train one agent from one seed, and measure it along the way."""

import random
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks, sb3
from agents.core.learner import Learner
from agents.experiments.counter import StepCounter
from agents.experiments.evaluator import Evaluator, Recorder
from agents.experiments.inputs import Digests, noting_files_sought
from agents.experiments.specs import AgentSpec
from agents.language import FineTuner
from agents.reading.problems import Problem, declared
from agents.reading.reader import AgentReader

_global_generators = threading.Lock()


class Run(NamedTuple):
    """What one agent did from one seed."""

    figures: dict[str, NDArray[np.float64]]  # for each metric, a value at each checkpoint
    policy: NDArray[np.float64]  # (S, A), at the end
    regret_by_state: NDArray[np.float64]  # (S,), of that policy; NaN in a game
    training_gamma: float  # NaN if the agent does not say
    inputs: Digests  # the files that it read, if it is to be kept


def train(
    spec: AgentSpec, env: gym.Env, evaluator: Evaluator, seed: int, checkpoints: Sequence[int]
) -> Run:
    """Train a new agent on a copy of ``env``, and measure it at each checkpoint."""
    if spec.is_deep:
        sb3.library("torch")  # now, so that _repeatable finds it
    factory = spec.factory
    mdp = declared(env) or evaluator.mdp  # the same model, perhaps with flattened observations
    if isinstance(factory, partial):
        factory = deepcopy(factory)  # or all seeds would share the array given as `memory`

    with _repeatable(seed) if spec.runs_alone else nullcontext():
        counter = StepCounter(deepcopy(env), mdp, seed)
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
        if can_pause:
            for steps in np.diff([0, *checkpoints]):
                agent.learn(steps)
                recorder.record(_visits(agent, counter))
        else:
            counter.train(agent, checkpoints, recorder.record)

    figures = {metric: np.array(values) for metric, values in recorder.figures.items()}
    gamma = float(getattr(agent, "gamma", np.nan))
    return Run(figures, recorder.policy, recorder.regret_by_state(), gamma, {})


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
