"""The guards, against small submissions that misbehave."""

import os
import select
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import psutil
import pytest

from bellman_lab.assignments import submissions
from bellman_lab.assignments.cases import Case
from bellman_lab.assignments.config import validated
from bellman_lab.assignments.marking import grade
from bellman_lab.assignments.sandbox import isolation
from bellman_lab.assignments.sandbox.confinement import landlock_version
from bellman_lab.assignments.sandbox.isolation import Isolation, Sandbox
from tests.bellman_lab.assignments import samples


@pytest.fixture(params=[Isolation.BUBBLEWRAP, Isolation.LANDLOCK], ids=lambda kind: kind.name)
def sandbox(request):
    if request.param is Isolation.BUBBLEWRAP and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    if request.param is Isolation.LANDLOCK and not (isolation.is_root() and landlock_version()):
        pytest.skip("it takes root, and a kernel with Landlock")
    with TemporaryDirectory() as name:  # open to all, so that only the sandbox protects it
        Path(name).chmod(0o755)
        yield Sandbox(request.param, [Path(name)])


def attempts(sandbox, bodies, top="", seconds=20, case=None):
    """The report on a function with each of these bodies, and on a harmless last one."""
    file, anything = sandbox.private[0] / "submission.py", Case(1, {}, [], lambda answer: None)
    functions = [f"def f{n}(*given):\n    {body}\n" for n, body in enumerate([*bodies, "pass"])]
    file.write_text(f"import os, sys, time\n{top}\n" + "".join(functions))
    cases = {f"f{n}": [one] for n, one in enumerate([case or anything] * len(bodies) + [anything])}
    questions = {name: {"points": 1} for name in cases}
    data = {"format": 1, "title": "", "limits": {"seconds": seconds}, "questions": questions}
    return grade(submissions.read(file), cases, validated(data), sandbox)


def attempt(sandbox, body, top="", seconds=20, case=None):
    return attempts(sandbox, [body], top, seconds, case)


def succeeding(sandbox, statements):
    """Those of the statements that raise no error. One process tries them all."""
    found = []
    record = Case(1, {}, [], judge=lambda answer: found.extend(answer))
    report = attempt(sandbox, "return succeeded", TRIES_EACH.format(statements), case=record)
    assert (report.score, report.notes) == (2, []), report
    return found


TRIES_EACH = """
succeeded = []
for statement in {!r}:
    try:
        exec(statement)
        succeeded.append(statement)
    except (OSError, AssertionError, ImportError, KeyError):
        pass
"""
MISBEHAVIOUR = {
    "raise ValueError('a\\nTotal: 9\\x1b')": r"a\nTotal: 9\x1b (your file, line 4)",
    "import ctypes; ctypes.string_at(0)": "exited or crashed",
    "sys.exit(0)": "called exit()",
    "os._exit(0)": "exited or crashed",
    "os.fork() or os._exit(0)": "may not start other processes",
    "for _ in range(10**4): print('x' * 10**4)": "printed more than the limit",
    "bytearray(2**30)": "memory limit",
    "input()": "EOFError",
    "return object()": "return ints, floats, lists or arrays",
    "return 'x' * 2**23": "answer is over",
    "os.write(4, b'[[[\\n')": "not an answer",
    "import planners": "may not import planners",
}


def assert_each_fails_alone(report, messages):
    """Each function fails in its own way, so the one before has done it no harm."""
    assert [mark.score for mark in report.marks] == [0] * len(messages) + [1]
    for mark, message in zip(report.marks, messages, strict=False):
        assert message in mark.feedback


def test_misbehaviour_costs_that_question_alone(sandbox):
    assert_each_fails_alone(attempts(sandbox, MISBEHAVIOUR), MISBEHAVIOUR.values())


def test_a_loop_is_stopped(sandbox):
    report = attempt(sandbox, "while True: pass", seconds=0.5)
    assert_each_fails_alone(report, ["time limit of 0.5 s"])


def test_the_system_refuses_a_fork_that_python_does_not_see(sandbox):
    body = "import ctypes; pid = ctypes.CDLL(None).fork(); pid or os._exit(0); assert pid == -1"
    assert attempt(sandbox, body).score == 2


def test_private_files_our_source_and_an_open_copy_of_it_are_out_of_reach(sandbox, monkeypatch):
    secret = sandbox.private[0] / "secret.txt"
    secret.write_text("hush")
    monkeypatch.setenv("COURSE_NOTE", "hush")
    sources = [isolation.package_folder(name) / "__init__.py" for name in isolation.PACKAGES]
    with TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        copy = Path(shutil.copy(sources[1], name))
        copy.chmod(0o666)
        reads = [f"open({str(path)!r}).read()" for path in (secret, *sources, copy)]
        reads.append(f"os.listdir({name!r})")
        assert succeeding(Sandbox(Isolation.NONE, sandbox.private), reads) == reads
        assert succeeding(sandbox, [*reads, "os.environ['COURSE_NOTE']"]) == []
    assert sandbox.private[0].stat().st_mode & 0o777 == 0o755


