"""Whatever a caller has for a picture: a path, bytes, an open file, a Pillow image or an array."""

import io
import os
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.errors import InputError
from models.pictures.decoding import Picture, decode, from_pillow

ImageLike = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any]


def read_picture(source: ImageLike, long_side: int | None = None) -> Picture:
    """Return upright RGB pixels, reduced to `long_side` if they are larger. `source` is kept."""
    match source:
        case str() | os.PathLike():
            return decode(Path(source).read_bytes(), long_side)
        case bytes() | bytearray() | memoryview():
            return decode(bytes(source), long_side)
        case Image.Image():
            return from_pillow(source, long_side)
        case np.ndarray():
            return from_pillow(_from_array(source), long_side)
        case io.TextIOBase():
            raise InputError("The file is open for text; open it in binary mode, with 'rb'.")
        case _ if hasattr(source, "read"):
            return decode(source.read(), long_side)
    raise InputError(
        "A picture must be a path, bytes, an open file, a Pillow image or an RGB array; "
        f"got {type(source).__name__}."
    )


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise InputError(
            "An array must be RGB, of shape (height, width, 3) and type uint8; "
            f"got shape {array.shape} and type {array.dtype}."
        )
    return Image.fromarray(array)
