"""The photos that a run learns from, the ones that it is scored on, and its classes."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from models.datasets import Dataset, MissingPartError, Photo, read_dataset
from models.errors import DatasetError
from models.training.options import TrainingOptions

log = logging.getLogger(__name__)

# Data with no validation part gives up a tenth for it, within these bounds, if it has enough.
LEAST_HELD_OUT, MOST_HELD_OUT, LEAST_TO_SHARE = 5, 300, 20


@dataclass(frozen=True)
class Data:
    """Two sets with the same classes and no photo in common."""

    train: Dataset
    val: Dataset | None

    def digest(self) -> str:
        """Return a hash of the photos, boxes and classes, which moving the files leaves alone."""
        digest = hashlib.sha256()
        for part in filter(None, (self.train, self.val)):
            digest.update(repr(part.classes).encode())
            for photo in part.photos:
                digest.update(photo.digest)
                for array in (photo.boxes, photo.labels, photo.ignored):
                    digest.update(array.tobytes())
        return digest.hexdigest()


def read_data(options: TrainingOptions, known: Sequence[str]) -> Data:
    """Read and check both sets. `known` are the classes of the model that the run starts from."""
    train = read_dataset(options.data, options.images, "train", options.classes, options.mapping)
    train = _learnable(train, known, asked=options.classes is not None)
    data = Data(train, None) if options.no_val else _with_validation(train, options)
    counts = ", ".join(f"{name} ({count})" for name, count in data.train.counts().items())
    log.info("Learning %s from %d photos", counts, len(data.train.photos))
    if forgotten := [name for name in known if name not in train.classes]:
        log.warning("The model will no longer find: %s", ", ".join(forgotten))
    return data


def _learnable(train: Dataset, known: Sequence[str], asked: bool) -> Dataset:
    """Drop new classes with no box: label tools declare many that nobody used."""
    empty = [name for name, count in train.counts().items() if not count and name not in known]
    if empty and asked:
        raise DatasetError(f"--classes names {', '.join(empty)}, of which the data has no box")
    return train.with_classes([name for name in train.classes if name not in empty])


def _with_validation(train: Dataset, options: TrainingOptions) -> Data:
    if (val := _read_validation(train, options)) is None:
        return _hold_out(train)
    trained = {photo.digest for photo in train.photos}
    apart = replace(val, photos=[photo for photo in val.photos if photo.digest not in trained])
    if not _has_objects(apart.photos):
        if options.val:
            raise DatasetError("every photo of --val that has a box is also a training photo")
        return _hold_out(train)
    if shared := len(val.photos) - len(apart.photos):
        log.warning("%d validation photo(s) are training photos too, and are not scored", shared)
    return Data(train, apart)


def _read_validation(train: Dataset, options: TrainingOptions) -> Dataset | None:
    if options.val:
        images = options.val_images or options.images
        return read_dataset(options.val, images, "tune", train.classes, options.mapping)
    if options.data.suffix.lower() == ".json":
        return None
    try:
        return read_dataset(options.data, options.images, "tune", train.classes, options.mapping)
    except MissingPartError:
        return None


def _hold_out(whole: Dataset) -> Data:
    """Choose by hash, so that copies stay together and every run on the data chooses alike."""
    digests = sorted({photo.digest for photo in whole.photos})
    held = set(digests[: min(max(len(digests) // 10, LEAST_HELD_OUT), MOST_HELD_OUT)])
    train = replace(whole, photos=[photo for photo in whole.photos if photo.digest not in held])
    val = replace(whole, photos=[photo for photo in whole.photos if photo.digest in held])
    keeps_classes = all(train.counts()[name] for name, count in whole.counts().items() if count)
    if len(digests) < LEAST_TO_SHARE or not keeps_classes or not _has_objects(val.photos):
        log.warning(
            "There are too few photos to keep some for validation, so nothing is scored and no "
            "threshold is set. Give others with --val."
        )
        return Data(whole, None)
    log.info("There is no validation part, so %d photos are kept out of training", len(val.photos))
    return Data(train, val)


def _has_objects(photos: Sequence[Photo]) -> bool:
    return not all(photo.ignored.all() for photo in photos)
