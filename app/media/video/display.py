"""From a decoded frame to the picture that a player shows: upright, square pixels, SDR RGB."""

import math
import struct
import threading
from fractions import Fraction

import av
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter
from PIL import Image

from models.errors import LimitError
from models.pictures.decoding import MAX_PIXELS

HDR = (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084)
UNTAGGED = 2  # FFmpeg's AVCOL_SPC_UNSPECIFIED.


class Display:
    """Converts one video's frames, in any thread. It keeps HDR's tables, which take a second."""

    def __init__(self) -> None:
        self._reformatter, self._lock = VideoReformatter(), threading.Lock()

    def show(self, frame: av.VideoFrame, pixel_aspect: Fraction) -> Image.Image:
        width = max(1, round(frame.width * pixel_aspect))
        if max(width, frame.width) * frame.height > MAX_PIXELS:
            raise LimitError(f"Its frames are over {MAX_PIXELS / 1e6:g} megapixels.")
        is_hd, is_hdr = frame.width >= 1280 or frame.height > 576, frame.color_trc in HDR
        with self._lock:
            rgb = self._reformatter.reformat(
                frame,
                width,
                format="rgb24",
                # Players take untagged HD for BT.709, where FFmpeg takes it for BT.601.
                src_colorspace=Colorspace.ITU709
                if is_hd and frame.colorspace == UNTAGGED
                else None,
                dst_color_trc=ColorTrc.BT709 if is_hdr else None,
                dst_color_primaries=ColorPrimaries.BT709 if is_hdr else None,
                threads=1,
            )
        return _upright(Image.fromarray(rgb.to_ndarray()), frame)


def _upright(image: Image.Image, frame: av.VideoFrame) -> Image.Image:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    # It takes the x axis to (a, b) and the y axis to (c, d).
    a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
    if a * d < b * c:
        image, a, b = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)
