"""A Numba compiler for users' functions, under which they mean what they mean in Python.

Numba's integers wrap, its ``2 ** -1`` is 0, its ``math.log(0)`` raises nothing, and it checks no
index. So this compiler keeps one invariant: **compiled code that returns has computed what
Python would have, up to rounding.** It does so in two steps, after types are inferred.

1. It accepts only the types, statements and functions listed here, and raises `NotCompilable`
   for everything else.
2. It checks each index, and each piece of arithmetic, while the code runs. A check that fails
   raises, and the caller repeats the work in Python, whose result or exception stands.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import compiler, ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference

from mdp_envs.user_functions import NotCompilable

EXACT = 2.0**53  # below this, Python's integers, int64 and float64 all agree

NUMBERS = types.boolean, types.int64, types.float64  # each holds those before it
ARITHMETIC = {
    *(operator.add, operator.sub, operator.mul, operator.pow),
    *(operator.truediv, operator.floordiv, operator.mod, operator.matmul),
}
COMPARISONS = {operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt}
LOGIC = {operator.and_, operator.or_, operator.xor}
# Expressions that only move values about. Numba's names.
PLUMBING = {
    *("getattr", "cast", "build_tuple", "build_list", "exhaust_iter", "undef"),
    *("getiter", "iternext", "pair_first", "pair_second"),
}
STATEMENTS = ir.Branch, ir.Jump, ir.Return, ir.Del, ir.StaticRaise, ir.DynamicRaise

BUILTINS = {abs, bool, enumerate, float, int, len, max, min, range, slice, sum, zip}
REDUCTIONS = {"all", "any", "argmax", "argmin", "copy", "max", "mean", "min", "std", "sum", "var"}
NUMPY = {
    *REDUCTIONS,
    *("absolute", "maximum", "minimum", "sign", "clip", "where", "cumsum", "dot", "flatnonzero"),
    *("arange", "array", "asarray", "full", "ones", "ones_like", "zeros", "zeros_like"),
}
METHODS = {
    types.Array: {*REDUCTIONS, "fill"},
    types.List: {"append"},
    types.NumPyRandomGeneratorType: {"integers", "normal", "random", "standard_normal", "uniform"},
}
COMPREHENSION_PARTS = {"empty_inferred", "length_of_iterator", "unsafe_empty_inferred"}


def guarded(function: Callable) -> Any:
    """``function``, compiled with checks. The functions that it calls must be guarded too."""
    checks: Any = {"boundscheck": True, "error_model": "python", "pipeline_class": _Compiler}
    return numba.njit(forceinline=True, **checks | {"_nrt": True})(function)


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_AddGuards, NopythonTypeInference)
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=False, analysis_only=False)
class _AddGuards(FunctionPass):
    _name = "bellman_lab_guards"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                _Rewriter(state, block, statement).rewrite()
        return True


class _Rewriter:
    """Copies one statement of Numba's typed IR into a block, with its checks, or refuses it."""

    def __init__(self, state: Any, block: Any, statement: Any) -> None:
        self.state, self.block, self.statement = state, block, statement

    def rewrite(self) -> None:
        statement = self.statement
        for variable in statement.list_vars():
            kind = _element(self.type_of(variable))
            self.require(not isinstance(kind, types.Number) or kind in NUMBERS, f"{kind} numbers")
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            is_static = isinstance(statement, ir.StaticSetItem)
            self.check_index(getattr(statement, "index_var" if is_static else "index"))
            self.check_store(statement.target, statement.value)
        elif not isinstance(statement, ir.Assign):
            self.require(isinstance(statement, STATEMENTS), type(statement).__name__.lower())
        elif isinstance(statement.value, ir.Expr):
            self.check_expression(statement.value)
        self.block.body.append(statement)
        if isinstance(statement, ir.Assign) and getattr(statement.value, "op", None) == "call":
            self.check_result(statement.value, statement.target)

    def check_expression(self, expression: Any) -> None:
        op = expression.op
        if op in ("binop", "inplace_binop"):
            function = expression.fn if op == "binop" else expression.immutable_fn
            self.check_operator(function, expression.lhs, expression.rhs)
            operands = expression.lhs, expression.rhs
            if op != "binop" and all(isinstance(self.type_of(x), types.Array) for x in operands):
                self.add_call(_check_apart, *operands)  # NumPy allows for overlap; Numba does not
        elif op == "unary":  # `~True` is -2 in Python
            kind = self.type_of(expression.value)
            is_plain = expression.fn is operator.not_ or kind != types.boolean
            self.require(is_plain, "arithmetic on a bool")
        elif op in ("getitem", "static_getitem"):
            self.check_index(expression.index if op == "getitem" else expression.index_var)
        elif op == "phi":  # Numba would read 0 where Python raises UnboundLocalError
            is_set = all(value is not ir.UNDEFINED for value in expression.incoming_values)
            self.require(is_set, "a variable that may have no value")
        elif op == "call":
            callee, result = self.type_of(expression.func), self.type_of(self.statement.target)
            self.require(_is_listed(callee, result), f"a call of {callee}")
        else:
            self.require(op in PLUMBING, op)

    def check_operator(self, function: Callable, left: Any, right: Any) -> None:
        whole = self.type_of(left), self.type_of(right)
        kinds = set(map(_element, whole))
        is_listed = function in ARITHMETIC | COMPARISONS | LOGIC
        self.require(is_listed and kinds <= set(NUMBERS), f"{function.__name__} on these values")
        if function not in ARITHMETIC:
            return
        self.require(kinds != {types.boolean}, "arithmetic on two bools")
        if any(isinstance(kind, types.Array) for kind in whole):
            # Arrays follow NumPy either way, but NumPy refuses negative powers of integers.
            is_plain = function is not operator.pow or types.float64 in kinds
            self.require(is_plain, "a power of an array of integers")
        elif types.float64 not in kinds:
            self.add_call(_integer_check(function), left, right)
        elif function is operator.pow:  # + - * never raise, and / // % raise here too
            self.add_call(_check_power, left, right)

    def check_index(self, index: Any) -> None:
        """Numba checks the bounds of integers, but not those of arrays used as indices."""
        kind = types.int64 if index is None else self.type_of(index)
        parts: Any = kind if isinstance(kind, types.BaseTuple) else [kind]
        is_basic = all(isinstance(part, types.Integer | types.SliceType) for part in parts)
        self.require(is_basic, "an index that is not an integer or a slice")

    def check_store(self, target: Any, value: Any) -> None:
        if _element(self.type_of(target)) == types.int64 and self.type_of(value) == types.float64:
            self.add_call(_check_exact, value)

    def check_result(self, call: Any, result: Any) -> None:
        """``math`` and the built-ins raise where Numba gives NaN, inf or a wrapped integer."""
        function = getattr(self.type_of(call.func), "typing_key", None)
        if getattr(function, "__module__", None) not in ("math", "builtins"):
            return
        for argument in call.args:
            if self.type_of(argument) in (types.int64, types.float64):
                if self.type_of(result) == types.int64:
                    self.add_call(_check_exact, argument)
                elif self.type_of(result) == types.float64:
                    self.add_call(_check_defined, argument, result)

    def add_call(self, check: Any, *arguments: Any) -> None:
        state, scope, loc = self.state, self.block.scope, self.statement.loc
        function, ignored = scope.redefine("$check", loc), scope.redefine("$checked", loc)
        call = ir.Expr.call(function, arguments, (), loc)
        state.typemap[function.name] = kind = state.typingctx.resolve_value_type(check)
        state.typemap[ignored.name] = types.none
        state.calltypes[call] = state.typingctx.resolve_function_type(
            kind, tuple(map(self.type_of, arguments)), {}
        )
        self.block.body.append(ir.Assign(ir.Global("check", check, loc), function, loc))
        self.block.body.append(ir.Assign(call, ignored, loc))

    def type_of(self, variable: Any) -> Any:
        return types.unliteral(self.state.typemap[variable.name])

    def require(self, condition: bool, what: str) -> None:
        if not condition:
            raise NotCompilable(f"line {self.statement.loc.line} has {what}")


