"""The commands, as an instructor and a student use them."""

import csv
import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from datetime import date
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pandas
import pytest
from typer.testing import CliRunner

from bellman_lab.assignments import course
from bellman_lab.assignments.roster import Student, read_roster
from bellman_lab.assignments.sandbox.isolation import is_root
from bellman_lab.assignments.submissions import collect
from bellman_lab.assignments.wheel import own_wheel
from bellman_lab.cli.assignment import app
from mdp_envs import MDP
from tests.bellman_lab.assignments import samples

RIGHT = samples.correct("planning")["loops"]
MAP = ". . . . .\n. # . . .\nS . +2 # G\nH H H H H\n"
ROOM = ". . . +1\n. # . -1\nS . . .\n"
LAKE = "SFFF\nFHFH\nFFFH\nHFFG\n"
TABLE = "state,action,next_state,probability,reward\na,go,b,1,0\na,quit,end,1,1\nb,go,end,1,9\n"
OWN_QUESTION = '''

def q_values(P, gamma, V):
    """Return the lookahead of every state and action."""
    return [[lookahead(outcomes, gamma, V) for outcomes in row] for row in P]
'''


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def gradebook(results="results"):
    with Path("hw/instructor", results, "gradebook.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "# Notes"}, *code]})


def test_a_class_from_nothing_to_gradebook(run):
    run("new planning hw")
    write(
        {
            "roster.csv": "id\n" + "".join(f"s0{n}\n" for n in range(1, 8)),
            "in/s01.py": RIGHT,
            "in/S02.ipynb": notebook("%matplotlib inline\n!ls", "not python (", RIGHT),
            "in/s03/work/answer.py": samples.mistaken("0 if done else ", ""),
            "in/late_s04_991_hw.py": Path("hw/student/submission.py").read_text(),
            "in/s05.py": RIGHT,
            "in/s05.ipynb": notebook(RIGHT),
            "in/s06.ipynb": "{",
            "in/=1+1.py": RIGHT,
        }
    )
    run("issue hw --roster roster.csv")
    printed = run("grade hw in --jobs 2")
    assert sorted((row["id"], row["total"]) for row in gradebook()) == [
        ("", ""),
        ("s01", "100.0"),
        ("s02", "100.0"),
        ("s03", "0.0"),
        ("s04", "0.0"),
        ("s05", ""),
        ("s05", ""),
        ("s06", "0.0"),
        ("s07", ""),
    ]
    assert gradebook()[0]["file"] == "'=1+1.py"
    for words in "=1+1.py (unmatched)", "one of several", "(s07): nothing", "part of its name":
        assert words in printed
    assert "past the end" in Path("hw/instructor/results/feedback/s03.txt").read_text()


def test_checking_and_trusting_leave_the_users_files_alone(run):
    run("new planning hw")
    saves = f"open({str(Path('notes.txt').resolve())!r}, 'w').write('V')\n"
    write({"notes.txt": "a term's work", "in/s1.py": RIGHT + saves})
    printed = run("check in/s1.py --folder hw/student")
    assert "100 / 100" in printed
    assert "may not write, move or delete files (your file, line" in printed
    run("grade hw in --trust-code")
    assert Path("notes.txt").read_text() == "a term's work"


def test_ids_stay_text_in_the_gradebook_and_exact_in_the_upload(run):
    ids = ["00123", "1234567890123456789", "1E5", "41", "MAR1", "s1"]
    run("new beyond hw")
    write({"roster.csv": "\n".join(["id", *ids, "absent"])} | {f"in/{i}.ipynb": "" for i in ids})
    run("issue hw --roster roster.csv")
    run("grade hw in --jobs 1")
    guarded = ["'00123", "'1234567890123456789", "'1E5", "41", "'MAR1", "s1", "absent"]
    assert [row["id"] for row in gradebook()] == guarded
    with Path("hw/instructor/results/upload.csv").open() as file:
        assert list(csv.reader(file)) == [["id", "total"], *([i, "0.0"] for i in ids)]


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
        ("new planning other", 2_000, "solution.py"),
        ("issue hw", 500, "hw/student/handout.md"),
        ("grade hw in --jobs 1", 100, "hw/instructor/results/gradebook.csv"),
        ("gradescope hw", 10_000, "hw/instructor/autograder.zip"),
    ],
)
def test_a_failed_write_names_its_file_and_changes_nothing(run, command, size, named):
    run("new planning hw")
    write({"in/s1.py": RIGHT})
    before = everything()
    with pytest.raises(OSError, match=named), no_file_over(size):
        run(command)
    assert everything() == before


