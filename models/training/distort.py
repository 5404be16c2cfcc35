"""Changes of light and quality that move no box. Cameras at night give all of these."""

import io

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageFilter

GREY_SHARE, DARK_SHARE, BLUR_SHARE, JPEG_SHARE = 0.1, 0.1, 0.06, 0.1
# A car can have any colour, so this share has its hues turned by any angle.
HUE_SHARE = 0.15
LUMA = np.array([0.299, 0.587, 0.114])


def distort(picture: Image.Image, rng: Generator) -> Image.Image:
    picture = _recolour(picture, rng)
    if rng.random() < BLUR_SHARE:
        picture = picture.filter(ImageFilter.BoxBlur(rng.uniform(0.4, 1.4)))
    if rng.random() < DARK_SHARE:
        picture = _darken(picture, rng)
    if rng.random() < JPEG_SHARE:
        compressed = io.BytesIO()
        picture.save(compressed, "JPEG", quality=int(rng.integers(15, 60)))
        picture = Image.open(compressed)
    return picture


def _recolour(picture: Image.Image, rng: Generator) -> Image.Image:
    """Change hue, saturation, white balance, contrast and brightness with one colour matrix."""
    grey = rng.random() < GREY_SHARE
    saturation = 0 if grey else rng.uniform(0.6, 1.4)
    balance = 1 if grey else rng.uniform(0.92, 1.08, (3, 1))
    contrast, brightness = rng.uniform(0.75, 1.25, 2)
    hues = _turn_hues(rng.uniform(0, 2 * np.pi) * (rng.random() < HUE_SHARE))
    mix = (saturation * hues + (1 - saturation) * LUMA) * balance * contrast
    matrix = brightness * np.column_stack([mix, np.full(3, 115 * (1 - contrast))])
    return picture.convert("RGB", tuple(matrix.flatten()))


def _turn_hues(angle: float) -> NDArray[np.float64]:
    """Return the matrix that turns colours around the axis of greys."""
    phases = angle + 2 * np.pi / 3 * (np.arange(3) - np.arange(3)[:, None])
    matrix: NDArray[np.float64] = (1 + 2 * np.cos(phases)) / 3
    return matrix


def _darken(picture: Image.Image, rng: Generator) -> Image.Image:
    """Crush the shadows, and add a sensor's noise."""
    curve = 255 * rng.uniform(0.35, 0.9) * np.linspace(0, 1, 256) ** rng.uniform(1.2, 2.2)
    noise = rng.standard_normal((picture.height, picture.width, 1), np.float32) * rng.uniform(0, 6)
    dark = curve.astype(np.float32)[np.asarray(picture)] + noise
    return Image.fromarray(dark.clip(0, 255).astype(np.uint8))
