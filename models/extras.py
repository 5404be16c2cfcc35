"""What the plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from models.errors import MissingExtraError

TORCH_EXTRA = {
    *("torch", "torchvision", "timm", "transformers", "huggingface_hub"),
    *("matplotlib", "onnx", "pycocotools"),
}


@contextmanager
def needing_torch(purpose: str) -> Iterator[None]:
    """Turn a failed import of the `torch` extra into one line that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := (error.name or "").partition(".")[0]) not in TORCH_EXTRA:
            raise
        raise MissingExtraError(
            f"{purpose} needs {package}: install streetpool's torch extra, "
            "with pip install '.[torch]' in its folder"
        ) from error
