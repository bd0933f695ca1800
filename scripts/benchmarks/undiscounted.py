"""Time undiscounted solves beside Storm's sound mode, both to a relative error of 1e-6.

    python -m scripts.benchmarks.undiscounted MODEL.npz ...

Each file holds a CSR matrix (``data``, ``indices``, ``indptr``), and ``R``, ``mask``,
``terminal``, ``start`` and the known ``value``. Its rewards all have one sign.
"""

import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import stormpy
from scipy.sparse import csr_matrix

import planners
from mdp_envs import MDP
from scripts.benchmarks.peers import TOL, storm_model, timed
from scripts.benchmarks.workloads import Problem

REPEATS = 10


def race(path: str) -> float:
    z = dict(np.load(path))
    (S, A), start, truth = z["R"].shape, int(z["start"]), float(z["value"])
    P = csr_matrix((z["data"], z["indices"], z["indptr"]), (S * A, S))

    def ours() -> float:
        mdp = MDP.from_arrays(
            P, z["R"], gamma=1, initial=start, terminal=z["terminal"], mask=z["mask"]
        )
        seconds, best = timed(lambda: planners.solve(mdp, tol=TOL * abs(truth)))
        return seconds if abs(best.start_value - truth) <= TOL * abs(truth) else np.inf

    # Storm wants its goal reached surely, so states that absorb at no reward are final too.
    rows, successors = P.nonzero()
    moves = np.bincount(rows[successors != rows // A] // A, minlength=S) > 0
    final = z["terminal"] | ~(moves | z["R"].any(axis=1))
    model = storm_model(Problem(P, np.abs(z["R"]), 1.0), z["mask"], final, start)
    goal = stormpy.parse_property(f'R{"max" if truth > 0 else "min"}=? [F "end"]')
    settings = stormpy.Environment()
    settings.solver().force_soundness = True

    def storm() -> float:
        seconds, result = timed(lambda: stormpy.model_checking(model, goal, environment=settings))
        return seconds if abs(result.get_value(start) - abs(truth)) <= TOL * abs(truth) else np.inf

    theirs, mine = (min(solver() for _ in range(REPEATS)) for solver in (storm, ours))
    line = f"{Path(path).stem:20} storm {theirs * 1e3:8.2f} ms   ours {mine * 1e3:8.2f} ms"
    print(f"{line}   {theirs / mine:6.2f}x", flush=True)
    return theirs / mine


if __name__ == "__main__":
    print(f"geometric mean {geometric_mean([race(path) for path in sys.argv[1:]]):.2f}x")
