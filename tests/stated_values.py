"""Running a block of the manual, and checking the values that its comments state.

A comment that follows code and begins like a Python literal states the value of that line, which
must be an expression or a ``print`` at the top level. A float must round to the digits shown, and
prose may follow a colon:

    best.start_value  # 0.9646
    print(kl, P.shape)  # 1.42, (64, 4, 64): in nats, and by state, action and next state
"""

import ast
import io
import re
import tokenize
from contextlib import suppress
from decimal import Decimal

BEGINS_LIKE_A_VALUE = re.compile(r"""[-+]?\.?\d|[(\[{'"]|(True|False|None)\b""")


def run(code, name, namespace):
    """Run ``code``, and return a line for each comment that is wrong."""
    stated, wrong = _stated(code), []
    for statement in ast.parse(code, name).body:
        if isinstance(statement, ast.Expr) and statement.end_lineno in stated:
            comment = stated.pop(statement.end_lineno)
            value = eval(compile(_shown(statement.value), name, "eval"), namespace)
            if not _agrees(value, comment):
                wrong.append(f"{name}: {ast.unparse(statement)} is {value!r}, not `# {comment}`")
        else:
            exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    return wrong + [
        f"{name}: `# {text}` follows no top-level expression" for text in stated.values()
    ]


def _stated(code):
    comments = [
        (token.start[0], token.string[1:].strip())
        for token in tokenize.generate_tokens(io.StringIO(code).readline)
        if token.type == tokenize.COMMENT and not token.line.lstrip().startswith("#")
    ]
    return {line: text for line, text in comments if BEGINS_LIKE_A_VALUE.match(text)}


def _shown(node):
    """The expression whose value is shown: for a ``print``, its arguments."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "print":
        node = node.args[0] if len(node.args) == 1 else ast.Tuple(node.args, ast.Load())
    return ast.fix_missing_locations(ast.Expression(node))


def _agrees(value, comment):
    for colon in re.finditer(r":|$", comment):
        with suppress(SyntaxError, ValueError):
            literal = comment[: colon.start()]
            ast.literal_eval(literal)
            return _matches(value, ast.parse(literal, mode="eval").body, literal)
    return False


def _matches(value, node, literal):
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(node, ast.List | ast.Tuple):
        return (
            isinstance(value, list | tuple)
            and len(value) == len(node.elts)
            and all(_matches(*pair, literal) for pair in zip(value, node.elts, strict=True))
        )
    if isinstance(node, ast.Dict):
        parts = dict(zip(map(ast.literal_eval, node.keys), node.values, strict=True))
        return (
            isinstance(value, dict)
            and value.keys() == parts.keys()
            and all(_matches(value[key], part, literal) for key, part in parts.items())
        )
    expected = ast.literal_eval(node)
    if isinstance(expected, float):
        last_place = Decimal(ast.get_source_segment(literal, node)).as_tuple().exponent
        return isinstance(value, int | float) and abs(value - expected) <= 0.500001 * 10**last_place
    return expected == (str(value) if isinstance(expected, str) else value)
