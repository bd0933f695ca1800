"""What an agent was trained on, and refusing to score it where that would mislead.

An agent may be scored on another problem than it was trained on. But behind a forgotten wrapper
its observations, actions or values mean something else, and an exact score would be nonsense.
"""

import json
from typing import Any, NamedTuple

import gymnasium as gym

from agents import checks, sb3
from agents.core.learner import Learner
from agents.core.wrapper_effects import BUILT_IN, WrapperRecord, built_into, layers, wrappers_of
from agents.reading.problems import Problem, declared, problem_of, same_moves, same_rewards
from agents.reading.relaying import relays_play
from agents.sb3 import traces, vectors
from mdp_envs import MDP
from mdp_envs.wrappers import change_by, is_sb3_vector


class Training(NamedTuple):
    """As much as is known of the environment that an agent was trained on."""

    env: gym.Env | None
    wrappers: tuple[WrapperRecord, ...] | None


class OtherRewards(ValueError):
    """An agent's values are in other units than the problem's rewards.

    Attributes:
        cause: What changed them, in words.
    """

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"the agent's Q may be in other units than this problem's rewards: {self.cause}"


def training_of(agent: Any) -> Training:
    """What ``agent`` knows of its own environment."""
    if isinstance(agent, Learner):
        return Training(checks.environment(agent.env), agent.trained_behind)
    env = getattr(agent, "env", None)
    if is_sb3_vector(env):
        vectors.check_wrappers(env)
        env = vectors.members(env)[0] if vectors.is_local(env) else None
    env = env if isinstance(env, gym.Env) else None
    # A model that `load` gave an environment has no last observation until it trains there.
    note = getattr(agent, "training_wrappers", None)
    if isinstance(note, str) and (env is None or agent._last_obs is None):
        noted = tuple(WrapperRecord(*fields) for fields in json.loads(note))
        if env is None or noted != wrappers_of(env):
            return Training(None, noted)
    return Training(env, None if env is None else wrappers_of(env))


def note_wrappers(model: Any, env: gym.Env) -> None:
    """Leave a note of the wrappers of ``env`` on a Stable-Baselines3 model, which saves it."""
    model.training_wrappers = json.dumps(wrappers_of(env))


def check_interface(training: Training, problem: Problem) -> None:
    """Refuse an agent for which the problem's observations or actions meant something else."""
    mdp, own = problem.mdp, None if training.env is None else declared(training.env)
    if own is not None and own.observations != mdp.observations and same_moves(own, mdp):
        raise other_observations()

    missing, unknown = (_unshared(training, problem, kind) for kind in ("actions", "anything"))
    if unknown and not _only_relay(training.env, unknown):
        missing += unknown
    # A model from a file does not list its wrappers, but most of them change the space.
    theirs = () if problem.env is None else wrappers_of(problem.env)
    if any(wrapper.changes == "observations" for wrapper in theirs) or _may_hide_a_wrapper(
        training, mdp
    ):
        missing += _unshared(training, problem, "observations")
    if missing:
        own = _explored(training)
        if own is None or not same_moves(own, mdp) or not _look_alike(own, mdp):
            raise ValueError(
                f"the agent was trained behind {', '.join(missing)}, which this problem does not "
                "have in the same form: pass the environment that it was trained on. To score it "
                "here all the same, pass a function, such as lambda seen: agent.predict(seen, "
                "deterministic=True)"
            )


