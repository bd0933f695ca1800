"""Writing what students get: the handout, the starter code, the checks and their own tasks."""

import ast
import json
from dataclasses import asdict, replace
from pathlib import Path
from string import Template

from bellman_lab.assignments import budgets, folders, templates
from bellman_lab.assignments.course import Course, digest, statements
from bellman_lab.assignments.public_checks import public_checks
from bellman_lab.assignments.roster import Student
from mdp_envs.formats import disk


def issue(course: Course, roster: list[Student] | None = None) -> Path:
    """Write the students' files, and return their folder. Earlier ones are kept, not replaced."""
    roster, root, handout = roster or course.roster(), course.folder.parent, Handout(course)
    files, recorded = folders.under(root / "student", handout.files()), []
    for student in roster or []:
        seeds = {name: course.seed(student, name) for name in course.issued}
        tasks = _tasks(course, seeds)
        if tasks:
            files |= folders.under(root / "issued" / student.id, handout.files(seeds, tasks))
        recorded.append(asdict(replace(student, tasks=digest(tasks))))
    if recorded:
        files[course.folder / "roster.json"] = json.dumps(recorded, indent=1).encode()
    targets = [root / "student", root / "issued", course.folder / "roster.json"]
    folders.write_all(files, targets, backup=folders.unused(course.folder / "earlier"))
    return root / ("issued" if roster and course.issued else "student")


class Handout:
    """What every student is told. Settings that are unfair to them are refused."""

    def __init__(self, course: Course) -> None:
        self.course, self.functions, self.checks = course, _functions(course), public_checks(course)
        self.training = _passing_train(course) if "train" in course.settings.stock else ""

    def files(self, seeds: dict[str, str] | None = None, tasks: str = "") -> dict[str, bytes]:
        """The content of each file, for the whole class or with one student's seeds and tasks."""
        checks = self.checks | {"seeds": self.checks["seeds"] | (seeds or {})}
        files = {
            "handout.md": self._text(tasks).encode(),
            "submission.py": self._starter_code().encode(),
            "checks.json": f"{json.dumps(checks, indent=1)}\n".encode(),
        }
        if model := self.course.settings.problems.model:
            files[model] = (self.course.folder / model).read_bytes()
        return files

    def _text(self, tasks: str) -> str:
        course, settings = self.course, self.course.settings
        sections = [
            f"### {name} ({settings.questions[name].points:g} points)\n\n```python\n{head}```\n"
            for name, head in self.functions.items()
        ]
        if self.training:
            sections.append(self.training)
        if tasks:
            sections.append(f"## Your tasks\n\n{tasks}")
        elif course.issued:
            practice = _tasks(course, self.checks["seeds"])
            sections.append(f"## Practice tasks, not the ones that you are graded on\n\n{practice}")
        return Template(templates.text("handout.md")).substitute(
            settings.limits.model_dump() | {"seconds": f"{settings.limits.seconds:g}"},
            title=settings.title,
            introduction=_read(course.folder / "handout.md").strip(),
            questions="\n".join(sections),
        )

    def _starter_code(self) -> str:
        gym = "import gymnasium as gym\n" * ("train" in self.functions)
        imports = f"from __future__ import annotations\n\n{gym}import numpy as np\n"
        stubs = [f"{head}    raise NotImplementedError\n" for head in self.functions.values()]
        return "\n\n".join([imports, *stubs])


def _tasks(course: Course, seeds: dict[str, str]) -> str:
    return statements({n: course.cases(n, seeds[n], course.solution(n)) for n in course.issued})


def _read(path: Path) -> str:
    try:
        return path.read_text(disk.ENCODING)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def _functions(course: Course) -> dict[str, str]:
    """The signature and docstring of each question's function in the solution."""
    path = course.folder / "solution.py"
    source = _read(path)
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
    """What students need to know about training."""
    problems = course.settings.problems
    own_model = (
        f"The environment is `{problems.model}`, but its rewards may vary, and each state's "
        "actions are in a secret order.\n"
    )
    return (
        f"## Passing train\n\n{own_model if problems.model else ''}"
        f"You get {problems.steps:,} steps: use them all. Episodes start in a random state, and "
        f"are truncated after {problems.episode_steps} steps.\n"
        f"From the model's own start, your policy may lose {100 * problems.regret:g}% of what "
        "random play loses, or of the largest |V*| on the optimal route if that is less.\n\n"
        f"{budgets.promise(course)}\n"
    )
