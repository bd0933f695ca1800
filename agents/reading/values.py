"""Any agent's action values as an exact table, and their distance from Q*."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra

import planners
from agents import sb3
from agents.core.loop import Values as Table
from agents.reading.observations import observations
from agents.reading.policies import by_state, to_array
from agents.sb3 import tables
from mdp_envs import MDP, model_of
from planners.tables.table import difference


def q_values_of(agent: Any, env: Any) -> Table:
    """``(S, A)``: the action values of a DQN, a QRDQN, or any agent with a ``Q``.

    That is a table, or a function from an observation to the value of each action.
    """
    if sb3.is_model(agent):
        return tables.q_values(agent, env)
    if not has_q_values(agent):
        raise TypeError(f"{type(agent).__name__} has no action values `Q`")
    Q, mdp = agent.Q, model_of(env)
    if hasattr(agent, "action_values"):
        Q = agent.action_values((agent.model or mdp).observations)
    elif callable(Q):
        Q = [to_array(Q(seen)).ravel() for seen in observations(env, range(mdp.n_states))]
    return by_state(to_array(Q).astype(float), agent, mdp)


def has_q_values(agent: Any) -> bool:
    """Whether ``q_values_of`` applies to ``agent``."""
    if sb3.is_model(agent):
        return tables.has_q_network(agent) and not tables.has_rescaled_rewards(agent)
    return getattr(agent, "Q", None) is not None


def q_error(agent: Any, env: Any) -> float:
    """max |Q - Q*| over the legal actions of reachable states, with Q* at ``agent.gamma``."""
    return float(OptimalQ(env).errors(agent).max(initial=0))


class OptimalQ:
    """Q* of one problem, solved once for each discount that an agent trains with."""

    def __init__(self, env: Any) -> None:
        self.env, self.mdp = env, model_of(env)
        self.by_gamma: dict[float, Table] = {}

    @cached_property
    def pairs(self) -> NDArray[np.bool_]:
        """``(S, A)``: the legal actions of the states that legal play can reach."""
        return reachable(self.mdp)[:, None] & self.mdp.mask

    def errors(self, agent: Any) -> NDArray[np.float64]:
        """|Q - Q*| at each of the ``pairs``. Equal infinities are 0 apart."""
        Q = q_values_of(agent, self.env)
        if not hasattr(agent, "gamma"):
            raise TypeError(
                f"{type(agent).__name__} has a `Q` but no `gamma`: give it the discount that it "
                "trains with, so that Q is held against the right Q*"
            )
        if (gamma := float(agent.gamma)) not in self.by_gamma:
            self.by_gamma[gamma] = planners.solve(self.mdp, gamma=gamma).Q
        return np.abs(difference(Q[self.pairs], self.by_gamma[gamma][self.pairs]))


def reachable(mdp: MDP) -> NDArray[np.bool_]:
    """``(S,)``: the states in which legal play can come to act."""
    steps = dijkstra(mdp.moves(), indices=np.flatnonzero(mdp.initial), min_only=True)
    return np.isfinite(steps) & ~mdp.terminal
