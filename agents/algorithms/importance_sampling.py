"""Off-policy Monte Carlo (Sutton and Barto, Sections 5.5 to 5.7).

The episodes come from a behaviour policy b, and the values are those of a target policy pi. So a
return G counts with the weight W: the product of pi(a | s) / b(a | s) over the actions behind it.
"""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithms.monte_carlo import LONGEST_RETURN, LOOPING_RETURN, MonteCarlo, record_step
from agents.algorithms.prediction import Predictor
from agents.core.action_selection import argmax, best, epsilon_greedy
from agents.core.horizons import NEVER, can_loop, chance_of_outlasting
from agents.core.learner import Algorithm
from agents.core.loop import Agent, Step, Values
from agents.core.machine_code import jitable
from agents.core.schedules import Counts, DecayScales, Settings, step_size
from mdp_envs.options import check_flag, check_int

SELDOM = 0.01  # a share of episodes


class Averages(NamedTuple):
    """What averaging weighted returns needs, with an entry for each state, or each pair."""

    counts: NDArray[np.int64]
    mean_weight: NDArray[np.float64]
    weighted: bool
    settings: Settings
    totals: Counts


class Prediction(NamedTuple):
    states: NDArray[np.int64]  # (T,), the episode so far
    actions: NDArray[np.int64]  # (T,)
    rewards: NDArray[np.float64]  # (T,)
    V: NDArray[np.float64]  # (S,)
    of_V: Averages
    of_Q: Averages
    target: NDArray[np.float64]  # (S, A), pi
    policy: NDArray[np.float64]  # (S, A), b: the one that it follows
    gamma: float


class Control(NamedTuple):
    states: NDArray[np.int64]  # (T,), the episode so far
    actions: NDArray[np.int64]  # (T,)
    rewards: NDArray[np.float64]  # (T,)
    chances: NDArray[np.float64]  # (T,), b(a | s) of each of its actions
    chosen: NDArray[np.float64]  # (2,), b(a | s) of the last actions chosen at even and odd times
    of_Q: Averages
    mask: NDArray[np.bool_]  # (S, A)
    gamma: float


@jitable
def average(values: NDArray, entry: Any, G: float, W: float, averages: Averages) -> None:
    """Take a return G of weight W into ``values[entry]``.

    With alpha = 1 / n, ordinary sampling gives sum(W G) / n, and weighted sum(W G) / sum(W).
    """
    counts, mean_weight, weighted, settings, totals = averages
    if weighted and W == 0:
        return
    counts[entry] += 1
    alpha = step_size(settings, totals, counts[entry])
    mean_weight[entry] += alpha * (W - mean_weight[entry])
    if not weighted:
        values[entry] += alpha * (W * G - values[entry])
    elif mean_weight[entry] > 0:
        values[entry] += alpha * W / mean_weight[entry] * (G - values[entry])


@jitable
def off_policy_prediction(Q: Values, step: Step, memory: Prediction) -> None:
    """When an episode is over, average each step's return into V and Q, from the last step back."""
    states, actions, rewards, V, of_V, of_Q, target, behaviour, gamma = memory
    future, W = step.discount * V[step.next_state], 1.0
    for t in range(record_step(memory, step) - 1, -1, -1):
        s, a, G = states[t], actions[t], rewards[t] + future
        average(Q, (s, a), G, W, of_Q)  # Q(s, a) takes a as given, so its chance does not count
        W *= target[s, a] / behaviour[s, a]
        average(V, s, G, W, of_V)
        future = gamma * G


@jitable
def off_policy_control(Q: Values, step: Step, memory: Control) -> None:
    """The same for Q, with the greedy policy as the target."""
    states, actions, rewards, chances, chosen, of_Q, mask, gamma = memory
    chances[step.time % len(chances)] = chosen[step.time % 2]
    future, W = step.discount * best(Q, step.next_state), 1.0
    for t in range(record_step(memory, step) - 1, -1, -1):
        s, a, G = states[t], actions[t], rewards[t] + future
        average(Q, (s, a), G, W, of_Q)
        W = W / chances[t] if a == argmax(Q, mask, s, 1.0, 0.0) else 0.0
        future = gamma * G


@jitable
def noted_epsilon_greedy(agent: Agent, state: int, time: int, epsilon: float) -> int:
    """An epsilon-greedy action. Its chance is noted, since Q and epsilon will have moved on."""
    Q, action = agent.Q, epsilon_greedy(agent, state, time, epsilon)
    top, n_legal, n_best = best(Q, state), 0, 0
    for other in range(Q.shape[1]):
        n_legal += int(agent.mask[state, other])
        n_best += int(Q[state, other] == top)
    if_greedy = 1 / n_best if Q[state, action] == top else 0.0
    agent.memory.chosen[time % 2] = epsilon / n_legal + (1 - epsilon) * if_greedy
    return action


@dataclass(eq=False, repr=False)
class ImportanceSampling(Algorithm):
    """What both learners share: the option ``weighted``, and their arrays."""

    _: KW_ONLY
    weighted: bool = True

    def _empty_episode(self, longest_return: int) -> tuple[NDArray, NDArray, NDArray]:
        T = min(self.settings.episode_steps, longest_return)
        return np.zeros(T, dtype=np.int64), np.zeros(T, dtype=np.int64), np.zeros(T)

    def _no_averages(self, *shape: int) -> Averages:
        counts, weighted = np.zeros(shape, dtype=np.int64), check_flag("weighted", self.weighted)
        return Averages(counts, np.zeros(shape), weighted, self.settings, self._totals)


