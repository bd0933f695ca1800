"""The action masks that a masked policy plays with. They are the environment's, not its own."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.reading.problems import Problem, declared, problem_of
from agents.reading.training import Training
from agents.sb3.presets import AllLegal
from mdp_envs import MDP, MDPEnv

RESETS = 5  # to see that a toy-text environment keeps its state in `s`


def masks_for(training: Training, problem: Problem) -> NDArray[np.bool_]:
    """``(S, A)``: the masks of the problem's environment, or of the agent's own, or the model's.

    Raises:
        ValueError: If the agent was, or may have been, trained with masks that are not to be had.
    """
    mdp = problem.mdp
    if problem.env is not None and _has_masker(problem.env):
        return offered_actions(problem)
    if training.env is not None and _has_masker(training.env):
        own = problem_of(training.env) if declared(training.env) else None
        if own is not None and own.mdp.mask.shape == mdp.mask.shape:
            return offered_actions(own)

    maskers = [w.name for w in training.wrappers or () if w.changes == "masks"]
    has_masks = not mdp.mask.all() or (
        problem.env is not None and problem.env.has_wrapper_attr("action_masks")
    )
    had_own_masks = bool(set(maskers) - {AllLegal.__name__})
    if had_own_masks and problem.env is None and not mdp.mask.all() and training.env is not None:
        had_own_masks = declared(training.env) is not None  # `from_env` puts them in the model
    if had_own_masks or (training.wrappers is None and not has_masks):
        raise ValueError(
            "a masked policy takes its masks from the environment, and this problem lacks them: "
            "pass the environment with the ActionMasker that it was trained behind"
        )
    return mdp.mask


def offered_actions(problem: Problem) -> NDArray[np.bool_]:
    """``(S, A)``: what the environment's ``action_masks()`` says in each state."""
    mdp, env = problem.mdp, problem.env
    if env is None or not _has_masker(env) or declared(env) is None:
        return mdp.mask  # `from_env` puts them in the model
    probe = deepcopy(env)
    inner: Any = probe.unwrapped
    name = "state" if isinstance(inner, MDPEnv) else "s"
    if name == "s" and not all(
        inner.reset(seed=n)[0] == vars(inner).get("s") for n in range(RESETS)
    ):
        return _explored_masks(env, mdp)
    action_masks, masks = probe.get_wrapper_attr("action_masks"), mdp.mask.copy()
    for state in np.flatnonzero(~mdp.terminal).tolist():
        setattr(inner, name, state)
        masks[state] = action_masks()
    return masks


def _explored_masks(env: gym.Env, mdp: MDP) -> NDArray[np.bool_]:
    """The masks of the states that play can reach, matched by what those show."""
    if mdp.is_aliased:
        raise ValueError("its masks cannot be matched to states that look alike: use MDP.from_env")
    explored, masks = MDP.from_env(env), mdp.mask.copy()
    for state in np.flatnonzero(~explored.terminal).tolist():
        shown = mdp.observations.id_of(explored.observations[state])
        masks[mdp.observations.ids == shown] = explored.mask[state]
    return masks


def _has_masker(env: gym.Env) -> bool:
    """Whether ``action_masks`` comes from anything but a model of ours."""
    while isinstance(env, gym.Wrapper):
        if hasattr(env, "action_masks"):
            return not isinstance(env, AllLegal)
        env = env.env
    return hasattr(env, "action_masks") and not isinstance(env, MDPEnv)
