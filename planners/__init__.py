"""Exact planning: optimal values with a proved error bound, and exact scores for any policy.

A ``problem`` is an ``MDP`` or an environment. The keywords ``gamma``, ``horizon``,
``temperature`` and ``reference`` set the objective, and mean the same everywhere.

To read how it works, start at ``textbook/value_iteration.py`` and ``operators.py``. The files
beside this one hold the public functions. Beneath them, ``tables/`` applies the Bellman operator,
``fast/`` searches for V*, and ``proofs/`` bounds the error of what is found.
"""

from planners.average import AverageSolution, average_reward
from planners.chains import Stopping, occupancy, stopping
from planners.constraints.constrained import ConstrainedSolution, constrained
from planners.constraints.occupancies import Infeasible
from planners.evaluation import evaluate
from planners.games.responses import best_response, exploitability
from planners.games.shapley import shapley_iteration
from planners.operators import bellman, bellman_q, greedy, lookahead
from planners.results import Evaluation, NotConverged, Solution
from planners.scores import Score, score
from planners.solving import solve
from planners.textbook.backward_induction import backward_induction
from planners.textbook.iterative_evaluation import iterative_evaluation
from planners.textbook.linear_program import linear_program
from planners.textbook.policy_iteration import modified_policy_iteration, policy_iteration
from planners.textbook.value_iteration import value_iteration

__all__ = [
    "AverageSolution",
    "ConstrainedSolution",
    "Evaluation",
    "Infeasible",
    "NotConverged",
    "Score",
    "Solution",
    "Stopping",
    "average_reward",
    "backward_induction",
    "bellman",
    "bellman_q",
    "best_response",
    "constrained",
    "evaluate",
    "exploitability",
    "greedy",
    "iterative_evaluation",
    "linear_program",
    "lookahead",
    "modified_policy_iteration",
    "occupancy",
    "policy_iteration",
    "score",
    "shapley_iteration",
    "solve",
    "stopping",
    "value_iteration",
]
