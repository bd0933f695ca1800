"""How slip changes the policy: the short way runs beside the pits, and the long way is safe.

A move goes to either side with chance slip / 2. The more it slips, the more a step beside a pit
is a gamble, and the plan that was best on firm ground becomes a poor one.
"""

import gymnasium as gym

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save

MAP = [
    "......",
    "......",
    "S....G",
    ".HHHH.",
]
SLIPS = 0, 0.05, 0.3
START, UP, RIGHT = 12, 0, 3

worlds = {slip: gym.make("mdp_envs:BellmanGrid-v0", layout=MAP, slip=slip) for slip in SLIPS}
best = {slip: planners.solve(env) for slip, env in worlds.items()}

check("on firm ground the first move is along the pits", best[0].policy[START] == RIGHT)
check("with slip=0.3 it is away from them", best[0.3].policy[START] == UP)

figure, axes = plots.panels(1, 3, size=(5, 3.4))
for ax, (slip, env) in zip(axes, worlds.items(), strict=True):
    # What does it cost to plan as if nothing slipped?
    regret = planners.score(env, best[0].policy).regret
    check(f"slip={slip}: the firm-ground plan loses {regret:.3f}", (regret > 0) == (slip > 0))
    plots.values(env, best[slip].V, best[slip].optimal_actions, ax=ax, label="V*", limits=(0, 100))
    ax.set_title(f"slip = {slip}")
save(figure, "slip")
