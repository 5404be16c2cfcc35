"""A short record of photos, by which a checkpoint knows the ones that it was trained on."""

import base64
from collections.abc import Iterable

from models.datasets.photo import Photo

# Among 20,000 photos trained on, a set of 5,000 others has a false match once in 10,000 times.
LENGTH = 5


def fingerprints(photos: Iterable[Photo], earlier: str = "") -> str:
    """Return the start of each file's hash as text, together with those of an earlier record."""
    known = _decode(earlier) | {photo.digest[:LENGTH] for photo in photos}
    return base64.b64encode(b"".join(sorted(known))).decode()


def count_known(photos: Iterable[Photo], record: str) -> int:
    known = _decode(record)
    return sum(photo.digest[:LENGTH] in known for photo in photos)


def _decode(record: str) -> set[bytes]:
    joined = base64.b64decode(record)
    return {joined[i : i + LENGTH] for i in range(0, len(joined), LENGTH)}
