"""Options of reductions that may be learned."""

from torch import Tensor


def check_option(name: str, value: float | Tensor, least: float, most: float) -> None:
    """A tensor's value is not looked at, which would wait for its device: see `bounded`."""
    if isinstance(value, Tensor):
        if value.numel() != 1 or not value.is_floating_point():
            got = f"{value.dtype} of shape {tuple(value.shape)}"
            raise ValueError(f"{name} must be one floating-point number, got {got}")
    elif not least <= value <= most:
        raise ValueError(f"{name} must lie in [{least}, {most}], got {value}")


def bounded(value: Tensor, least: float, most: float, like: Tensor) -> Tensor:
    """Clamp a learned option. Its gradient passes, so one that strays outside can come back."""
    value = value.reshape(()).to(like.device)
    value = value if value.element_size() >= 4 else value.float()
    clamped = value.detach().clamp(float(least), float(most))  # ONNX export cannot mix in an int.
    return clamped + (value - value.detach()).nan_to_num(0)
