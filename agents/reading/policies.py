"""Any agent's policy as an exact table."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents import checks, sb3
from agents.algorithms.uct import UCT
from agents.core.learner import Learner
from agents.core.loop import Values as Table
from agents.reading.observations import check_actions, observations
from agents.sb3 import tables
from mdp_envs import MDP, model_of
from mdp_envs.policies import as_table, evenly


def policy_of(agent: Any, env: Any, *, deterministic: bool = True) -> Table:
    """``(S, A)``: the exact chance that ``agent`` takes each action in each state of ``env``.

    ``agent`` is one of this package's, a Stable-Baselines3 model, any object with a ``predict``
    or a ``policy``, a function from an observation to an action or to probabilities, or a policy
    itself, as an array or a dict. ``deterministic`` means what it does to ``predict``.

    >>> policy_of(lambda state: 1 - state, MDP.from_arrays([[[1, 0]] * 2] * 2, [0, 0], gamma=0))
    array([[0., 1.],
           [1., 0.]])
    """
    mdp = model_of(env)
    if sb3.is_model(agent):
        return as_table(tables.probabilities(agent, env, deterministic), mdp)
    if hasattr(agent, "probabilities"):
        table = by_state(to_array(agent.probabilities(deterministic)), agent, mdp)
        return table if isinstance(agent, Learner) else as_table(table, mdp)
    if hasattr(agent, "predict") and not isinstance(agent, UCT):
        if not deterministic:
            raise checks.UnknownChances(type(agent).__name__)
        return _ask(_greedy(agent.predict), env, mdp)
    policy = getattr(agent, "policy", agent)
    if callable(policy):
        return _ask(policy, env, mdp)
    if not isinstance(policy, Mapping) and (policy := to_array(policy)).ndim == 0:
        raise TypeError(
            f"{type(agent).__name__} has no `predict` and no `policy`, and is not a function"
        )
    return as_table(policy, mdp)


def by_state(table: Table, agent: Any, mdp: MDP) -> Table:
    """``table``, whose rows are observations, with a row for each state."""
    if isinstance(agent, Learner):
        check_actions(agent.env)
    if table.shape != mdp.mask.shape:
        raise ValueError(
            f"the agent's table has shape {table.shape}, but this problem needs {mdp.mask.shape}"
        )
    return table


def to_array(values: Any) -> NDArray:
    """A copy as an array, also of a torch tensor that is on a GPU or has a gradient."""
    return np.array(values.detach().cpu().numpy() if hasattr(values, "detach") else values)


def _greedy(predict: Callable) -> Callable[[Any], Any]:
    """``predict``, asked for its greedy action if it has the keyword."""
    try:
        inspect.signature(predict).bind(0, deterministic=True)
    except TypeError:
        return predict
    return partial(predict, deterministic=True)


def _answer(reply: Any) -> NDArray:
    """What a function gave, without the ``None`` that ``predict`` puts after an action."""
    is_pair = isinstance(reply, tuple) and len(reply) == 2 and reply[1] is None
    return to_array(reply[0] if is_pair else reply)


def _ask(choose: Callable[[Any], Any], env: Any, mdp: MDP) -> Table:
    """Call ``choose`` in each live state: twice, or a random answer would pass for a policy."""
    table, A = evenly(mdp.mask), mdp.n_actions
    live = np.flatnonzero(~mdp.terminal).tolist()
    for state, seen in zip(live, observations(env, live), strict=True):
        answer, again = _answer(choose(seen)), _answer(choose(seen))
        if answer.shape == (A,):
            table[state] = answer
        elif answer.size == 1 and answer.dtype.kind in "iub" and 0 <= answer.item() < A:
            table[state] = np.arange(A) == answer.item()
        else:
            raise ValueError(
                f"in {mdp.describe(state)} the agent gave {answer.tolist()!r}, which is neither "
                f"an action in 0..{A - 1} nor {A} probabilities"
            )
        if not np.array_equal(answer, again, equal_nan=True):
            raise ValueError(
                f"in {mdp.describe(state)} the agent gave {answer} and then {again}: "
                "an exact score needs its probabilities, not samples from them"
            )
    return as_table(table, mdp)
