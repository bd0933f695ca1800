"""MiniGrid, stepped by its own code, with its clock as a horizon.

Three things set it apart. Objects are placed by rejection sampling, which is replaced by one draw
among the free cells. The step count scales the reward, so it is kept out of the state, and the
reward of a step that reads it is found for every count. And most steps only move the agent, so its
pose is kept beside the snapshot of the grid, whose objects are used again while they are unchanged.
"""

import inspect
import math
import operator
from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from types import FunctionType
from typing import Any, NoReturn

import gymnasium as gym
from minigrid import wrappers
from minigrid.core.roomgrid import RoomGrid
from minigrid.core.world_object import Wall, WorldObj
from minigrid.minigrid_env import MiniGridEnv

from mdp_envs.actions import NamedAction
from mdp_envs.observations import Observations
from mdp_envs.simulators.freezing import Freezer, Seen, thaw
from mdp_envs.simulators.heap import Heap
from mdp_envs.simulators.minigrid_placing import MOVES, place_agent_in_room, place_obj
from mdp_envs.simulators.objects import give_own_class, package_of
from mdp_envs.simulators.simulator import ClockMatters, Ending, Failed, Outcome, Simulator, State
from mdp_envs.simulators.watching import Watch

RARE = 1e-6  # a reset that fails more often than this is at fault
STOCK_PACKAGES = "minigrid", "gymnasium", "typing", "abc", "builtins"
LAYOUT_METHODS = {"__init__", "_gen_grid", "_gen_mission"}
KEPT_GRIDS = 4096
DIRECTIONS = "right", "down", "left", "up"
# What these show follows from the grid, the pose and the mission, and they change nothing else.
VIEWS = {
    wrappers.DictObservationSpaceWrapper,
    wrappers.FlatObsWrapper,
    wrappers.FullyObsWrapper,
    wrappers.ImgObsWrapper,
    wrappers.OneHotPartialObsWrapper,
    wrappers.RGBImgObsWrapper,
    wrappers.RGBImgPartialObsWrapper,
    wrappers.SymbolicObsWrapper,
    wrappers.ViewSizeWrapper,
    gym.wrappers.DtypeObservation,
    gym.wrappers.FilterObservation,
    gym.wrappers.FlattenObservation,
    gym.wrappers.GrayscaleObservation,
    gym.wrappers.RescaleObservation,
    gym.wrappers.ReshapeObservation,
}


class Move(NamedAction):
    left, right, forward, pickup, drop, toggle, done = range(7)


def _has_stock_rules(env: Any) -> bool:
    """Whether MiniGrid's own code does all but lay out the grid."""
    kind = type(env)
    own = [base for base in kind.__mro__ if package_of(base) not in STOCK_PACKAGES]
    stock = next(base for base in kind.__mro__ if package_of(base) == "minigrid")
    names = {*vars(env), *(name for base in own for name in vars(base))} - LAYOUT_METHODS
    members = (inspect.getattr_static(stock, name, None) for name in names)
    if any(isinstance(member, FunctionType | property) for member in members):
        return False
    return not own or all(package_of(thing) == "minigrid" for thing in _subclasses(WorldObj))