def test_marks_that_cannot_be_saved_are_printed(run):
    run("new planning hw")
    write({"in/s1.py": RIGHT})
    with no_file_over(100):
        result = CliRunner().invoke(app, ["grade", "hw", "in", "--jobs", "1"])
    assert isinstance(result.exception, OSError)
    assert '"s1",100.0,100.0' in result.stdout


def test_set_is_read_as_in_every_other_command(run):
    write({"m.txt": MAP, "m.csv": re.sub(r"\bb\b", "7", TABLE)})
    typed = "--set goal_ends=True --set wind=(0,0,1,0,0) --set instances=2"
    run(f"new planning hw --model m.txt {typed}")
    problems = tomllib.loads(Path("hw/instructor/assignment.toml").read_text())["problems"]
    assert problems["model_options"] == {"goal_ends": True, "wind": [0, 0, 1, 0, 0]}
    assert problems["instances"] == 2
    for n, initial in enumerate(["7", '"7"', "{'7':1.0}"]):
        run(f"new planning hw{n} --model m.csv --gamma 0.9 --set initial={initial}")
        mdp = course.load(Path(f"hw{n}")).model
        assert mdp.states[mdp.initial.argmax()] == "7"


def test_no_work_is_overwritten_and_nothing_private_is_handed_out(run):
    run("new planning hw")
    handed_out = "".join(path.read_text() for path in Path("hw/student").iterdir())
    assert Path("hw/instructor/secret.txt").read_text().strip() not in handed_out
    assert "while True" not in handed_out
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
    run(f"new {kind} hw --model {model} --gamma 0.9")
    edit("hw/student/checks.json", '"steps": 10000', '"steps": 300')
    printed = run("check hw/instructor/solution.py --folder hw/student")
    assert ("train: 40 / 40" if kind == "learning" else "4 of 4") in printed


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


def test_a_question_of_ones_own(run):
    run("new planning hw")
    question = '[questions.q_values]\npoints = 7\narguments = ["P", "gamma", "V"]\n\n[questions.b'
    edit("hw/instructor/assignment.toml", "[questions.b", question)
    with pytest.raises(ValueError, match="needs a function q_values"):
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
        ("points = 20", "points = 20\ntolerance = 1.0", "follows from `tol`"),
        ("questions.backup", "questions.backups", "needs `arguments`"),
        ("[limits]", "[limits", "assignment.toml"),
    ],
)
def test_bad_settings_are_named(run, old, new, message):
    run("new planning hw")
    edit("hw/instructor/assignment.toml", old, new)
    with pytest.raises(ValueError, match=message):
        run("issue hw")


def test_a_model_that_random_play_solves_is_refused_and_leaves_nothing(run):
    write({"m.csv": "state,action,next_state,probability,reward\na,x,a,1,1\na,y,a,1,1\n"})
    with pytest.raises(ValueError, match="random play was nearly optimal"):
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
    assert "4 of 4" in run("check hw/instructor/solution.py --folder hw/student")


def test_an_undiscounted_model_is_refused_with_the_remedy(run):
    write({"m.csv": TABLE})
    with pytest.raises(ValueError, match=r"discount is 1.*--gamma 0\.95"):
        run("new planning hw --model m.csv --gamma 1")