@dataclass(eq=False, repr=False)
class OffPolicyMCPrediction(ImportanceSampling, Predictor):
    """Every-visit Monte Carlo estimates of the values of ``policy``, from another's episodes.

    A return that a time limit cuts short is completed with V(s'). It takes the options of
    `TDLambda`, with these in place of ``lambda_``.

    Args:
        behaviour: The policy that it follows, in the form of ``policy``. It must give a chance to
            every action that ``policy`` takes. By default every legal action is equally likely.
        weighted: Weighted importance sampling, the default, is biased at first and has far less
            variance. False gives ordinary importance sampling.
        alpha: By default 1 / n, which gives sample averages. Where either policy may have
            over 1% of its episodes cut short, it decays as `TDLambda`'s does, so as to forget the
            early V(s').

    Example:
        >>> from mdp_envs import MDP
        >>> booth = MDP.from_toy_text([[[(1, 1, 0, True)], [(1, 1, 6, True)]], []], initial=0)
        >>> OffPolicyMCPrediction(booth, [1, 0], seed=0).learn(episodes=10).V
        array([6., 0.])
    """

    _: KW_ONLY
    behaviour: Any = None

    rule = staticmethod(off_policy_prediction)
    episode_options = Predictor.episode_options | {"behaviour"}
    learned = (
        *("states", "actions", "rewards", "V"),
        *("of_V.counts", "of_V.mean_weight", "of_Q.counts", "of_Q.mean_weight"),
    )

    def _new_memory(self) -> Prediction:
        target = self._policy_by_row()
        self.behaviour, behaviour = self._tables_of(self.behaviour, "the behaviour")
        if (uncovered := (self.policy > 0) & (self.behaviour == 0)).any():
            s, a = np.argwhere(uncovered)[0]
            raise ValueError(
                f"the policy takes action {a} in state {s}, and the behaviour never does: "
                "no weight can make up for that, so give the action a chance"
            )
        V, gamma = self._initial_values(), self.settings.gamma
        of_V, of_Q = self._no_averages(*V.shape), self._no_averages(*self.Q.shape)
        episode = self._empty_episode(LONGEST_RETURN)
        return Prediction(*episode, V, of_V, of_Q, target, behaviour, gamma)

    def _decay_scales(self, episode_steps: int) -> DecayScales:
        if episode_steps == NEVER or self._is_seldom_cut(episode_steps):
            return self.decay._replace(alpha=1.0)
        return super()._decay_scales(episode_steps)

    def _is_seldom_cut(self, episode_steps: int) -> bool:
        if (mdp := self._problem.layout) is None:
            return False
        policies = self.policy, self.behaviour
        tables = map(self._tables_of, policies, ("the policy", "the behaviour"))
        return all(chance_of_outlasting(mdp, episode_steps, pi) < SELDOM for pi, _ in tables)


@dataclass(eq=False, repr=False)
class OffPolicyMC(ImportanceSampling):
    """Off-policy Monte Carlo control: it behaves epsilon-greedily, and ``Q`` tends to Q*.

    It takes the options of `Learner` but ``explore``, and these.

    Args:
        weighted: Weighted importance sampling, the default, or with False ordinary.
        longest_return: The steps after which returns are completed with max Q(s', .), as they are
            at a time limit. Only the steps after the last exploratory action have weight, so a
            long episode taken whole teaches almost nothing. By default it is 20, unless the
            model shows that episodes cannot loop: then they are taken whole.

    Example:
        >>> from mdp_envs import MDP
        >>> doors = [[[(1, 1, 0, False)]] * 2, [[(1, 2, 0, True)], [(1, 2, 6, True)]], []]
        >>> OffPolicyMC(MDP.from_toy_text(doors, initial=0), seed=0).learn(1000).V.round(2)
        array([6., 6., 0.])
    """

    _: KW_ONLY
    longest_return: int | None = None
    explore: None = field(init=False, default=None)

    rule = staticmethod(off_policy_control)
    episode_options = Algorithm.episode_options | {"longest_return"}
    act = staticmethod(noted_epsilon_greedy)
    decay = MonteCarlo.decay  # the less it explores, the more of each episode it learns from
    learned = "states", "actions", "rewards", "chances", "chosen", "of_Q.counts", "of_Q.mean_weight"

    def _new_memory(self) -> Control:
        longest, mdp = self.longest_return, self._problem.inner_model
        if longest is None:
            longest = LOOPING_RETURN if mdp is None or can_loop(mdp) else LONGEST_RETURN
        states, actions, rewards = self._empty_episode(
            check_int("longest_return", longest, 1, 10**7)
        )
        chances, chosen, of_Q = np.ones(len(states)), np.ones(2), self._no_averages(*self.Q.shape)
        gamma = self.settings.gamma
        return Control(states, actions, rewards, chances, chosen, of_Q, self.mask, gamma)
