"""Submissions to grade: right ones in several styles, and wrong ones as students write them."""

from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bellman_lab.assignments import folders
from bellman_lab.assignments.creating import create
from bellman_lab.assignments.marking import mark
from bellman_lab.assignments.migration import STOCK
from bellman_lab.assignments.sandbox.runner import answer_of

SOLUTIONS = Path(__file__).with_name("solutions")
SWEEPS = ["evaluate_policy", "value_iteration", "minimax"]
MODELS, LOGS = ["backup", "policy_iteration", *SWEEPS], ["q_learning", "sarsa"]
MAXIMA = ["backup", "value_iteration", "policy_iteration"]
LINEAR = ["semi_gradient_td"]

# Words of the mistake, the questions that must name it, and the edit to solutions/loops.py.
LISTED = [
    ("gamma left out", MODELS + LOGS + LINEAR, "r + gamma * (", "r + ("),
    ("gamma applied to the reward", MODELS + LOGS, "r + gamma * (", "gamma * r + gamma * ("),
    ("past a terminated", [*MODELS, *LOGS, *LINEAR, "gae"], "0 if done else ", ""),
    ("truncation taken", LOGS, "done else later", "done or _cut else later"),
    ("both flags", LOGS, "done else later", "done and not _cut else later"),
    (
        "rewards of 0",
        LOGS,
        "_cut in log:\n        later",
        "_cut in [x for x in log if x[2]]:\n        later",
    ),
    ("rewards of 0", ["sample_averages"], "if a == arm]", "if a == arm and r]"),
    ("max started at 0", MAXIMA, "-math.inf, 0", "0, legal[s][0]"),
    ("max started at 0", ["q_learning"], "max(Q[t])", "max(0, *Q[t])"),
    ("illegal actions", [*MAXIMA, "minimax"], "a in legal[s]", "a in range(len(P[s]))"),
    ("read as a mask", MAXIMA, "a in legal[s]", "a in [i for i, x in enumerate(legal[s]) if x]"),
    ("illegal actions", MAXIMA, "a in legal[s]", "a in range(len(legal[s]))"),
    ("overwritten", MODELS, "in outcomes:", "in {o[1]: o for o in outcomes}.values():"),
    ("integers", ["backup", *SWEEPS], "return value\n", "return int(value)\n"),
    ("no abs", SWEEPS, "abs(new - V[s])", "new - V[s]"),
    ("no abs", SWEEPS, "abs(new - V[s])", "V[s] - new"),
    ("are one array", SWEEPS, "    new = stored(", "    V[s] = new = stored("),
    ("one state has settled", SWEEPS, "max(delta, abs(", "min(delta if s else 9e9, abs("),
    ("before the policy is stable", ["policy_iteration"], "if all(new ==", "if any(new =="),
    ("the target of", LOGS, "if on_policy", "if not on_policy"),
    ("both players", ["minimax"], "1 - 2 * who", "1"),
    ("exp(beta * Q)", ["soft_optimum"], "V) / beta", "V) * beta"),
    ("no logarithm", ["ucb"], "math.log(t)", "t"),
    ("no baseline", ["gradient_bandit"], "(r - baseline)", "r"),
    ("gamma**t left out", ["reinforce"], "gamma**t * ", ""),
    ("across a truncation", ["gae"], "if done or cut:", "if done:"),
    ("divided by K", ["rloo_weights"], "r) / (len(row) - 1) for", "r) / len(row) for"),
    ("the other sign", ["dpo_weights"], "-beta * margin", "beta * margin"),
]

