"""The commands, as an instructor and a student use them."""

import csv
import re
import tomllib
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

import pandas
import pytest

from bellman_lab.assignments import course, creating
from mdp_envs import MDP
from tests.bellman_lab.assignments import samples
from tests.bellman_lab.assignments.samples import edit, write

RIGHT = samples.correct("planning")["loops"]
FRUGAL = samples.correct("learning")["matrices"]  # it trains on a sixth of the steps
MAP = ". . . . .\n. # . . .\nS . +2 # G\nH H H H H\n"
ROOM = ". . . +1\n. # . -1\nS . . .\n"
LAKE = "SFFF\nFHFH\nFFFH\nHFFG\n"
TABLE = "state,action,next_state,probability,reward\na,go,b,1,0\na,quit,end,1,1\nb,go,end,1,9\n"
OWN_QUESTION = '''

def q_values(P, gamma, V):
    """Return the lookahead of every state and action."""
    return [[lookahead(outcomes, gamma, V) for outcomes in row] for row in P]
'''


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    """A tenth of the trials of a budget, as an instructor could set in train.py."""
    stock_files = creating._stock_files
    monkeypatch.setattr(
        creating,
        "_stock_files",
        lambda kind: {
            name: content.replace(b"TRIALS = 100", b"TRIALS = 10")
            for name, content in stock_files(kind).items()
        },
    )


