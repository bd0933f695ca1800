"""Average reward: the long-run reward per step, and the transient gain or loss beside it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mdp_envs.policies import PolicyLike
from planners.arguments import policies_for
from planners.by_label import ByLabel
from planners.certificate.long_run import prove_gains
from planners.certificate.optimum import Optimum
from planners.certificate.tolerance import Tolerance
from planners.errors import NotConverged, Remedy
from planners.fast.search import search
from planners.operators.arrays import ZEROS, Indices, Values
from planners.operators.bellman import Operator
from planners.operators.end_components import end_components
from planners.printing import facts, first_numbers, first_states, to_proved_digits, upward
from planners.results import accepted
from planners.scores import proved_gap
from planners.task import Problem, Task, task_of
from planners.visits import visits

MIXING_STEPS = 100  # after so many, the likeliest state of a class is one that is often visited


@dataclass(frozen=True, repr=False, eq=False)
class AverageSolution(ByLabel):
    """A policy's long-run reward per step: the best policy's, unless one was given.

    Attributes:
        method: How the gains were found.
    """

    task: Task
    _found: Optimum  # its V holds the gains
    _h: Values
    _is_optimum: bool
    method: str

    @property
    def gain(self) -> float:
        """The long-run reward per step from the start distribution."""
        return self.task.start_value(self._found.V)

    @property
    def gain_bound(self) -> float:
        """A proved bound on the error of `gain`."""
        return self.task.start_bound(self._found.V, self._found.error_bounds)

    @cached_property
    def gains(self) -> Values:
        """`(S,)`: the gain from each state. They differ only where some moves cannot be undone."""
        return self._found.V.copy()

    @cached_property
    def error_bounds(self) -> Values:
        """`(S,)`, proved: both the true gains and those of `policy` are this close to `gains`."""
        return self._found.error_bounds.copy()

    @property
    def error_bound(self) -> float:
        """The largest bound, of any state or of `gain`."""
        return max(float(self._found.error_bounds.max()), self.gain_bound)

    @cached_property
    def policy(self) -> np.ndarray:
        """`(S,)` actions that earn the gains, or the policy that was given."""
        return self._found.policy.array.copy()

    @cached_property
    def bias(self) -> Values:
        """`(S,)`: the policy's total of R - gain, averaged over when the count stops."""
        return self._h - _long_run_mean(self._chain, self._h)

    @cached_property
    def stationary_distribution(self) -> Values:
        """`(S,)`: the long-run share of steps that the policy spends in each state, from the start.

        It sums to the chance that the episode never ends.
        """
        chain = self._chain
        label = end_components(chain, chain.available)[0]
        arrivals, is_recurrent = visits(chain, self.task.mdp.initial)
        weight = np.bincount(label + 1, arrivals * is_recurrent)[label + 1]
        return weight * _within_classes(chain, np.where(is_recurrent, label, -1))

    def value(self, state: Any) -> float:
        """The gain from a state, by its label. Its number will do only if no label is a number."""
        return float(self._found.V[self._place(state, 0)[1]])

    def _rule(self, step: int) -> np.ndarray:
        return self.policy

    def _figures(self) -> dict[str, Values]:
        return {"gain": self.gains, "bias": self.bias}

    @property
    def _chain(self) -> Operator:
        return self.task.dynamics.restrict(self._found.policy)

    def __repr__(self) -> str:
        gains, bounds = self._found.V, self._found.error_bounds
        by_state = np.max(gains - bounds) > np.min(gains + bounds)
        whose = "the best" if self._is_optimum else "a given"
        head = facts(
            f"AverageSolution for the reward per step of {whose} policy",
            gain=to_proved_digits(self.gain, self.gain_bound),
            **{"gains": first_numbers(gains)} if by_state else {},
            error_bound=upward(self.error_bound),
        )
        return "\n".join([head, first_states(self.task.mdp, self.bias, self.policy, "bias")])


def average_reward(
    problem: Problem, policy: PolicyLike | None = None, *, tol: float | None = None
) -> AverageSolution:
    """The best long-run reward per step, or that of a given policy.

    The gain g and the bias h of a policy satisfy `g + h = R^pi + P^pi h`. The model may be
    periodic, and may have several closed sets of states with different gains. An episode that has
    ended earns 0 a step. The model's discount is not used.

    Args:
        problem: An `MDP`, or an environment that has a model.
        policy: `(S,)` actions, `(S, A)` probabilities or a dict of labels. By default the best.
        tol: The bound to prove on every state's gain. By default, 1e-8 of its mean |reward|.

    Returns:
        The `gain` from the start, the `gains` of all states, the `policy`, its `bias` and its
        `stationary_distribution`.

    Raises:
        NotConverged: If the bound cannot be proved.

    Example:
        >>> from mdp_envs import MDP
        >>> swap = MDP.from_arrays([[[0, 1]], [[1, 0]]], [2, 0], gamma=0.9)
        >>> best = average_reward(swap)
        >>> round(best.gain, 9), best.bias.round(9), best.stationary_distribution
        (1.0, array([ 0.5, -0.5]), array([0.5, 0.5]))
    """
    task = task_of(problem, gamma=1)
    task.refuse("average_reward", "a game", "a horizon")
    tolerance = task.tolerance(tol)
    given = None if policy is None else policies_for(task, policy)[0]
    T = task.T if given is None else task.T_all.restrict(given)
    found, h = prove_gains(T, tolerance, search)
    gains, bounds = proved_gap(found.V, 0 * found.V, found.error_bounds, tolerance.floor)
    found = found._replace(V=gains, error_bounds=bounds, policy=given or found.policy)
    result = AverageSolution(task, found, h, given is None, found.method)
    if tol is None and not tolerance.accepts(bounds, gains):  # gains and losses cancel
        found = found._replace(scale=_long_run_mean(result._chain, result._chain.reward_size[:, 0]))
    if not T.is_stored and not tolerance.accepts(bounds, found.scale):
        cause = (
            "the gains may differ between states, and telling them apart needs the model's table: "
            "give from_events a larger max_bytes, or give average_reward a deterministic policy"
        )
        raise NotConverged(cause, result, Remedy.DISCOUNT, Remedy.BEST_SO_FAR)
    return accepted(result, found, tolerance)


def _long_run_mean(chain: Operator, values: Values) -> Values:
    """From each state, the long-run mean of ``values`` along the chain."""
    paying = chain.replace(R=(values * chain.live)[:, None], R_error=ZEROS)
    return prove_gains(paying, Tolerance.default(values), search)[0].V


def _within_classes(chain: Operator, label: Indices) -> Values:
    """The stationary distribution of each recurrent class in ``label``, and 0 elsewhere.

    It is proportional to the visits between two returns to any one state of the class.
    """
    is_recurrent = label >= 0
    if not is_recurrent.any():
        return np.zeros(len(label))
    present = 1.0 * is_recurrent
    for _ in range(MIXING_STEPS):
        present = (present + present @ chain.P) / 2
    order = np.lexsort((-present, label))
    is_home = np.zeros_like(is_recurrent)
    is_home[order[np.unique(label[order], return_index=True)[1]]] = True
    is_home &= is_recurrent
    away = chain.restrict_actions((is_recurrent & ~is_home)[:, None])
    times = visits(away, (is_home / is_home.sum()) @ chain.P)[0] * is_home.sum() + is_home
    return times / np.bincount(label + 1, times + ~is_recurrent)[label + 1]
