"""``bellman check``"""

from typer import Exit

from bellman_lab.cli import reports, terminal
from bellman_lab.cli.problems import Problem
from mdp_envs import ModelUnknown, check_steps


def run(problem: Problem, steps: int, seed: int, as_json: bool) -> None:
    """Test the steps against the environment's table, or else against its explored model."""
    env = problem.source.env
    if "seeds" in problem.settings:
        raise ValueError("check plays episodes from every start: drop --set seeds")
    try:
        audit = check_steps(env, steps=steps, seed=seed)
    except ModelUnknown:
        audit = check_steps(env, problem.mdp, steps=steps, seed=seed)
    if as_json:
        live = ~audit.mdp.terminal
        report = {
            "problem": problem.name,
            "settings": problem.settings,
            "ok": audit.ok,
            "steps": audit.tries.sum(),
            "pairs": audit.mdp.defined[live].sum(),
            "pairs_tried": (audit.tries[live] > 0).sum(),
            "mismatches": [m._asdict() | {"text": audit.describe(m)} for m in audit.mismatches],
        }
        reports.show(report)
    else:
        verdict, *details = str(audit).split("\n")
        terminal.show(f"{problem.title}: {verdict}", style="green" if audit.ok else "bold red")
        terminal.show(*details)
    if not audit.ok:
        raise Exit(1)
