"""When sweeps stop: at a proved bound, or by the textbook's rules."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mdp_envs.options import check_int, check_positive
from planners.policies import values_for
from planners.progress import Progress
from planners.results import NotConverged, Solution
from planners.tables.table import Table, Values
from planners.task import Task
from planners.textbook.referee import Referee

MAX_SWEEPS = 1_000_000
MAX_SWEEPS_TO_INFINITY = 2_000  # where some value is infinite, the change may never shrink


@dataclass(frozen=True)
class Stop:
    """Either ``tol``, or whichever of the other two comes first."""

    tol: float | None
    until_change: float | None
    sweeps: int | None

    def __post_init__(self) -> None:
        if self.tol is not None and self.is_textbook:
            raise ValueError("give either `tol`, or the textbook's `until_change` and `sweeps`")
        if self.until_change is not None:
            check_positive("until_change", self.until_change)
        if self.sweeps is not None:
            check_int("sweeps", self.sweeps, low=0)

    @property
    def is_textbook(self) -> bool:
        return self.until_change is not None or self.sweeps is not None


class Watch(Progress):
    """Counts the sweeps of ``self.table``, shows their progress, and says when to stop."""

    def __init__(self, method: str, task: Task, table: Table, stop: Stop, history: bool) -> None:
        task.refuse(
            f"{method} with these options", "a horizon", remedy="planners.solve or evaluate"
        )
        super().__init__(method, "sweeps", stop.sweeps)
        self.method, self.task, self.stop = method, task, stop
        self.referee = Referee(task, table, stop.tol, history, whole=stop.is_textbook)
        self.table = self.referee.table
        self.infinite = self.referee.infinite & stop.is_textbook
        limit = MAX_SWEEPS_TO_INFINITY if self.infinite.any() else MAX_SWEEPS
        self.limit = limit if stop.sweeps is None else stop.sweeps
        self.previous: Values | None = None
        self.change, self.converged = np.inf, False

    def start(self, V0: ArrayLike) -> Values:
        return self.referee.start(values_for(self.task, "V0", V0, self.table.sign.shape))

    def is_done(self, V: Values) -> bool:
        """Call this with the first V, and then after each sweep."""
        if self.previous is not None:
            self.change = float(np.abs(V - self.previous).max())
            self.referee.record(V)
            self.advance(change=self.change)
            if self.stop.is_textbook:
                self.converged = self.change < (self.stop.until_change or 0)
            else:
                self.converged = self.referee.should_stop(V, self.change)
        self.previous = V
        return self.converged or self.done == self.limit

    def result(self, V: Values) -> Solution:
        solution = self.referee.result(V, self.done, self.method)
        if not self.converged and self.stop.sweeps is None:
            cause = f", as the value is infinite at {self.task.name(self.infinite)}"
            raise NotConverged(
                f"{self.method} was still changing by {self.change:.3g} after {self.done:,} sweeps"
                f"{cause if self.infinite.any() else ''}: "
                "planners.solve and planners.evaluate do not depend on sweeps",
                solution,
            )
        return solution if self.stop.is_textbook else self.referee.accepted(solution)
