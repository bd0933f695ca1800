"""The Bellman operators, one application at a time.

Each is a lookahead, Q = R + gamma * P V, and a reduction over actions: the max, the min at
player 1's states, a policy's average, log-sum-exp at a temperature, or a matrix game's value.
"""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.policies import Policy, as_probabilities
from planners.games.matrix_games import equilibria
from planners.policies import policy_for, values_for
from planners.tables import graph, loops
from planners.tables.backups import backups, best_policy, lookaheads, reductions
from planners.tables.derived import follow
from planners.tables.table import Actions, Table, Values, largest
from planners.task import Keywords, Problem, Task, task_of


def lookahead(problem: Problem, V: ArrayLike, **objective: Unpack[Keywords]) -> Values:
    """Q(s, a) = R(s, a) + gamma * sum_s' P(s' | s, a) V(s')

    An illegal action gets -inf, or +inf where player 1 moves.

    >>> from mdp_envs import MDP
    >>> P = [[[0.8, 0.2], [0.2, 0.8]], [[0.5, 0.5], [0.3, 0.7]]]
    >>> lookahead(MDP.from_arrays(P, [[5, 10], [2, 8]], gamma=0.9), [50, 60])
    array([[51.8, 62.2],
           [51.5, 59.3]])
    """
    task = _one_step(problem, objective)
    return _defined(task, task.legal(lookaheads(task.plain, _V(task, V))))


def bellman(
    problem: Problem, V: ArrayLike, policy: Policy | None = None, **objective: Unpack[Keywords]
) -> Values:
    """One backup of V: the optimality operator T, or with a policy T^pi.

    (T V)(s) = max_a Q(s, a),   (T^pi V)(s) = sum_a pi(a | s) Q(s, a),   Q = lookahead(V)
    """
    task = _one_step(problem, objective)
    V = _V(task, V)
    if policy is not None:
        return _defined(task, backups(follow(task.playable, policy_for(task, policy)[0]), V))
    Q = _defined(task, lookaheads(task.table, V))
    return equilibria(task.mdp, Q).value if task.mdp.joint_actions else reductions(task.table, Q)


def bellman_q(
    problem: Problem, Q: ArrayLike, policy: Policy | None = None, **objective: Unpack[Keywords]
) -> Values:
    """One backup of Q: the same two steps as ``bellman``, in the other order.

    (T Q)(s, a) = R(s, a) + gamma * sum_s' P(s' | s, a) max_a' Q(s', a')

    The max is over legal actions. With a policy, every action that has outcomes keeps its value.
    """
    task = _one_step(problem, objective)
    Q = values_for(task, "Q", Q, task.mdp.mask.shape)
    bonus = np.subtract(task.playable.R, task.mdp.R, where=task.mdp.defined, out=np.zeros(Q.shape))
    if policy is not None:
        chain = follow(task.playable.but(R=Q + bonus), policy_for(task, policy)[0])
        best = Q.max(axis=1, where=task.mdp.mask, initial=-np.inf)  # where the policy has no say
        return _defined(task, lookaheads(task.plain, np.where(chain.live, chain.R[:, 0], best)))
    Q = np.where(np.isfinite(task.table.R), Q + bonus, task.table.forbidden)
    V = equilibria(task.mdp, Q).value if task.mdp.joint_actions else reductions(task.table, Q)
    return _defined(task, task.legal(lookaheads(task.plain, V)))


def greedy(problem: Problem, V: ArrayLike, **objective: Unpack[Keywords]) -> np.ndarray:
    """The best action in each state, looking one step ahead of ``V``.

    pi(s) = argmax_a  R(s, a) + gamma * sum_s' P(s' | s, a) V(s')

    At a temperature, or with simultaneous moves, it is ``(S, A)`` probabilities. At gamma = 1,
    ties go to actions that lead towards the end.
    """
    task = _one_step(problem, objective)
    table, V = task.table, _V(task, V)
    Q = _defined(task, lookaheads(table, V))
    if task.mdp.joint_actions:
        return equilibria(task.mdp, Q).policy
    policy = best_policy(table, Q)
    return _finishing(table, V, Q, policy) if table.gamma == 1 and policy.ndim == 1 else policy


def _finishing(table: Table, V: Values, Q: Values, policy: Actions) -> Actions:
    """Among the actions tied with ``policy``'s, ones that end, or idle where V is 0."""
    rounding = 1e-13 * largest(V)
    best = Q[as_probabilities(policy, Q.shape[1]) > 0][:, None]
    tied, into = np.isclose(Q, best, 0, rounding) & table.available, graph.sources(table)
    resting = tied & (table.R == 0) & (np.abs(V) <= rounding)[:, None]
    idle = loops.end_components(table, into, resting)[1]
    policy = np.where(idle.any(axis=1), idle.argmax(axis=1), policy)
    onward = graph.approach(table, into, tied, ~table.live | idle.any(axis=1), True)
    return np.where(onward >= 0, onward, policy)


def _one_step(problem: Problem, objective: Keywords) -> Task:
    task = task_of(problem, **objective)
    task.refuse("a single backup", "a horizon", remedy="one step's model, without `horizon`")
    return task


def _V(task: Task, V: ArrayLike) -> Values:
    return values_for(task, "V", V, (task.mdp.n_states,))


def _defined(task: Task, values: Values) -> Values:
    if np.isnan(values).any():
        where = task.mdp.describe(*np.argwhere(np.isnan(values))[0])
        raise ValueError(f"the backup is inf - inf at {where}")
    return values
