"""A tabular agent: a table ``Q``, an update rule, and the loop that joins them to a problem."""

import math
from os import PathLike
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import NDArray

from agents import checks
from agents.core.choosing import epsilon_greedy
from agents.core.compiling import compilable, kernel, loop_kernel
from agents.core.horizons import LOOPING_GAMMA, NEVER, restart_after, training_gamma
from agents.core.loop import Position, Rule, Table, run
from agents.core.schedules import Settings, exploration_rates, patience_for
from agents.core.spaces import Numbering
from agents.core.worlds import Live, Simulator
from agents.reading.observations import observers
from agents.storage import saving
from mdp_envs import MDP, MDPEnv, model_of
from mdp_envs.foreign import time_limit
from mdp_envs.options import amount, chance, positive, whole
from mdp_envs.policies import as_probabilities, evenly

CHUNK = 100_000  # steps between returns to Python, which is when Ctrl-C is heard
MAX_PAIRS = 2**28
BLIND_PATIENCE = 10.0  # without a model, episodes may be far shorter than gamma suggests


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

    rule: Any  # a Rule
    act: Any = staticmethod(epsilon_greedy)
    plays_games: ClassVar[bool] = False
    patience: ClassVar[float] = 100.0  # at most; these three shape the default schedules
    curiosity: ClassVar[float] = 250.0
    on_policy: ClassVar[bool] = False

    Q: NDArray[np.float64]  # (S, A); -inf at illegal actions, +inf where player 1 has them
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
        if not (rule is None if hasattr(self, "rule") else callable(rule)):
            raise TypeError(
                "Learner needs a function rule(Q, step, memory); its subclasses have their own, "
                "and take their settings as keywords"
            )
        if rule is not None:
            self.rule = rule
        self.env = as_environment(env)
        self._model = _model_if_any(self.env, required=bool(compiled))
        self.compiled = self._model is not None and compiled is not False
        self._states = Numbering(self.env.observation_space)
        self._actions = Numbering(self.env.action_space)
        self._make_tables(amount("initial_value", initial_value))
        self.settings = self._settle(gamma, alpha, epsilon, episode_steps)
        self.memory = memory
        self.options: dict[str, Any] = {}  # the keywords that a subclass adds, for saving

        self.seed = checks.seed(seed)
        streams = np.random.SeedSequence(self.seed).generate_state(3, np.uint64)
        own_seed, world_seed, predict_seed = map(int, streams)
        self._rng = np.random.default_rng(own_seed)
        self._predict_rng = np.random.default_rng(predict_seed)
        self._world = self._connect(world_seed)
        self._position: Position = (0, 0, 0)
        self._left_at: str | None = None

    def learn(self, steps: int) -> Self:
        """Learn from ``steps`` more steps, going on from where the last call stopped."""
        steps = whole("steps", steps, 0)
        if self.Q.shape != self.mask.shape or self.Q.dtype != float:
            raise ValueError(f"Q must stay {self.mask.shape} floats: assign with agent.Q[:] = ...")
        self._meet(slice(None), self.mask, self._sign < 0)  # in case Q has been assigned to
        if not self.compiled and self._world.mark() != self._left_at:
            self._position = (0, 0, 0)  # someone else has used the environment: start an episode
        for done in range(0, steps, CHUNK):
            self._advance(min(CHUNK, steps - done))
        if not self.compiled:
            self._left_at = self._world.mark()
        if not (np.isfinite(self.Q) | ~self.mask).all():
            s, a = np.argwhere(~np.isfinite(self.Q) & self.mask)[0]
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
        name = (
            f"{name} with {getattr(self.rule, '__name__', 'a rule')}"
            if "rule" in vars(self)
            else name
        )
        gamma = f"gamma={self.gamma:.15g}"
        if self.problem_gamma not in (None, self.gamma):
            gamma += f" for a problem with gamma={self.problem_gamma:.15g}"
        how = "compiled" if self.compiled else "interpreted"
        return f"{name}({self.num_timesteps:,} steps, {gamma}, {how})"

    def _advance(self, steps: int) -> None:
        tables = self.Q, self.visits, self._tally, self.memory
        arguments = self._world, *tables, self.settings, self._rng, self._position, steps
        if not self.compiled:
            self._position = run(self.rule, self.act, *arguments)
            return
        try:
            loop = loop_kernel(run, compilable(self.rule), compilable(self.act))
            self._position = loop(*arguments)
        except NumbaError as error:
            raise TypeError(
                f"Numba cannot compile {self.rule.__name__}: keep to numbers, NumPy arrays and "
                f"plain functions, or pass compiled=False to run it as Python.\n\n{error}"
            ) from None

    def _make_tables(self, initial_value: float) -> None:
        shape = self._states.size, self._actions.size
        if math.prod(shape) > MAX_PAIRS:
            raise ValueError(f"a table of {shape[0]:,} x {shape[1]:,} values is too large")
        self.Q = np.full(shape, initial_value)
        self.visits = np.zeros(shape, dtype=np.int64)
        self._tally = np.zeros(2, dtype=np.int64)
        self.mask = np.ones(shape, dtype=bool)
        self._sign = np.ones(shape[0])  # -1 where player 1 moves
        if self._model is not None:
            checks.takes_turns(type(self).__name__, self._model)
            self._meet(slice(None), self._model.mask, self._model.player * ~self._model.terminal)
            self.Q[self._model.terminal[:, None] & self.mask] = 0

    def _meet(self, states: Any, legal: NDArray[np.bool_], player: Any) -> None:
        """Take note of who moves in ``states``, and make illegal actions the worst for them."""
        if np.any(player) and not self.plays_games:
            raise checks.game_refusal(type(self).__name__)
        self.mask[states], self._sign[states] = legal, 1 - 2 * player
        self.Q[states] = np.where(legal, self.Q[states], -np.inf * self._sign[states, None])

    def _settle(self, gamma: Any, alpha: Any, epsilon: Any, episode_steps: Any) -> Settings:
        # A wrapper that changes the rewards hides the model, but the discount still holds.
        known = self._model or getattr(self.env.unwrapped, "mdp", None)
        self.problem_gamma = known.gamma if isinstance(known, MDP) else None
        if gamma is None:
            gamma = self._default_gamma(known) if isinstance(known, MDP) else LOOPING_GAMMA
        gamma = chance("gamma", gamma)
        limit = time_limit(self.env)
        if episode_steps is None:
            episode_steps = limit or restart_after(gamma)
        # Where a discount only stands in for episodes that end, its horizon may be far too long.
        stands_in = self.problem_gamma == 1 and gamma < 1 and not self.on_policy
        return Settings(
            gamma=gamma,
            alpha=math.nan if alpha is None else positive("alpha", alpha, 1),
            epsilon=math.nan if epsilon is None else chance("epsilon", epsilon),
            patience=min(patience_for(gamma), self.patience if known else BLIND_PATIENCE),
            crowding=self._actions.size**2 / 4 if stands_in else 0.0,
            curiosity=self.curiosity,
            on_policy=self.on_policy,
            episode_steps=min(whole("episode_steps", episode_steps), limit or NEVER),
        )

    def _connect(self, seed: int) -> Any:
        if self._model is None:
            return Live(self.env, seed, self.mask, self._meet)
        return Simulator.of(self._model, seed) if self.compiled else Live(self.env, seed, self.mask)

    def _preferences(self, states: Any = slice(None)) -> NDArray[np.float64]:
        """``Q`` as the player to move sees it: more is better, and illegal is -inf."""
        return np.where(self.mask[states], self._sign[states, None] * self.Q[states], -np.inf)

    def _chances(self, states: NDArray[np.intp], deterministic: bool) -> Table:
        values = self._preferences(states)
        if deterministic:
            return as_probabilities(values.argmax(axis=1), self._actions.size)
        ties = values == values.max(axis=1, keepdims=True)
        rates = kernel(exploration_rates) if len(values) > 1000 else exploration_rates
        epsilon = rates(self.settings, self._tally, self.visits, states)[:, None]
        return (1 - epsilon) * evenly(ties) + epsilon * evenly(self.mask[states])

    def _zero_at_the_end(self, V: NDArray[np.float64]) -> NDArray[np.float64]:
        return V if self._model is None else np.where(self._model.terminal, 0.0, V)

    def _default_gamma(self, mdp: MDP) -> float:
        return training_gamma(mdp)


def as_environment(env: Any) -> gym.Env:
    if isinstance(env, MDP):
        return MDPEnv(env)
    if not isinstance(env, gym.Env):
        raise TypeError(f"expected an MDP or one environment, as gym.make returns, not {env!r}")
    return env


def _model_if_any(env: gym.Env, required: bool) -> MDP | None:
    try:
        if changed := observers(env):
            raise ValueError(f"{type(changed[0]).__name__} shows something other than its states")
        return model_of(env)
    except (TypeError, ValueError) as error:
        if required:
            raise ValueError(f"compiled=True needs the environment's model: {error}") from None
        return None
