"""A source's photos with their boxes, and the search for copies among them."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scripts.dataset.annotations import Annotation, original_aspect
from scripts.dataset.clones import Clones
from scripts.dataset.sources import Source, stem

# Thumbnails that correlate this well are of one photo, whatever its size and compression.
THUMBNAIL, SAME = (16, 16), 0.96


@dataclass(frozen=True)
class Photo:
    source: Source
    name: str
    jpeg: bytes
    annotations: list[Annotation]

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.jpeg))


def read_source(source: Source, clones: Clones) -> list[Photo]:
    """Of a source with labels, a photo without a label file is left out."""
    blobs = {stem(path): blob for path, blob in clones.list(source.photos).items()}
    names, texts = [name for name in sorted(blobs) if re.fullmatch(source.names, name)], {}
    if source.labels:
        labels = {stem(path): blob for path, blob in clones.list(source.labels).items()}
        names = [name for name in names if name in labels]
        texts = clones.read(source.labels, {name: labels[name] for name in names})
    jpegs = clones.read(source.photos, {name: blobs[name] for name in names[:: source.every]})
    return [
        Photo(
            source,
            re.sub(r"[^\w-]", "_", f"{source.group}-{name}"),
            _unstretch(jpeg, original_aspect(texts[name])) if source.stretched else jpeg,
            source.read(texts[name]) if texts else [],
        )
        for name, jpeg in jpegs.items()
    ]


def distinct(photos: Sequence[Photo], held_out: Sequence[Photo]) -> list[Photo]:
    """Drop copies of earlier photos, and of held-out ones. Frames of one footage are no copies."""
    everything = [*held_out, *photos]
    thumbnails = np.stack([_thumbnail(each) for each in everything])
    groups = np.array([each.source.group for each in everything])
    kept = []
    for start in range(len(held_out), len(everything), 1000):
        for i, alike in enumerate(thumbnails[start : start + 1000] @ thumbnails.T > SAME, start):
            if everything[i].source.every > 1:
                alike[len(held_out) :] &= groups[len(held_out) :] != groups[i]
            if not alike[:i].any():
                kept.append(everything[i])
    return list({each.name: each for each in reversed(kept)}.values())[::-1]


def _thumbnail(photo: Photo) -> NDArray[np.float32]:
    image = photo.open()
    image.draft("L", (64, 64))
    values = np.asarray(image.convert("L").resize(THUMBNAIL, Image.Resampling.BOX), np.float32)
    centred = values.ravel() - values.mean()
    return centred / max(np.linalg.norm(centred), 1e-6)


def _unstretch(jpeg: bytes, aspect: float) -> bytes:
    image, encoded = Image.open(io.BytesIO(jpeg)), io.BytesIO()
    size = round(image.width * aspect**0.5), round(image.height / aspect**0.5)
    image.resize(size, Image.Resampling.BICUBIC).save(encoded, "JPEG", quality=95)
    return encoded.getvalue()
