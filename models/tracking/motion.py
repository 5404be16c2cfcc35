"""Where a track should be by now: a Kalman filter of constant velocity.

Time is in seconds and noise in units of the box's own size, so that neither the frame rate nor
the resolution changes the model. Shapes: T tracks, D detections.
"""

from collections.abc import Sequence

import numpy as np

from models.boxes import Floats

# For the centre's x and y, and the logarithms of width and height: the deviation of a detection,
# of a new track's speed in a second, and of the change in speed and in position over a second.
NOISE = np.array([0.07, 0.07, 0.18, 0.1])
FIRST_SPEED = np.array([2.0, 2.0, 0.2, 0.2])
ACCELERATION = np.array([0.2, 0.2, 0.03, 0.03])
DRIFT = np.array([0.05, 0.05, 0.15, 0.08])
# What moves fast also changes speed more, if only through perspective: by this share in a second.
SWERVE = 0.25
# Errors follow Student's t with these degrees of freedom: a half-hidden object's box is far off.
FREEDOM = 4


class Motion:
    """The four coordinates are independent, so each has a 2 × 2 covariance of its own."""

    def __init__(self, box: Floats) -> None:
        self.position, self.speed = _coordinates(box), np.zeros(4)
        unit = self._unit()
        self.variance, self._covariance = (NOISE * unit) ** 2, np.zeros(4)
        self._speed_variance = (FIRST_SPEED * unit) ** 2

    @property
    def box(self) -> Floats:
        centre, half = self.position[:2], np.exp(self.position[2:]) / 2
        return np.concatenate([centre - half, centre + half])

    @property
    def size(self) -> float:
        return float(np.exp(self.position[2:].mean()))

    def advance(self, seconds: float) -> None:
        unit = self._unit()
        pace = np.array([*[np.hypot(*self.speed[:2])] * 2, *self.speed[2:]])
        push = ((ACCELERATION * unit) ** 2 + (SWERVE * pace) ** 2) * seconds
        self.position = self.position + self.speed * seconds
        self.variance = (
            self.variance
            + seconds * (2 * self._covariance + seconds * (self._speed_variance + push / 3))
            + (DRIFT * unit) ** 2 * seconds
        )
        self._covariance = self._covariance + seconds * (self._speed_variance + push / 2)
        self._speed_variance = self._speed_variance + push

    def correct(self, box: Floats) -> None:
        error = _coordinates(box) - self.position
        noise = (NOISE * self._unit()) ** 2
        misfit = (error**2 / (self.variance + noise)).sum()
        total = self.variance + noise * max(1, (FREEDOM + misfit) / (FREEDOM + 4))
        gain, speed_gain = self.variance / total, self._covariance / total
        self.position, self.speed = self.position + gain * error, self.speed + speed_gain * error
        self._speed_variance = self._speed_variance - speed_gain * self._covariance
        self.variance, self._covariance = (1 - gain) * self.variance, (1 - gain) * self._covariance

    def _unit(self) -> Floats:
        size = self.size
        return np.array([size, size, 1, 1])


def surprise(motions: Sequence[Motion], boxes: Floats) -> Floats:
    """Return the (T, D) negative log-likelihoods of boxes, from 0 for a sure track's own."""
    noise = (NOISE * np.array([each._unit() for each in motions])) ** 2
    total = np.array([each.variance for each in motions]) + noise
    errors = _coordinates(boxes) - np.array([each.position for each in motions])[:, None]
    misfit = (FREEDOM + 4) / 2 * np.log1p((errors**2 / total[:, None]).sum(2) / FREEDOM)
    return misfit + np.log(total / noise).sum(1, keepdims=True) / 2


def _coordinates(boxes: Floats) -> Floats:
    low, high = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([(low + high) / 2, np.log(np.maximum(high - low, 1))], -1)
