"""Testing an environment's ``step()`` against a model.

The environment is only played, never set to a state, so hidden state shows as it would in
training. Where states look alike, the model predicts from its belief: the chance of each state,
given all that the episode has shown. An outcome that the model rules out is a mismatch at once.
For one to which it gave the chances p_1 ... p_n, and which came k times, the evidence against the
model is the likelihood ratio of the same chances with their odds multiplied by e^t,

    E = the mean over several t of  e^(t k) / prod_i (1 - p_i + p_i e^t).

If the model is right, E is a martingale of mean 1, so by Ville's inequality it ever passes
1 / alpha with chance at most alpha, even though the tries depend on what was seen. Each outcome of
each state and action gets an equal share of ``false_alarm`` as its alpha.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from mdp_envs.actions import actions_of, as_label
from mdp_envs.observations import observation_key

ROUNDS = 20  # how often the way to the least tried pairs is planned anew
PLANNING_WORK = 400  # outcomes visited in planning, for each step that is played
ODDS = np.outer([-1, 1], 2.0 ** np.arange(-7, 5, 0.5)).ravel()  # the values of t
UNKNOWN = -1  # stands for an observation that no state shows

Model = Any  # an MDP, which imports this file to check what `from_env` finds
Belief = tuple[tuple[int, float], ...]  # states and their chances, the likeliest first
Signal = tuple[Hashable, float, bool]  # what a step shows: an observation's key, reward, ending


class Mismatch(NamedTuple):
    """An outcome that came more or less often than the model says.

    Attributes:
        state: The state, or the likeliest of several that look alike. None for ``reset()``.
        action: The action. None for ``reset()``.
        outcome: The next state, the reward, and whether the episode ended. The next state is -1
            for an observation that no state shows.
        expected: The outcome's chance in the model.
        seen: How often it came.
        tries: How often it could have come.
    """

    state: int | None
    action: int | None
    outcome: tuple[int, float, bool]
    expected: float
    seen: int
    tries: int


@dataclass(frozen=True, repr=False)
class Audit:
    """What ``check_steps`` found. It says nothing of the pairs that were never tried.

    Attributes:
        mdp: The model that was tested.
        tries: ``(S, A)``, how often each action was taken in each state.
        mismatches: The outcomes that disagree with the model.
    """

    mdp: Model
    tries: NDArray[np.int64]
    mismatches: tuple[Mismatch, ...]

    @property
    def ok(self) -> bool:
        """Whether there is no mismatch."""
        return not self.mismatches

    def describe(self, mismatch: Mismatch) -> str:
        """A mismatch in words."""
        state, action, (successor, reward, ends), expected, seen, tries = mismatch
        result = "an unknown observation" if successor == UNKNOWN else self.mdp.describe(successor)
        if state is not None:
            result += f" with reward {reward:.12g}{' and an ending' * ends}"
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


class Translation(NamedTuple):
    """How a model's states and actions appear in an environment."""

    mdp: Model
    shown_in: Callable[[int], Hashable]  # from a state to the key of its observation
    key_of: Callable[[Any], Hashable]  # from an observation to its key
    actions: Sequence[Any]  # what `step` takes for each of the model's actions
    shows_last: bool = True  # whether the model knows the observation that ends an episode

    @classmethod
    def own(cls, mdp: Model, action_space: gym.Space) -> "Translation":
        """For a model that has the environment's own observations, and its actions in order."""
        actions = actions_of(action_space)
        if len(actions) != mdp.n_actions:
            raise ValueError(
                f"the environment has {len(actions)} actions and the model {mdp.n_actions}: "
                "label the model's actions with what step() takes"
            )
        shown_in = cache(lambda state: observation_key(mdp.observations[state]))
        return cls(mdp, shown_in, observation_key, actions)

    @classmethod
    def by_label(cls, mdp: Model, env: Any) -> "Translation":
        """For a model written by hand, whose labels may be the observations and the actions."""
        offered = {as_label(action): action for action in actions_of(env.action_space)}
        if all(label in offered for label in mdp.actions):
            space = gym.spaces.Discrete(mdp.n_actions)
            found = cls.own(mdp, space)._replace(actions=[offered[a] for a in mdp.actions])
        else:
            found = cls.own(mdp, env.action_space)
        if not mdp.observations.are_state_numbers:
            return found
        found = found._replace(shows_last=False)  # one state may stand for every ending
        start = mdp.states[int(mdp.initial.argmax())]
        if isinstance(env.observation_space, gym.spaces.Discrete) and not isinstance(
            start, int | np.integer
        ):
            return found
        return found._replace(shown_in=lambda s: _bare(mdp.states[s]), key_of=_bare)

    def signal(self, key: Hashable, reward: float, ends: bool) -> Signal:
        return key if self.shows_last or not ends else None, reward, ends


