"""One loop over a rectangle, for Numba.

Two nested loops of about two turns each cost more than the work inside them, and the more so
because LLVM unrolls them. It cannot count the turns of this one, and so leaves it alone.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model


class _Points(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("points", types.UniTuple(types.intp, 2))


@register_model(_Points)
class _Model(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Points) -> None:
        cursor = [(name, types.EphemeralPointer(types.intp)) for name in ("y", "x")]
        edges = [(name, types.intp) for name in ("bottom", "left", "right")]
        super().__init__(manager, kind, cursor + edges)


@intrinsic
def points(_: Any, edges: Any) -> Any:
    """Yield each y and x in row order, given a top, bottom, left and right that enclose some."""

    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        state = context.make_helper(builder, signature.return_type)
        top, state.bottom, state.left, state.right = cgutils.unpack_tuple(builder, values[0])
        state.y, state.x = (cgutils.alloca_once_value(builder, at) for at in (top, state.left))
        return state._getvalue()

    return _Points()(types.UniTuple(types.intp, 4)), emit


@lower_builtin("iternext", _Points)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, signature: Any, values: list[Any], result: Any) -> None:
    (kind,) = signature.args
    state = context.make_helper(builder, kind, values[0])
    y, x = builder.load(state.y), builder.load(state.x)
    result.set_valid(builder.icmp_signed("<", y, state.bottom))
    result.yield_(context.make_tuple(builder, kind.yield_type, [y, x]))
    onward = builder.add(x, x.type(1))
    wraps = builder.icmp_signed("==", onward, state.right)
    builder.store(builder.select(wraps, state.left, onward), state.x)
    builder.store(builder.add(y, builder.zext(wraps, y.type)), state.y)
