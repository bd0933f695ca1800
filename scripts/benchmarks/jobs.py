"""One job for each public function and command."""

from collections.abc import Callable
from typing import Any

import numpy as np

import agents
import mdp_envs
import planners
from agents import language, offline
from bellman_lab import plots
from mdp_envs import MDP
from scripts.benchmarks.inputs import STEPS, Inputs

Job = Callable[[Inputs], Any]
LEARNERS = [
    "q_learning",
    "sarsa",
    "expected_sarsa",
    "double_q",
    "soft_q",
    "monte_carlo",
    "dyna_q",
    "r_max",
    "n_step_sarsa",
    "sarsa_lambda",
    "off_policy_mc",
    "dyna_q_plus",
    "ucb",
    "psrl",
    "linear_sarsa",
    "reinforce",
    "actor_critic",
]
TUNERS = language.Reinforce, language.RLOO, language.GRPO, language.DPO


def learning(name: str) -> Job:
    return lambda x: agents.make(name, x.env, seed=0).learn(STEPS).policy


def tuning(tuner: Any) -> Job:
    return lambda x: tuner(x.tokens, seed=0).learn(STEPS).policy


def from_pairs(mdp: MDP) -> MDP:
    s, a = np.divmod(np.arange(mdp.mask.size), mdp.n_actions)
    return MDP.from_quantecon(mdp.R.ravel(), mdp.sparse_P, gamma=0.9, s_indices=s, a_indices=a)


