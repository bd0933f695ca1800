"""Writing what students get: the handout, the starter code, the checks and their own tasks."""

import ast
import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

from bellman_lab.assignments import budgets, templates
from bellman_lab.assignments.checks import public_checks
from bellman_lab.assignments.course import Course, digest, statements, unused
from bellman_lab.assignments.roster import Student
from mdp_envs.files import disk


def issue(course: Course, roster: list[Student] | None = None) -> Path:
    """Write the students' files, and return their folder. Earlier ones are kept, not replaced."""
    roster, root = roster or course.roster(), course.folder.parent
    functions, checks = _functions(course), public_checks(course)
    passing = _passing_train(course) if "train" in course.settings.stock else ""
    with TemporaryDirectory(dir=course.folder) as name:
        draft, recorded = Path(name), []
        _write(course, draft / "student", functions, checks, passing)
        for student in roster or []:
            seeds = {name: course.seed(student, name) for name in course.issued}
            tasks = _tasks(course, seeds)
            if tasks:
                own = checks | {"seeds": checks["seeds"] | seeds}
                _write(course, draft / "issued" / student.id, functions, own, passing, tasks)
            recorded.append(asdict(replace(student, tasks=digest(tasks))))
        if recorded:
            (draft / "roster.json").write_text(json.dumps(recorded, indent=1), "utf-8")

        earlier = unused(course.folder / "earlier")
        for target in root / "student", root / "issued", course.folder / "roster.json":
            if target.exists():
                earlier.mkdir(exist_ok=True)
                target.rename(earlier / target.name)
            if (draft / target.name).exists():
                (draft / target.name).rename(target)
    return root / ("issued" if roster and course.issued else "student")


def _tasks(course: Course, seeds: dict[str, str]) -> str:
    return statements({n: course.cases(n, seeds[n], course.solution(n)) for n in course.issued})


def _functions(course: Course) -> dict[str, str]:
    """The signature and docstring of each question's function in the solution."""
    path = course.folder / "solution.py"
    source = disk.read_text(path, disk.ENCODING)
    try:
        found = {f.name: f for f in ast.parse(source).body if isinstance(f, ast.FunctionDef)}
    except SyntaxError as error:
        raise ValueError(f"{path}: line {error.lineno}: {error.msg}") from None
    heads = {}
    for name in course.settings.questions:
        if name not in found or not ast.get_docstring(found[name]):
            raise ValueError(f"{path} needs a function {name}, with the task as its docstring")
        function = found[name]
        docstring = ast.get_source_segment(source, function.body[0])
        returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
        heads[name] = f"def {name}({ast.unparse(function.args)}){returns}:\n    {docstring}\n"
    return heads


def _passing_train(course: Course) -> str:
    """What students need to know about training. Settings that are unfair are refused."""
    problems = course.settings.problems
    disguise = (
        f"The environment is `{problems.model}`, but its rewards may vary, and each state's "
        "actions are in a secret order.\n"
    )
    return (
        f"## Passing train\n\n{disguise if problems.model else ''}"
        f"You get {problems.steps:,} steps: use them all. Episodes start in a random state, and "
        f"are truncated after {problems.episode_steps} steps.\n"
        f"From the model's own start, your policy may lose {100 * problems.regret:g}% of what "
        "random play loses, or of the largest |V*| if that is less.\n\n"
        f"{budgets.promise(course)}\n"
    )


def _write(
    course: Course,
    folder: Path,
    functions: dict[str, str],
    checks: dict[str, Any],
    passing: str,
    tasks: str = "",
) -> None:
    settings = course.settings
    questions = [
        f"### {name} ({settings.questions[name].points:g} points)\n\n```python\n{head}```\n"
        for name, head in functions.items()
    ]
    if passing:
        questions.append(passing)
    if course.issued:
        heading = "Your tasks" if tasks else "Practice tasks, not the ones that you are graded on"
        questions.append(f"## {heading}\n\n{tasks or _tasks(course, checks['seeds'])}")
    handout = Template(templates.text("handout.md")).substitute(
        settings.limits.model_dump() | {"seconds": f"{settings.limits.seconds:g}"},
        title=settings.title,
        introduction=disk.read_text(course.folder / "handout.md", disk.ENCODING).strip(),
        questions="\n".join(questions),
    )
    gym = "import gymnasium as gym\n" * ("train" in functions)
    starter = [f"from __future__ import annotations\n\n{gym}import numpy as np\n"]
    starter += [f"{head}    raise NotImplementedError\n" for head in functions.values()]

    folder.mkdir(parents=True)
    (folder / "handout.md").write_text(handout, "utf-8")
    (folder / "submission.py").write_text("\n\n".join(starter), "utf-8")
    (folder / "checks.json").write_text(json.dumps(checks, indent=1) + "\n", "utf-8")
    if model := settings.problems.model:
        shutil.copyfile(course.folder / model, folder / model)
