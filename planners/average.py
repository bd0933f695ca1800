"""Average reward: the long-run reward per step, and the transient gain or loss beside it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mdp_envs import MDP
from planners.printing import facts, first_numbers, upward
from planners.proofs.gain import Gains, gains
from planners.proofs.optimum import RELATIVE_TOL, ROUNDING, Tolerance, finite_optimum
from planners.results import accepted
from planners.tables import graph, loops
from planners.tables.derived import follow, only
from planners.tables.table import EPS, ZEROS, Actions, Table, Values, largest
from planners.task import Problem, task_of


@dataclass(frozen=True, repr=False, eq=False)
class AverageSolution:
    gain: float  # the best long-run reward per step, the same from every state
    bias: Values  # (S,), the policy's total of R - gain, averaged over when the count stops
    policy: Actions  # (S,); its own gain is within `error_bound` of `gain` too
    error_bound: float  # proved, for the gain
    method: str = "vanishing discount"

    def __repr__(self) -> str:
        return facts(
            "AverageSolution for reward per step, no time limit",
            gain=f"{self.gain:.8g}",
            error_bound=upward(self.error_bound),
            bias=first_numbers(self.bias),
        )


def average_reward(problem: Problem, *, tol: float | None = None) -> AverageSolution:
    """The gain g, with a policy that earns it and its bias h: g + h = R^pi + P^pi h.

    It is right on periodic models too. An episode that has ended earns 0 a step. Raises
    ``ValueError`` if the best gain depends on the state that play starts from.

    >>> swap = MDP.from_arrays([[[0, 1]], [[1, 0]]], [2, 0], gamma=0.9)
    >>> best = average_reward(swap)
    >>> round(best.gain, 9), best.bias.round(9)
    (1.0, array([ 0.5, -0.5]))
    """
    task = task_of(problem)
    task.refuse("average_reward", "a game", "a horizon")
    S, scale = task.mdp.n_states, task.tolerance(None).reward_scale
    required = RELATIVE_TOL * scale if tol is None else task.tolerance(tol).required(ZEROS)

    narrow = partial(_narrow, scale=scale, required=required)

    table = task_of(_never_ending(task.mdp), gamma=1).table
    into = graph.sources(table)
    starts = np.append(~task.mdp.terminal, task.mdp.terminal.all())
    played = graph.reachable(table, starts[: len(table.sign)])
    label, inside = loops.end_components(table, into, table.available & played[:, None])
    low, high, _, _ = gains(only(table, inside), label, narrow)
    best = (label >= 0) & (high >= low[label >= 0].max())
    towards, safe = loops.surely_reach(table, into, best, False)
    poorer = ((towards < 0) & ~best)[:S] & ~task.mdp.terminal
    if poorer.any():
        raise ValueError(
            f"the gain depends on the start: it is {low[best].max():.6g} at best, but less from "
            f"{task.name(poorer)}. Use planners.solve with gamma close to 1"
        )

    table = only(table, safe)
    floor, _, h, policy = gains(table, table.live.astype(int), narrow)
    least, most = floor[table.live].min(), high[best].max()
    gain = float(low[best].max() + most) / 2
    bound = float(np.nextafter(max(most - gain, gain - least), np.inf)) if scale else 0.0
    bias = (h - _long_run_mean(follow(table, policy), h)) * table.live
    return accepted(AverageSolution(gain, bias[:S], policy[:S], bound), required)


def _narrow(found: Gains, scale: float, required: float = np.inf) -> bool:
    """Whether only rounding, of the rewards or of h, keeps the bounds on the gains apart."""
    rounding = ROUNDING * scale + 16 * EPS * largest(found.h)
    return bool((found.high - found.low).max() <= min(required, rounding))


def _never_ending(mdp: MDP) -> MDP:
    """The model with one more state, if episodes can end, in which they then stay at no reward."""
    if not (mdp.terminal.any() or mdp.table.terminated.any()):
        return mdp
    (S, A), outcomes = mdp.mask.shape, mdp.outcomes
    state, action = np.divmod(np.append(outcomes.rows(), S * A), A)
    return MDP.from_outcomes(
        (S + 1, A),
        state,
        action,
        np.append(np.where(outcomes.terminated, S, outcomes.next_state), S),
        np.append(outcomes.probability, 1),
        np.append(outcomes.reward, 0),
        gamma=1,
        mask=np.vstack([mdp.mask, np.arange(A) == 0]),
    )


def _long_run_mean(chain: Table, values: Values) -> Values:
    """From each state, the long-run mean of ``values`` along the chain."""
    chain, size = chain.but(R=values[:, None], noise=ZEROS), float(np.abs(values).max())
    label, recurrent = loops.end_components(chain, graph.sources(chain), chain.available)
    low, high, _, _ = gains(only(chain, recurrent), label, partial(_narrow, scale=size))
    # Any other state has the mean of the class that it ends up in.
    settling = only(chain, chain.available & ~recurrent).but(
        R=np.where(recurrent, (low + high)[:, None] / 2, 0.0),
        ending=recurrent.astype(float),
        sign=chain.sign,
    )
    return finite_optimum(settling, Tolerance(None, size)).V
