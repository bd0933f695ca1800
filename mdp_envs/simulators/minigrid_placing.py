"""MiniGrid's rejection sampling of free cells, as single draws with the same chances."""

import math
from collections.abc import Callable
from typing import Any

from minigrid.core.roomgrid import RoomGrid
from minigrid.core.world_object import WorldObj
from minigrid.minigrid_env import MiniGridEnv

NEGLIGIBLE = 2.0**-54  # a smaller chance does not change a sum of chances that is 1
MOVES = (1, 0), (0, 1), (-1, 0), (0, -1)


def place_obj(
    env: Any,
    obj: WorldObj | None,
    top: Any = None,
    size: Any = None,
    reject_fn: Callable | None = None,
    max_tries: float = math.inf,
) -> tuple[int, int]:
    """``MiniGridEnv.place_obj`` as one draw, with the same chance of giving up."""
    if env.np_random.seeded is not None:
        return MiniGridEnv.place_obj(env, obj, top, size, reject_fn, max_tries)
    cells, agent = _cells(env, top, size), env.agent_pos is not None and tuple(env.agent_pos)
    free = [cell for cell in cells if env.grid.get(*cell) is None and cell != agent]
    free = [cell for cell in free if not (reject_fn and reject_fn(env, cell))]
    position = _draw(env, free, (1 - len(free) / len(cells)) ** (max_tries + 1))
    env.grid.set(*position, obj)
    if obj is not None:
        obj.init_pos = obj.cur_pos = position
    return position


def place_agent_in_room(env: Any, i: Any = None, j: Any = None, rand_dir: bool = True) -> Any:
    """``RoomGrid.place_agent`` as one draw, among the poses that face no object."""
    if env.np_random.seeded is not None:
        return RoomGrid.place_agent(env, i, j, rand_dir)
    i = env._rand_int(0, env.num_cols) if i is None else i
    j = env._rand_int(0, env.num_rows) if j is None else j
    room, directions = env.room_grid[j][i], range(4) if rand_dir else [env.agent_dir]
    free = [cell for cell in _cells(env, room.top, room.size) if env.grid.get(*cell) is None]
    poses = [((x, y), d) for x, y in free for d in directions]
    ahead = [env.grid.get(x + MOVES[d][0], y + MOVES[d][1]) for (x, y), d in poses]
    clear = [pose for pose, o in zip(poses, ahead, strict=True) if o is None or o.type == "wall"]
    env.agent_pos, env.agent_dir = _draw(env, clear, (1 - len(clear) / max(len(poses), 1)) ** 1001)
    return env.agent_pos


def _cells(env: Any, top: Any, size: Any) -> list[tuple[int, int]]:
    width, height = env.grid.width, env.grid.height
    left, upper = (0, 0) if top is None else (max(top[0], 0), max(top[1], 0))
    across, down = (width, height) if size is None else size
    columns, rows = range(left, min(left + across, width)), range(upper, min(upper + down, height))
    return [(x, y) for x in columns for y in rows]


def _draw(env: Any, options: list, chance_of_failing: float) -> Any:
    script, chances = env.np_random.script, [1 - chance_of_failing, chance_of_failing]
    if chance_of_failing > NEGLIGIBLE and script.pick_weighted(chances):
        raise RecursionError("rejection sampling failed")
    return options[script.pick(len(options))]