def _element(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, types.Array) else kind


def _is_listed(callee: Any, result: Any) -> bool:
    """Whether a function, given by its Numba type, is known to do what it does in Python."""
    if isinstance(callee, types.Dispatcher):
        return callee.dispatcher._compiler.pipeline_class is _Compiler
    if isinstance(callee, types.BoundFunction):
        key = callee.typing_key  # "array.max", or (the type, "max")
        name = key[1] if isinstance(key, tuple) else str(key).rpartition(".")[2]
        return any(isinstance(callee.this, cls) and name in METHODS[cls] for cls in METHODS)
    if isinstance(callee, types.NumberClass):
        return result == types.float64
    function = getattr(callee, "typing_key", None)
    name, is_integer = getattr(function, "__name__", ""), _element(result) == types.int64
    if function is getattr(math, name, NotImplemented):
        return not is_integer or name in ("ceil", "floor")
    if function is getattr(np, name, NotImplemented):
        return name in NUMPY or (isinstance(function, np.ufunc) and not is_integer)
    return function in BUILTINS or name in COMPREHENSION_PARTS


_check: Any = numba.njit(forceinline=True, error_model="python")


@cache
def _integer_check(function: Callable) -> Any:
    """A check that ``function`` gives the same for two integers as for floats of those values."""

    def check(left: int, right: int) -> None:
        as_floats = function(float(left), float(right))
        if not (abs(as_floats) < EXACT and as_floats == function(left, right)):
            raise ArithmeticError

    return _check(check)


@_check
def _check_exact(number: float) -> None:
    if not abs(float(number)) < EXACT:
        raise ArithmeticError


@_check
def _check_power(base: float, exponent: float) -> None:
    if not math.isfinite(float(base) ** exponent):
        raise ArithmeticError


@_check
def _check_defined(argument: float, result: float) -> None:
    if math.isnan(argument + 0.0) or math.isnan(result):
        raise ArithmeticError
    if math.isinf(result) and result != argument:
        raise ArithmeticError


@_check
def _check_apart(first: np.ndarray, second: np.ndarray) -> None:
    (low, high), (other_low, other_high) = _byte_bounds(first), _byte_bounds(second)
    if low < other_high and other_low < high:
        raise ArithmeticError


@_check
def _byte_bounds(array: np.ndarray) -> tuple[Any, Any]:
    low = high = np.int64(array.ctypes.data)
    for size, stride in zip(array.shape, array.strides):  # noqa: B905
        low, high = low + min((size - 1) * stride, 0), high + max((size - 1) * stride, 0)
    return low, high + array.itemsize
