"""Best responses in zero-sum games, and what they gain against a policy."""

from typing import Unpack

import numpy as np

from mdp_envs.options import check_int
from mdp_envs.policies import Policy, as_probabilities
from planners.evaluation import by_step
from planners.games.matrix_games import legal_moves
from planners.horizon import backwards
from planners.policies import at_step, policy_for
from planners.proofs.optimum import Tolerance, optimum_of
from planners.results import Evaluation, accepted
from planners.tables.backups import best_policy, lookaheads
from planners.tables.derived import assemble, binding, follow, maximising, only
from planners.tables.table import Table, Values, difference
from planners.task import Keywords, Problem, Task, task_of


def exploitability(game: Problem, policy: Policy, **objective: Unpack[Keywords]) -> float:
    """The mean of what each side gains by a best response, as OpenSpiel defines it.

    ``policy`` plays both sides. The result is 0 exactly when it is an equilibrium.
    """
    return proved_exploitability(game, policy, **objective)[0]


def proved_exploitability(
    game: Problem, policy: Policy, **objective: Unpack[Keywords]
) -> tuple[float, float]:
    """The same, and a bound on its error. A gain within the responses' errors reads 0."""
    task = _game_task(game, objective)
    policy, tolerance = policy_for(task, policy), task.tolerance(None)
    high, low = (_proved_response(task, policy, player, tolerance) for player in (0, 1))
    most, least = (result.V if result.V.ndim == 1 else result.V[0] for result in (high, low))
    gap = task.start_value(difference(most, least))
    bound = high.error_bound + low.error_bound
    return gap / 2 if abs(gap) > bound else 0.0, bound


def best_response(
    game: Problem,
    policy: Policy,
    player: int,
    *,
    tol: float | None = None,
    **objective: Unpack[Keywords],
) -> Evaluation:
    """The best that ``player`` can do while the other side follows ``policy``.

    Values are player 0's, as always. The result's ``policy`` plays both sides.
    """
    player, task = check_int("player", player, 0, 1), _game_task(game, objective)
    return _proved_response(task, policy_for(task, policy), player, task.tolerance(tol))


def _game_task(game: Problem, objective: Keywords) -> Task:
    task = task_of(game, **objective)
    if not task.is_game:
        raise ValueError("this model has only one player: use planners.solve or planners.score")
    return task


def _proved_response(
    task: Task, policy: np.ndarray, player: int, tolerance: Tolerance
) -> Evaluation:
    result = respond(task, policy, player, tolerance)
    return accepted(result, tolerance.required(result.V))


def respond(task: Task, policy: np.ndarray, player: int, tolerance: Tolerance) -> Evaluation:
    """A best response to a checked policy, with whatever bound could be proved."""
    simultaneous = task.mdp.joint_actions is not None
    view, combine = (_mixed_view, _joint) if simultaneous else (_turn_view, _by_turns)
    table_at = by_step(task, policy, lambda step, rule: view(step, rule, player))
    side = 1 - 2 * player
    if task.objective.horizon is None:
        found = optimum_of(table_at(0), tolerance, task.name)
        both = combine(task, policy[0], found.policy, player)
        return Evaluation(task, *found._replace(V=side * found.V + 0.0, policy=both))
    V, bound = backwards(task, table_at)
    rules = []
    for h, following in enumerate([*V[1:], np.zeros(V.shape[1])]):
        reply = best_policy(table_at(h), lookaheads(table_at(h), following))
        rules.append(combine(task.at(h), at_step(policy, h), reply, player))
    return Evaluation(task, side * V + 0.0, np.stack(rules), bound, len(V), "backward induction")


def _turn_view(task: Task, policy: np.ndarray, player: int) -> Table:
    """The one-player problem that ``player`` faces in a turn-based game."""
    theirs = (task.mdp.player != player) & ~task.mdp.terminal
    table = task.playable
    if table.temperature > 0:
        astray = theirs & ~np.isfinite(follow(table, policy).R[:, 0])
        if astray.any():
            raise ValueError(
                f"at {task.name(astray)} the policy takes actions that are illegal or have no "
                "weight in the reference, so its KL is infinite"
            )
    table = only(table, np.where(theirs[:, None], task.mdp.defined, np.isfinite(task.table.R)))
    return maximising(binding(table, policy, theirs), 1 - 2 * player)


def _by_turns(task: Task, policy: np.ndarray, reply: np.ndarray, player: int) -> np.ndarray:
    mine, A = task.mdp.player == player, task.mdp.n_actions
    if policy.ndim == reply.ndim == 1:
        return np.where(mine, reply, policy)
    return np.where(mine[:, None], as_probabilities(reply, A), as_probabilities(policy, A))


def _mixed_view(task: Task, policy: np.ndarray, player: int) -> Table:
    """The one-player problem that ``player`` faces when both move at once."""
    legal = legal_moves(task.mdp)[player]
    S, choices = legal.shape
    chains = [
        follow(task.plain, _joint(task, policy, np.where(legal[:, a], a, legal.argmax(1)), player))
        for a in range(choices)
    ]
    table = assemble(chains, np.arange(S)[:, None] + S * np.arange(choices))
    return maximising(only(table, legal), 1 - 2 * player)


def _joint(task: Task, policy: np.ndarray, reply: np.ndarray, player: int) -> Values:
    """The joint policy in which ``player`` takes ``reply``, and the other keeps to ``policy``."""
    shape = task.mdp.joint_actions or ()
    joint = as_probabilities(policy, task.mdp.n_actions).reshape(-1, *shape)
    mine = as_probabilities(reply, shape[player])
    theirs = joint.sum(axis=1 + player, keepdims=True)
    return (np.expand_dims(mine, 2 - player) * theirs).reshape(len(joint), -1)
