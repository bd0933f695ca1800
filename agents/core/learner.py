"""A tabular agent: a table ``Q``, an update rule, and the loop that joins them to a problem."""

from os import PathLike
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks
from agents.core.choosing import epsilon_greedy
from agents.core.compiling import kernel, run_compiled
from agents.core.horizons import LOOPING_GAMMA, longest_episode, training_gamma
from agents.core.loop import NEW_EPISODE, Rule, Table, run
from agents.core.schedules import Pace, exploration_rates, settings_for
from agents.core.spaces import Numbering
from agents.core.worlds import Live, Simulator, World, model_to_sample
from agents.storage import saving
from mdp_envs import MDP
from mdp_envs.options import check_float, check_int, check_probability
from mdp_envs.outcomes import MAX_PAIRS
from mdp_envs.policies import as_probabilities, evenly

CHUNK = 100_000  # steps between returns to Python, which is when Ctrl-C is heard
ALL = slice(None)  # as an index, every state


class Learner:
    """An agent that learns by calling ``rule(Q, step, memory)`` after every `Step`.

    ``env`` is an ``MDP`` or a Gymnasium environment with finite spaces. If it has a model, the
    rule runs compiled on samples from that model, and the environment itself is not stepped;
    otherwise, or with ``compiled=False``, it runs as Python on the environment.

    ``gamma`` is by default the model's, or 0.99 where that is 1 and episodes can loop. The step
    size ``alpha`` and the exploration rate ``epsilon`` decay with visits unless given. ``Q``
    starts at ``initial_value``. Episodes are cut off at the time limit, or after
    ``episode_steps``. ``memory`` is for the rule's own use: an array, or a named tuple of arrays.
    """

    # An algorithm is a subclass that sets some of these.
    rule: Any  # a Rule
    act: Any = staticmethod(epsilon_greedy)
    pace: ClassVar[Pace] = Pace()
    plays_games: ClassVar[bool] = False

    Q: Table  # (S, A); -inf at illegal actions, +inf where player 1 has them
    visits: NDArray[np.int64]  # (S, A), how often each action was taken

    def __init__(
        self,
        env: gym.Env | MDP,
        rule: Rule | None = None,
        *,
        seed: int | None = None,
        gamma: float | None = None,
        alpha: float | None = None,
        epsilon: float | None = None,
        initial_value: float = 0.0,
        episode_steps: int | None = None,
        memory: Any = None,
        compiled: bool | None = None,
    ) -> None:
        if hasattr(self, "rule") and rule is not None:
            raise TypeError(f"{type(self).__name__} has its own rule, and takes only keywords")
        if not hasattr(self, "rule"):
            if not callable(rule):
                raise TypeError(f"Learner needs a function rule(Q, step, memory), not {rule!r}")
            self.rule = rule
        self.memory = memory
        self.options: dict[str, Any] = {}  # the keywords that a subclass adds, for saving

        self.env = checks.environment(env)
        self._model = model_to_sample(self.env, required=bool(compiled))
        self.compiled = self._model is not None and compiled is not False
        self._states = Numbering(self.env.observation_space)
        self._actions = Numbering(self.env.action_space)
        self._make_tables(check_float("initial_value", initial_value))

        # A wrapper that changes the rewards hides the model, but its discount still holds.
        problem = self._model or getattr(self.env.unwrapped, "mdp", None)
        self.problem_gamma = problem.gamma if isinstance(problem, MDP) else None
        if gamma is None:
            gamma = self._default_gamma(problem) if isinstance(problem, MDP) else LOOPING_GAMMA
        gamma = check_probability("gamma", gamma)
        self.settings = settings_for(
            self.pace,
            self._actions.size,
            self.problem_gamma,
            gamma=gamma,
            alpha=alpha,
            epsilon=epsilon,
            episode_steps=longest_episode(self.env, gamma, episode_steps),
        )

        self.seed = checks.seed(seed)
        streams = np.random.SeedSequence(self.seed).generate_state(3, np.uint64)
        own_seed, world_seed, predict_seed = map(int, streams)
        self._rng = np.random.default_rng(own_seed)
        self._predict_rng = np.random.default_rng(predict_seed)
        self._world = self._connect(world_seed)
        self._position = NEW_EPISODE
        self._left_at: str | None = None  # how a live environment looked after the last step

    def learn(self, steps: int) -> Self:
        """Learn from ``steps`` more steps, going on from where the last call stopped."""
        steps = check_int("steps", steps, 0)
        if self.Q.shape != self.mask.shape or self.Q.dtype != float:
            raise ValueError(f"Q must stay {self.mask.shape} floats: assign with agent.Q[:] = ...")
        self._bar_illegal()  # in case Q has been assigned to
        for done in range(0, steps, CHUNK):
            self._advance(min(CHUNK, steps - done))
        if (broken := self.mask & ~np.isfinite(self.Q)).any():
            s, a = np.argwhere(broken)[0]
            raise FloatingPointError(
                f"Q[{s}, {a}] has become {self.Q[s, a]}: the rule diverges, or it uses the "
                "infinite values that mark illegal actions"
            )
        return self

    @property
    def gamma(self) -> float:
        """The discount that it trains with; ``problem_gamma`` is the problem's own."""
        return self.settings.gamma

    @property
    def num_timesteps(self) -> int:
        return int(self.visits.sum())

    @property
    def V(self) -> NDArray[np.float64]:
        """``(S,)``: the value of the best action in each state."""
        return self._zero_at_the_end(self._sign * self._preferences().max(axis=1))

    @property
    def policy(self) -> NDArray:
        """``(S,)``: the greedy action in each state; of tied ones, the first."""
        return self._preferences().argmax(axis=1)

    def probabilities(self, deterministic: bool = True) -> Table:
        """``(S, A)``: the chance that ``predict`` returns each action."""
        return self._chances(np.arange(len(self.Q)), deterministic)

    def predict(self, observation: Any, deterministic: bool = True) -> tuple[Any, None]:
        """``(action, None)`` for one observation, as Stable-Baselines3 returns it.

        The action is greedy, or with ``deterministic=False`` drawn as while learning.
        """
        (chances,) = self._chances(np.array([self._states.number(observation)]), deterministic)
        return self._actions.item(int(self._predict_rng.choice(len(chances), p=chances))), None

    def save(self, path: str | PathLike) -> None:
        """Write all that is needed to go on learning, as an ``.npz`` file without pickles."""
        saving.save(self, path)

    @classmethod
    def load(cls, path: str | PathLike, env: gym.Env | MDP, **options: Any) -> Self:
        """The agent saved at ``path``, on ``env``. One with a user's rule needs ``rule=`` again."""
        return saving.load(cls, path, env, **options)

    def __repr__(self) -> str:
        name = type(self).__name__
        if "rule" in vars(self):
            name += f" with {getattr(self.rule, '__name__', 'a rule')}"
        gamma = f"gamma={self.gamma:.15g}"
        if self.problem_gamma not in (None, self.gamma):
            gamma += f" for a problem with gamma={self.problem_gamma:.15g}"
        how = "compiled" if self.compiled else "interpreted"
        return f"{name}({self.num_timesteps:,} steps, {gamma}, {how})"

    def _advance(self, steps: int) -> None:
        if not self.compiled and self._world.snapshot() != self._left_at:
            self._position = NEW_EPISODE  # someone else has used the environment
        tables = self.Q, self.visits, self._tally, self.memory
        arguments = self._world, *tables, self.settings, self._rng, self._position, steps
        if self.compiled:
            self._position = run_compiled(run, self.rule, self.act, *arguments)
        else:
            self._position = run(self.rule, self.act, *arguments)
            self._left_at = self._world.snapshot()

    def _make_tables(self, initial_value: float) -> None:
        S, A = self._states.size, self._actions.size
        if S * A > MAX_PAIRS:
            raise ValueError(f"a table of {S:,} x {A:,} values is too large")
        self.Q = np.full((S, A), initial_value)
        self.visits = np.zeros((S, A), dtype=np.int64)
        self._tally = np.zeros(2, dtype=np.int64)
        self.mask = np.ones((S, A), dtype=bool)
        self._sign = np.ones(S)  # -1 where player 1 moves
        if (model := self._model) is not None:
            checks.takes_turns(type(self).__name__, model)
            self.Q[model.terminal] = 0
            self._meet(ALL, model.mask, np.where(model.terminal, 0, model.player))

    def _connect(self, seed: int) -> World:
        if self._model is None:
            return Live(self.env, seed, self.mask, self._meet)
        return Simulator.of(self._model, seed) if self.compiled else Live(self.env, seed, self.mask)

    def _meet(self, states: int | slice, legal: NDArray[np.bool_], player: Any) -> None:
        """Take note of who moves in ``states``, and which actions they have."""
        if np.any(player) and not self.plays_games:
            raise checks.game_refusal(type(self).__name__)
        self.mask[states], self._sign[states] = legal, 1 - 2 * player
        self._bar_illegal(states)

    def _bar_illegal(self, states: int | slice = ALL) -> None:
        """Make illegal actions the worst for whoever moves, so that no rule needs the mask."""
        np.copyto(self.Q[states], -np.inf * self._sign[states, None], where=~self.mask[states])

    def _preferences(self, states: Any = ALL) -> NDArray[np.float64]:
        """``Q`` as the player to move sees it: more is better, and illegal is -inf."""
        return np.where(self.mask[states], self._sign[states, None] * self.Q[states], -np.inf)

    def _chances(self, states: NDArray[np.intp], deterministic: bool) -> Table:
        values = self._preferences(states)
        if deterministic:
            return as_probabilities(values.argmax(axis=1), self._actions.size)
        ties = values == values.max(axis=1, keepdims=True)
        # Only a large table repays the wait for compiling.
        rates = kernel(exploration_rates) if len(values) > 1000 else exploration_rates
        epsilon = rates(self.settings, self._tally, self.visits, states)[:, None]
        return (1 - epsilon) * evenly(ties) + epsilon * evenly(self.mask[states])

    def _zero_at_the_end(self, V: NDArray[np.float64]) -> NDArray[np.float64]:
        return V if self._model is None else np.where(self._model.terminal, 0.0, V)

    def _default_gamma(self, mdp: MDP) -> float:
        return training_gamma(mdp)
