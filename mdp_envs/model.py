"""The model: one immutable, sparse Markov decision process."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from mdp_envs import checks, policies
from mdp_envs.errors import RowError
from mdp_envs.formats import disk, npz, outcome_csv
from mdp_envs.importers import arrays, explore, layouts, toy_text
from mdp_envs.observations import Observations, as_observations
from mdp_envs.options import check_int, check_probability
from mdp_envs.outcomes import Outcomes, check_size, frozen, tabulate
from mdp_envs.summary import summary_lines

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_DENSE_BYTES = 2**30


class MDP:
    """A finite Markov decision process, or a zero-sum game, with S states and A actions.

    Build one with ``from_arrays``, ``from_outcomes``, ``from_toy_text`` or ``from_function``.
    It is checked once and never changes. For every model, ``R + gamma * P @ V`` is the backup.
    """

    n_states: int
    n_actions: int
    gamma: float
    initial: NDArray[np.float64]  # (S,), the start distribution
    terminal: NDArray[np.bool_]  # (S,); these states absorb, and are worth 0
    mask: NDArray[np.bool_]  # (S, A), true where the action is legal
    player: NDArray[np.int8]  # (S,); player 0 maximises the reward and player 1 minimises it
    reference: NDArray[np.float64] | None  # (S, A), the weights that KL is measured from
    states: Sequence[Hashable]  # a label for each state; range(S) if it has none
    actions: Sequence[Hashable]  # a label for each action; range(A) if it has none
    joint_actions: tuple[int, int] | None  # (m, n) if both players move at once: a = i * n + j
    observations: Observations  # what an agent sees in each state; by default the state's number
    horizon: int | None  # H, if the problem itself ends after H steps; the planners' default
    reward_weights: NDArray[np.float64] | None  # (H,); multiplies every reward of step h
    table: Outcomes  # the dynamics, as compactly as they were given; see also `outcomes`

    def __init__(
        self,
        table: Outcomes,
        shape: tuple[int, int],
        *,
        gamma: float,
        initial: ArrayLike | Mapping[Any, float] | None = None,
        terminal: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        player: ArrayLike | None = None,
        reference: ArrayLike | None = None,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        joint_actions: tuple[int, int] | None = None,
        observations: Sequence[Any] | NDArray | None = None,
        observation_space: Space | None = None,
        horizon: int | None = None,
        reward_weights: ArrayLike | None = None,
    ) -> None:
        """Check ``table`` and take it over. Every ``from_...`` builder accepts these keywords."""
        S, A = map(int, shape)
        check_size(S, A)
        terminal = checks.flags("terminal", terminal, (S,), default=False)
        mask = checks.flags("mask", mask, (S, A), default=True)
        states = checks.labels("states", states, S)
        horizon = None if horizon is None else check_int("horizon", horizon, 1)
        if reward_weights is not None:
            if horizon is None:
                raise ValueError("reward_weights has a weight for each step, so it needs a horizon")
            reward_weights = checks.weights("reward_weights", reward_weights, (horizon,))
        self._set(
            n_states=S,
            n_actions=A,
            gamma=check_probability("gamma", gamma),
            initial=checks.start_distribution(initial, terminal, states),
            terminal=terminal,
            player=checks.flags("player", player, (S,), default=False).view(np.int8),
            reference=None if reference is None else checks.weights("reference", reference, (S, A)),
            states=states,
            actions=checks.labels("actions", actions, A),
            joint_actions=checks.joint_shape(joint_actions, A),
            observations=as_observations(observations, observation_space, S),
            horizon=horizon,
            reward_weights=reward_weights,
        )
        if joint_actions is not None and self.player.any():
            raise ValueError("a game has either `player` or `joint_actions`, not both")
        if not mask.all():
            stuck = ~mask.any(axis=1)
            if (stuck & ~terminal).any():
                raise ValueError(
                    f"{self.describe(int(np.argmax(stuck & ~terminal)))} has no legal action: "
                    "allow one in `mask`, or mark the state in `terminal`"
                )
            mask[stuck] = True

        checks.check_layout(table, (S, A), self._fault)
        table = checks.possible(table, self._fault)
        table = checks.finite_rewards(table, mask, self._fault)
        table = checks.absorbing(table, terminal, A, self._fault)
        table = checks.normalised(table, mask, self._fault)
        if table.terminated.any():
            # An entry into a terminal state needs no flag, so only endings outside P keep one.
            table = table._replace(terminated=table.terminated & ~terminal[table.next_state])
        self._set(mask=mask, table=table)

    @classmethod
    def from_arrays(
        cls, P: Any, R: Any, *, gamma: float, ending: ArrayLike | None = None, **options: Any
    ) -> "MDP":
        """A model from its transition probabilities and rewards.

        ``P`` is dense ``(S, A, S)`` or SciPy sparse ``(S * A, S)`` with row ``s * A + a``.
        ``R`` is ``(S,)``, paid on leaving, or ``(S, A)``, or has either of the shapes of ``P``.
        ``ending`` is the ``(S, A)`` chance of ending outside ``P``; where ``R`` is given by next
        state, such an ending pays nothing. The options are the attributes ``initial``
        (a state, ``{label: chance}`` or an array; by default uniform where not terminal),
        ``terminal``, ``mask``, ``player``, ``reference``, ``states`` and ``actions``.

        >>> MDP.from_arrays([[[0.5, 0.5]], [[0, 1]]], [1, 0], gamma=0.9)
        MDP(2 states, 1 action, gamma=0.9)
        """
        return cls(*arrays.read(P, R, ending), gamma=gamma, **options)

    @classmethod
    def from_mdptoolbox(
        cls, transitions: Any, reward: Any, *, gamma: float, **options: Any
    ) -> "MDP":
        """A model in the layout of pymdptoolbox, where the action comes first.

        ``transitions`` is ``(A, S, S)``, or a list of A matrices ``(S, S)``, dense or sparse.
        ``reward`` is ``(S,)``, ``(S, A)``, or laid out like ``transitions``.

        >>> stay, swap = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
        >>> MDP.from_mdptoolbox([stay, swap, stay], [0, 1], gamma=0.9)
        MDP(2 states, 3 actions, gamma=0.9)
        """
        return cls.from_arrays(*layouts.mdptoolbox(transitions, reward), gamma=gamma, **options)

    @classmethod
    def from_quantecon(
        cls,
        R: ArrayLike,
        Q: Any,
        *,
        gamma: float,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        **options: Any,
    ) -> "MDP":
        """A model in either form of QuantEcon's ``DiscreteDP``, whose ``beta`` is ``gamma``.

        In the product form ``R`` is ``(S, A)`` and ``Q`` is ``(S, A, S)``. In the pair form
        ``s_indices`` and ``a_indices`` list L pairs, ``R`` is ``(L,)``, and ``Q`` is ``(L, S)``,
        dense or sparse. A pair that pays ``-inf``, or is not listed, is unavailable.

        >>> MDP.from_quantecon([[1, -np.inf]], [[[1], [1]]], gamma=0.9).mask
        array([[ True, False]])
        """
        table, mask = layouts.quantecon(R, Q, s_indices, a_indices)
        mask &= checks.flags("mask", options.pop("mask", None), mask.shape, default=True)
        return cls(table, mask.shape, gamma=gamma, mask=mask, **options)

    @classmethod
    def from_outcomes(
        cls,
        shape: tuple[int, int],
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike = False,
        *,
        gamma: float,
        **options: Any,
    ) -> "MDP":
        """A model of ``shape = (S, A)`` from arrays that broadcast to an entry for each outcome.

        >>> s, a = np.ogrid[:5, :2]  # a ring: action 0 stays, action 1 moves on and pays 1
        >>> MDP.from_outcomes((5, 2), s, a, (s + a) % 5, 1.0, a, gamma=0.9)
        MDP(5 states, 2 actions, gamma=0.9)
        """
        table = tabulate(shape, state, action, next_state, probability, reward, terminated)
        return cls(table, shape, gamma=gamma, **options)

    @classmethod
    def from_toy_text(cls, table: Any, *, gamma: float = 1.0, **options: Any) -> "MDP":
        """A model from ``table[s][a] = [(probability, next_state, reward, terminated), ...]``.

        An action that a state lacks is unavailable there.
        """
        return cls(**toy_text.read(table) | options, gamma=gamma)

    @classmethod
    def from_function(
        cls,
        outcomes: explore.Dynamics,
        *,
        initial: Any,
        actions: explore.Actions,
        gamma: float,
        terminal: explore.Property | None = None,
        player: explore.Property | None = None,
        max_states: int = explore.MAX_STATES,
    ) -> "MDP":
        """The model of all that can be reached from ``initial``, a state or ``{state: chance}``.

        ``outcomes(state, action)`` yields ``(probability, next_state, reward)``, with a fourth
        item ``True`` where the episode ends. States and actions are any hashable labels.
        ``actions`` lists them, or is a function that lists the legal ones of a state. A state is
        terminal if it has none, if ``terminal(state)``, or if only endings lead to it.

        >>> def walk(position, step):
        ...     yield 1.0, max(position + step, 0), -1, position + step == 3
        >>> MDP.from_function(walk, initial=0, actions=[-1, +1], gamma=1).states
        (0, 1, 2, 3)
        """
        parts = explore.read(outcomes, initial, actions, terminal, player, max_states)
        return cls(**parts, gamma=gamma)

    def replace(self, **changes: Any) -> "MDP":
        """A model with the same dynamics and other options, such as ``gamma`` or ``initial``."""
        if changes.keys() - {"observations", "observation_space"}:
            return MDP(self.table, self.mask.shape, **self.options | changes)
        shown = changes.get("observations", self.observations), changes.get("observation_space")
        view = object.__new__(MDP)  # the dynamics need no second check
        view._set(**vars(self) | {"observations": as_observations(*shown, self.n_states)})
        return view

    def same_as(self, other: "MDP") -> bool:
        """Whether both store the same outcomes in the same order, and have the same options."""

        def same(a: Any, b: Any) -> bool:
            if isinstance(a, Observations):
                return a == b
            if isinstance(a, Sequence) and isinstance(b, Sequence):
                return a == b or tuple(a) == tuple(b)
            return np.array_equal(a, b)

        return self is other or (
            all(map(same, self.options.values(), other.options.values()))
            and all(map(same, self.outcomes, other.outcomes))
        )

    def to_toy_text(self, *, fill: bool = False) -> toy_text.Table:
        """The dynamics as a Gymnasium toy-text table, with the same optimal values.

        A table has no mask, so it lists legal actions only. For code that expects every action in
        every state, ``fill`` lets each illegal one repeat the first legal action of its state.
        """
        if self.is_game:
            raise ValueError(
                "a toy-text table does not say whose move it is, so both players would "
                "maximise: save the game as .npz, or fix the opponent's policy first"
            )
        if self.horizon is not None:
            raise ValueError(
                f"a toy-text table cannot hold the model's horizon of {self.horizon} steps: "
                "export with_horizon(mdp), whose states carry the step"
            )
        return toy_text.write(self.outcomes, self.mask, fill)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a ``.npz`` or ``.csv`` file, which ``mdp_envs.load`` reads back.

        The file is replaced whole or not at all. What the format cannot hold is refused.
        """
        path = Path(path)
        with disk.naming(path):
            if path.suffix.lower() == ".npz":
                npz.write(path, self.table, self.options)
            elif path.suffix.lower() == ".csv":
                outcome_csv.write(path, self.outcomes, self.options)
            else:
                raise ValueError("a model is saved as .npz or .csv")

    def tabulate(self, rule: Callable[[Any], Any]) -> NDArray:
        """The policy of a function that speaks in labels, as an array that any planner takes.

        Args:
            rule: Called once with the label of each state that is not terminal. It returns an
                action's label, ``{label: chance}``, or a list of A chances in the order of
                ``actions``. An action's number will do only if no action's label is a number.

        Returns:
            ``(S,)`` action numbers if every choice is certain, and otherwise ``(S, A)``
            probabilities.

        Example:
            >>> def day(stock, order):
            ...     yield 1.0, min(max(stock - 1, 0) + order, 2), -order
            >>> shop = MDP.from_function(day, initial=2, actions=[0, 2], gamma=0.9)
            >>> shop.states, shop.tabulate(lambda stock: 2 if stock == 0 else 0)
            ((2, 1, 0), array([0, 0, 1]))
        """
        return policies.tabulate(rule, self)

    @property
    def options(self) -> dict[str, Any]:
        """All of the model but its dynamics, as keywords for a builder."""
        names = "gamma initial terminal mask player reference states actions joint_actions"
        names += " observations horizon reward_weights"
        return {name: getattr(self, name) for name in names.split()}

    @property
    def observation_space(self) -> Space:
        """The Gymnasium space of ``observations``; by default ``Discrete(S)``."""
        return self.observations.space

    @property
    def is_aliased(self) -> bool:
        """Whether two live states look alike. The optimum is that of an agent who sees all."""
        if self.observations.are_state_numbers:
            return False
        return bool(np.bincount(self.observations.ids[~self.terminal]).max(initial=0) > 1)

    @cached_property
    def is_game(self) -> bool:
        """Whether a second player, who minimises, ever moves."""
        return self.joint_actions is not None or bool(self.player[~self.terminal].any())

    @cached_property
    def outcomes(self) -> Outcomes:
        """What ``step()`` samples from: each outcome with its own reward and ``terminated``."""
        ends = self.terminal[self.table.next_state]
        ends |= self.table.terminated
        return frozen(self.table._replace(reward=self.table.rewards(), terminated=ends))

    @cached_property
    def defined(self) -> NDArray[np.bool_]:
        """``(S, A)``: the pairs that have outcomes. An illegal action may have some too."""
        return frozen(self.table.counts().reshape(self.mask.shape) > 0)

    @cached_property
    def R(self) -> NDArray[np.float64]:
        """``(S, A)``: the expected reward."""
        reward = self.table.reward
        return reward if reward.ndim == 2 else self._expected(reward)

    @cached_property
    def ending(self) -> NDArray[np.float64]:
        """``(S, A)``: the chance of ending outside ``P``, as Taxi does at a drop-off."""
        if not self.table.terminated.any():
            return frozen(np.zeros(self.mask.shape))
        return self._expected(self.table.terminated)

    @property
    def sparse_P(self) -> "csr_array":
        """``(S * A, S)``: the transition probabilities, with row ``s * A + a``."""
        from scipy.sparse import csr_array

        return csr_array(self._csr, (self.mask.size, self.n_states))

    @cached_property
    def P(self) -> NDArray[np.float64]:
        """``(S, A, S)``: the transition probabilities as a dense array."""
        size = 8 * self.mask.size * self.n_states
        if size > MAX_DENSE_BYTES:
            raise ValueError(
                f"a dense P would take {size / 2**30:,.1f} GiB: use `sparse_P`, "
                "a SciPy matrix of shape (S * A, S) whose row s * A + a is P[s, a]"
            )
        return frozen(frozen(self.sparse_P.toarray()).reshape(*self.mask.shape, self.n_states))

    def moves(self) -> "csr_array":
        """``(S, S)``: the graph of where a legal action can lead without ending the episode."""
        from scipy.sparse import csr_array

        table = self.table
        goes_on = ~(table.terminated | self.terminal[table.next_state])
        indptr, successor, p, _, _ = table.select(
            goes_on & self.mask.ravel().repeat(table.counts())
        )
        graph = csr_array(
            (p, successor, indptr[:: self.n_actions]), (self.n_states,) * 2, copy=True
        )
        graph.sum_duplicates()
        return graph

    @cached_property
    def _csr(self) -> tuple[NDArray, NDArray, NDArray]:
        from scipy.sparse import csr_array

        indptr, successor, p, _, _ = self.table.select(~self.table.terminated)
        P = csr_array((p, successor, indptr), (self.mask.size, self.n_states))
        if not P.has_canonical_format:
            P = P.copy()
            P.sum_duplicates()
        return frozen(P.data), frozen(P.indices), frozen(P.indptr)

    def _expected(self, values: NDArray) -> NDArray[np.float64]:
        means = frozen(self.table.row_sums(self.table.probability * values))
        return means.reshape(self.mask.shape)

    def describe(self, state: int, action: int | None = None) -> str:
        """Words for a state, or for a state and an action, by their labels."""
        words = f"state {self.states[state]!r}"
        return words if action is None else f"{words}, action {self.actions[action]!r}"

    def summary(self, rows: int = 20) -> str:
        """The starts, the terminal states and the first outcomes. A notebook shows this.

        >>> print(MDP.from_toy_text([[[(1, 1, 5, True)]], []], initial=0).summary())
        MDP(2 states, 1 action, gamma=1)
          starts in: 0
          terminal: 1
          state  action  next_state  probability  reward
          0      0       1           1            5
        """
        choices, rows = policies.Choices.of(self), check_int("rows", rows, 0)
        return "\n  ".join([repr(self), *summary_lines(self.table, choices, self.initial, rows)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary())

    def _fault(self, row: int, cause: str) -> RowError:
        return RowError(f"{self.describe(*divmod(row, self.n_actions))}: {cause}", row)

    def __repr__(self) -> str:
        S, A = self.mask.shape
        size = f"{S:,} state{'s' * (S != 1)}, {A:,} action{'s' * (A != 1)}"
        clock = "" if self.horizon is None else f", horizon={self.horizon}"
        return f"MDP({size}, gamma={self.gamma:.15g}{clock}{', two players' * self.is_game})"

    def _set(self, **attributes: Any) -> None:
        vars(self).update({name: frozen(value) for name, value in attributes.items()})

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"an MDP never changes: make another with mdp.replace({name}=...)")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("an MDP never changes")

    def __deepcopy__(self, memo: dict) -> "MDP":
        return self

    def __copy__(self) -> "MDP":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in MDP.__annotations__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)  # unpickled arrays are writable