def gradebook(results="results"):
    with Path("hw/instructor", results, "gradebook.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_checking_and_trusting_leave_the_users_files_alone(run):
    samples.new("blank")
    saves = f"open({str(Path('notes.txt').resolve())!r}, 'w').write('V')\n"
    write({"notes.txt": "a term's work", "in/s1.py": RIGHT + saves})
    printed = run("check in/s1.py --folder hw/student")
    assert "100 / 100" in printed
    assert "may not write, move or delete files (your file, line" in printed
    run("grade hw in --trust-code")
    assert Path("notes.txt").read_text() == "a term's work"


@contextmanager
def no_file_over(size):
    """Writes fail part of the way, as they do on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command", "size", "named"),
    [
        ("new blank other", 500, "instructor/"),
        ("issue hw", 500, "hw/student/handout.md"),
        ("grade hw in --jobs 1", 100, "hw/instructor/results/gradebook.csv"),
        ("gradescope hw", 10_000, "hw/instructor/autograder.zip"),
    ],
)
def test_a_failed_write_names_its_file_and_changes_nothing(run, command, size, named):
    samples.new("blank")
    write({"in/s1.py": RIGHT})
    before = everything()
    with pytest.raises(OSError, match=named), no_file_over(size):
        run(command)
    assert everything() == before


def test_set_is_read_as_in_every_other_command(run):
    write({"m.txt": MAP, "m.csv": re.sub(r"\bb\b", "7", TABLE)})
    typed = "--set goal_ends=True --set wind=(0,0,1,0,0) --set instances=2"
    run(f"new planning hw --model m.txt {typed}")
    problems = tomllib.loads(Path("hw/instructor/assignment.toml").read_text())["problems"]
    assert problems["model_options"] == {"goal_ends": True, "wind": [0, 0, 1, 0, 0]}
    assert problems["instances"] == 2
    for n, initial in enumerate(["7", '"7"', "{'7':1.0}"]):
        run(f"new planning hw{n} --model m.csv --gamma 0.9 --set initial={initial}")
        mdp = course.load(Path(f"hw{n}")).loaded.mdp
        assert mdp.states[mdp.initial.argmax()] == "7"


def test_nothing_private_is_handed_out(run):
    assert "Hand out hw/student" in run("new planning hw")
    assert Path("hw/instructor").stat().st_mode & 0o077 == 0
    handed_out = "".join(path.read_text() for path in Path("hw/student").iterdir())
    assert Path("hw/instructor/secret.txt").read_text().strip() not in handed_out
    assert "while True" not in handed_out


def test_no_work_is_overwritten(run):
    samples.new("blank")
    assert "not written yet" in run("check hw/student/submission.py", status=1)
    write({"hw/student/submission.py": RIGHT, "in/s1.py": RIGHT})
    with pytest.raises(FileExistsError):
        run("new learning hw")
    run("issue hw")
    assert Path("hw/instructor/earlier/student/submission.py").read_text() == RIGHT
    run("grade hw in --trust-code")
    run("grade hw in --trust-code")
    assert gradebook() == gradebook("results-2")


@pytest.mark.parametrize(
    ("kind", "model"),
    [("planning", "m.txt"), ("planning", "m.csv"), ("learning", "m.csv"), ("beyond", "m.npz")],
)
def test_an_assignment_on_ones_own_model(run, kind, model):
    write({"m.txt": MAP, "m.csv": TABLE})
    P = [[[0, 1], [1, 0]], [[1, 0], [0.5, 0.5]]]
    MDP.from_arrays(P, [[3, 0], [-1, 4]], gamma=0.5, player=[0, 1]).save("m.npz")
    run(f"new {kind} hw --model {model} --gamma 0.9 --set instances=2")
    printed = run("check hw/instructor/solution.py --folder hw/student")
    # The example, two drawn instances, the one that needs many sweeps, and the model.
    assert ("train: 40 / 40" if kind == "learning" else "5 of 5") in printed


def test_design_tasks_are_issued_and_graded_as_issued(run):
    write({"m.txt": MAP, "roster.csv": "id\ns1\ns2\n", "in/s1.py": ""})
    run("new design hw --model m.txt")
    with pytest.raises(ValueError, match="--roster"):
        run("grade hw in")
    run("issue hw --roster roster.csv")
    assert len({Path("hw/issued", s, "handout.md").read_text() for s in ("s1", "s2")}) == 2
    write({"in/s1.py": samples.correct("design")["reference"]})
    run("check in/s1.py --folder hw/issued/s1")
    run("grade hw in")
    assert gradebook()[0]["total"] == "100.0"
    edit("hw/instructor/assignment.toml", "jitter = 0.05", "jitter = 0.1")
    with pytest.raises(ValueError, match="tasks that were issued"):
        run("grade hw in")


def test_a_question_on_random_models_needs_only_its_arguments(run):
    samples.new("planning")
    question = '[questions.q_values]\npoints = 7\narguments = ["P", "gamma", "V"]\n\n[questions.b'
    edit("hw/instructor/assignment.toml", "[questions.b", question)
    with pytest.raises(ValueError, match="cannot import name 'q_values'"):
        run("issue hw")
    solution = Path("hw/instructor/solution.py").read_text() + OWN_QUESTION
    wrong = solution + "def q_values(P, gamma, V): return np.zeros((8, 3))"
    write({"hw/instructor/solution.py": solution, "in/s1.py": solution, "in/s2.py": wrong})
    run("issue hw")
    assert "def q_values" in Path("hw/student/submission.py").read_text()
    assert "107 / 107" in run("check in/s1.py --folder hw/student")
    assert "100 / 107" in run("check in/s2.py --folder hw/student", status=1)
    run("grade hw in --jobs 1")
    assert [row["q_values"] for row in gradebook()] == ["7.0", "0.0"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "reads formats 1 to 2"),
        ("seconds = 20", "second = 20", "limits.second: there is no such setting"),
        ("points = 20", "points = -1", "questions.backup.points"),
        (
            "points = 20",
            "points = 20\ntolerance = 1.0",
            "backup has a judge that does not take `tolerance`",
        ),
        ("questions.backup", "questions.backups", "there is no .*backups.py"),
        ("[limits]", "[limits", "assignment.toml"),
    ],
)
def test_bad_settings_are_named(run, old, new, message):
    samples.new("planning")
    edit("hw/instructor/assignment.toml", old, new)
    with pytest.raises(ValueError, match=message):
        run("issue hw")


def test_a_model_that_random_play_solves_is_refused_and_leaves_nothing(run):
    write({"m.csv": "state,action,next_state,probability,reward\na,x,a,1,1\na,y,a,1,1\n"})
    with pytest.raises(ValueError, match="random play is nearly optimal"):
        run("new learning hw --model m.csv --gamma 0.9")
    assert not Path("hw").exists()


def test_a_misspelt_state_in_ones_own_model_is_refused_or_listed(run):
    table = TABLE.replace("\nb,", "\nharbour,")
    write({"slip.csv": table.replace(",b,", ",harbor,"), "far.csv": table.replace(",b,", ",port,")})
    with pytest.raises(ValueError, match=r"slip\.csv: .*harbor.*--set "):
        run("new planning hw --model slip.csv --gamma 0.9")
    assert not Path("hw").exists()
    assert "'port'" in run("new planning hw --model far.csv --gamma 0.9")
    run("new planning meant --model slip.csv --gamma 0.9 --set check_spelling=false")


def test_a_model_in_a_workbook_with_its_own_titles(run):
    pandas.read_csv(StringIO(TABLE.replace("reward", "pay"))).to_excel("m.xlsx", index=False)
    with pytest.raises(ValueError, match=r"--gamma 0\.9"):
        run("new planning hw --model m.xlsx --set columns={'pay':'reward'}")
    run("new planning hw --model m.xlsx --gamma 0.9 --set columns={'pay':'reward'}")
    assert "5 of 5" in run("check hw/instructor/solution.py --folder hw/student")


@pytest.mark.parametrize(
    ("kind", "message"), [("beyond", "a model of one player"), ("bandits", "drop --model")]
)
def test_a_model_that_no_question_would_use_is_refused(run, kind, message):
    write({"m.txt": MAP})
    with pytest.raises(ValueError, match=message):
        run(f"new {kind} hw --model m.txt")


def test_an_undiscounted_model_is_refused_with_the_remedy(run):
    write({"m.csv": TABLE})
    with pytest.raises(ValueError, match=r"discount is 1.*--gamma 0\.95"):
        run("new planning hw --model m.csv --gamma 1")


def test_no_class_is_held_to_a_limit_that_the_solution_cannot_meet(run):
    samples.new("blank")
    edit("hw/instructor/assignment.toml", "memory_mb = 512", "memory_mb = 256")
    edit("hw/instructor/solution.py", "    return sum(", "    bytes(2**28)\n    return sum(")
    write({"in/s1.py": RIGHT})
    for command in "issue hw", "grade hw in", "gradescope hw":
        with pytest.raises(ValueError, match=r"your solution loses marks on .*memory limit"):
            run(command)
    assert not Path("hw/instructor/results").exists()


def test_a_slippery_map_needs_no_setting_and_the_handout_says_what_passes(run):
    write({"m.txt": ROOM})
    run("new learning hw --model m.txt --set slip=0.2 --set step_reward=-0.04 --set instances=2")
    problems = tomllib.loads(Path("hw/instructor/assignment.toml").read_text())["problems"]
    assert problems["model_options"] == {"slip": 0.2, "step_reward": -0.04}
    handout = Path("hw/student/handout.md").read_text()
    for fact in "may fail", "10 / (9 + n)", f"{problems['steps']:,} steps", "10%", "secret order":
        assert fact in handout
    run("check hw/instructor/solution.py --folder hw/student")


def test_a_regret_that_no_budget_can_meet_is_refused_with_a_looser_one(run):
    near_tie = "a,x,won,0.5,2\na,x,lost,0.5,0\na,y,end,1,0.999\na,z,end,1,-5\n"
    write({"m.csv": TABLE.partition("\n")[0] + "\n" + near_tie})
    with pytest.raises(ValueError, match=r"can lose marks on train: set .*regret = 0\.2"):
        run("new learning hw --model m.csv --gamma 0.9 --set regret=0.0001")
    assert not Path("hw").exists()


def test_a_distant_prize_is_not_taken_for_one_that_random_play_finds(run):
    write({"lake.txt": LAKE})  # V* is 0.08 at the start
    run("new learning hw --model lake.txt --gamma 0.6 --set slip=0 --set instances=2")


def test_no_class_is_graded_on_a_promise_that_a_later_change_broke(run):
    write({"m.txt": ROOM, "in/s1.py": ""})
    run("new learning hw --model m.txt --set slip=0.0 --set step_reward=-0.04 --set instances=2")
    write({"hw/instructor/solution.py": FRUGAL})
    edit("hw/instructor/assignment.toml", "slip = 0.0", "slip = 0.2")
    with pytest.raises(ValueError, match="a constant step size passes train, and now it may fail"):
        run("grade hw in")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set slip=0.2", "give --model"),
        ("--gamma 0.9", "give --model"),
        ("--set instances", "NAME=VALUE"),
        ("--set instances=1", "problems.instances"),
        ("--set steps=10", "cannot change steps"),
    ],
)
def test_a_bad_option_of_new_is_named(run, option, message):
    with pytest.raises(ValueError, match=message):
        run(f"new planning hw {option}")


def test_a_budget_that_only_a_strong_solution_meets_is_refused_with_the_remedy(run):
    write({"m.txt": MAP, "in/s1.py": RIGHT})
    run("new learning hw --model m.txt --set instances=2")
    write({"hw/instructor/solution.py": FRUGAL})
    settings = Path("hw/instructor/assignment.toml")
    fair = settings.read_text()
    settings.write_text(re.sub(r"(?m)^steps = \d+", "steps = 4000", fair))
    with pytest.raises(ValueError, match="textbook Q-learning can lose marks") as refusal:
        run("grade hw in")
    remedy = re.findall(r"\w+ = \d+", str(refusal.value))
    assert len(remedy) == 3
    assert all(setting in fair for setting in remedy)


def test_a_file_elsewhere_is_checked_from_the_handouts_folder(run, monkeypatch):
    samples.new("blank")
    write({"work.py": RIGHT})
    monkeypatch.chdir("hw/student")
    assert "100 / 100" in run("check ../../work.py")


def test_a_design_map_needs_pits_that_cost_something(run):
    write({"lake.txt": "SFFF\nFHFH\nFFFH\nHFFG\n"})
    with pytest.raises(ValueError, match="pits of a design task must cost"):
        run("new design hw --model lake.txt --gamma 0.9")
