"""The soft Bellman operator, from cold to hot, and with continuous actions.

    V(s) = beta log sum_a ref(a) exp(Q(s, a) / beta)

As the temperature beta falls, this becomes the max. With quadrature weights as ``ref``, the sum
is an integral over a continuum of actions.
"""

import gymnasium as gym
import numpy as np

import planners
from bellman_lab import plots
from bellman_lab.lab import check, save
from mdp_envs import MDP

# First the grid. Entropy is at most log 4 a step, so it adds at most beta log 4 / (1 - gamma).
env = gym.make("BellmanSlipGrid-v0")
hard = planners.solve(env).start_value
betas = np.geomspace(0.01, 100, 25)
soft = [planners.solve(env, temperature=beta) for beta in betas]
bonus = np.array([solution.start_value for solution in soft]) - hard
earned = np.array([planners.evaluate(env, solution.policy).start_value for solution in soft])
uniform = planners.evaluate(env, np.full((25, 4), 1 / 4)).start_value

most = betas * np.log(4) / (1 - 0.9)
check("entropy adds between nothing and its bound", all(bonus >= 0) and all(bonus <= most))
check(f"the coldest policy earns {earned[0]:.3f}, and V* is {hard:.3f}", hard - earned[0] < 0.01)
check("each hotter policy earns less", all(np.diff(earned) < 0))

# Now one state, and any action a from -4 to 4, which pays -(a - 1)^2. The soft optimum is a
# Gaussian of variance beta / 2, and the integral gives V = beta log sqrt(pi beta) / (1 - gamma).
nodes, weights = np.polynomial.legendre.leggauss(120)
actions, weights = 4 * nodes, 4 * weights
dial = MDP.from_arrays(np.ones((1, 120, 1)), [-((actions - 1) ** 2)], gamma=0.9)

densities = {}
for beta in 0.1, 0.3, 0.6:
    found = planners.solve(dial, temperature=beta, reference=weights)
    densities[beta] = found.policy[0] / weights
    exact = beta * np.log(np.sqrt(np.pi * beta)) / (1 - dial.gamma)
    check(f"beta={beta}: the sum gives the integral, {exact:.6f}", abs(found.V[0] - exact) < 1e-6)

figure, (left, middle, right) = plots.panels(1, 3, size=(4.9, 4.2))
left.semilogx(betas, earned, ".-", label="soft optimum")
left.axhline(hard, color="black", linestyle="--", label="V*")
left.axhline(uniform, color="black", linestyle=":", label="uniform policy")
left.set(xlabel="temperature β", ylabel="reward earned, without entropy", title="The price of heat")
left.legend(loc="center left")
warm = planners.solve(env, temperature=1)
plots.values(env, warm.V, warm.policy, ax=middle, label="soft V*").set_title("The policy at β = 1")
for beta, density in densities.items():
    right.plot(actions, density, ".-", label=f"β = {beta}")
right.set(xlim=(-1, 3), xlabel="action", ylabel="density of the policy", title="Continuous actions")
right.legend()
save(figure, "temperature")
