"""A Numba compiler that raises an error where Numba would quietly depart from Python.

In Numba a product of integers wraps, ``2 ** -1`` is 0, 0.5 becomes 0 in a list of integers, and a
variable that no branch has set reads as 0. That may happen in one state of a million, which no
sample would find. So a check is put before each such statement, in Numba's intermediate form (IR).
"""

import dis
import operator
from collections.abc import Callable
from typing import Any

from numba.core import compiler, ir, ir_utils, types
from numba.core.analysis import compute_use_defs
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic, overload

TOO_LARGE = "an integer passes 64 bits, which compiled code cannot hold. Write it as a float"
NEGATIVE_POWER = "compiled code cannot raise an integer to a negative power. Write 2.0 for 2"
FRACTION = "a compiled list of integers cannot hold a fraction. Start it with floats, as [0.0, 0.0]"


class CheckingCompiler(compiler.CompilerBase):
    """Numba's own compiler, with the checks added once comprehensions have been inlined."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_AddChecks, InlineClosureLikes)
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=False, analysis_only=False)
class _AddChecks(FunctionPass):
    _name = "bellman_lab_python_rules"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        _allow_tuples_of_lists(function)
        _check_variables(function)
        _check_arithmetic(function)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


def _allow_tuples_of_lists(function: Any) -> None:
    """Numba has no ``tuple(a_list)``. In ``return tuple(parts), reward``, a list does as well."""
    statements = [statement for block in function.blocks.values() for statement in block.body]
    for statement in statements:
        if _operation(statement) != "call":
            continue
        callee = ir_utils.guard(ir_utils.get_definition, function, statement.value.func)
        if isinstance(callee, ir.Global) and callee.value is tuple:
            uses = [
                s for s in statements if s is not statement and statement.target in s.list_vars()
            ]
            if all(_operation(use) in ("build_tuple", "cast") for use in uses):  # a return casts
                callee.value = _items


def _check_variables(function: Any) -> None:
    """Give a flag to each variable that some path reads before it is set, and test it at reads."""
    blocks, code = function.blocks, function.func_id.code
    # From Python 3.12, a comprehension puts its variable aside, whether or not that is set.
    aside = {i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_FAST_AND_CLEAR"}
    own, entry = set(code.co_varnames) - aside, blocks[min(blocks)]
    for name in sorted(_read_before_set(blocks)):
        if name.partition(".")[0] not in own:
            continue
        is_set = entry.scope.redefine("is_set", entry.loc)
        for block in blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                sets = isinstance(statement, ir.Assign) and statement.target.name == name
                if sum(variable.name == name for variable in statement.list_vars()) > sets:
                    _add_call(block, _check_is_set, is_set)
                block.append(statement)
                if sets:
                    block.append(ir.Assign(ir.Const(True, block.loc), is_set, block.loc))
        entry.prepend(ir.Assign(ir.Const(False, entry.loc), is_set, entry.loc))


def _read_before_set(blocks: dict) -> set[str]:
    """The variables that are live on entry, by the usual backward data-flow analysis."""
    used, defined = compute_use_defs(blocks)
    live, before = dict(used), None
    while live != before:
        before = dict(live)
        for label in sorted(blocks, reverse=True):
            for target in blocks[label].terminator.get_targets():
                live[label] = live[label] | (live[target] - defined[label])
    return live[min(blocks)]


def _check_arithmetic(function: Any) -> None:
    checks: dict[Any, Any] = {operator.mul: _check_product, operator.imul: _check_product}
    checks |= {operator.pow: _check_power, operator.ipow: _check_power}
    for block in function.blocks.values():
        statements, block.body = block.body, []
        for statement in statements:
            if _operation(statement) in ("binop", "inplace_binop") and statement.value.fn in checks:
                _add_call(
                    block, checks[statement.value.fn], statement.value.lhs, statement.value.rhs
                )
            elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
                _add_call(block, _check_item, statement.target, statement.value)
            block.append(statement)


def _operation(statement: Any) -> str | None:
    """Numba's name for the expression that a statement assigns, if it does."""
    return getattr(statement.value, "op", None) if isinstance(statement, ir.Assign) else None


def _add_call(block: Any, check: Any, *arguments: Any) -> None:
    loc = block.loc
    callee, ignored = block.scope.redefine("$check", loc), block.scope.redefine("$checked", loc)
    block.append(ir.Assign(ir.Global("check", check, loc), callee, loc))
    block.append(ir.Assign(ir.Expr.call(callee, list(arguments), (), loc), ignored, loc))


def _are_integers(*kinds: Any) -> bool:
    return all(isinstance(kind, types.Integer) for kind in kinds)


@intrinsic
def _check_product(_: Any, left: Any, right: Any) -> tuple[Any, Callable]:
    """Products are everywhere, so this is written in LLVM's terms, which need no compiling."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _are_integers(left, right):
            x, y = (
                context.cast(builder, value, kind, types.int64)
                for value, kind in zip(values, signature.args, strict=True)
            )
            overflows = builder.extract_value(builder.smul_with_overflow(x, y), 1)
            with builder.if_then(overflows, likely=False):
                context.call_conv.return_user_exc(builder, OverflowError, (TOO_LARGE,))
        return context.get_dummy_value()

    return types.none(left, right), generate


def _check_power(base: Any, exponent: Any) -> None:
    if exponent < 0:
        raise ArithmeticError(NEGATIVE_POWER)
    if abs(float(base)) ** exponent >= 2.0**63:
        raise OverflowError(TOO_LARGE)


@overload(_check_power, strict=False)
def _check_power_of(base: Any, exponent: Any) -> Callable:
    return _check_power if _are_integers(base, exponent) else lambda base, exponent: None


def _check_item(container: Any, item: Any) -> None:
    if item != int(item):
        raise ValueError(FRACTION)


@overload(_check_item, strict=False)
def _check_item_of(container: Any, item: Any) -> Callable:
    holds_integers = isinstance(container, types.List) and _are_integers(container.dtype)
    is_cut = holds_integers and isinstance(item, types.Float)
    return _check_item if is_cut else lambda container, item: None


def _check_is_set(is_set: bool) -> None:
    if not is_set:
        raise UnboundLocalError("a variable is read before it is set")


overload(_check_is_set, strict=False)(lambda is_set: _check_is_set)


def _items(parts: Any) -> Any:
    return list(parts)


@overload(_items, strict=False)
def _items_of(parts: Any) -> Callable:
    return (lambda parts: parts) if isinstance(parts, types.BaseTuple) else _items