def _subclasses(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [kind, *(other for child in children for other in _subclasses(child))]


class GridFreezer(Freezer):
    """Leaves out how an object got to where it is, so that equal grids have equal snapshots."""

    ignores_origins = False

    @cached_property
    def _walls(self) -> dict[str, Hashable]:
        return {}

    def freeze_object(self, value: Any, seen: Seen) -> Hashable:
        if not isinstance(value, WorldObj) or not self.ignores_origins:
            return super().freeze_object(value, seen)
        if type(value) is Wall:
            if value.color not in self._walls:
                self._walls[value.color] = self.refer_to(Wall(value.color))
            return self._walls[value.color]
        position = None if value.cur_pos is None else tuple(map(int, value.cur_pos))
        attributes = vars(value) | {"init_pos": None, "cur_pos": position}
        return self.freeze_attributes(value, attributes, seen)


class GridHeap(Heap):
    """Keeps the objects that it has thawed, for as long as no step changes them."""

    freezer_class = GridFreezer

    def begin(self) -> int:
        self._thawed: dict[int, tuple[list, Watch | None]] = {}
        return super().begin()

    def restore(self, snapshot: int) -> None:
        if snapshot not in self._thawed:
            if len(self._thawed) == KEPT_GRIDS:
                self._thawed.clear()
            made: list[Any] = []
            values = [thaw(frozen, made) for frozen in self.frozen[snapshot]]
            self._thawed[snapshot] = values, Watch.of(made)
        self.restored = snapshot
        self.put_values(self._thawed[snapshot][0])

    def take_values(self) -> list[Any]:
        values = super().take_values()
        thawed, watch = self._thawed[self.restored]
        self._is_unchanged = (
            watch is not None and watch.is_unchanged() and all(map(operator.is_, values, thawed))
        )
        if not self._is_unchanged:
            del self._thawed[self.restored]
        return values

    def capture(self) -> int:
        values = self.take_values()
        return self.restored if self._is_unchanged else self.number(values)


class WithClock(Simulator):
    """MiniGrid with its step count in the state, for code that does more with it than pay."""

    heap_class = GridHeap
    heap: GridHeap
    may_hold_deck = False  # it shuffles only to lay out the grid
    follows_loops = False  # its layouts are drawn in too many rounds, from too many values

    def prepare(self) -> None:
        inner, kind = self.inner, type(self.inner)
        members: dict[str, Any] = {}
        if kind.place_obj is MiniGridEnv.place_obj:
            members["place_obj"] = place_obj
        if kind.place_agent is RoomGrid.place_agent:
            members["place_agent"] = place_agent_in_room
        *outer, _ = self.layers
        self.is_stock = _has_stock_rules(inner) and VIEWS.issuperset(map(type, outer))
        give_own_class(inner, members)
        self.name_actions(Move)
        # Nothing that reset replaces need be watched.
        vars(inner).update(grid=None, carrying=None)
        super().prepare()
        self.heap.freezer.ignores_origins = self.is_stock  # type: ignore[attr-defined]
        for name in "grid", "carrying", "mission":
            self.heap.include(inner, name)

    def _reset(self, snapshot: Any, seed: int | None) -> Any:
        try:
            return super()._reset(snapshot, seed)
        except Failed as error:
            if not isinstance(error.__cause__, RecursionError) or self.script.probability > RARE:
                raise
            return None

    def _enumerate(self, call: partial[Outcome]) -> list[Outcome]:
        """Once in a great while reset finds no place for an object. No episode begins then."""
        found = super()._enumerate(call)
        if None not in found:
            return found
        total = math.fsum(outcome[0] for outcome in found if outcome)
        return [(outcome[0] / total, *outcome[1:]) for outcome in found if outcome]

    def describe(self, state: State) -> str:
        with self.copier.installed():
            self.restore(state.snapshot)
        (x, y), held = self.inner.agent_pos, self.inner.carrying
        carrying = "" if held is None else f", carrying the {held.color} {held.type}"
        facing, grid = DIRECTIONS[self.inner.agent_dir], self.heap.restored
        return f"the agent is at ({x}, {y}) of grid {grid}, facing {facing}{carrying}"

    def render(self, state: State, unread: Sequence[Any], mode: str) -> Any:
        picture = super().render(state, unread, "rgb_array")
        return f"{self.inner.pprint_grid()}\n{self.inner.mission}" if mode == "ansi" else picture

    @property
    def render_modes(self) -> Sequence[str]:
        return "rgb_array", "ansi"


class ClockRead(ClockMatters):
    """A step has asked for the step count. If that changes only its reward, it is caught."""


class Clock:
    """Stands in for the step count. It can be advanced, and is never at its limit."""

    def __init__(self, max_steps: int) -> None:
        self.max_steps, self.ticks = max_steps, 0

    def __iadd__(self, amount: int) -> "Clock":  # type: ignore[misc]
        self.ticks += amount
        return self

    def __ge__(self, other: Any) -> bool:
        return False if other == self.max_steps else self.read()

    def read(self, *arguments: Any) -> NoReturn:
        raise ClockRead

    __eq__ = __lt__ = __le__ = __gt__ = __bool__ = __hash__ = __index__ = __float__ = read
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = __pow__ = read
    __truediv__ = __rtruediv__ = __floordiv__ = __mod__ = __rpow__ = __repr__ = read


class WithoutClock(WithClock):
    """A snapshot is ``(the heap's snapshot, the agent's cell, its direction)``."""

    horizon: int

    def prepare(self) -> None:
        for name in "agent_pos", "agent_dir", "step_count":
            vars(self.inner).pop(name, None)
        super().prepare()
        self._namespace = vars(self.inner)
        self._count: Any = 0  # the step count from which steps are taken
        self._horizons: set[int] = set()
        if self.is_stock and self.name_state is None:
            self.shows_lazily, self.may_grow, self.env = True, False, self.inner
            self._gen_obs = type(self.inner).gen_obs
            type(self.inner).gen_obs = lambda env: 0
            type(self.inner).front_pos = property(_front)

    def begin(self) -> Any:
        for name in "agent_pos", "agent_dir", "step_count":
            self._namespace.pop(name, None)
        self._count = 0
        return super().begin(), None, None

    def starts(self, seeds: Sequence[int] | None) -> list[Outcome]:
        self._is_resetting = True
        starts = super().starts(seeds)
        self._is_resetting = False
        if len(self._horizons) > 1:
            raise ClockMatters
        [self.horizon] = self._horizons
        self._weights = tuple(1 - 0.9 * ((h + 1) / self.horizon) for h in range(self.horizon))
        return starts

    def sample_start(self, snapshot: Any, seed: int | None) -> Outcome:
        self._is_resetting = True
        start = super().sample_start(snapshot, seed)
        self._is_resetting = False
        return start

    def restore(self, snapshot: Any) -> None:
        namespace = self._namespace
        grid, namespace["agent_pos"], namespace["agent_dir"] = snapshot
        self.heap.restore(grid)
        namespace["step_count"] = Clock(self.horizon) if self._count is None else self._count

    def capture(self) -> Any:
        namespace = self._namespace
        (x, y), direction = namespace.pop("agent_pos"), namespace.pop("agent_dir")
        count = namespace.pop("step_count")
        if self._is_resetting:
            self._horizons |= {self.inner.max_steps, self.inner.max_steps - count}
        elif self._count is None and getattr(count, "ticks", 0) != 1:
            raise ClockMatters
        return self.heap.capture(), (int(x), int(y)), int(direction)

    def abandon(self) -> None:
        for name in "agent_pos", "agent_dir", "step_count":
            self._namespace.pop(name, None)
        super().abandon()

    def outcomes(self, snapshot: Any, action: int) -> list[Outcome]:
        if self.is_stock:  # its only reward that depends on the step is `_reward()`
            found = super().outcomes(snapshot, action)
            for i, outcome in enumerate(found):
                if outcome[2] == self._weights[0]:
                    found[i] = (*outcome[:2], self._weights, *outcome[3:])
            return found
        try:
            found, last = (self._outcomes_at(h, snapshot, action) for h in (None, self.horizon - 1))
            if [outcome[:3] for outcome in found] == [outcome[:3] for outcome in last]:
                return found
        except ClockRead:
            self.abandon()
        return self._outcomes_at_every_step(snapshot, action)

    def _outcomes_at(self, count: int | None, snapshot: Any, action: int) -> list[Outcome]:
        self._count = count
        try:
            return super().outcomes(snapshot, action)
        finally:
            self._count = 0

    def _outcomes_at_every_step(self, snapshot: Any, action: int) -> list[Outcome]:
        by_step = [self._outcomes_at(h, snapshot, action) for h in range(self.horizon)]
        if len(set(map(len, by_step))) > 1:
            raise ClockMatters
        found = []
        for ways in zip(*by_step, strict=True):
            chances, states, rewards, endings, written = zip(*ways, strict=True)
            if len({*zip(chances, states, strict=True)}) > 1 or len({*endings[:-1]}) > 1:
                raise ClockMatters
            reward = rewards[0] if len(set(rewards)) == 1 else rewards
            found.append((chances[0], states[0], reward, Ending(endings[0]), written[0]))
        return found

    def values(self, snapshot: Any) -> list[tuple[str, Any]]:
        return super().values(snapshot[0])

    def frozen(self, snapshot: Any) -> tuple:
        return super().frozen(snapshot[0])

    def observations_of(self, states: Sequence[State]) -> Observations:
        if not self.shows_lazily:
            return super().observations_of(states)
        return Observations(self.observation_space, _Views(self, states))

    def observe(self, state: State) -> Any:
        """What the agent sees, through the wrappers."""
        self.restore(state.snapshot)
        observation = self._gen_obs(self.inner)
        for wrapper in reversed(self.layers[:-1]):
            observation = wrapper.observation(observation)
        return observation


def _front(env: Any) -> tuple[int, int]:
    """``front_pos`` without NumPy, which would take most of the time of a step."""
    (x, y), (dx, dy) = env.agent_pos, MOVES[env.agent_dir]
    return x + dx, y + dy


class _Views(Sequence[Any]):
    def __init__(self, simulator: WithoutClock, states: Sequence[State]) -> None:
        self._simulator, self._states = simulator, states

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, s: Any) -> Any:
        return self._simulator.observe(self._states[s])