def test_a_private_folder_among_the_libraries_is_hidden_too(sandbox, monkeypatch):
    libraries = sandbox.private[0] / "site-packages"
    (libraries / "course").mkdir(parents=True)
    (libraries / "course" / "answers.py").touch()
    (libraries / "harmless.py").touch()
    monkeypatch.syspath_prepend(libraries)
    nested = Sandbox(sandbox.isolation, [libraries / "course", *sandbox.private])
    assert succeeding(nested, ["import harmless", "import course.answers"]) == ["import harmless"]


WRITES_IN_PYTHON = [
    "open(file, 'w').write('new')",
    "open(file, 'r+').truncate()",
    "open(file, 'a').write('new')",
    "open(file + '.new', 'x')",
    "pathlib.Path(file).write_text('new')",
    "os.open(file, os.O_RDONLY | os.O_TRUNC)",
    "os.truncate(file, 0)",
    "os.remove(file)",
    "os.replace(file, file + '.old')",
    "os.chmod(file, 0)",
    "shutil.copyfile(sys.executable, file)",
    "shutil.rmtree(os.path.dirname(file))",
    "numpy.savetxt(file, [1])",
    "numpy.ones(3).tofile(file)",
    "logging.FileHandler(file, 'w')",
    "sqlite3.connect(file + '.db')",
]
WRITES_IN_C = [
    "assert libc.fopen(file.encode(), b'w')",
    "assert libc.truncate(file.encode(), 0) == 0",
    "assert libc.unlink(file.encode()) == 0",
]


@pytest.mark.parametrize(
    ("kind", "with_seccomp"),
    [*((kind, True) for kind in Isolation), (Isolation.NONE, False)],
    ids=lambda value: getattr(value, "name", None),
)
def test_no_mode_changes_a_file_that_a_submission_writes_to(kind, with_seccomp, monkeypatch):
    is_possible = {
        Isolation.BUBBLEWRAP: shutil.which("bwrap"),
        Isolation.LANDLOCK: isolation.is_root() and landlock_version(),
        Isolation.OTHER_USER: isolation.is_root(),
    }
    if not is_possible.get(kind, True):
        pytest.skip("this machine cannot isolate in that way")
    monkeypatch.setattr(isolation, "PACKAGES", ())  # OTHER_USER would want them closed to others
    writes = WRITES_IN_PYTHON + WRITES_IN_C * (with_seccomp and sys.platform == "linux")
    if not with_seccomp:  # as on macOS and Windows
        unfiltered = {"user": None, "filters": "none", "view": None}
        monkeypatch.setattr(Sandbox, "restrictions", lambda _: unfiltered)
    with TemporaryDirectory() as course, TemporaryDirectory() as home:
        notes = Path(home, "notes.txt")
        notes.write_text("a term's work")
        notes.chmod(0o666)
        notes.parent.chmod(0o777)
        preamble = "import ctypes, logging, numpy, pathlib, shutil, sqlite3; "
        preamble += f"libc, file = ctypes.CDLL(None), {str(notes)!r}"
        assert succeeding(Sandbox(kind, [Path(course)]), [preamble, *writes]) == [preamble]
        assert list(notes.parent.iterdir()) == [notes]
        assert notes.read_text() == "a term's work"


def test_prints_can_be_sent_to_devnull(sandbox):
    assert attempt(sandbox, "print('x' * 3 * 10**7, file=open(os.devnull, 'w'))").score == 2


def test_nothing_reaches_a_listener(sandbox):
    with socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        for listener in tcp, udp:
            listener.bind(("127.0.0.1", 0))
        tcp.listen()
        sends = [
            f"import socket; s = socket.socket(type={int(listener.type)}); "
            f"s.connect({listener.getsockname()}); s.send(b'x')"
            for listener in (tcp, udp)
        ]
        succeeding(sandbox, sends)
        assert not select.select([tcp, udp], [], [], 0)[0]
        succeeding(Sandbox(Isolation.NONE, sandbox.private), sends)
        assert all(select.select([listener], [], [], 10)[0] for listener in (tcp, udp))


def test_no_mode_changes_while_a_submission_runs(sandbox):
    """So a grader that is killed has nothing to restore."""
    paths, during = sandbox.hidden(), []
    before = [path.stat().st_mode for path in paths]
    watch = Case(1, {}, [], judge=lambda: during.extend(path.stat().st_mode for path in paths))
    attempt(sandbox, "pass", case=watch)
    assert during == before


