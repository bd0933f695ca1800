"""Cutting some functions out of a question's file, with only the code that they need."""

import ast
import dis
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType


def excerpt(path: Path, names: Iterable[str], private: Iterable[str] = ()) -> str:
    """The source of ``names``. What they import from the instructor's other files is written in.

    Raises:
        ValueError: If they need one of the ``private`` names, or the whole of another file.
    """
    body, needed = ast.parse(path.read_bytes()).body, set(names)
    while more := {n for s in body if _defined(s) & needed for n in _used(s)} - needed:
        needed |= more
    if secrets := needed.intersection(private):
        raise ValueError(
            f"students get the code of judge and environment, so that cannot use {min(secrets)}: "
            "let the judge take `expected`, which is your solution's answer"
        )
    beside = {p.stem: p for folder in path.parents[1::-1] for p in folder.glob("*.py")}
    parts = []
    for statement in (s for s in body if _defined(s) & needed):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [a for a in statement.names if _bound_by(a) in needed]
        if isinstance(statement, ast.Import) and any(a.name in beside for a in statement.names):
            raise ValueError(f"write `{ast.unparse(statement)}` as `from ... import ...`")
        if isinstance(statement, ast.ImportFrom) and statement.module in beside:
            aliases = statement.names
            parts.append(excerpt(beside[statement.module], [a.name for a in aliases], private))
            parts += [f"{alias.asname} = {alias.name}" for alias in aliases if alias.asname]
        else:
            parts.append(ast.unparse(statement))
    return "\n".join(parts)


def _defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return set(map(_bound_by, statement.names))
    return {i.argval for i in _instructions(statement) if i.opname == "STORE_NAME"}


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _used(statement: ast.stmt) -> set[str]:
    return {i.argval for i in _instructions(statement) if i.opname in ("LOAD_NAME", "LOAD_GLOBAL")}


def _instructions(statement: ast.stmt) -> Iterator[dis.Instruction]:
    codes = [compile(ast.Module([statement], []), "", "exec")]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        yield from dis.get_instructions(code)
