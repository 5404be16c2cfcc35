"""A trained model as one safetensors file, which is read without PyTorch."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from models.errors import CheckpointError
from models.files import replacing
from models.spec import ModelSpec, NetworkConfig, Scoring

FORMAT_VERSION = 3
# Raise this when what goes in or out of a graph changes, and older exports count as stale.
GRAPHS_VERSION = 1
PRESETS = {
    name: Path(__file__).parent / f"weights/{name}.safetensors" for name in ("small", "large")
}

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Export:
    """The network as OpenVINO's graphs: its files by name, and their source's `fingerprint`."""

    source: str
    files: dict[str, bytes] = field(repr=False)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(self.files[name] for name in sorted(self.files))).hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """A model's description and weights, the ranges that int8 needs, and any export.

    A range holds the (2, C) least and greatest value of each channel at the layer of its name.
    """

    spec: ModelSpec
    weights: Arrays = field(repr=False)
    ranges: Arrays = field(default_factory=dict, repr=False)
    export: Export | None = None

    @classmethod
    def load(cls, model: str | Path) -> Self:
        """Open a preset by its name, or a checkpoint by its path."""
        path = locate(model)
        try:
            with safe_open(path, "np") as file:
                about = json.loads((file.metadata() or {})["streetpool"])
                _check_version(about["format_version"], path)
                arrays = file.get_tensors()
            if about["format_version"] == 2:
                about, arrays = _from_format_2(about, arrays)
            return cls._parse(about, arrays)
        except CheckpointError:
            raise
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            reason = f"it has no {error} entry" if isinstance(error, KeyError) else str(error)[:300]
            raise CheckpointError(
                f"{path} is damaged or is not a streetpool checkpoint: {reason}"
            ) from error

    def save(self, path: Path) -> None:
        """Write fp16 weights. An export that was made from other weights is left out."""
        about = {"format_version": FORMAT_VERSION, **asdict(self.spec)}
        arrays = self._stored()
        if export := self.current_export():
            about["export"] = {"source": export.source, "digest": export.digest}
            arrays |= {f"export.{k}": np.frombuffer(v, np.uint8) for k, v in export.files.items()}
        with replacing(path) as scratch:
            scratch.write_bytes(save(arrays, {"streetpool": json.dumps(about)}))

    def fingerprint(self) -> str:
        """Digest all that an export is made from."""
        config = self.spec.config  # Its other fields show in the weights.
        made_from = GRAPHS_VERSION, config.trunk, config.levels
        digest = hashlib.sha256(json.dumps(made_from).encode())
        for name, array in sorted(self._stored().items()):
            digest.update(name.encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def current_export(self) -> Export | None:
        return self.export if self.export and self.export.source == self.fingerprint() else None

    def as_stored(self) -> Self:
        """Return it in fp16, as saving and loading would."""
        return replace(self, weights=_halved(self.weights), ranges=_halved(self.ranges))

    def _stored(self) -> Arrays:
        return _halved(self.weights | {f"range.{name}": each for name, each in self.ranges.items()})

    @classmethod
    def _parse(cls, about: dict[str, Any], arrays: Arrays) -> Self:
        def take(prefix: str) -> Arrays:
            names = [name for name in arrays if name.startswith(prefix)]
            return {name.removeprefix(prefix): arrays.pop(name) for name in names}

        export, files = None, {name: each.tobytes() for name, each in take("export.").items()}
        if files:
            export = Export(about["export"]["source"], files)
            if export.digest != about["export"]["digest"]:
                raise ValueError("its export has changed since it was written")
        if not all(np.isfinite(each).all() for each in arrays.values()):
            raise ValueError("some weights are not finite")
        ranges = take("range.")
        if not all(each.ndim == 2 == len(each) and each.size for each in ranges.values()):
            raise ValueError("a range has the wrong shape")
        config: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in about["config"].items()
        }
        spec = ModelSpec(
            NetworkConfig(**config),
            tuple(about["classes"]),
            float(about["threshold"]),
            Scoring(**about["scoring"]),
            bool(about["padded"]),
            int(about["crops_seen"]),
            dict(about["training"]),
        )
        return cls(spec, arrays, ranges, export)


def locate(model: str | Path) -> Path:
    path = PRESETS.get(str(model), Path(model))
    if not path.is_file():
        raise CheckpointError(
            f"no model {str(model)!r}: give a preset ({', '.join(PRESETS)}) or a checkpoint's path"
        )
    return path


def _halved(arrays: Arrays) -> Arrays:
    def fits(each: NDArray[Any]) -> bool:
        return each.dtype.kind == "f" and bool((abs(each) <= np.finfo(np.float16).max).all())

    return {
        name: np.asarray(each, np.float16 if fits(each) else None, order="C")
        for name, each in arrays.items()
    }


def _check_version(version: int, path: Path) -> None:
    if version not in range(2, FORMAT_VERSION + 1):
        advice = ": upgrade streetpool" if version > FORMAT_VERSION else ""
        raise CheckpointError(
            f"{path} has format version {version}, and this release reads versions 2 to "
            f"{FORMAT_VERSION}{advice}"
        )


def _from_format_2(about: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 2 named a trunk by its hub name, nested the layers deeper, and had one scoring."""
    config = dict(about["config"])
    trunk = {"mobilenetv3_large_100.ra_in1k": "mobilenet", "facebook/detr-resnet-50": "detr"}[
        config.pop("backbone")
    ]
    added = {
        "config": {"context": 0} | config | {"trunk": trunk},
        "scoring": {"trust": 0.5, "slope": 1.6, "offset": 1.2, "same": 0.7, "softness": 0.4},
        "padded": trunk == "mobilenet",
        "training": {},
    }
    for old, new in (
        ("trunk.", ""),
        ("backbone.body", "trunk.body"),
        ("range.stock", "range.trunk.stock"),
    ):
        arrays = {name.replace(old, new, 1): each for name, each in arrays.items()}
    return about | added, arrays
