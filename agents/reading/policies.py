"""Any agent's policy and values as exact tables, and the error of those values."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import planners
from agents import sb3
from agents.algorithms.uct import UCT
from agents.core.horizons import reachable
from agents.core.learner import Learner
from agents.core.loop import Table
from agents.reading.observations import check_actions, observations, observers
from mdp_envs import MDP, model_of
from mdp_envs.policies import as_table, evenly
from planners.tables.table import difference


def policy_of(agent: Any, env: Any, *, deterministic: bool = True) -> Table:
    """``(S, A)``: the exact chance that ``agent`` takes each action in each state of ``env``.

    ``agent`` is one of this package's, a Stable-Baselines3 model, any object with a ``predict``
    or a ``policy``, or a function from an observation to an action or to probabilities.
    ``deterministic`` means what it does to ``predict``.

    >>> policy_of(lambda state: 1 - state, MDP.from_arrays([[[1, 0]] * 2] * 2, [0, 0], gamma=0))
    array([[0., 1.],
           [1., 0.]])
    """
    mdp = model_of(env)
    if sb3.is_model(agent):
        return as_table(sb3.probabilities(agent, env, deterministic), mdp)
    if hasattr(agent, "probabilities"):
        table = _by_state(_array(agent.probabilities(deterministic)), agent, mdp)
        return table if isinstance(agent, Learner) else as_table(table, mdp)
    if hasattr(agent, "predict") and not isinstance(agent, UCT):
        if not deterministic:
            raise sb3.UnknownChances(agent)
        return _ask(_greedy(agent.predict), env, mdp)
    policy = getattr(agent, "policy", agent)
    if callable(policy):
        return _ask(policy, env, mdp)
    if np.ndim(policy := _array(policy)) == 0:
        raise TypeError(
            f"{type(agent).__name__} has no `predict` and no `policy`, and is not a function"
        )
    return as_table(policy, mdp)


def has_q_values(agent: Any) -> bool:
    """Whether ``q_values_of`` applies to ``agent``."""
    if sb3.is_model(agent):
        rescaled = getattr(agent.get_vec_normalize_env(), "norm_reward", False)
        return sb3.has_q_values(agent) and not rescaled
    return getattr(agent, "Q", None) is not None


def q_values_of(agent: Any, env: Any) -> Table:
    """``(S, A)``: the action values of a DQN, a QRDQN, or any agent with a ``Q``.

    That is a table, or a function from an observation to the value of each action.
    """
    if sb3.is_model(agent):
        return sb3.q_values(agent, env)
    if not has_q_values(agent):
        raise TypeError(f"{type(agent).__name__} has no action values `Q`")
    Q, mdp = agent.Q, model_of(env)
    if callable(Q):
        Q = [_array(Q(seen)).ravel() for seen in observations(env, range(mdp.n_states))]
    return _by_state(_array(Q).astype(float), agent, mdp)


def gamma_of(agent: Any) -> float:
    """The discount that ``agent`` learns its values for. To guess it would be to misjudge them."""
    if not hasattr(agent, "gamma"):
        raise TypeError(
            f"{type(agent).__name__} has a `Q` but no `gamma`: give it the discount that it "
            "trains with, so that Q is held against the right Q*"
        )
    return float(agent.gamma)


def q_error(agent: Any, env: Any) -> float:
    """max |Q - Q*| over the legal actions of reachable states, with Q* at ``agent.gamma``."""
    Q, mdp = q_values_of(agent, env), model_of(env)
    optimal = planners.solve(mdp, gamma=gamma_of(agent)).Q
    return float(distances(Q, optimal, reachable(mdp)[:, None] & mdp.mask).max(initial=0))


def distances(first: Table, second: Table, where: NDArray[np.bool_]) -> NDArray[np.float64]:
    """|first - second| at each entry of ``where``. Equal infinities are no distance apart."""
    first, second = first[where], second[where]
    return np.abs(difference(first, second))


def _by_state(table: Table, agent: Any, mdp: MDP) -> Table:
    """``table``, whose rows are observations, with a row for each state."""
    if isinstance(agent, Learner):
        check_actions(agent.env)
    if isinstance(agent, Learner) and observers(agent.env):
        seen = observations(agent.env, np.arange(mdp.n_states))
        table = table[[agent._states.number(observation) for observation in seen]]
    if table.shape != mdp.mask.shape:
        raise ValueError(
            f"the agent's table has shape {table.shape}, but this problem needs {mdp.mask.shape}"
        )
    return table


def _array(values: Any) -> NDArray:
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
    return _array(reply[0] if is_pair else reply)


def _ask(choose: Callable[[Any], Any], env: Any, mdp: MDP) -> Table:
    """Call ``choose`` in each live state: twice, or a random answer would pass for a policy."""
    table, live = evenly(mdp.mask), np.flatnonzero(~mdp.terminal).tolist()
    for state, seen in zip(live, observations(env, live), strict=True):
        answer, again = _answer(choose(seen)), _answer(choose(seen))
        if answer.shape == table[state].shape:
            table[state] = answer
        elif answer.size == 1 and answer.dtype.kind in "iub" and 0 <= answer.item() < len(table.T):
            table[state] = np.arange(mdp.n_actions) == answer.item()
        else:
            raise ValueError(
                f"in {mdp.describe(state)} the agent gave {answer.tolist()!r}, which is neither "
                f"an action in 0..{mdp.n_actions - 1} nor {mdp.n_actions} probabilities"
            )
        if not np.array_equal(answer, again, equal_nan=True):
            raise ValueError(
                f"in {mdp.describe(state)} the agent gave {answer} and then {again}: "
                "an exact score needs its probabilities, not samples from them"
            )
    return as_table(table, table.shape)