# The questions, and an edit that makes a mistake which no question lists.
UNLISTED = [
    (MODELS, "total = 0.0", "total = 0.5"),
    (MODELS, "0 if done else V[t]", "0"),
    (MODELS, "total += p *", "total = p *"),
    (MODELS, "p * (r + gamma", "(r + p * gamma"),
    (MODELS, "0 if done else V[t]", "V[t] if done else 0"),
    (MODELS, "total += p * (r +", "total += (not done) * p * (r +"),
    (MODELS, "gamma * (0 if done else V[t])", "gamma**2 * (0 if done else V[t])"),
    (MODELS, "in outcomes:", "in outcomes[:1]:"),
    (MODELS + LOGS, "r + gamma * (", "r - gamma * ("),
    (MODELS + LOGS, "r + gamma * (0 if done else ", "r + ("),  # two listed mistakes at once
    (MAXIMA, "sign * q(P[s][a], gamma, V) >= top", "True"),
    (["backup", "value_iteration"], "-math.inf, 0", "-1, legal[s][0]"),
    (SWEEPS, "max(delta, abs(new - V[s]))", "abs(new - V[s])"),
    (SWEEPS, "delta < tol", "delta < 0.01"),
    (SWEEPS, "for s in range(n):", "for s in range(n - 1):"),
    (SWEEPS, "return value\n", "return round(value, 2)\n"),
    (["evaluate_policy"], "chance * q(", "1 / 3 * q("),
    (["value_iteration", "minimax"], "V, s, sign[s])[1]", "V, s, -sign[s])[1]"),
    (LOGS, "(1 - alpha) * Q[s][a]", "Q[s][a]"),
    (LOGS, "_cut in log:\n        later", "_cut in log[::-1]:\n        later"),
    (LOGS, "done else later", "_cut else later"),
    (["sarsa"], "Q[t][b]", "Q[t][a]"),
    (["q_learning"], "max(Q[t])", "max(Q[s])"),
    (["soft_optimum"], "beta * math.log(", "beta * math.log2("),
    (["sample_averages"], "max(len(rewards), 1)", "len(pulls)"),
    (["ucb"], "math.log(t) / len(rewards)", "math.log(t) / len(rewards) ** 2"),
    (["gradient_bandit"], "else -pi[b]", "else pi[b]"),
    (LINEAR, "error * X[s][i]", "error * X[t][i]"),
    (["td_fixed_point"], "d[s] * X[s][i] * R[s]", "X[s][i] * R[s]"),
    (["double_dqn_targets"], "row.index(max(row))", "row.index(min(row))"),
    (["reinforce"], "gradient[s][b] +=", "gradient[s][b] ="),
    (["gae"], "(gamma * lam) ** k", "gamma * lam**k"),
    (["ppo_objective"], "max(ratio, 1 - epsilon)", "ratio"),
    (["rloo_weights"], "(sum(row) - r)", "sum(row)"),
    (["grpo_weights"], "(r - mean) / (dev", "r / (dev"),
    (["dpo_weights"], "- (rejected - old_rejected)", "+ (rejected - old_rejected)"),
    (["discounted_return"], "reversed(rewards)", "rewards"),
]

# Mistakes that only an instance made for them shows: the question, and an edit to its solution.py.
SUBTLE = [
    ("train", "gamma * max(Q[noted(after, info)].values())", "max(Q[noted(after, info)].values())"),
    (
        "train",
        "terminated else reward + gamma * max",
        "terminated or truncated else reward + gamma * max",
    ),
    (
        "train",
        "max(Q[noted(after, info)].values())",
        "max(Q[noted(after, info)].get(b, 0) for b in range(3))",
    ),
    (
        "train",
        "max(values, key=values.get, default=0)",
        "np.argmax([values.get(a, 0) for a in range(3)])",
    ),
    *[(name, ").max() < tol", ").mean() < tol") for name in SWEEPS[:2]],
    *[(name, "while True:", "for tol in [tol] * 999 + [np.inf]:") for name in SWEEPS[:2]],
    *[
        (name, "lookahead(P[s][a], gamma, V)) for s", "lookahead(P[s][a], 1, V)) for s")
        for name in MAXIMA[1:]
    ],
    ("policy_iteration", "policies = start, []", "policies = [row[0] for row in legal], []"),
    ("minimax", "while True:", "for tol in [tol] * 999 + [np.inf]:"),
    ("play", "range(env.action_space.n)", "range(3)"),
]


def subtly_mistaken(name, old, new):
    [question] = [
        path for path in STOCK.glob(f"*/questions/{name}.py") if "format_1" not in path.parts
    ]
    code = (question.parents[1] / "solution.py").read_text()
    assert old in code
    return code.replace(old, new)


def mistaken(old, new):
    code = (SOLUTIONS / "loops.py").read_text()
    assert old in code
    return code.replace(old, new)


def correct(kind):
    """The reference solution and three others, by name."""
    designs = "designer", "sampler", "tinkerer"
    styles = designs if kind == "design" else ("loops", "matrices", "recursive")
    codes = {name: (SOLUTIONS / f"{name}.py").read_text() for name in styles}
    return {"reference": (STOCK / kind / "solution.py").read_text()} | codes


@cache
def compiled(code):
    return compile(code, "<sample>", "exec")


def marked(code, question, cases):
    """The mark out of 1. The samples are our own, so they run in this process."""
    exec(compiled(code), namespace := {})
    return mark(question, 1, cases, partial(answer_of, namespace[question]), code)[0]


def named(one):
    """The mistake that a mark names, or nothing."""
    return one.feedback.partition("those of a mistake: ")[2]


@cache
def stock_files(kind):
    with TemporaryDirectory() as root:
        create(kind, Path(root))
        return {
            side.name: {str(p.relative_to(side)): p.read_bytes() for p in side.rglob("*.*")}
            for side in Path(root).iterdir()
        }


def new(kind, root="hw"):
    """What `bellman assignment new` writes. Each kind is made only once."""
    Path(root).mkdir(exist_ok=True)
    targets = {Path(root, side): files for side, files in stock_files(kind).items()}
    folders.write_all(targets, private=Path(root, "instructor"))


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))