def check_rewards(agent: Any, training: Training, problem: Problem) -> None:
    """Raise ``OtherRewards`` unless the agent's values are in the problem's own units."""
    differing = _unshared(training, problem, "rewards", "anything")
    if training.wrappers is not None:
        added = [w for w in _wrappers(problem) if not any(map(w.matches, training.wrappers))]
        differing += [wrapper.name for wrapper in added if wrapper.changes == "rewards"]
        if training.env is not None and problem.env is not None:
            # A record without a sample does not show a wrapper's settings.
            shared = layers(problem.env)
            own_layers = [layer for layer in layers(training.env)[1:] if layer not in shared]
            differing += [type(w).__name__ for w in own_layers if change_by(w) == "anything"]
    # An agent that was loaded onto other wrappers no longer has the environment that paid it.
    has_own = training.env is not None and wrappers_of(training.env) == training.wrappers
    if differing and not (
        has_own and (own := _explored(training)) and same_rewards(own, problem.mdp)
    ):
        raise OtherRewards(
            f"{differing[0]} differs between the two, so pass the environment that it was "
            "trained on"
        )
    if not sb3.is_model(agent):
        return
    normalizer = agent.get_vec_normalize_env()
    if normalizer is not None and normalizer.norm_reward:
        raise OtherRewards("VecNormalize rescaled them, so train with norm_reward=False")
    if agent.get_env() is None and training.wrappers is None and traces.may_have_normalized(agent):
        raise OtherRewards(
            "its file does not tell whether VecNormalize rescaled them, so load it with the "
            "environment that it was trained on, as in DQN.load(path, env=env)"
        )
    if traces.was_paid_otherwise(agent, problem.mdp):
        raise OtherRewards(
            "it remembers rewards that this problem cannot pay, so pass the environment that it "
            "was trained on, with its wrappers"
        )


def other_observations() -> ValueError:
    """The error for an agent that was shown other things in training."""
    return ValueError(
        "the agent was trained on other observations than this problem shows: pass the "
        "environment with the wrappers that it was trained behind, such as FeatureObservations. "
        "If VecNormalize was one, load it too: PPO.load(path, env=VecNormalize.load(...))"
    )


def _wrappers(problem: Problem) -> tuple[WrapperRecord, ...]:
    return built_into(problem.mdp) if problem.env is None else wrappers_of(problem.env)


def _unshared(training: Training, problem: Problem, *changes: str) -> list[str]:
    """The names of the agent's wrappers that change these things, and that the problem lacks."""
    theirs = _wrappers(problem)
    if training.env is not None:  # then the two models can be compared, which tells more
        theirs = tuple(w for w in theirs if w.sample != BUILT_IN or w in (training.wrappers or ()))
    own = [wrapper for wrapper in training.wrappers or () if wrapper.changes in changes]
    unshared = [wrapper for wrapper in own if not any(map(wrapper.matches, theirs))]
    if _is_another_task(training.env, problem.env):  # where one wrapper shows other observations
        names = {wrapper.name for wrapper in theirs}
        unshared = [w for w in unshared if w.changes != "observations" or w.name not in names]
    return [wrapper.name for wrapper in unshared]


def _only_relay(env: gym.Env | None, names: list[str]) -> bool:
    """Whether these wrappers of ``env`` leave actions and observations alone."""
    if env is None:
        return False
    return all(relays_play(wrapper) for wrapper in layers(env) if type(wrapper).__name__ in names)


def _is_another_task(a: gym.Env | None, b: gym.Env | None) -> bool:
    if a is None or b is None:
        return False
    ids = [(type(env.unwrapped), getattr(env.unwrapped.spec, "id", None)) for env in (a, b)]
    return ids[0] != ids[1]


def _may_hide_a_wrapper(training: Training, mdp: MDP) -> bool:
    """Whether an observation wrapper could be missing from ``mdp`` though the spaces agree."""
    if training.env is None or any(w.sample == BUILT_IN for w in training.wrappers or ()):
        return mdp.observations.are_state_numbers
    return any(
        change_by(wrapper) == "observations"
        and wrapper.observation_space == wrapper.env.observation_space
        for wrapper in layers(training.env)[1:]
    )


def _explored(training: Training) -> MDP | None:
    """The exact model of the training environment, if it has one."""
    try:
        return None if training.env is None else problem_of(training.env).mdp
    except (TypeError, ValueError):
        return None


def _look_alike(a: MDP, b: MDP) -> bool:
    live = (~a.terminal & ~b.terminal).nonzero()[0]
    return a.observations.take(live) == b.observations.take(live)
