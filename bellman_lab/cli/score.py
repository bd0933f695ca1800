"""``bellman score``"""

import math
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from typer import Exit

import agents
import planners
from bellman_lab.cli import environments, reports, terminal
from bellman_lab.cli.policy_files import read_policy
from bellman_lab.cli.problems import Problem
from bellman_lab.wording import number, printable
from mdp_envs import time_limit
from mdp_envs.options import check_float
from planners.games import proved_exploitability
from planners.printing import SEES_EVERYTHING, to_proved_digits, upward

WORST_STATES = 5


class Verdict(NamedTuple):
    figures: dict[str, float]  # the first is the headline: regret, or exploitability
    bounds: dict[str, float]  # proved, for every figure but `normalized`
    objective: Any
    losses: list[tuple[Any, float]]  # the states that lose most, each with its regret


def run(
    problem: Problem, path: Path, stochastic: bool, max_regret: float | None, as_json: bool
) -> None:
    if max_regret is not None:
        check_float("--max-regret", max_regret, 0)
    policy = _policy(path, problem, stochastic)
    verdict = _judge_game(problem, policy) if problem.mdp.is_game else _judge(problem, policy)
    metric, loss = next(iter(verdict.figures.items()))
    bound = verdict.bounds[metric]
    passed = None if max_regret is None else loss + bound <= max_regret

    problem.introduce(as_json)
    if as_json:
        reports.show(problem.report | {"policy": path} | _report(verdict) | {"passed": passed})
    else:
        _show(verdict, time_limit(problem.env))
        if problem.mdp.is_aliased:
            terminal.show("", SEES_EVERYTHING)
    if max_regret is not None and not passed:
        unproved = f"is proved only to within {upward(bound)}, so it may be"
        how = "is" if loss - bound > max_regret else unproved
        terminal.error(f"the {metric}, {loss}, {how} more than --max-regret {max_regret}")
        raise Exit(1)


def _policy(path: Path, problem: Problem, stochastic: bool) -> NDArray:
    """The policy in a file of data, or that of the function or agent ``my_file.py:name``."""
    if not environments.is_in_python_file(str(path)):
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {path}")
        return read_policy(path, problem, stochastic)
    agent = environments.object_in_file(str(path), example="my_policy")
    return agents.policy_of(agent, problem.env, deterministic=not stochastic)


def _judge(problem: Problem, policy: NDArray) -> Verdict:
    mdp, limit = problem.mdp, time_limit(problem.env)
    score = planners.score(mdp, policy, **problem.objective)
    names = "regret", "value", "optimal_value", "normalized", "worst_regret"
    figures = {name: getattr(score, name) for name in names}
    bounds = {name: getattr(score, f"{name}_bound") for name in names if name != "normalized"}
    if limit is not None and score.objective.horizon is None:
        episode = planners.score(mdp, policy, gamma=1, horizon=limit)
        figures["episode_return"], bounds["episode_return"] = episode.value, episode.value_bound
        figures["optimal_episode_return"] = episode.optimal_value
        bounds["optimal_episode_return"] = episode.optimal_value_bound
    lost = score.regret_by_state
    worst = (-lost).argsort(kind="stable")[:WORST_STATES].tolist()
    losses = [(mdp.states[s], lost[s]) for s in worst if lost[s] > 0]
    return Verdict(figures, bounds, score.objective, losses)


def _judge_game(problem: Problem, policy: NDArray) -> Verdict:
    game, objective = problem.mdp, problem.objective
    played, best = planners.evaluate(game, policy, **objective), planners.solve(game, **objective)
    exploitability, bound = proved_exploitability(best.task, policy)
    figures = {
        "exploitability": exploitability,
        "value": played.start_value,
        "optimal_value": best.start_value,
    }
    bounds = bound, played.start_value_bound, best.start_value_bound
    return Verdict(figures, dict(zip(figures, bounds, strict=True)), best.objective, [])


def _report(verdict: Verdict) -> dict[str, Any]:
    return {
        **reports.about(verdict.objective),
        **verdict.figures,
        **{f"{name}_bound": bound for name, bound in verdict.bounds.items()},
        "error_bound": max(verdict.bounds.values()),
        "worst_states": [{"state": str(state), "regret": lost} for state, lost in verdict.losses],
    }


def _show(verdict: Verdict, limit: int | None) -> None:
    facts = {}
    for name, value in verdict.figures.items():
        note = f" (undiscounted, time limit {limit:,})" if "episode" in name else ""
        bound = verdict.bounds.get(name)
        shown = number(value, 6) if bound is None else to_proved_digits(value, bound)
        facts[name.replace("_", " ")] = shown + note
    scope = ", for all but normalized" if "normalized" in facts else ""
    facts["objective"] = str(verdict.objective)
    facts["error bound"] = upward(max(verdict.bounds.values())) + scope
    terminal.show("", terminal.facts(facts))
    if verdict.losses:
        table = terminal.table("loses most in state", "regret", numeric=["regret"])
        for state, lost in verdict.losses:
            table.add_row(printable(state), number(lost, 4))
        terminal.show("", table)
    if verdict.figures["value"] == -math.inf and verdict.objective.temperature == 0:
        terminal.show("", "A policy that may never finish loses without limit: try --gamma 0.99.")