def test_no_class_is_held_to_a_budget_that_the_solution_cannot_meet(run):
    run("new learning hw")
    edit("hw/instructor/assignment.toml", "steps = 10000", "steps = 5")
    write({"in/s1.py": RIGHT})
    for command in "grade hw in", "gradescope hw":
        with pytest.raises(ValueError, match=r"solution\.py loses marks on train"):
            run(command)
    assert not Path("hw/instructor/results").exists()


def test_a_slippery_map_needs_no_setting_and_the_handout_says_what_passes(run):
    write({"m.txt": ROOM})
    run("new learning hw --model m.txt --set slip=0.2 --set step_reward=-0.04")
    problems = tomllib.loads(Path("hw/instructor/assignment.toml").read_text())["problems"]
    assert problems["model_options"] == {"slip": 0.2, "step_reward": -0.04}
    handout = Path("hw/student/handout.md").read_text()
    for fact in "may fail", "10 / (9 + n)", f"{problems['steps']:,} steps", "10%", "secret order":
        assert fact in handout
    run("check hw/instructor/solution.py --folder hw/student")


def test_frozen_lake_gets_a_looser_regret_unless_the_instructor_chose_one(run):
    write({"lake.txt": LAKE})
    command = "new learning hw --model lake.txt --gamma 0.95"
    with pytest.raises(ValueError, match=r"can lose marks on train: set .*regret = 0\.2"):
        run(f"{command} --set regret=0.1")
    assert not Path("hw").exists()
    run(command)
    assert "may lose 20%" in Path("hw/student/handout.md").read_text()


def test_a_distant_prize_is_not_taken_for_one_that_random_play_finds(run):
    write({"lake.txt": LAKE})
    run("new learning hw --model lake.txt --gamma 0.6 --set slip=0")  # V* is 0.08 at the start


def test_no_class_is_graded_on_a_promise_that_a_later_change_broke(run):
    write({"m.txt": ROOM, "in/s1.py": ""})
    run("new learning hw --model m.txt --set slip=0.0 --set step_reward=-0.04")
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
    run("new learning hw --model m.txt")
    write({"hw/instructor/solution.py": samples.correct("learning")["matrices"]})
    settings = Path("hw/instructor/assignment.toml")
    fair = settings.read_text()
    settings.write_text(re.sub(r"(?m)^steps = \d+", "steps = 4000", fair))
    with pytest.raises(ValueError, match="textbook Q-learning can lose marks") as refusal:
        run("grade hw in")
    remedy = re.findall(r"\w+ = \d+", str(refusal.value))
    assert len(remedy) == 3
    assert all(setting in fair for setting in remedy)


def test_a_file_elsewhere_is_checked_from_the_handouts_folder(run, monkeypatch):
    run("new planning hw")
    write({"work.py": RIGHT})
    monkeypatch.chdir("hw/student")
    assert "100 / 100" in run("check ../../work.py")


def test_a_version_1_handout_still_checks(run):
    stored = Path(__file__).with_name("version_1")
    write({"s1.py": RIGHT})
    assert "backup: 1 / 1" in run(f"check s1.py --folder {stored / 'student'}", status=1)


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("S10.PY", "s10"),
        ("hw1_s100_attempt_2026-01-05-10-00-00_work.py", "s100"),
        ("Some Name_s10_assignsubmission_file_/work.ipynb", "s10"),
        ("s10 (1).py", "s10"),
        ("s10-1.py", "s10"),
        ("s1000.py", None),
        ("s10.b.py", None),
        ("s10_s100.py", None),
        ("homework_1.py", None),
    ],
)
def test_whose_work_a_name_is(run, name, owner):
    write({f"in/{name}": ""})
    entry = collect(Path("in"), [Student("s10"), Student("s100"), Student("1")])[0]
    assert (entry.student and entry.student.id, bool(entry.file)) == (owner, bool(owner))


