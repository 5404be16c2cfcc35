"""From a decoded frame to the picture that a player shows: upright, square pixels, SDR RGB."""

import math
import struct
import threading
from fractions import Fraction

import av
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter
from PIL import Image

from models.errors import InputError, LimitError
from models.pictures.decoding import MAX_PIXELS

HDR = (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084)
# The matrix coefficients that FFmpeg converts, by their numbers in ITU-T H.273.
KNOWN_MATRICES = (0, 1, 4, 5, 6, 7, 9)


class Display:
    """Converts one video's frames, in any thread. It keeps HDR's tables, which take a second."""

    def __init__(self) -> None:
        self._reformatter, self._lock = VideoReformatter(), threading.Lock()

    def show(self, frame: av.VideoFrame, pixel_aspect: Fraction) -> Image.Image:
        width = max(1, round(frame.width * pixel_aspect))
        if max(width, frame.width) * frame.height > MAX_PIXELS:
            raise LimitError(f"Its frames are over {MAX_PIXELS / 1e6:g} megapixels.")
        is_hdr = frame.color_trc in HDR
        try:
            with self._lock:
                rgb = self._reformatter.reformat(
                    frame,
                    width,
                    format="rgb24",
                    src_colorspace=None if frame.colorspace in KNOWN_MATRICES else _guessed(frame),
                    dst_color_trc=ColorTrc.BT709 if is_hdr else None,
                    dst_color_primaries=ColorPrimaries.BT709 if is_hdr else None,
                    threads=1,
                )
        except av.FFmpegError as error:
            raise InputError(f"Its colours cannot be converted: {error.strerror}.") from error
        return _upright(Image.fromarray(rgb.to_ndarray()), frame)


def _guessed(frame: av.VideoFrame) -> Colorspace:
    """Players go by the size, where FFmpeg would take even HD for BT.601."""
    if frame.color_trc in HDR:
        return Colorspace.BT2020
    return Colorspace.ITU709 if frame.width >= 1280 or frame.height > 576 else Colorspace.ITU601


def _upright(image: Image.Image, frame: av.VideoFrame) -> Image.Image:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    # It takes the x axis to (a, b) and the y axis to (c, d).
    a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
    if a * d < b * c:
        image, a, b = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)
