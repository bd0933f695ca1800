"""Building the zip that Gradescope turns into an autograder."""

import math
import re
from importlib.metadata import requires
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from bellman_lab.assignments.autograder import GROUP_SECONDS
from bellman_lab.assignments.course import Course
from bellman_lab.assignments.grading import require_solvable
from bellman_lab.assignments.sandbox.isolation import PACKAGES, Isolation, Sandbox, package_folder
from bellman_lab.wording import listed
from mdp_envs.formats import disk

GRADER_MB, GRADER_SECONDS = 256, 60  # what the grader needs beside the submission
LEFT_OUT = re.compile(r"(results|earlier)(-\d+)?/|\.|autograder\.zip|.*__pycache__")


def build(course: Course, memory_mb: int = 768, minutes: int = 10) -> Path:
    """Write ``autograder.zip`` in the instructor's folder, for a container with these limits."""
    limits, roster = course.settings.limits, course.roster_for_grading() or []
    if (needed := limits.memory_mb + GRADER_MB) > memory_mb:
        raise ValueError(
            f"a submission and the grader may need {needed} MB, and the container has {memory_mb}: "
            "lower memory_mb, or raise the container's memory on Gradescope and give --memory-mb"
        )
    seconds = course.calls() * limits.seconds + GRADER_SECONDS + GROUP_SECONDS
    if seconds > 60 * minutes:
        raise ValueError(
            f"a slow submission may take {math.ceil(seconds / 60)} minutes, and scores 0 after "
            f"{minutes}: lower seconds, or raise the timeout on Gradescope and give --minutes"
        )
    unknown = [student.id for student in roster if "@" not in student.email + student.id]
    if course.personal_questions and unknown:
        raise ValueError(
            f"Gradescope needs emails, and the roster has none for {listed(unknown, 5)}: "
            "run `issue` with a roster that has a column email. Their tasks stay the same"
        )
    require_solvable(course, Sandbox(Isolation.NONE))
    if roster:
        course.cases_for(roster[0])  # if their tasks have changed, fail before the upload
    path = course.folder / "autograder.zip"
    with (
        disk.replacing(path) as file,
        ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for script in "setup.sh", "run_autograder":
            entry = ZipInfo(script)
            entry.create_system, entry.external_attr = 3, 0o100755 << 16  # Unix, executable
            archive.writestr(entry, (Path(__file__).with_name("templates") / script).read_text())
        libraries = [line for line in requires("bellman-lab") or [] if "extra ==" not in line]
        archive.writestr("requirements.txt", "\n".join(libraries))
        for package in PACKAGES:
            _add_folder(archive, package_folder(package), f"packages/{package}")
        _add_folder(archive, course.folder, "instructor")
    return path


def _add_folder(archive: ZipFile, folder: Path, place: str) -> None:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and not LEFT_OUT.match(name):
            archive.write(path, f"{place}/{name}")
