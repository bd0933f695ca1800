"""Other solvers, each returning its time for the solve alone, and its V."""

import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any

import numpy as np

from scripts.benchmarks.workloads import Problem, error_bound

TOL = 1e-6
ACCURACY = 2 * TOL  # what one SciPy backup must confirm for an answer to count

Timed = tuple[float, Any]


def timed(work: Callable[[], Any]) -> Timed:
    began = perf_counter()
    result = work()
    return perf_counter() - began, result


def quantecon(p: Problem, method: str) -> Timed:
    from quantecon.markov import DiscreteDP

    states, actions = np.divmod(np.arange(p.R.size), p.R.shape[1])
    model = DiscreteDP(p.R.ravel(), p.P, p.gamma, states, actions)
    return timed(lambda: model.solve(method, epsilon=2 * TOL, max_iter=10**6).v)


def mdpsolver(p: Problem, algorithm: str, update: str) -> Timed:
    from mdpsolver import model as Model

    def nested(entries: np.ndarray) -> list:
        flat, A = entries.tolist(), p.R.shape[1]
        rows = [flat[i:j] for i, j in pairwise(p.P.indptr.tolist())]
        return [rows[i : i + A] for i in range(0, len(rows), A)]

    model, chances, successors = Model(), nested(p.P.data), nested(p.P.indices)
    model.mdp(p.gamma, p.R.tolist(), tranMatProbs=chances, tranMatColumns=successors)
    seconds, _ = timed(lambda: model.solve(algorithm=algorithm, update=update, tolerance=TOL))
    return seconds, np.array(model.getValueVector())


def storm_model(p: Problem, mask: np.ndarray, final: np.ndarray, start: int = 0) -> Any:
    """The problem in Storm's format, where discounting is a chance of moving to a last state."""
    import stormpy

    (S, A), indptr, rewards = p.R.shape, p.P.indptr.tolist(), p.R.tolist()
    pairs = zip(p.P.indices.tolist(), (p.gamma * p.P.data).tolist(), strict=True)
    moves = [f"\t\t{s} : {q!r}\n" for s, q in pairs]
    discounting = f"\t\t{S} : {1 - p.gamma!r}\n" * (p.gamma < 1)
    with tempfile.NamedTemporaryFile("w", suffix=".drn") as file:
        file.write(f"@type: MDP\n@parameters\n\n@reward_models\nr\n@nr_states\n{S + 1}\n")
        file.write(f"@nr_choices\n{mask[~final].sum() + final.sum() + 1}\n@model\n")
        for s in range(S + 1):
            if s == S or final[s]:
                file.write(f"state {s} [0] end\n\taction 0 [0]\n\t\t{s} : 1\n")
                continue
            file.write(f"state {s} [0]{' init' * (s == start)}\n")
            for a in np.flatnonzero(mask[s]).tolist():
                file.write(f"\taction {a} [{rewards[s][a]!r}]\n")
                file.write("".join(moves[indptr[s * A + a] : indptr[s * A + a + 1]]) + discounting)
        file.flush()
        return stormpy.build_model_from_drn(file.name)


def storm(p: Problem) -> Timed:
    """Storm, with its precision tightened until the answer is within ``ACCURACY``."""
    import stormpy

    S, least = len(p.R), p.R.min()
    model = storm_model(p._replace(R=p.R - least), np.ones(p.R.shape, bool), np.zeros(S, bool))
    goal, settings = stormpy.parse_property('Rmax=? [F "end"]'), stormpy.Environment()
    for digits in range(10, 15):
        settings.solver().min_max().precision = stormpy.Rational(f"1/{10**digits}")
        seconds, result = timed(lambda: stormpy.model_checking(model, goal, environment=settings))
        V = np.array([result.get_value(s) for s in range(S)]) + least / (1 - p.gamma)
        if error_bound(p, V) <= ACCURACY:
            break
    return seconds, V


PEERS: dict[str, Callable[[Problem], Timed]] = {
    "quantecon-mpi": partial(quantecon, method="mpi"),
    "quantecon-pi": partial(quantecon, method="pi"),
    "quantecon-vi": partial(quantecon, method="vi"),
    "mdpsolver-mpi": partial(mdpsolver, algorithm="mpi", update="standard"),
    "mdpsolver-gs": partial(mdpsolver, algorithm="mpi", update="gs"),
    "mdpsolver-vi": partial(mdpsolver, algorithm="vi", update="standard"),
    "storm": storm,
}
