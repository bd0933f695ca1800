"""Submissions to grade: right ones in several styles, and one for each known mistake."""

from pathlib import Path

from bellman_lab.assignments import known_mistakes, templates

SOLUTIONS = Path(__file__).with_name("solutions")
ITERATIONS = ["evaluate_policy", "value_iteration", "policy_iteration", "minimax"]
MODELS, LOGS = ["backup", *ITERATIONS], ["q_learning", "sarsa"]
MAXIMA = ["backup", "value_iteration", "policy_iteration"]
FROM_ZERO = ["evaluate_policy", "value_iteration", "minimax"]

# The mistake, the questions that must name it, and the edit to solutions/loops.py that makes it.
SLIPS = [
    (known_mistakes.NO_GAMMA, MODELS + LOGS, "r + gamma * (", "r + ("),
    (known_mistakes.GAMMA_ON_REWARD, MODELS + LOGS, "r + gamma * (", "gamma * r + gamma * ("),
    (known_mistakes.PAST_THE_END, MODELS + LOGS, "0 if done else ", ""),
    (known_mistakes.TRUNCATION, LOGS, "done else later", "done or _cut else later"),
    (known_mistakes.MAX_FROM_ZERO, MAXIMA, "-math.inf, 0", "0, legal[s][0]"),
    (known_mistakes.MAX_FROM_ZERO, ["q_learning"], "max(Q[t])", "max(0, *Q[t])"),
    (known_mistakes.ILLEGAL, [*MAXIMA, "minimax"], "a in legal[s]", "a in range(len(P[s]))"),
    (
        known_mistakes.OVERWRITTEN,
        MODELS,
        "in outcomes:",
        "in {o[1]: o for o in outcomes}.values():",
    ),
    (known_mistakes.INTEGERS, ["backup", *FROM_ZERO], "return value\n", "return int(value)\n"),
    (known_mistakes.NO_ABS, FROM_ZERO, "abs(new - V[s])", "new - V[s]"),
    (known_mistakes.NO_ABS, FROM_ZERO, "abs(new - V[s])", "V[s] - new"),
    (known_mistakes.SWAPPED, LOGS, "if on_policy", "if not on_policy"),
    (known_mistakes.BOTH_MAXIMISE, ["minimax"], "1 - 2 * who", "1"),
    (known_mistakes.BETA_INVERTED, ["soft_optimum"], "V) / beta", "V) * beta"),
]


def mistaken(old, new):
    code = (SOLUTIONS / "loops.py").read_text()
    assert old in code
    return code.replace(old, new)


def correct(kind):
    """The reference solution and three others, by name."""
    designs = "designer", "sampler", "tinkerer"
    styles = designs if kind == "design" else ("loops", "matrices", "recursive")
    codes = {name: (SOLUTIONS / f"{name}.py").read_text() for name in styles}
    return {"reference": templates.text(f"{kind}.py")} | codes
