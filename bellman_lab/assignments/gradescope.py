"""Building the zip that Gradescope turns into an autograder."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from bellman_lab.assignments import budgets, templates
from bellman_lab.assignments.course import Course
from bellman_lab.assignments.grading import require_solvable
from bellman_lab.assignments.sandbox.isolation import Isolation, Sandbox
from bellman_lab.assignments.wheel import own_wheel
from mdp_envs.formats import disk


def build(course: Course) -> Path:
    """Write ``autograder.zip`` in the instructor's folder, since it holds the secret."""
    roster = course.roster_for_grading()
    require_solvable(course, Sandbox(Isolation.NONE))
    budgets.require_kept_promise(course)
    if roster:
        course.cases_for(roster[0])  # if their tasks have changed, fail before the upload
    names = ["assignment.toml", "secret.txt", "solution.py", course.settings.problems.model]
    path = course.folder / "autograder.zip"
    with disk.replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for script in "setup.sh", "run_autograder":
            entry = ZipInfo(script)
            entry.create_system, entry.external_attr = 3, 0o100755 << 16  # Unix, executable
            archive.writestr(entry, templates.text(script))
        archive.writestr(*own_wheel())
        for name in filter(None, [*names, "roster.json" if roster else None]):
            archive.write(course.folder / name, f"instructor/{name}")
    return path
