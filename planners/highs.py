"""Linear programs, solved by HiGHS."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, Any

import numpy as np

from planners.tables.derived import matrix_of
from planners.tables.table import Table, Values

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOLERANCES = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
ATTEMPTS = (
    ("highs-ipm", TOLERANCES | {"presolve": False, "maxiter": 300}),  # it can circle for ever
    ("highs", TOLERANCES),
    ("highs", {"presolve": False}),
)
LARGE = 5000  # entries; past this, the interior-point method beats the simplex method


class NoSolution(ArithmeticError):
    """HiGHS found no optimum."""

    def __init__(self, message: str, infeasible: bool) -> None:
        super().__init__(f"HiGHS found no optimum: {message}")
        self.infeasible = infeasible


def minimise(cost: Values, **constraints: Any) -> Any:
    """SciPy's ``linprog``, at its tightest tolerances if it can meet them."""
    from scipy.optimize import linprog

    matrix = constraints["A_eq" if "A_eq" in constraints else "A_ub"]
    for method, options in ATTEMPTS if matrix.size > LARGE else ATTEMPTS[1:]:
        attempt = partial(linprog, cost, method=method, options=options, **constraints)
        if (result := _interruptible(attempt)).success:
            return result
    raise NoSolution(result.message, infeasible=result.status == 2)


def _interruptible(work: Callable[[], Any]) -> Any:
    """``work()``, on another thread: HiGHS is deaf to Ctrl-C, but a thread that waits is not."""
    future: Future = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()  # an executor's thread would hold up Python's exit
    return future.result()


def flow_matrix(table: Table) -> "csr_array":
    """V(s) - gamma * P V, with a row for each available pair and a column for each live state."""
    from scipy.sparse import csr_array

    S, A = table.R.shape
    P, pairs = matrix_of(table), np.flatnonzero(table.available)
    own = csr_array((np.ones(len(pairs)), pairs // A, np.arange(len(pairs) + 1)), (len(pairs), S))
    return (own - table.gamma * P[pairs])[:, np.flatnonzero(table.live)]
