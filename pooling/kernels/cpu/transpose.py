"""Between channels-last, in which the kernels work, and channels-first."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from pooling.kernels.cpu.jit import Array, helper, kernel
from pooling.kernels.cpu.vectors import address, shuffle

# A block is turned in registers, and a patch of blocks within the first-level cache.
SIDE, PATCH = 8, 64


@kernel
def transpose_all(source: Array, target: Array, part: int, parts: int) -> None:
    """Fill one of `parts` equal parts of the (N, rows, columns) `target` with `source.mT`."""
    images, rows, columns = target.shape
    down, across = -(-rows // PATCH), -(-columns // PATCH)
    patches = images * down * across
    for patch in range(patches * part // parts, patches * (part + 1) // parts):
        n, i, j = patch // across // down, patch // across % down * PATCH, patch % across * PATCH
        size = min(PATCH, rows - i), min(PATCH, columns - j)
        transpose(source[n, j:, i:], target[n, i:, j:], size[0], size[1])


@helper
def transpose(source: Array, target: Array, rows: int, columns: int) -> None:
    """Set `target[:rows, :columns]` to the same part of `source.T`."""
    if rows < SIDE or columns < SIDE:
        for i in range(rows):
            for j in range(columns):
                target[i, j] = source[j, i]
        return
    for i in range(0, rows, SIDE):
        for j in range(0, columns, SIDE):  # A last block overlaps the one before.
            _transpose_block(source, target, min(i, rows - SIDE), min(j, columns - SIDE))


@intrinsic
def _transpose_block(_: Any, source: Any, target: Any, top: Any, left: Any) -> Any:
    """Fill 8 by 8 values of `target`. Loading half rows leaves only shuffles within 128 bits."""

    def emit(context: Any, builder: Any, _: Any, values: list[Any]) -> None:
        i, j = values[2:]

        def plus(index: Any, offset: int) -> Any:
            return builder.add(index, index.type(offset))

        def read(row: int, column: int) -> Any:
            index = [plus(j, row), plus(i, column)]
            return builder.load(address(context, builder, source, values[0], index, 4), align=1)

        for half in 0, 4:
            rows = [
                shuffle(builder, read(n, half), read(n + 4, half), [*range(8)]) for n in range(4)
            ]
            for _ in range(2):
                rows = [
                    shuffle(builder, rows[n], rows[n + 2], picks)
                    for n in range(2)
                    for picks in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15])
                ]
            for n, row in enumerate(rows):
                to = address(context, builder, target, values[1], [plus(i, half + n), j], SIDE)
                builder.store(row, to, align=1)

    return types.void(source, target, types.intp, types.intp), emit
