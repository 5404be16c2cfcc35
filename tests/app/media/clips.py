"""Tiny videos, saved in the ways that cameras and editors save them."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image


def greys(count, size_wh=(64, 48)):
    """Frames that tell their place: the i-th is of grey 20 i."""
    return [Image.new("RGB", size_wh, (20 * i,) * 3) for i in range(count)]


def noises(count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8)
    return list(map(Image.fromarray, pixels))


def encoded(images, format="mp4", codec="h264", *, times=None, sound=None, setup=None, **options):
    """Return a file at 10 frames a second. `sound` is a codec, and when its beep starts."""
    file = io.BytesIO()
    write(file, images, format, codec, times=times, sound=sound, setup=setup, **options)
    return file.getvalue()


def write(file, images, format, codec="h264", *, times=None, sound=None, setup=None, **options):
    with av.open(file, "w", format, options) as container:
        stream = container.add_stream(codec, 10, {"x264-params": "b-adapt=0:scenecut=0"})
        stream.width, stream.height = images[0].size
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if setup:
            setup(stream)
        if sound:
            _add_beep(container, *sound, seconds=len(images) / 10)
        for i, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(10 * times[i]) if times else i, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _add_beep(container, codec, start, seconds):
    stream = container.add_stream(codec, 8000, layout="mono")
    time = np.arange(round(8000 * seconds)) / 8000
    wave = 20_000 * np.sin(2 * np.pi * 440 * time) * (time >= start)
    frame = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
    frame.rate, frame.pts, frame.time_base = 8000, 0, Fraction(1, 8000)
    container.mux([*stream.encode(frame), *stream.encode()])


def beep(path):
    """Return the seconds at which a file's sound gets loud, and at which it ends."""
    loud = []
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            samples = np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.2)
            loud.extend(frame.time + samples / frame.rate)
    return loud[0], loud[-1]


def played(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_image()) for frame in container.decode(video=0)]