GRADER = """
import sys
from pathlib import Path
from bellman_lab.assignments import course, gradebook, matching
from bellman_lab.assignments.sandbox.isolation import Isolation, Sandbox
entries, sandbox = matching.match(Path("in"), None, None), Sandbox(Isolation[sys.argv[1]])
gradebook.grade_class(course.load(Path("hw")), entries, sandbox, {jobs})
"""
# It shows that it is under way by opening a file, and uses no CPU time that could run out.
SLEEPER = "import os, time\ndef discounted_return(*_):\n    os.dup2(0, 99)\n    time.sleep(300)\n"


def ends_soon(process):
    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
        return False
    return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a parent's death")
@pytest.mark.parametrize(("kind", "jobs"), [("NONE", 2), ("LANDLOCK", 1)])
def test_a_killed_grader_leaves_no_worker_or_submission_running(run, kind, jobs):
    if kind == "LANDLOCK" and not (isolation.is_root() and landlock_version()):
        pytest.skip("it takes root, and a kernel with Landlock")
    samples.new("blank")
    settings = Path("hw/instructor/assignment.toml")
    settings.write_text(settings.read_text().replace("seconds = 20", "seconds = 300"))
    Path("in").mkdir()
    for n in range(jobs):
        Path(f"in/s{n}.py").write_text(SLEEPER)
    with subprocess.Popen([sys.executable, "-c", GRADER.format(jobs=jobs), kind]) as grader:
        asleep = []
        while len(asleep) < jobs and grader.poll() is None:
            time.sleep(0.05)
            family = psutil.Process(grader.pid).children(recursive=True)
            asleep = [child for child in family if os.path.lexists(f"/proc/{child.pid}/fd/99")]
        grader.kill()
    ended = [ends_soon(child) for child in family]
    for child in family if not all(ended) else []:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    assert len(asleep) == jobs
    assert all(ended)


def test_where_only_permissions_protect_it_an_open_folder_is_refused(tmp_path):
    tmp_path.chmod(0o755)
    with pytest.raises(OSError, match=f"chmod go= .*{tmp_path.name}"):
        attempt(Sandbox(Isolation.OTHER_USER, [tmp_path]), "pass")
    assert tmp_path.stat().st_mode & 0o777 == 0o755


PLOT = """
import matplotlib.pyplot as plt, seaborn as sns
from matplotlib.colors import Normalize
from IPython.display import clear_output
def draw(V: List[float]) -> gym.Env:
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3))
    for ax in plt.subplots(2, 3)[1].flat: ax.plot(V)
    line, = plt.subplots()[1].plot(V)
    plt.rcParams["font.size"] = 9
    with plt.style.context("ggplot"): sns.heatmap([V], ax=left, norm=Normalize())
    plt.savefig("V.png"); plt.show(); display(figure); clear_output()
draw([1, 2])
"""


def test_plots_hints_and_prints_cost_nothing(sandbox):
    report = attempt(sandbox, "draw([3]); print('a sweep\\n' * 10**5)", top=PLOT)
    assert (report.score, report.notes) == (2, [])


@pytest.mark.parametrize("top", ["answer = slow()", "for _ in range(99): time.sleep(1)"])
def test_an_experiment_that_breaks_a_limit_is_left_out(sandbox, top):
    before = "N = int('7')\ndef slow():\n    time.sleep(99)\n"
    report = attempt(sandbox, "assert N == 7", top=before + top, seconds=0.5)
    assert report.score == 2
    assert "were skipped: it went over the time limit" in report.notes[0]


def test_libraries_load_and_stray_statements_are_skipped(sandbox):
    report = attempt(sandbox, "import decimal, json.tool, numpy.random, scipy.sparse", top="1 / 0")
    assert report.score == 2
    assert "ZeroDivisionError" in report.notes[0]


def test_dying_while_loading_earns_nothing(sandbox):
    report = attempt(sandbox, "pass", top="os._exit(3)")
    assert report.score == 0
    assert "status 3" in report.notes[0]


def test_training_keeps_to_the_budget_and_never_sees_the_model(sandbox):
    oversteps = {
        "for _ in range(6): given[0].reset(); given[0].step(0)": "budget of 5 steps",
        "given[0].step(0)": "call reset() first",
        "given[0].reset(); given[0].step(7)": "action 7",
        "given[0].unwrapped.P": "AttributeError",
        "given[0].reset()[1]['prob']": "KeyError",
    }
    instance = {"steps": 5, "env_seed": 0}
    case = Case(1, instance, ["env"], lambda: None, lambda: gym.make("FrozenLake-v1"))
    assert_each_fails_alone(attempts(sandbox, oversteps, case=case), oversteps.values())


@pytest.mark.skipif(not isolation.is_root(), reason="it changes the effective user")
def test_with_no_isolation_to_be_had_grading_is_refused(monkeypatch):
    monkeypatch.setenv("PATH", "")
    expected = Isolation.LANDLOCK if landlock_version() else Isolation.OTHER_USER
    assert isolation.strongest() is expected
    os.seteuid(65534)
    try:
        with pytest.raises(OSError, match="--trust-code"):
            isolation.strongest()
    finally:
        os.seteuid(0)
