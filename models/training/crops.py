"""Batches of augmented square crops, each a pure function of the seed and the step."""

import mmap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate
from torch.utils.data import Dataset as TorchDataset
from tqdm import tqdm

from models.datasets import Dataset, Photo
from models.hardware import usable_cores
from models.spec import DEFAULT_SIZE, PADDING
from models.training.batch import Batch, Crop
from models.training.distort import distort
from models.training.sampling import NearSampler, Sampler, Zoom, draw_scale

# Zoom is relative to the photo as it is served. Small crops are cheap, and every fourth batch has
# crops that are large enough to hold a person who fills the frame.
SMALL_ZOOM, MOSAIC_ZOOM, LARGE_ZOOM = (0.45, 1.3), (0.28, 0.7), (0.75, 1.25)
# DETR is good at large objects already, so the layers beside it get more of the small ones.
SERVED_ZOOM, SERVED_MOSAIC_ZOOM, SERVED_MOSAIC_SHARE = (0.8, 1.15), (0.35, 0.9), 0.6
LARGE_EVERY, LARGE_SIDE = 4, 1.6
# Crops of this side hold such a person already, so every batch is like a picture that is served.
ROOMY_SIDE, ROOMY_ZOOM, ROOMY_MOSAIC_ZOOM, ROOMY_MOSAIC_SHARE = 512, (0.7, 1.25), (0.45, 1.0), 0.25
# This share of the fourth batches holds an unlit scene, or darkness would be learnt as a person.
DARK_SHARE = 0.6
MOSAIC_SHARE = 0.5
# Where crops are blended, this share of the small ones shows another through it.
BLENDED_SHARE = 0.2
# This share of the crops that are not mosaics is cut around a large object, and keeps it large.
NEAR_SHARE, LEAST_NEAR_ZOOM = 0.65, 0.6
# A box with less than this share left in the crop is neither an object nor background.
LEAST_VISIBLE = 0.3
LEAST_SIDE = 2.0


class Crops(TorchDataset[Batch]):
    """A batch for each key of step, shard and number of small crops.

    Crops `as_served` have no padding, as DETR needs, and keep nearer the usual zoom. Of the
    others, some may be `blended` in pairs: new pictures of old photos, for a mentor to describe.
    """

    def __init__(
        self,
        dataset: Dataset,
        side: int,
        seed: Sequence[int],
        cache_bytes: int,
        as_served: bool = False,
        blended: bool = False,
    ) -> None:
        self.photos, self.side, self.seed, self.as_served = dataset.photos, side, seed, as_served
        self._cache: dict[int, Tensor] = {}
        self.room, self.blended = cache_bytes, blended
        self._sampler, self._near = Sampler(dataset), NearSampler(dataset)

    def __getitem__(self, key: tuple[int, int, int]) -> Batch:
        step, shard, count = key
        rng = np.random.default_rng([*self.seed, step, shard])
        if self.as_served:
            crops = self._mixed(rng, count, SERVED_ZOOM, SERVED_MOSAIC_ZOOM, SERVED_MOSAIC_SHARE)
            return Batch.of(crops, rng)
        fourth = step % LARGE_EVERY == LARGE_EVERY - 1
        if self.side >= ROOMY_SIDE:
            crops = self._mixed(rng, count, ROOMY_ZOOM, ROOMY_MOSAIC_ZOOM, ROOMY_MOSAIC_SHARE)
        elif fourth:
            side = 32 * round(self.side * LARGE_SIDE / 32)
            count = max(2, round(count / LARGE_SIDE**2))
            crops = [self._single(rng, side, LARGE_ZOOM) for _ in range(count)]
        else:
            crops = self._mixed(rng, count, SMALL_ZOOM, MOSAIC_ZOOM, MOSAIC_SHARE)
            for i in np.flatnonzero(rng.random(count) < BLENDED_SHARE * self.blended):
                crops[i] = _blend(crops[i], self._single(rng, self.side, SMALL_ZOOM), rng)
        if fourth and rng.random() < DARK_SHARE:
            crops[-1] = _darkness(rng, crops[-1].picture.width)
        return Batch.of(crops, rng)

    def fill_cache(self, quiet: bool = True) -> None:
        """Decode photos until there is no more room, for processes that are forked to share."""
        with ThreadPoolExecutor(usable_cores()) as executor:
            kept = executor.map(self._keep, range(len(self.photos)))
            list(tqdm(kept, "Decoding", len(self.photos), leave=False, disable=quiet))

    def _keep(self, index: int) -> None:
        if self.room > 0:
            self._open(index)

    def _mixed(
        self, rng: Generator, count: int, zoom: Zoom, mosaic_zoom: Zoom, share: float
    ) -> list[Crop]:
        """Return `count` crops, of which about this `share` are mosaics."""
        return [
            self._mosaic(rng, self.side, mosaic_zoom)
            if rng.random() < share
            else self._single(rng, self.side, zoom)
            for _ in range(count)
        ]

    def _mosaic(self, rng: Generator, side: int, zoom: Zoom) -> Crop:
        x, y = (int(side * cut) for cut in rng.uniform(0.35, 0.65, 2))
        panes = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
        return self._compose(rng, side, panes, self._sampler, zoom)

    def _single(self, rng: Generator, side: int, zoom: Zoom) -> Crop:
        sampler = self._sampler
        if rng.random() < NEAR_SHARE:
            sampler, zoom = self._near, (max(zoom[0], LEAST_NEAR_ZOOM), zoom[1])
        return self._compose(rng, side, [(0, 0, side, side)], sampler, zoom)

    def _compose(
        self,
        rng: Generator,
        side: int,
        panes: Sequence[tuple[int, int, int, int]],
        sampler: Sampler,
        zoom: Zoom,
    ) -> Crop:
        canvas = Image.new("RGB", (side, side), PADDING)
        parts = []
        for left, top, right, bottom in panes:
            part = self._cut(rng, (right - left, bottom - top), sampler, zoom)
            canvas.paste(distort(part.picture, rng), (left, top))
            parts.append(part._replace(boxes=part.boxes + [left, top] * 2))
        return Crop.showing(canvas, parts)

    def _cut(self, rng: Generator, most_wh: tuple[int, int], sampler: Sampler, zoom: Zoom) -> Crop:
        """Cut a window from a random photo at a random zoom, usually around one of its objects."""
        index = sampler.draw(rng)
        photo, source = self.photos[index], self._open(index)
        subject = sampler.draw_subject(photo, rng)
        scale = draw_scale(photo, subject, zoom, rng)
        stretch = np.exp(rng.uniform(-0.1, 0.1) * np.array([1, -1]))
        whole = np.maximum(np.round(np.array(photo.size_wh) * scale * stretch), 1)
        if self.as_served:
            whole = np.ceil(whole * max(1, *(most_wh / whole)))
        boxes = photo.boxes * np.tile(whole / photo.size_wh, 2)

        size = np.minimum(whole, most_wh)
        corner = rng.random(2) * (whole - size)
        if subject is not None:
            centre = boxes[subject].reshape(2, 2).mean(0)
            corner = np.clip(centre - size * rng.uniform(0.2, 0.8, 2), 0, whole - size)
        # The window is widened to whole pixels of the source.
        grain = whole / (source.shape[1], source.shape[0])
        low, high = np.floor(corner / grain), np.ceil((corner + size) / grain - 1e-6)
        (left, top), (right, bottom), (width, height) = np.array([low, high, size], int).tolist()
        picture = _resized(source[top:bottom, left:right], width, height)

        boxes = (boxes / np.tile(grain, 2) - np.tile(low, 2)) * np.tile(size / (high - low), 2)
        if rng.random() < 0.5:
            picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        return _visible(picture, boxes, photo)

    def _open(self, index: int) -> Tensor:
        """Return a photo's (H, W, 4) pixels, whose last channel is unused."""
        if index in self._cache:
            return self._cache[index]
        picture = self.photos[index].read(round(DEFAULT_SIZE * SMALL_ZOOM[1])).image
        pixels = _off_heap(picture)
        self.room -= pixels.numel()
        if self.room > 0:
            self._cache[index] = pixels
        return pixels


