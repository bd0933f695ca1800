"""From a model to its operator."""

from weakref import WeakKeyDictionary

import numpy as np

from mdp_envs import MDP
from planners.operators.arrays import EPS, ZEROS
from planners.operators.bellman import Operator
from planners.operators.matrix_games import MatrixGame

_built: WeakKeyDictionary[MDP, dict[type, Operator]] = WeakKeyDictionary()


def operator_of(mdp: MDP, gamma: float, form: type[Operator]) -> Operator:
    """The operator, in the plain or the compiled ``form``, of every action that has outcomes."""
    known = _built.setdefault(mdp, {})
    if form not in known:
        known[form] = _build(mdp, form)
    T = known[form]
    if gamma == 0:  # the future is not read at all, so that it cannot give 0 * inf
        nothing = {"next_state": T.next_state[:0], "probability": T.probability[:0]}
        return T.replace(gamma=0.0, indptr=np.zeros_like(T.indptr), **nothing)
    return T if T.gamma == gamma else T.replace(gamma=gamma)


def _build(mdp: MDP, form: type[Operator]) -> Operator:
    """It shares the model's own arrays where it can."""
    outcomes, ending, R_error = mdp.table, ZEROS, ZEROS
    widths = outcomes.counts()
    # Stored probabilities are off by up to 1.5 * width * EPS, and a sum adds 0.5 * width * EPS.
    precision = (2 * int(widths[widths.argmax()]) + 4) * EPS
    if outcomes.reward.ndim == 1:
        sizes = np.maximum(outcomes.probability, 1e-100) * np.abs(outcomes.reward)
        R_error = precision * outcomes.row_sums(sizes).reshape(mdp.R.shape)
    if np.count_nonzero(outcomes.terminated):
        outcomes, ending = outcomes.select(~outcomes.terminated), mdp.ending
    sign = np.int8(1) - np.int8(2) * mdp.player
    sign[mdp.terminal] = 0
    P = outcomes.indptr.view(np.uint32), outcomes.next_state.view(np.uint32), outcomes.probability
    T = form(*P, mdp.R, ending, mdp.gamma, sign, R_error, precision, mdp.states)
    return T if widths[widths.argmin()] else T.replace(R=np.where(mdp.defined, T.R, T.forbidden))


def legal_part(T: Operator, legal: np.ndarray) -> Operator:
    """``T`` with only the ``(S, A)`` actions that are ``legal``."""
    if np.count_nonzero(legal) == legal.size:
        return T
    barred = np.flatnonzero(np.isfinite(T.R) & ~legal)
    if T.sign[barred // legal.shape[1]].any():
        return T.restrict_actions(legal)
    R = T.R.copy()  # what is barred only stays in a terminal state, so it can stay in P
    R.flat[barred] = -np.inf
    return T.replace(R=R)


def matrix_game_of(mdp: MDP, shape: tuple[int, int]) -> MatrixGame:
    """The reduction of a model in which both players move at once."""
    mask = mdp.mask.reshape(-1, *shape)
    rows, columns = np.einsum("sij->si", mask), np.einsum("sij->sj", mask)
    dependent = np.flatnonzero(mask != rows[:, :, None] & columns[:, None, :])
    if len(dependent):
        raise ValueError(
            f"in {mdp.describe(int(dependent[0]) // mdp.n_actions)}, what is legal for one player "
            "depends on the other's move, which is unknown when both move at once"
        )
    return MatrixGame(rows, columns)
