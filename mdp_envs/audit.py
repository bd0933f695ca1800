"""Testing an environment's ``step()`` against its table.

The environment is only played, never set to a state, so hidden state shows as it would in
training. An outcome that the table rules out is a mismatch at once. For one that it allows with
chance p, seen k times in n tries, the evidence against p is the likelihood ratio

    E = B(k + 1/2, n - k + 1/2) / (B(1/2, 1/2) p^k (1 - p)^(n - k)).

If p is right, E is a martingale of mean 1, so by Ville's inequality it ever passes 1 / alpha with
chance at most alpha, even though n depends on what was seen. Each outcome gets an equal share of
``false_alarm`` as its alpha.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from mdp_envs.env import MDPEnv
from mdp_envs.foreign import declared_model
from mdp_envs.model import MDP

START = -1  # stands for the row of reset()
LONGEST_EPISODE = 1000
ROUNDS = 20  # how often the way to the least tried pairs is planned anew
PLANNING_WORK = 2_000_000  # outcomes visited in each plan

Outcome = tuple[int, float, bool]  # next state, reward, terminated


class Mismatch(NamedTuple):
    """An outcome that came more or less often than the table says."""

    state: int | None  # None, as is the action, for reset()
    action: int | None
    outcome: Outcome
    expected: float  # its chance in the table
    seen: int
    tries: int


@dataclass(frozen=True, repr=False)
class Audit:
    """What ``check_steps`` found. It says nothing of the pairs that were never tried."""

    mdp: MDP
    tries: NDArray[np.int64]  # (S, A)
    mismatches: tuple[Mismatch, ...]

    @property
    def ok(self) -> bool:
        return not self.mismatches

    def describe(self, mismatch: Mismatch) -> str:
        state, action, (successor, reward, ends), expected, seen, tries = mismatch
        is_state = 0 <= successor < self.mdp.n_states
        result = self.mdp.describe(successor) if is_state else f"the unknown state {successor}"
        if state is not None:
            result += f" with reward {reward:g}{' and an ending' * ends}"
        cause = "reset()" if state is None else self.mdp.describe(state, action)
        return (
            f"{cause} gave {result} in {seen:,} of {tries:,} tries; the table says {expected:.6g}"
        )

    def __repr__(self) -> str:
        pairs = np.count_nonzero(self.mdp.defined[~self.mdp.terminal])
        tried = np.count_nonzero(self.tries[~self.mdp.terminal])
        lines = [
            f"{len(self.mismatches) or 'No'} mismatch{'es' * (len(self.mismatches) > 1)} with the "
            f"table in {self.tries.sum():,} steps, which tried {tried:,} of its {pairs:,} pairs",
            *map(self.describe, self.mismatches[:10]),
        ]
        return "\n".join(lines + ["..."] * (len(self.mismatches) > 10))


def check_steps(
    env: Any, *, steps: int = 100_000, seed: int | None = 0, false_alarm: float = 1e-6
) -> Audit:
    """Play ``env``, and name the pairs whose outcomes disagree with its table.

    An environment that follows its table is accused with chance at most ``false_alarm``.

    >>> check_steps(gym.make("FrozenLake-v1"), steps=2000).ok
    True
    """
    if steps < 1 or not 0 < false_alarm < 1:
        raise ValueError("steps must be at least 1, and false_alarm between 0 and 1")
    env = MDPEnv(env) if isinstance(env, MDP) else env
    mdp = declared_model(env)
    if not isinstance(env, gym.Env):
        raise TypeError(f"pass a single environment, not a {type(env).__name__}")
    if not isinstance(env.observation_space, gym.spaces.Discrete):
        env = env.unwrapped  # features do not say which state they show
    seen, tries = _play(env, mdp, steps, seed)
    n_tests = len(mdp.table.probability) + mdp.n_states
    threshold = math.log(n_tests / false_alarm)
    found = (m for row in sorted(seen) for m in _mismatches(mdp, row, seen[row], threshold))
    return Audit(mdp, tries, tuple(found))


def _play(
    env: gym.Env, mdp: MDP, steps: int, seed: int | None
) -> tuple[dict[int, Counter[Outcome]], NDArray[np.int64]]:
    """Count the outcomes of each row, heading for the pairs that have been tried least."""
    seen: dict[int, Counter[Outcome]] = defaultdict(Counter)
    tries = np.zeros(mdp.mask.shape, dtype=np.int64)
    state, age = -1, 0
    for step in range(steps):
        if step % math.ceil(steps / ROUNDS) == 0:
            ahead = _novelty_ahead(mdp, tries)
        if not 0 <= state < mdp.n_states:
            state, age = int(env.reset(seed=None if step else seed)[0]), 0
            seen[START][state, 0.0, False] += 1
            if not 0 <= state < mdp.n_states:
                break
        action = int(np.argmax(ahead[state] + 1 / (1 + tries[state])))
        successor, reward, terminated, truncated, _ = env.step(action)
        seen[state * mdp.n_actions + action][int(successor), float(reward), bool(terminated)] += 1
        tries[state, action] += 1
        age += 1
        state = -1 if terminated or truncated or age == LONGEST_EPISODE else int(successor)
    return seen, tries


def _novelty_ahead(mdp: MDP, tries: NDArray) -> NDArray[np.float64]:
    """``(S, A)``: how little tried the pairs are that each pair can lead to."""
    P, V = mdp.sparse_P, np.zeros(mdp.n_states)
    ahead = np.where(mdp.defined, 0.0, -np.inf)
    novelty = 1 / np.sqrt(1 + tries)
    for _ in range(min(PLANNING_WORK // len(mdp.table.probability), 100)):
        V = np.where(mdp.terminal, 0, np.maximum(novelty * mdp.defined, ahead).max(axis=1))
        ahead = np.where(mdp.defined, 0.99 * (P @ V).reshape(tries.shape), -np.inf)
    return ahead


def _mismatches(mdp: MDP, row: int, seen: Counter[Outcome], threshold: float) -> Iterator[Mismatch]:
    chances, counts = _chances(mdp, row), Counter[Outcome]()
    for outcome, count in seen.items():
        counts[_nearest(outcome, chances)] += count
    state, action = (None, None) if row == START else divmod(row, mdp.n_actions)
    n = counts.total()
    for outcome in chances | counts:
        p, k = min(chances[outcome], 1.0), counts[outcome]
        if _log_evidence(p, k, n) > threshold:
            yield Mismatch(state, action, outcome, p, k, n)


def _chances(mdp: MDP, row: int) -> dict[Outcome, float]:
    chances: dict[Outcome, float] = defaultdict(float)
    if row == START:
        for s in np.flatnonzero(mdp.initial).tolist():
            chances[s, 0.0, False] = float(mdp.initial[s])
        return chances
    table = mdp.outcomes
    for i in range(table.indptr[row], table.indptr[row + 1]):
        outcome = int(table.next_state[i]), float(table.reward[i]), bool(table.terminated[i])
        chances[_rounded(outcome)] += float(table.probability[i])
    return chances


def _rounded(outcome: Outcome) -> Outcome:
    """Rewards that agree to the precision of 32 bits count as one."""
    return outcome[0], float(f"{outcome[1]:.7g}"), outcome[2]


def _nearest(outcome: Outcome, known: dict[Outcome, float]) -> Outcome:
    """The known outcome that this is, but for rounding; or else itself."""
    successor, reward, ends = outcome = _rounded(outcome)
    for other in [] if outcome in known else known:
        if other[::2] == (successor, ends) and math.isclose(other[1], reward, rel_tol=2e-6):
            return other
    return outcome


def _log_evidence(p: float, k: int, n: int) -> float:
    if p in (0, 1):
        # Where the one likely outcome failed to come, that which came instead is the evidence.
        return math.inf if p == 0 and k > 0 else -math.inf
    mixture = math.lgamma(k + 0.5) + math.lgamma(n - k + 0.5) - math.lgamma(n + 1)
    return mixture - math.log(math.pi) - k * math.log(p) - (n - k) * math.log1p(-p)
