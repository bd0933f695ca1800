"""Baird's counterexample: every reward is 0, and yet the values grow without bound.

There are seven states. The dashed action leads to one of the first six at random, and the solid
one to the seventh. The target policy always goes solid, but the data comes from a policy that
visits all states equally. With V = X w, the mean update of semi-gradient TD(0) is

    w += alpha * X^T D (T V - V)

where D holds how often each state is updated. T is a contraction, but fitting its result under
the wrong D is not. It takes all three of function approximation, bootstrapping and off-policy
data: remove any one, and the error goes to 0. The problem is Baird's (1995), in the form of
Sutton and Barto's section 11.2.
"""

from collections.abc import Callable

import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from mdp_envs import MDP

ALPHA, SWEEPS = 0.3, 12_000
DASHED, SOLID = 0, 1

P = np.zeros((7, 2, 7))
P[:, DASHED, :6], P[:, SOLID, 6] = 1 / 6, 1
mdp = MDP.from_arrays(P, np.zeros(7), gamma=0.99)
target = np.full(7, SOLID)
truth = planners.evaluate(mdp, target).V

# V(s) = 2 w_s + w_8 in the first six states, and w_7 + 2 w_8 in the seventh.
X = np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]])
w0 = np.array([1.0, 1, 1, 1, 1, 1, 10, 1])

# D: how often each state is updated.
off_policy = np.full(7, 1 / 7)
visits = planners.occupancy(mdp, target).sum(axis=1)
on_policy = visits / visits.sum()


def bootstrap(V: np.ndarray) -> np.ndarray:
    """T V, for the target policy."""
    return mdp.R[:, SOLID] + mdp.gamma * mdp.P[:, SOLID] @ V


def learn(
    X: np.ndarray, w: np.ndarray, D: np.ndarray, aim: Callable, sweeps: int = SWEEPS
) -> np.ndarray:
    """The weights after each sweep of moving V = X w towards ``aim(V)``."""
    history = [w]
    for _ in range(sweeps):
        V = X @ w
        w = w + ALPHA * X.T @ (D * (aim(V) - V))
        history.append(w)
    return np.array(history)


weights = learn(X, w0, off_policy, bootstrap, sweeps=300)  # floats would overflow later
values = {
    "all three": weights @ X.T,
    "a table, no approximation": learn(np.eye(7), X @ w0, off_policy, bootstrap),
    "returns, no bootstrapping": learn(X, w0, off_policy, lambda V: truth) @ X.T,
    "on-policy data": learn(X, w0, on_policy, bootstrap) @ X.T,
}
errors = {name: np.abs(V - truth).max(axis=1) for name, V in values.items()}

for name, error in errors.items():
    print(f"{name:26} error {error[0]:g} at first, {error[-1]:.3g} at sweep {len(error) - 1:,}")

check("the features can represent the true values, and any others", np.linalg.matrix_rank(X) == 7)
for name, error in errors.items():
    if name == "all three":
        check("with all three, the error passes a million", error[-1] > 1e6)
    else:
        check(f"{name}: the error falls below 0.1", error[-1] < 0.1)

# The update is linear, w += alpha * A w, so a smaller step would only slow the growth down.
A = X.T @ np.diag(off_policy) @ (mdp.gamma * mdp.P[:, SOLID] @ X - X)
growth = np.linalg.eigvals(A).real.max()
check(f"no step size helps, as the update has the eigenvalue {growth:+.3f}", growth > 1e-6)

figure, (left, right) = plots.panels(1, 2)
for i, name in (7, "$w_8$"), (0, "$w_1$ to $w_6$"), (6, "$w_7$"):
    left.plot(weights[:35, i], label=name)
left.set(xlabel="sweep", ylabel="weight", title="Approximation + bootstrapping + off-policy data")
left.legend()
for name, error in errors.items():
    right.loglog(np.arange(1, len(error)), error[1:], label=name)
right.set(xlabel="sweep", ylabel="greatest error in V", ylim=(1e-3, 1e5))
right.set_title("Remove any one, and it converges")
right.legend(loc="upper right", fontsize="small")
save(figure, "baird")