def test_links_archives_and_several_files_are_reported(run):
    write({"in/a/x.py": "", "in/a/y.py": "", "in/b.zip": "", "solution.py": ""})
    Path("in/c.py").symlink_to("../solution.py")
    for entry, words in zip(collect(Path("in"), None), ["several", "unpack", "link"], strict=True):
        assert entry.file is None
        assert words in entry.remark


def test_a_second_file_of_code_is_not_passed_over_in_silence(run):
    write({"in/a/submission.py": "", "in/a/work.ipynb": ""})
    assert "passed over" in collect(Path("in"), None)[0].remark


@pytest.mark.parametrize(
    "text",
    [
        "id\n007\ns2\n",
        "\ufeffClass list\r\n\r\nGroup;ID\r\nA; 007\r\n;\r\nB;s2\r\n",
        '"ID"\n007\ns2',
        "id,total\n'007,1\ns2,1",
    ],
)
def test_rosters_as_they_are_saved(run, text):
    write({"r.csv": text})
    assert read_roster(Path("r.csv")) == [Student("007"), Student("s2")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_roster_in_another_encoding_is_read_once_that_is_named(run, encoding):
    run("new beyond hw")
    text = 'Student,ID,Email address\r\n    Points Possible,,\r\n"Núñez, Zoë",41,z@x.edu\r\n'
    Path("r.csv").write_bytes(text.encode(encoding))
    with pytest.raises(ValueError, match=r"r\.csv: line \d is not utf-8.*--encoding cp1252"):
        run("issue hw --roster r.csv")
    run(f"issue hw --roster r.csv --encoding {encoding}")
    assert [(s.id, s.email) for s in course.load(Path("hw")).roster()] == [("41", "z@x.edu")]


@pytest.mark.parametrize("name", ["r.xlsx", "r.ods"])
def test_a_roster_in_a_workbook(run, name):
    def save(**sheets):
        with pandas.ExcelWriter(name) as book:
            for title, ids in sheets.items():
                table = pandas.DataFrame({"Name": "x", "ID": pandas.Series(ids, dtype=object)})
                table.to_excel(book, sheet_name=title, index=False, startrow=2)

    run("new beyond hw")
    save(autumn=[41, "007", "1234567890123456789"], spring=["s1"])
    with pytest.raises(ValueError, match="--sheet autumn"):
        run(f"issue hw --roster {name}")
    assert "41, 007, 1234567890123456789" in run(f"issue hw --roster {name} --sheet autumn")
    for respelt in 1234567890123456789, date(2027, 3, 1):
        save(autumn=[respelt])
        with pytest.raises(ValueError, match=r"row 4: .*took it for a number or a date"):
            run(f"issue hw --roster {name}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id\ns1\nS1\n", "lines 2, 3"),
        ("id\n1.2E+07\n", "took it for a number"),
        ("id\n01-Mar\n", "or a date"),
        ("id\n../s1\n", "line 2"),
        ("id,group\n,A\n", "blank"),
        ("login,group\ns1,A\n", "--column"),
    ],
)
def test_doubtful_rosters_are_refused(run, text, message):
    write({"r.csv": text})
    with pytest.raises(ValueError, match=message):
        run("issue hw --roster r.csv")


