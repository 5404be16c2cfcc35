"""Telling that nothing has moved since the model last looked."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from app.cameras.decoding import Shot
from models.tracking import Zone
from models.tracking.places import Size

# A cell is this many of the pixels that the model sees, each way. The smallest person that it
# finds covers several, while sensor noise and compression average out.
CELL = 4
# Something has moved if this many cells have changed by more than this, of 255.
LEAST_CELLS, LEAST_CHANGE = 2, 12


class Stillness:
    """Compares with the last searched picture, and not the previous one, so slow motion adds up.

    Args:
        seen: the long side at which the model sees the picture.
        ignore: areas, in a frame of `size_wh`, in which a clock or a tree may move.
    """

    def __init__(self, size_wh: Size, seen: int, ignore: Iterable[Zone]) -> None:
        step = max(CELL * max(size_wh) / seen, 2)
        self._grid = max(round(size_wh[0] / step), 1), max(round(size_wh[1] / step), 1)
        heeded = Image.new("1", self._grid, True)
        for area in ignore:
            ImageDraw.Draw(heeded).polygon([(x / step, y / step) for x, y in area.points], False)
        self._heeded = np.asarray(heeded)
        self._searched: NDArray[np.int16] | None = None

    def has_changed(self, shot: Shot) -> bool:
        """If it has, the caller is to search this picture."""
        cells = shot.thumbnail(*self._grid)
        if self._searched is not None:
            changed = abs(cells - self._searched) > LEAST_CHANGE
            if np.count_nonzero(changed & self._heeded) < LEAST_CELLS:
                return False
        elif shot.is_turned:  # The ignored areas lie in the upright picture, and the cells do not.
            self._heeded = np.ones_like(self._heeded)
        self._searched = cells
        return True
