"""The autograder, on the metadata that Gradescope documents."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pytest

from bellman_lab.assignments import autograder, course
from bellman_lab.assignments.sandbox.isolation import PACKAGES, is_root, package_folder
from tests.bellman_lab.assignments import samples
from tests.bellman_lab.course_sites.imitations import write

USER = {"email": "Jane@example.edu", "id": 1234, "name": "Jane Doe"}


def solution(folder):
    return Path(folder, "instructor", "solution.py").read_text()


@pytest.mark.parametrize(
    ("old", "new", "remedy"),
    [
        ("memory_mb = 512", "memory_mb = 1024", "--memory-mb 1536"),
        ("seconds = 20", "seconds = 200", "--minutes 40"),
    ],
    ids=["memory", "time"],
)
def test_limits_must_fit_in_the_container(run, old, new, remedy):
    samples.new("blank")
    settings = Path("hw/instructor/assignment.toml")
    settings.write_text(settings.read_text().replace(old, new))
    with pytest.raises(ValueError, match=remedy.split()[0]):
        run("gradescope hw")
    assert "Upload" in run(f"gradescope hw {remedy}")


def test_issued_tasks_are_found_by_email_and_the_instructor_can_try_them(run, monkeypatch):
    write(
        {"ids.csv": "id\n1234\ns2\n", "emails.csv": "id,email\n1234,a@x.edu\ns2,jane@example.edu"}
    )
    samples.new("design")
    run("issue hw --roster ids.csv")
    with pytest.raises(ValueError, match="none for 1234, s2"):
        run("gradescope hw")
    run("issue hw --roster emails.csv")
    Path("hw").rename("source")
    Path("results").mkdir()
    graded, grade = [], autograder.grade_student
    monkeypatch.setattr(autograder, "grade_student", lambda *a: graded.append(a[1]) or grade(*a))

    def upload(users):
        write({"submission_metadata.json": json.dumps({"users": users})})
        autograder.run(Path.cwd())
        return json.loads(Path("results/results.json").read_text())

    write({"submission/report.pdf": ""})
    results = upload([USER])
    assert (results["visibility"], "only report.pdf" in results["output"]) == ("visible", True)
    write({"submission/solution.py": solution("source")})
    assert "roster" not in upload([USER])["output"]
    assert graded == course.load(Path("source")).roster()[1:]
    for users in [], [USER | {"email": "instructor@example.edu"}]:
        results = upload(users)
        assert "not on the roster" in results["output"]
        assert sum(test["score"] for test in results["tests"]) == 100


def test_the_zip_holds_the_packages_and_grades(run):
    """setup.sh needs the network, so the grading benchmark runs it. This borrows libraries."""
    samples.new("beyond")
    write({"hw/instructor/results/feedback/s1.txt": ""})
    run("gradescope hw")
    ZipFile("hw/instructor/autograder.zip").extractall("source")
    assert not Path("source/instructor/results").exists()
    libraries = Path("source/requirements.txt").read_text()
    assert ("numpy" in libraries, "pytest" in libraries) == (True, False)
    for package in PACKAGES:
        ours = package_folder(package)
        files = [p for p in ours.rglob("*") if p.is_file() and "__pycache__" not in p.parts]
        for path in files:
            copy = Path("source/packages", package, path.relative_to(ours))
            assert copy.read_bytes() == path.read_bytes()

    Path("venv").symlink_to(sys.prefix)
    Path("results").mkdir()
    write(
        {
            "submission/work.py": solution("source") + "def minimax(*_): raise ValueError('<b>')",
            "submission_metadata.json": json.dumps({"users": [USER]}),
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
        run("new blank source")
        Path("source/instructor").chmod(0o755)
        run("gradescope source")
        ZipFile("source/instructor/autograder.zip").extractall("source")
        Path("source/packages").rename(
            "site-packages"
        )  # and grade with this copy, as setup.sh arranges
        users = json.dumps({"users": [USER]})
        write({"submission_metadata.json": users, "results/earlier.json": ""})
        private = ["source/instructor/secret.txt", "site-packages/planners/__init__.py"]
        private += ["submission_metadata.json", "results/earlier.json"]
        curious = CURIOUS.format(names=[str(root / name) for name in private])
        write({"submission/work.py": solution("source") + curious})
        bare = os.environ | {"PATH": "", "PYTHONPATH": str(root / "site-packages")}
        subprocess.run([sys.executable, "-c", OLD_KERNEL], env=bare, check=True)
        tests = json.loads(Path("results/results.json").read_text())["tests"]
    assert [test["status"] for test in tests] == ["passed"]
    assert not any("AssertionError" in test["output"] for test in tests)