JOBS: dict[str, Job] = {
    "gym.make": lambda x: x.make(),
    "step": lambda x: x.play(),
    "vector step": lambda x: x.play_many(),
    "AECGame": lambda x: x.play_in_turn(),
    "render text": lambda x: x.render("ansi"),
    "render picture": lambda x: x.render("rgb_array"),
    "summary": lambda x: x.mdp.summary(),
    "replace": lambda x: x.mdp.replace(gamma=0.5),
    "sparse_P": lambda x: x.mdp.replace().sparse_P,
    "goal_warnings": lambda x: mdp_envs.goal_warnings(x.mdp),
    "from_mdptoolbox": lambda x: MDP.from_mdptoolbox(
        [x.mdp.sparse_P[a::4] for a in range(4)], x.mdp.R, gamma=0.9
    ),
    "from_quantecon": lambda x: from_pairs(x.mdp),
    "with_memory": lambda x: mdp_envs.with_memory(
        lambda seen, a: x.ring(seen[-1], a), 1, initial=0, actions=[-1, 1], gamma=0.9
    ),
    "from_arrays": lambda x: MDP.from_arrays(x.mdp.sparse_P, x.mdp.R, gamma=0.9),
    "from_toy_text": lambda x: MDP.from_toy_text(x.table),
    "from_function": lambda x: MDP.from_function(x.ring, initial=0, actions=[-1, 1], gamma=0.9),
    "from_events": lambda x: x.from_events(),
    "solve, not stored": lambda x: planners.solve(x.from_events(max_bytes=0)),
    "tabulate": lambda x: x.mdp.tabulate(lambda cell: 0),
    "to_pandas": lambda x: x.best.to_pandas(),
    "certify": lambda x: planners.certify(x.mdp, x.best.V),
    "planners.policy_gradient": lambda x: planners.policy_gradient(x.mdp, x.uniform),
    "to_toy_text": lambda x: x.mdp.to_toy_text(),
    "save npz": lambda x: x.random.save(x.folder / "model.npz"),
    "load npz": lambda x: mdp_envs.load(x.folder / "model.npz"),
    "save csv": lambda x: x.random.save(x.folder / "model.csv"),
    "load csv": lambda x: mdp_envs.load(x.folder / "model.csv", gamma=0.9),
    "load map": lambda x: mdp_envs.load(x.folder / "map.txt"),
    "load_policy": lambda x: mdp_envs.load_policy(x.folder / "policy.csv", x.random),
    "check_steps": lambda x: mdp_envs.check_steps(x.env),
    "versus": lambda x: mdp_envs.versus(x.nim),
    "with_horizon": lambda x: mdp_envs.with_horizon(x.mdp, 10),
    "solve": lambda x: planners.solve(x.mdp),
    "solve soft": lambda x: planners.solve(x.mdp, temperature=0.1),
    "solve game": lambda x: planners.solve(x.game),
    "solve undiscounted": lambda x: planners.solve(x.nim),
    "backward_induction": lambda x: planners.backward_induction(x.mdp, horizon=100).policy,
    "value_iteration": lambda x: planners.value_iteration(x.mdp),
    "iterative_evaluation": lambda x: planners.iterative_evaluation(x.mdp, x.uniform),
    "policy_iteration": lambda x: planners.policy_iteration(x.random),
    "modified_policy_iteration": lambda x: planners.modified_policy_iteration(x.random),
    "linear_program": lambda x: planners.linear_program(x.mdp),
    "linear_program dual": lambda x: planners.linear_program(x.mdp, dual=True),
    "shapley_iteration": lambda x: planners.shapley_iteration(x.both_move),
    "solve simultaneous": lambda x: planners.solve(x.both_move),
    "constrained": lambda x: planners.constrained(x.mdp, np.eye(4)[[1] * x.mdp.n_states], 5),
    "average_reward": lambda x: planners.average_reward(x.random),
    "bellman": lambda x: planners.bellman(x.mdp, x.best.V),
    "bellman_q": lambda x: planners.bellman_q(x.mdp, x.best.Q),
    "lookahead": lambda x: planners.lookahead(x.mdp, x.best.V),
    "optimal_actions": lambda x: planners.solve(x.mdp).optimal_actions,
    "greedy": lambda x: planners.greedy(x.mdp, x.best.V),
    "evaluate": lambda x: planners.evaluate(x.mdp, x.uniform),
    "evaluate a dict": lambda x: planners.evaluate(x.mdp, dict.fromkeys(x.mdp.states, "up")),
    "occupancy": lambda x: planners.occupancy(x.mdp, x.uniform),
    "stopping": lambda x: planners.stopping(x.tokens, x.reference),
    "score": lambda x: planners.score(x.mdp, x.agent.policy).regret,
    "score in full": lambda x: repr(planners.score(x.mdp, x.agent.policy)),
    "regret_by_state": lambda x: planners.score(x.mdp, x.agent.policy).regret_by_state,
    "best_response": lambda x: planners.best_response(x.game, x.uniform, 0),
    "exploitability": lambda x: planners.exploitability(x.game, x.uniform),
    **{name: learning(name) for name in LEARNERS},
    "minimax_q": lambda x: agents.MinimaxQLearning(x.nim, seed=0).learn(STEPS).policy,
    "td_lambda": lambda x: agents.TDLambda(x.env, x.uniform, seed=0).learn(STEPS),
    "uct": lambda x: agents.UCT(x.nim, seed=0).predict(int(x.nim.initial.argmax())),
    "agent save": lambda x: x.agent.save(x.folder / "agent.npz"),
    "agent load": lambda x: agents.load(x.folder / "agent.npz", x.env),
    "predict": lambda x: [x.agent.predict(0) for _ in range(1000)],
    "policy_of function": lambda x: agents.policy_of(lambda state: state % 4, x.env),
    "RegretCallback": lambda x: x.ppo.learn(1, callback=agents.RegretCallback(every=10**6)),
    "policy_of ppo": lambda x: agents.policy_of(x.ppo, agents.FeatureObservations(x.env)),
    "q_error": lambda x: agents.q_error(x.agent, x.env),
    "compare": lambda x: x.compare(),
    "to_csv": lambda x: x.compared.to_csv(x.folder / "runs.csv"),
    "offline": lambda x: offline.estimate_model(offline.collect(x.env, x.uniform, STEPS), x.env),
    "kl": lambda x: language.kl(x.tokens, x.reference),
    "expected_reward": lambda x: language.expected_reward(x.tokens, x.reference),
    "responses": lambda x: language.responses(x.tokens, x.reference, "7"),
    "best_reward": lambda x: language.best_reward(x.tokens, 0.5),
    "frontier": lambda x: language.frontier(x.tokens),
    "best_of_n": lambda x: language.best_of_n(x.tokens, x.reference, 8),
    "pass_at_k": lambda x: language.pass_at_k(x.tokens, x.reference, 8),
    "policy_gradient": lambda x: language.policy_gradient(x.tokens, x.reference),
    **{tuner.__name__: tuning(tuner) for tuner in TUNERS},
    "plots.values": lambda x: x.draw(plots.values(x.env, x.best.V, x.best.policy)),
    "plots.policy": lambda x: x.draw(plots.policy(x.env, x.best.policy)),
    "plots.q_values": lambda x: x.draw(plots.q_values(x.env, x.best.Q)),
    "plots.worst_states": lambda x: x.draw(plots.worst_states(x.env, x.uniform)),
    "plots.regret_map": lambda x: x.draw(plots.regret_map(x.env, np.abs(x.best.V))),
    "plots.regret_curves": lambda x: x.draw(plots.regret_curves(x.compared)),
    "plots.comparison": lambda x: x.draw(plots.comparison(x.env, x.compared).flat[0]),
    "plots.animate": lambda x: plots.animate(x.env, x.swept).save(x.folder / "V.gif", "pillow"),
    "bellman --help": lambda x: x.command("--help"),
    "bellman list": lambda x: x.command("list"),
    "bellman solve": lambda x: x.command("solve model.npz"),
    "bellman score": lambda x: x.command("score model.npz policy.npy"),
    "bellman check": lambda x: x.command("check model.npz"),
    "bellman compare": lambda x: x.command("compare model.npz --seeds 2"),
    "bellman assignment new": lambda x: x.assign("new"),
    "bellman assignment issue": lambda x: x.assign("issue hw --roster roster.csv"),
    "bellman assignment check": lambda x: x.assign("check in/s0.py --folder hw/student"),
    "bellman assignment grade": lambda x: x.assign("grade hw in"),
    "bellman assignment gradescope": lambda x: x.assign("gradescope hw"),
}
