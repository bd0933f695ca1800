"""Pictures of values, policies and learning.

Each function draws on the matplotlib axes that it is given, or on new ones, and returns them.
None calls ``show()``.

| File | Job |
|---|---|
| `state_plots`, `action_plots` | choose the picture for V and regret; for a policy and Q |
| `heat_maps`, `policy_marks`, `board_cells` | on a board: numbers; arrows and regions; its frame |
| `number_lines`, `charts` | states that are numbers; bars for any others |
| `curves`, `experiments`, `mistakes`, `animation` | learning; a comparison; worst states; sweeps |
| `axes`, `keys`, `arguments` | the shared look; names and colours of actions; checks of input |
"""

from bellman_lab.plots.action_plots import policy, q_values
from bellman_lab.plots.animation import animate
from bellman_lab.plots.axes import legend, panels
from bellman_lab.plots.curves import episode_curves, parameter_study, regret_curves
from bellman_lab.plots.experiments import comparison
from bellman_lab.plots.mistakes import worst_states
from bellman_lab.plots.state_plots import regret_map, values

__all__ = [
    "animate",
    "comparison",
    "episode_curves",
    "legend",
    "panels",
    "parameter_study",
    "policy",
    "q_values",
    "regret_curves",
    "regret_map",
    "values",
    "worst_states",
]