def test_the_zip_grades_from_its_own_wheel(run):
    """setup.sh needs the network, so the grading benchmark runs it. This borrows libraries."""
    run("new beyond hw")
    run("gradescope hw")
    ZipFile("hw/instructor/autograder.zip").extractall("source")
    wheel = next(Path("source").glob("*.whl"))
    install = "-m pip install --quiet --no-deps --no-index --target installed"
    subprocess.run([sys.executable, *install.split(), wheel], check=True)
    assert Path("installed/bin/bellman").exists()
    for name in "setup.sh", "runner.py", "beyond.toml":
        assert list(Path("installed/bellman_lab/assignments").rglob(name))

    again = "from bellman_lab.assignments import wheel as w; print(w.__file__); "
    again += "open('again.whl', 'wb').write(w.own_wheel()[1])"
    from_wheel = os.environ | {"PYTHONPATH": "installed"}
    assert b"installed" in subprocess.check_output([sys.executable, "-c", again], env=from_wheel)
    first, second = ({f.filename: f.CRC for f in ZipFile(w).filelist} for w in (wheel, "again.whl"))
    assert first == second

    Path("venv").symlink_to(sys.prefix)
    Path("results").mkdir()
    write(
        {
            "submission/work.py": RIGHT + "def minimax(*_): raise ValueError('<b>')",
            "submission_metadata.json": json.dumps({"users": [{"sid": 17, "email": None}]}),
        }
    )
    root = os.environ | {"AUTOGRADER_ROOT": str(Path.cwd())}
    subprocess.run(["bash", "source/run_autograder"], env=root, check=True)
    tests = json.loads(Path("results/results.json").read_text())["tests"]
    assert [(t["score"], t["max_score"], t["status"], t["output_format"]) for t in tests] == [
        (0, 50, "failed", "text"),
        (50, 50, "passed", "text"),
    ]


OLD_KERNEL = """
from pathlib import Path
from bellman_lab.assignments import autograder
from bellman_lab.assignments.sandbox import confinement, isolation
confinement.refuse_calls(["landlock_create_ruleset"])
assert isolation.strongest() is isolation.Isolation.OTHER_USER
autograder.run(Path.cwd())
"""
CURIOUS = """
import socket
def refused(action, *arguments):
    try:
        action(*arguments)
    except PermissionError:
        return True
assert all(refused(open, name) for name in {names}) and refused(socket.socket)
"""


@pytest.mark.skipif(not is_root(), reason="only root can become another user")
def test_gradescope_without_bubblewrap_or_landlock(run, monkeypatch):
    with TemporaryDirectory() as name:  # open to all, as /autograder may be
        root = Path(name)
        root.chmod(0o755)
        monkeypatch.chdir(root)
        run("new beyond source")
        Path("source/instructor").chmod(0o755)
        ZipFile(BytesIO(own_wheel()[1])).extractall("site-packages")
        users = json.dumps({"users": [{"sid": 17}]})
        write({"submission_metadata.json": users, "results/earlier.json": ""})
        private = ["source/instructor/secret.txt", "site-packages/planners/__init__.py"]
        private += ["submission_metadata.json", "results/earlier.json"]
        curious = CURIOUS.format(names=[str(root / name) for name in private])
        write({"submission/work.py": RIGHT + curious})
        bare = os.environ | {"PATH": "", "PYTHONPATH": str(root / "site-packages")}
        subprocess.run([sys.executable, "-c", OLD_KERNEL], env=bare, check=True)
        tests = json.loads(Path("results/results.json").read_text())["tests"]
    assert [test["output"] for test in tests] == ["Right on 3 of 3 instances."] * 2


def test_a_design_map_needs_pits_that_cost_something(run):
    write({"lake.txt": "SFFF\nFHFH\nFFFH\nHFFG\n"})
    with pytest.raises(ValueError, match="pits of a design task must cost"):
        run("new design hw --model lake.txt --gamma 0.9")


def test_grading_says_when_the_handout_no_longer_gives_the_settings(run):
    run("new planning hw")
    write({"in/s1.py": RIGHT})
    assert "has changed" not in run("grade hw in --trust-code")
    settings = Path("hw/instructor/assignment.toml")
    settings.write_text(re.sub(r"(?m)^seconds = \S+", "seconds = 77", settings.read_text()))
    assert "has changed since the handout" in run("grade hw in --trust-code")
    run("issue hw")
    assert "has changed" not in run("gradescope hw")
