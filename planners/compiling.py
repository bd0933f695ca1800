"""How loops are compiled.

Numba's disk cache notices a change only in the file that a function is written in. So a
compiled function calls compiled functions of its own file, and no others.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.extending import intrinsic

from mdp_envs.jit import compiled as compiled

F = TypeVar("F", bound=Callable[..., Any])

Index = Any  # an integer of any of Numba's types
unsigned: Any = numba.uint64  # as a conversion, in compiled code


def inlined(function: F) -> F:
    """Compile a helper into the loops that call it. It may not allocate arrays."""
    # Without Numba's runtime it counts no references, which would cost more than its arithmetic.
    bare: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, error_model="numpy", **bare)(function)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.gep(data, [context.cast(builder, args[1], index, numba.intp)])
        pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", fnty=kind)
        builder.call(hint, [builder.bitcast(address, pointer), int32(0), int32(3), int32(1)])

    return numba.void(array, index), emit


# prefetch(array, index) brings that entry into the cache. An index out of range is harmless.
prefetch: Any = intrinsic(_prefetch)


@inlined
def prefetch_rows(table: Any, begin: Index, end: Index) -> None:
    """Ask for the outcomes of a few short rows. A stale copy of a hint can do no harm."""
    low, high = unsigned(table.first[unsigned(begin)]), unsigned(table.first[unsigned(end)])
    prefetch(table.successor, low)
    prefetch(table.successor, high)
    prefetch(table.probability, low)
    prefetch(table.probability, (low + high) // unsigned(2))
    prefetch(table.probability, high)