def _darkness(rng: Generator, side: int) -> Crop:
    """Return what a camera gives at night or with its lens covered: noise, and no objects."""
    noise = rng.normal(0, 8 * rng.random() ** 2, (side, side, rng.choice([1, 3])))
    pixels = np.broadcast_to(noise + 30 * rng.random() ** 2, (side, side, 3))
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    return Crop(picture, np.empty((0, 4)), np.empty(0, np.int64), np.empty(0, bool))


def _blend(first: Crop, second: Crop, rng: Generator) -> Crop:
    """Its boxes are ignored: some objects can no longer be seen, and only a mentor knows which."""
    picture = Image.blend(first.picture, second.picture, rng.uniform(0.2, 0.5))
    both = Crop.showing(picture, [first, second])
    return both._replace(ignored=np.ones_like(both.ignored))


def _off_heap(picture: Image.Image) -> Tensor:
    """Copy a picture to pages of its own. Kept among activations, it would fragment the heap."""
    pages = mmap.mmap(-1, 4 * picture.width * picture.height, access=mmap.ACCESS_COPY)
    pixels = np.frombuffer(pages, np.uint8)
    pixels[:] = np.frombuffer(picture.tobytes("raw", "RGBX"), np.uint8)  # This frees the GIL.
    return torch.from_numpy(pixels).view(picture.height, picture.width, 4)


def _resized(pixels: Tensor, width: int, height: int) -> Image.Image:
    """Pillow's bilinear filter, which serving uses, in PyTorch's far faster kernel."""
    planes = pixels.contiguous()[None].permute(0, 3, 1, 2)
    planes = interpolate(planes, (height, width), mode="bilinear", antialias=True)
    rows = planes[0].permute(1, 2, 0).contiguous().numpy()
    return Image.frombytes("RGB", (width, height), rows, "raw", "RGBX")


def _visible(picture: Image.Image, boxes: NDArray[np.float64], photo: Photo) -> Crop:
    inside = boxes.clip(0, picture.size * 2)
    sides, whole = inside[:, 2:] - inside[:, :2], boxes[:, 2:] - boxes[:, :2]
    faint = (sides.prod(1) < LEAST_VISIBLE * whole.prod(1)) | (sides.min(1) < LEAST_SIDE)
    kept = sides.min(1) > 0
    return Crop(picture, inside[kept], photo.labels[kept], (photo.ignored | faint)[kept])
