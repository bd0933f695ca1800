"""A tabular agent: a table ``Q``, an update rule, and the loop that joins them to a problem."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields
from operator import attrgetter
from os import PathLike
from typing import Any, ClassVar, Self, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

import planners
from agents import checks
from agents.core import agent_files, provenance
from agents.core.action_selection import (
    behaviour_chances,
    boltzmann,
    epsilon_greedy,
    greedy_value,
    users_exploration,
)
from agents.core.agent_files import MissingFunction, SavedAgent, State
from agents.core.history import Gaps, History, Recording, action_gaps, exact_values, gaps_by_row
from agents.core.horizons import (
    LOOPING_GAMMA,
    NEVER,
    can_end,
    chance_of_outlasting,
    ends_in_one_step,
    longest_episode,
    never_ends,
    training_gamma,
)
from agents.core.loop import NEW_EPISODE, Agent, Rule, run
from agents.core.machine_code import is_ours
from agents.core.problem import ProblemInfo, by_row, check_finite_observations, check_repeats
from agents.core.q_table import ALL, QTable, Rows, take
from agents.core.samplers import EnvAdapter, ModelSampler, Sampler
from agents.core.schedules import (
    STEPS,
    UNDISCOUNTED_ALPHA_SCALE,
    Boltzmann,
    DecayScales,
    Schedule,
    settings_for,
)
from agents.core.spaces import ObservationIndex
from agents.core.table_agent import TableAgent
from agents.core.user_code import run_compiled
from agents.core.wrapper_effects import WrapperRecord, wrappers_of
from mdp_envs import MDP
from mdp_envs.actions import actions_of
from mdp_envs.options import check_float, check_int, check_probability
from mdp_envs.user_functions import NotCompilable

CHUNK = 100_000  # steps between returns to Python, which is when Ctrl-C is heard
SHORT_EPISODE = 10  # steps


@dataclass(eq=False, repr=False)
class Learner(TableAgent):
    """An agent that learns by calling ``rule(Q, step, memory)`` after every `Step`.

    Its table has a row for each observation, so states that look alike share one. Each option is
    also an attribute. The next ``learn`` follows a change to ``env``, or to any option other than
    ``seed`` and ``initial_value``.

    Args:
        env: An ``MDP``, or a Gymnasium environment with finitely many actions and observations.
        rule: A function that changes ``Q`` in place. It always means what it means in Python.
        seed: For all its random numbers and the environment's. By default a fresh one.
        gamma: The discount that it trains with. By default the model's, but 0.99 where that is 1
            and episodes can loop, or where there is no model.
        alpha: The step size, in (0, 1], or a function ``alpha(n)`` of the number of this update
            of the state and action, from 1. By default it decays like 1 / n.
        epsilon: The exploration rate, or a function ``epsilon(t)`` of the steps taken so far. By
            default it decays slowly to 0.
        explore: In place of epsilon-greedy, ``Boltzmann(temperature)`` or a function
            ``explore(values, visits, epsilon)``. That gets Q and the visits of a state's legal
            actions, and returns a weight for each.
        initial_value: What ``Q`` starts at.
        episode_steps: Where episodes are cut off. By default the time limit, and without one
            ``10 / (1 - gamma)``, at least 100.
        memory: For the rule's own use: an array, or a named tuple of arrays, numbers and NumPy
            generators.
        compiled: True runs machine code on samples from the model, and never steps ``env``.
            False runs Python on ``env``. By default it is compiled where there is a model and
            no part of ``env`` needs to see the steps. The attribute says which it is.

    Example:
        >>> def myopic(Q, step, memory):
        ...     Q[step.state, step.action] = step.reward
        >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[3, 5]], gamma=0.9)
        >>> Learner(bandit, myopic, seed=0, compiled=False).learn(20).Q
        array([[3., 5.]])
    """

    env: gym.Env | MDP
    rule: Rule | None = None
    _: KW_ONLY
    seed: int | None = None
    gamma: float | None = None
    alpha: Schedule = None
    epsilon: Schedule = None
    explore: Callable[[NDArray, NDArray, float], Any] | Boltzmann | None = None
    initial_value: float = 0.0
    episode_steps: int | None = None
    memory: Any = None
    compiled: bool | None = None

    # An algorithm is a subclass that sets `rule`, and some of these.
    act: ClassVar[Any] = staticmethod(epsilon_greedy)
    state_value: ClassVar[Any] = staticmethod(greedy_value)
    decay: ClassVar[DecayScales] = DecayScales()
    largest_alpha: ClassVar[float] = 1.0  # in a table, more would overshoot the target
    plays_games: ClassVar[bool] = False
    evaluates_policy: ClassVar[bool] = False  # it is given a policy, and chooses none
    stochastic: ClassVar[bool] = False  # what it learns is the chances of actions themselves
    episode_options: ClassVar[set[str]] = {"episode_steps"}  # a change starts a new episode
    learned: ClassVar[tuple[str, ...] | None] = None  # the fields of `_new_memory` that hold state

    def __post_init__(self) -> None:
        self.rule = self.rule or type(self).rule
        if not callable(self.rule):
            raise TypeError(f"Learner needs a function rule(Q, step, memory), not {self.rule!r}")
        self.env = env = checks.environment(self.env)
        self.seed = checks.seed(self.seed)
        self.initial_value = check_float("initial_value", self.initial_value)
        seeds = np.random.SeedSequence(self.seed).generate_state(3, np.uint64).tolist()
        self._rng, self._env_rng, self._predict_rng = map(np.random.default_rng, seeds)
        self._env_seed = seeds[1]
        self._table = QTable(self._new_index(env), env.action_space, self.initial_value)
        self._totals = np.zeros(2, dtype=np.int64)
        self._recording = Recording(np.zeros(3))
        if self.compiled not in (None, True, False):
            raise TypeError(f"compiled must be True, False or None, not {self.compiled!r}")
        self._asked_to_compile = self.compiled
        self._saved_wrappers: tuple[WrapperRecord, ...] | None = None

        self._problem = problem = ProblemInfo.of(env)
        if self._table.index.grows and problem.layout is None:
            check_finite_observations(env)
        if self.gamma is None:
            mdp = problem.inner_model
            self.gamma = LOOPING_GAMMA if mdp is None else self.default_gamma(mdp)
        self._connect(problem)
        self._table.Q[self._terminal_rows()] = 0
        self._table.bar_illegal()
        self._apply_options()

    # Learning

    def learn(
        self,
        steps: int | None = None,
        *,
        episodes: int | None = None,
        exact: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        optimum: planners.Solution | Gaps | None = None,
    ) -> Self:
        """Learn from more steps or episodes, going on from where the last call stopped.

        Args:
            steps: How many steps.
            episodes: How many episodes, each of which is recorded in ``history``. With ``steps``
                as well, it stops at whichever comes first.
            exact: ``(S,)`` values to hold ``V`` against after each episode, for ``history.error``.
            weights: ``(S,)``: each state's share in that error. By default the states that are
                not terminal count equally.
            optimum: What ``planners.solve`` returned, for ``history.regret``. Like ``exact``, it
                has no effect on what is learned.

        Returns:
            The agent itself.

        Raises:
            FloatingPointError: If a value has become infinite or NaN.
        """
        if steps is None and episodes is None:
            raise TypeError("learn needs a number of steps, or episodes=")
        if episodes is None and not (exact is None and optimum is None):
            raise TypeError("exact and optimum measure each episode, so they need episodes=")
        if exact is None and weights is not None:
            raise TypeError("weights are those of the error, so they need exact=")
        steps = NEVER if steps is None else check_int("steps", steps, 0)
        for option in self.rule, *self._options().values():
            if isinstance(option, MissingFunction):
                option()
        self._follow_changes()
        if steps == NEVER == self.settings.episode_steps and never_ends(self.model):
            raise ValueError("no episode ever ends here: pass episode_steps=, or learn by steps")
        episodes = None if episodes is None else check_int("episodes", episodes, 0)
        self._recording = recording = Recording(self._recording.so_far, episodes)
        if exact is not None:
            if not hasattr(self, "V"):
                raise ValueError(f"exact is held against V, which {self!r} does not have")
            recording.exact = exact_values(exact, weights, self._state_rows(), self._problem.layout)
        goal = self.num_timesteps + steps
        if self._steps_left(goal):
            self._saved_wrappers = None
        if self.compiled:
            recording.gaps = self._gaps(optimum)
            self._learn_from_model(goal)
        if not self.compiled:  # from the start, or since the rule could not be compiled
            recording.gaps = self._gaps(optimum)
            self._learn_from_env(goal)
        if (broken := self.mask & ~np.isfinite(self._table.Q)).any():
            s, a = np.argwhere(broken)[0]
            raise FloatingPointError(
                f"Q[{s}, {a}] has become {self._table.Q[s, a]}: the rule diverges, or it uses the "
                "infinite values that mark illegal actions"
            )
        return self

    def _learn_from_model(self, goal: int) -> None:
        try:
            while steps := self._steps_left(goal):
                self._advance(min(steps, max(CHUNK, self._table.Q.size)))
        except NotCompilable as error:
            if self._asked_to_compile:
                raise TypeError(
                    "this cannot be compiled to mean what it means in Python, so leave out "
                    f"compiled=True, or pass compiled=False: {error}"
                ) from None
            self.compiled = False
            self._follow_changes()

    def _learn_from_env(self, goal: int) -> None:
        index = self._table.index
        if not self._sampler.resume():
            self._position = NEW_EPISODE
        try:
            while steps := min(self._steps_left(goal), CHUNK):
                if index.grows:  # a step meets two new observations at most
                    check_repeats(index.space, len(index) - len(self._rows), self.num_timesteps)
                    steps = min(steps, 500 + len(index) // 4)
                    self._resize(len(index) + 2 * steps)
                self._advance(steps)
        finally:
            self._resize(len(index))
        self._sampler.pause()

    def _advance(self, steps: int) -> None:
        """Run the loop. If it is interrupted, the next call starts a new episode."""
        start, self._position = self._position, NEW_EPISODE
        act = self.act
        if self.explore is not None:
            act = boltzmann if isinstance(self.explore, Boltzmann) else users_exploration
        tables = self._table.Q, self.visits, self._totals, self.mask, self._table.sign
        agent = Agent(*tables, self.memory, self.settings, self._rng, np.zeros(self.mask.shape[1]))
        loop: Callable = run_compiled if self.compiled else run
        with self._recording.log(steps) as log:
            self._position = loop(
                self.rule, act, self.state_value, self._sampler, agent, log, start, steps
            )

    def _check_episode_can_end(self) -> None:
        """Refuse to wait for the end of a long episode, if the model shows that none will come."""
        row, _, time = self._position
        if time < CHUNK or self.settings.episode_steps < NEVER or (mdp := self.model) is None:
            return
        taken = self.probabilities(deterministic=False) > 0 if self.evaluates_policy else mdp.mask
        if mdp.is_stored and not can_end(mdp, self._rows == row, taken):
            state = mdp.describe(np.argmax(self._rows == row).item())
            raise ValueError(
                f"this episode can never end from {state}: pass episode_steps=, or learn by steps"
            )

    def _steps_left(self, goal: int) -> int:
        if self._recording.is_complete:
            return 0
        if goal >= NEVER:
            self._check_episode_can_end()
        return goal - self.num_timesteps

    def _gaps(self, optimum: planners.Solution | Gaps | None) -> Gaps:
        """What each action costs, indexed as the sampler tells states."""
        if optimum is None:
            return Gaps()
        if (mdp := self._problem.layout) is None:
            raise ValueError("optimum needs the states of a model: learn in MDP.from_env(env)")
        gaps = optimum if isinstance(optimum, Gaps) else action_gaps(mdp, optimum)
        if gaps.table.shape[1:] != mdp.mask.shape:
            raise ValueError("optimum must be a solution of the model that the agent learns in")
        if gaps.horizon < self.settings.episode_steps:
            raise ValueError("episodes can outlast the optimum's horizon: pass episode_steps=")
        return gaps if self._sampler.hidden else gaps_by_row(gaps, mdp, self._rows)

    # What it has done

    @property
    def history(self) -> History:
        """The episodes of the last call of ``learn``, if that was given ``episodes``."""
        return self._recording.history()

    @property
    def trained_behind(self) -> tuple[WrapperRecord, ...]:
        """The wrappers that changed what it learned, from the inside out. A file keeps them."""
        saved = self._saved_wrappers
        return wrappers_of(self._problem.env) if saved is None else saved

    @property
    def num_timesteps(self) -> int:
        """The steps that it has learned from."""
        return int(self._totals[STEPS])

    @property
    def visits_by_state(self) -> NDArray[np.int64] | None:
        """``(S, A)``: ``visits`` for each state of ``model``; None where that is not known."""
        mdp, hidden = self.model, self._sampler.hidden
        if mdp is not None and not mdp.is_aliased:
            return np.where(mdp.terminal[:, None], 0, self.visits[self._rows])
        if hidden is not None and hidden.visits.sum() == self.num_timesteps:
            return hidden.visits.copy()
        return None

    def __repr__(self) -> str:
        name = type(self).__name__
        if type(self).rule is None:
            name += f" with {getattr(self.rule, '__name__', 'a rule')}"
        gamma = f"gamma={self.gamma:.15g}"
        if self.problem_gamma not in (None, self.gamma):
            gamma += f" for a problem with gamma={self.problem_gamma:.15g}"
        how = "compiled" if self.compiled else "interpreted"
        return f"{name}({self.num_timesteps:,} steps, {gamma}, {how})"

    def _chances(self, rows: Rows, deterministic: bool) -> NDArray[np.float64]:
        if deterministic:
            return super()._chances(rows, deterministic)
        self._follow_options()
        values, visits = self._table.preferences(rows), take(self.visits, rows, 0)
        legal = take(self.mask, rows, True)
        return behaviour_chances(values, legal, visits, self.settings, self._totals)

    # Saving

    def save(self, path: str | PathLike) -> None:
        """Write all that is needed to go on learning, as an ``.npz`` file without pickles.

        An older file at ``path`` is replaced only once the new one is complete.
        """
        agent = SavedAgent(type(self).__name__, self._options(), self.get_state())
        agent_files.write(path, agent_files.TABULAR_AGENT, agent)

    @classmethod
    def load(
        cls, path: str | PathLike, env: gym.Env | MDP, *, strict: bool = True, **changes: Any
    ) -> Self:
        """The agent saved at ``path``, on ``env``.

        Args:
            path: A file that ``save`` wrote.
            env: The environment to play or learn in. Its rewards and dynamics may be new.
            strict: Whether to refuse an ``env`` whose wrappers, or whose order of states or
                actions, give the table another meaning than it had.
            **changes: Options in place of the saved ones. A file holds no code, so to learn
                on, pass your functions again, and a named tuple as ``memory``. A new ``seed``
                gives other random numbers from here on.

        Raises:
            ValueError: If the file is damaged, or does not fit this class or this environment.
        """
        with agent_files.reading(path, agent_files.TABULAR_AGENT) as (name, options, state):
            if cls.rule is not None:  # one algorithm was asked for, as by QLearning.load
                if cls.__name__ != name:
                    raise ValueError(f"it holds a {name}, not a {cls.__name__}: use agents.load")
            elif state.values["ours"]:
                cls = agent_files.find_class(cls, name)
            else:  # a user's rule or class, whose code is not in the file
                options = {f.name: options[f.name] for f in fields(Learner) if f.name in options}
                memory = agent_files.named_after("memory.", state.arrays)
                options |= {"rule": MissingFunction("rule"), "memory": memory.get("array")}
                if "rule" not in changes and memory and "array" not in memory:
                    options["memory"] = dict(memory)  # unused, but kept if it is saved again
            agent = cls(env, **options | changes)
            agent.set_state(state, strict=strict, generators="seed" not in changes)
            if changes.keys() & cls.episode_options:
                agent._position = NEW_EPISODE
        return agent

    def get_state(self) -> State:
        """A copy of all that it has learned and counted, which ``set_state`` takes back."""
        position = self._position if self.compiled else NEW_EPISODE  # no file holds an environment
        hidden = self._sampler.hidden
        values = {
            "ours": is_ours(type(self)) and self.rule is type(self).rule,
            "trained_on": provenance.describe(self._problem, self.trained_behind),
            "position": list(map(int, position)),
            "hidden_state": None if hidden is None else hidden.current.item(),
            "generators": {key: rng.bit_generator.state for key, rng in self._generators().items()},
        }
        arrays = self._table.arrays() | {"tally": self._totals, "episode": self._recording.so_far}
        arrays |= {f"memory.{key}": array for key, array in self._learned(np.ndarray).items()}
        return State(values, {key: array.copy() for key, array in arrays.items()})

    def set_state(self, state: State, *, strict: bool = True, generators: bool = True) -> None:
        """Take over the state of an agent of the same kind.

        Args:
            state: What ``get_state`` returned.
            strict: As for ``load``.
            generators: Whether its random numbers go on from that agent's too.
        """
        values, arrays = state
        trained_on = values.get("trained_on")  # a file of version 1 does not say
        wrappers = provenance.recorded_wrappers(trained_on, self._problem) if trained_on else None
        if strict and trained_on:
            here = provenance.describe(self._problem, wrappers_of(self._problem.env))
            provenance.check(trained_on | {"wrappers": wrappers}, here)
        mask, sign = self.mask, self._table.sign
        self._table.assign(arrays)
        if strict and self.compiled and not self._table.index.grows:
            differs = (mask != self.mask).any(axis=1) | (sign != self._table.sign)
            if differs[self.visits.any(axis=1)].any():
                raise ValueError("the agent was trained where other actions are legal than here")
        self._totals = arrays["tally"].astype(np.int64).reshape(2)
        so_far = arrays.get("episode", np.full(3, np.nan))  # a file of version 1 does not say
        self._recording = Recording(so_far.astype(float).reshape(3))
        self._connect(self._problem)
        self._apply_options()
        self._restore_memory(agent_files.named_after("memory.", arrays))
        if trained_on:
            self._saved_wrappers = wrappers
        for key, rng in self._generators().items():
            if generators and key in values["generators"]:
                rng.bit_generator.state = values["generators"][key]
        self._resume_episode(values["position"], values.get("hidden_state"))

    def _resume_episode(self, position: list[int], hidden_state: int | None) -> None:
        """Go on in a saved episode, if it is one of this model's: compiled code trusts indices."""
        mdp, hidden = self.model, self._sampler.hidden
        if mdp is None or not self.compiled:
            return
        row, action, time = position
        state = row if hidden_state is None else hidden_state
        is_state = 0 <= state < mdp.n_states and self._rows[state] == row
        is_legal = is_state and action in np.flatnonzero(mdp.mask[state])
        if is_legal and 0 < time < self.settings.episode_steps:
            self._position = row, action, time
            if hidden is not None:
                hidden.current[0] = state

    def _generators(self) -> dict[str, np.random.Generator]:
        # The keys are those of the file format, in which "world" is the sampler of the model.
        own = {"agent": self._rng, "predict": self._predict_rng, "world": self._env_rng}
        return own | {f"memory.{k}": rng for k, rng in self._learned(np.random.Generator).items()}

    def _learned(self, kind: type) -> dict[str, Any]:
        """The arrays, or the generators, in the memory that learning changes."""
        if self.learned is None:
            parts = agent_files.memory_parts(self.memory)
        else:
            parts = {name: attrgetter(name)(self.memory) for name in self.learned}
        return {name: part for name, part in parts.items() if isinstance(part, kind)}

    def _options(self) -> dict[str, Any]:
        """The keywords that make an agent like this one."""
        names = {f.name for f in fields(self) if f.init} - {"env", "rule", "memory", "compiled"}
        return {name: getattr(self, name) for name in sorted(names)}

    # Keeping the tables in step with the environment and the options

    def _follow_changes(self) -> None:
        """Take in whatever has been assigned or edited since the last call of ``learn``."""
        if self._table.Q.shape != self.mask.shape or self._table.Q.dtype != float:
            raise ValueError(f"Q must stay {self.mask.shape} floats: assign with agent.Q[:] = ...")
        self.env = checks.environment(self.env)
        problem = ProblemInfo.of(self.env)
        was_set = self.compiled is not self._applied["compiled"]
        if was_set:
            self._asked_to_compile = self.compiled
        if was_set or not problem.same_as(self._problem):
            self._connect(problem)
            self._apply_options()
        self._problem = problem
        self._follow_options()
        self._table.bar_illegal()

    def _follow_options(self) -> None:
        for name in self._applied.keys() & {"seed", "initial_value"}:
            if getattr(self, name) != self._applied[name]:
                raise ValueError(f"{name} acts only when an agent is made: make another with it")
        changed = {key for key, value in self._options().items() if value is not self._applied[key]}
        if changed:
            self._apply_options()
        if changed & self.episode_options:
            self._position = NEW_EPISODE

    def _connect(self, problem: ProblemInfo) -> None:
        """Lay the table out for ``problem``, and start a new episode in it."""
        env, mdp, table = problem.env, problem.layout, self._table
        if (env.observation_space, env.action_space) != (table.index.space, table.action_space):
            raise ValueError("the environment's spaces have changed: make a new agent for it")
        if self._asked_to_compile:
            problem.require_model()
        self._rows = rows = table.index.rows([] if mdp is None else mdp.observations, add=True)
        table.resize(len(table.index))
        self.compiled = self._asked_to_compile
        if self.compiled is None:
            self.compiled = problem.model is not None and not problem.needs_stepping
        if problem.model is not None:
            checks.takes_turns(type(self).__name__, problem.model)
        if mdp is not None:
            legal = by_row("their legal actions", mdp.mask, mdp, rows, table.mask.copy())
            player = by_row("who moves", mdp.player & ~mdp.terminal, mdp, rows, table.sign < 0)
            if not self.compiled and (problem.model is None or problem is self._problem):
                met = table.visits.any(axis=1)  # here the environment has shown its own
                legal[met], player[met] = table.mask[met], table.sign[met] < 0
            # A wrapper round a game may well make the other player's moves itself.
            self._set_legal(ALL, legal, player if problem.model or self.plays_games else None)

        self._problem, self._position = problem, NEW_EPISODE
        self._sampler: Sampler = self._new_sampler(problem)

    def _new_sampler(self, problem: ProblemInfo) -> Sampler:
        if self.compiled and problem.model is not None:
            return ModelSampler.of(problem.model, self._env_rng, self._rows)
        seed = self._env_seed + self.num_timesteps  # so as never to replay its first episodes
        return EnvAdapter(problem.env, seed, self._table.index.add, self._set_legal)

    def _terminal_rows(self) -> Rows:
        """The rows that only terminal states show."""
        is_terminal = np.zeros(len(self._table.Q), dtype=bool)
        if (mdp := self._problem.layout) is not None:
            is_terminal[self._rows[mdp.terminal]] = True
            is_terminal[self._rows[~mdp.terminal]] = False
        return np.flatnonzero(is_terminal)

    def _set_legal(self, rows: int | slice, legal: Any, player: Any) -> None:
        if np.any(player) and not self.plays_games:
            raise checks.game_refusal(type(self).__name__)
        self._table.set_legal(rows, legal, player)

    def _apply_options(self) -> None:
        self.gamma = check_probability("gamma", self.gamma)
        index = self._table.index
        n_shown = np.count_nonzero(np.bincount(self._rows)) or (0 if index.grows else len(index))
        episode_steps = self._longest_episode()
        self.settings = settings_for(
            self._decay_scales(episode_steps),
            (int(n_shown), len(self._table.actions)),
            self.problem_gamma,
            gamma=self.gamma,
            alpha=self.alpha,
            largest_alpha=self.largest_alpha,
            epsilon=self.epsilon,
            explore=self.explore,
            episode_steps=episode_steps,
        )
        self._renew_memory()
        self._applied = self._options() | {"compiled": self.compiled}

    def _resize(self, n_rows: int) -> None:
        if n_rows != len(self._table.Q):
            self._table.resize(n_rows)
            self._renew_memory()

    def _renew_memory(self) -> None:
        """Make an algorithm's memory fit the table and the options, and keep what it learned."""
        if self.learned is not None:
            learned = None if self.memory is None else self._learned(np.ndarray)
            self.memory = self._new_memory()
            if learned is not None:
                self._restore_memory(learned)

    def _restore_memory(self, learned: dict[str, NDArray]) -> None:
        """Copy arrays into the memory. An algorithm's may have gained or lost rows since."""
        arrays = self._learned(np.ndarray)
        if self.learned is None:
            shapes = [{key: array.shape for key, array in d.items()} for d in (learned, arrays)]
            if shapes[0] != shapes[1]:
                raise ValueError(f"its memory has the arrays {shapes[0]}: pass such a `memory=`")
        for name, array in arrays.items():
            shared = tuple(map(slice, map(min, array.shape, learned[name].shape)))
            array[shared] = learned[name][shared]

    def _new_memory(self) -> Any:
        """The memory before any learning. An algorithm that names ``learned`` overrides this."""
        return self.memory

    def _longest_episode(self) -> int:
        return longest_episode(self.env, cast(float, self.gamma), self.episode_steps)

    def _decay_scales(self, episode_steps: int) -> DecayScales:
        """How the defaults decay. Short episodes bootstrap little: alpha decays sooner."""
        if (mdp := self._problem.model) is None or not mdp.is_stored:
            return self.decay
        if ends_in_one_step(mdp):  # no target rests on an estimate, so take sample averages
            return self.decay._replace(alpha=1.0)
        if mdp.gamma == 1 != self.gamma and chance_of_outlasting(mdp, SHORT_EPISODE) < 0.1:
            return self.decay._replace(alpha=min(self.decay.alpha, UNDISCOUNTED_ALPHA_SCALE))
        return self.decay

    def _new_index(self, env: gym.Env) -> ObservationIndex:
        return ObservationIndex(env.observation_space, len(actions_of(env.action_space)))

    @classmethod
    def default_gamma(cls, mdp: MDP) -> float:
        """The discount that it trains with on ``mdp``, unless it is given another."""
        return mdp.gamma if cls.evaluates_policy else training_gamma(mdp)


@dataclass(eq=False, repr=False)
class Algorithm(Learner):
    """A `Learner` whose class supplies the rule and its memory, so that neither is an option."""

    rule: Any = field(init=False)
    memory: Any = field(init=False, default=None)