def _bare(observation: Any) -> Hashable:
    """An observation as a label would spell it, with one number for an array of one."""
    label = as_label(observation)
    return label[0] if isinstance(label, tuple) and len(label) == 1 else label


@dataclass
class Prediction:
    """What the model expects of ``reset()``, or of an action under a belief, and what came."""

    state: int | None
    action: int | None
    successors: dict[Signal, dict[int, float]]  # the chance of each signal with each next state
    seen: Counter[Signal] = field(default_factory=Counter)
    beliefs: dict[Signal, Belief] = field(default_factory=dict)

    def observe(self, signal: Signal) -> Belief:
        """Count a signal, and return the belief that follows it. It is empty after a surprise."""
        self.seen[signal] += 1
        if signal not in self.beliefs:
            chances = self.successors.get(signal, {})
            total = math.fsum(chances.values())
            likeliest_first = sorted(chances.items(), key=lambda item: (-item[1], item[0]))
            self.beliefs[signal] = tuple((s, chance / total) for s, chance in likeliest_first)
        return self.beliefs[signal]


def play(
    reset: Callable[[], tuple],
    step: Callable[[Any], tuple],
    translation: Translation,
    steps: int,
    false_alarm: float = 1e-9,
    longest_episode: int = 1000,
) -> Audit:
    """Take ``steps`` steps, heading for the pairs that have been tried least, and judge them."""
    mdp, key_of = translation.mdp, translation.key_of
    start = _predict_start(translation)
    predictions: dict[Hashable, Prediction] = {None: start}
    tries = np.zeros(mdp.mask.shape, dtype=np.int64)
    rounds = min(ROUNDS, math.ceil(steps / 250))
    least_reward = np.abs(mdp.table.reward[mdp.table.reward != 0]).min(initial=1)
    belief: Belief = ()
    for count in range(steps):
        if count % math.ceil(steps / rounds) == 0:
            ahead = _novelty_ahead(mdp, tries, PLANNING_WORK * steps // rounds)
        if not belief:
            belief, h = start.observe((key_of(reset()[0]), 0.0, False)), 0
            if not belief:
                break
        state = belief[0][0]
        action = int(np.argmax(ahead[state] + 1 / (1 + tries[state])))
        if not all(mdp.defined[s, action] for s, _ in belief[1:]):
            belief = ()  # the model does not say what the action does in one of these states
            continue
        weight = 1.0 if mdp.reward_weights is None else float(mdp.reward_weights[h])
        # Weighted rewards are compared without their weight, so that all steps count together.
        key = belief, action, weight > 0
        if key not in predictions:
            predictions[key] = _predict_step(translation, belief, action, pays=weight > 0)
        observation, reward, terminated, truncated, _ = step(deepcopy(translation.actions[action]))
        tries[state, action] += 1
        h += 1
        paid = float(np.asarray(reward).item()) / (weight or 1)
        signal = translation.signal(key_of(observation), paid, bool(terminated))
        is_single = getattr(reward, "dtype", None) == np.float32
        signal = _nearest(signal, predictions[key], truncated, is_single, least_reward)
        belief = predictions[key].observe(signal)
        if terminated or truncated or h in (longest_episode, mdp.horizon):
            belief = ()
    groups = defaultdict(list)
    for prediction in predictions.values():
        groups[prediction.state, prediction.action].append(prediction)
    alpha = false_alarm / (steps + 1)  # there are at most that many groups
    found = (m for group in groups.values() for m in _mismatches(group, translation, alpha))
    return Audit(mdp, tries, tuple(sorted(found, key=lambda m: (m.state is not None, m[:2]))))


def _predict_start(translation: Translation) -> Prediction:
    initial = translation.mdp.initial
    successors: dict[Signal, dict[int, float]] = defaultdict(dict)
    for s in np.flatnonzero(initial).tolist():
        successors[translation.shown_in(s), 0.0, False][s] = float(initial[s])
    return Prediction(None, None, dict(successors))


def _predict_step(translation: Translation, belief: Belief, action: int, pays: bool) -> Prediction:
    indptr, *columns = translation.mdp.outcomes
    successors: dict[Signal, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for s, weight in belief:
        row = s * translation.mdp.n_actions + action
        entries = (column[indptr[row] : indptr[row + 1]].tolist() for column in columns)
        for t, chance, reward, ends in zip(*entries, strict=True):
            signal = translation.signal(translation.shown_in(t), reward * pays, ends)
            successors[signal][t] += weight * chance
    return Prediction(belief[0][0], action, _with_close_rewards_joined(successors))


def _with_close_rewards_joined(successors: dict[Signal, dict[int, float]]) -> dict:
    """Signals whose rewards differ by rounding alone cannot be told apart, so they count as one."""
    joined: dict[Signal, dict[int, float]] = {}
    first: dict[Hashable, Signal] = {}
    for signal, chances in successors.items():
        same = first.setdefault((signal[0], f"{signal[1]:.11e}", signal[2]), signal)
        total = joined.setdefault(same, {})
        total |= {t: total.get(t, 0.0) + chance for t, chance in chances.items()}
    return joined


def _nearest(
    signal: Signal, prediction: Prediction, truncated: bool, is_single: bool, least_reward: float
) -> Signal:
    """The predicted signal that this one is, but for rounding; or else itself.

    Each reward is held to its own size, in single precision only if it was computed in that.
    A model may end an episode that the environment truncates.
    """
    if signal in prediction.successors:
        return signal
    shown, reward, ends = signal
    alike = [
        other
        for other in prediction.successors
        if other[0] in (shown, None) and (other[2] == ends or truncated)
    ]
    if not alike:
        return signal
    nearest = min(alike, key=lambda other: (abs(other[1] - reward), other[2] != ends))
    precision = 2e-6 if is_single or _is_single(reward) or _is_single(nearest[1]) else 1e-11
    is_close = math.isclose(nearest[1], reward, rel_tol=precision, abs_tol=1e-12 * least_reward)
    return nearest if is_close else signal


def _is_single(number: float) -> bool:
    """Whether a number looks rounded to 32 bits: it fits in them, and not in many fewer."""
    digits = math.frexp(number)[0]
    return (digits * 2**24).is_integer() and not (digits * 2**12).is_integer() and number % 1 != 0


def _novelty_ahead(mdp: Model, tries: NDArray, work: int) -> NDArray[np.float64]:
    """``(S, A)``: how little tried the pairs are that each pair can lead to."""
    P, V = mdp.sparse_P, np.zeros(mdp.n_states)
    ahead = np.where(mdp.defined, 0.0, -np.inf)
    novelty = 1 / np.sqrt(1 + tries)
    for _ in range(min(work // (len(mdp.table.probability) + 2000), 100)):
        V = np.where(mdp.terminal, 0, np.maximum(novelty * mdp.defined, ahead).max(axis=1))
        ahead = np.where(mdp.defined, 0.99 * (P @ V).reshape(tries.shape), -np.inf)
    return ahead


def _mismatches(
    group: list[Prediction], translation: Translation, alpha: float
) -> Iterator[Mismatch]:
    """Judge together the predictions that have the same action and the same likeliest state."""
    n_tests = len(translation.mdp.table.probability)  # no group has more signals than that
    threshold = math.log(n_tests / alpha)
    tries = [prediction.seen.total() for prediction in group]
    for signal in dict.fromkeys(s for each in group for s in (*each.successors, *each.seen)):
        chances = [prediction.successors.get(signal, {}) for prediction in group]
        trials = [
            Trials(min(sum(own.values()), 1.0), prediction.seen[signal], n)
            for own, prediction, n in zip(chances, group, tries, strict=True)
        ]
        if any(k for p, k, _ in trials if p == 0):
            trials = [trial for trial in trials if trial.chance == 0]
        elif not _is_evidence(trials, threshold):
            continue
        known = [t for own in chances for t in own]
        successor = known[0] if known else _state_showing(signal[0], translation)
        p, k, n = np.transpose(trials)
        counts = float(p @ n / n.sum()), int(k.sum()), int(n.sum())
        yield Mismatch(group[0].state, group[0].action, (successor, *signal[1:]), *counts)


class Trials(NamedTuple):
    """How an outcome fared under one prediction."""

    chance: float
    seen: int
    tries: int


def _is_evidence(trials: list[Trials], threshold: float) -> bool:
    """Whether log E passes the threshold."""
    # Where a certain outcome failed to come, that which came instead is the evidence.
    trials = [trial for trial in trials if 0 < trial.chance < 1]
    log_likelihood = sum(k * math.log(p) + (n - k) * math.log1p(-p) for p, k, n in trials)
    if -log_likelihood <= threshold:
        return False  # not even a model that foresaw every step would be that much likelier
    p, k, n = np.transpose(trials)
    log_ratios = ODDS * k.sum() - np.log1p(np.expm1(ODDS)[:, None] * p) @ n
    return bool(np.logaddexp.reduce(log_ratios) - math.log(len(ODDS)) > threshold)


def _state_showing(key: Any, translation: Translation) -> int:
    """A state whose observation has this key, or else ``UNKNOWN``."""
    S = translation.mdp.n_states
    likely = [int(key)] if isinstance(key, int | np.integer) and 0 <= key < S else []
    candidates = [*likely, *range(min(S, 2000))]  # an observation may be slow to compute
    return next((s for s in candidates if translation.shown_in(s) == key), UNKNOWN)
