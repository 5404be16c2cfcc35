"""The CPU kernel without PyTorch, and its cache."""

import numpy as np
import pytest
import torch

import pooling
from pooling.arrays import pool_boxes
from pooling.kernels.cpu import jit
from pooling.kernels.cpu.elsewhere import compiling_elsewhere
from pooling.levels import choose_maps
from tests.pooling.oracle import AWKWARD_BOXES
from tests.pooling.process import python

SCALES = 1, 0.5


@pytest.mark.parametrize("mean", [False, True])
def test_same_values_as_the_layer(mean):
    maps = [torch.randn(2, n, n, 19) for n in (24, 12)]
    choice = choose_maps(AWKWARD_BOXES[:, 1:], SCALES)
    arrays = [each.numpy() for each in maps], AWKWARD_BOXES.numpy(), choice.numpy()
    pooled = pool_boxes(*arrays, SCALES, [3, 3, 1, 1], mean)
    layer = pooling.RoIPyramidPool((3, 1), SCALES, "avg" if mean else "max")
    expected = layer([each.permute(0, 3, 1, 2) for each in maps], AWKWARD_BOXES)
    levels = [each.mT.reshape(len(pooled), -1) for each in np.split(pooled, [9], 1)]
    assert np.array_equal(np.concatenate(levels, 1), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choice": [2]}, "choice of map"),
        ({"choice": [0, 0]}, r"\(K, 5\) rois"),
        ({"rois": [[1, 0, 0, 1, 1]]}, "image index"),
        ({"maps": [np.ones((1, 2, 2, 3)), np.ones((1, 2, 2, 4))]}, "agree"),
        ({"scales": [1]}, "1 spatial scales"),
        ({"grids": [0, 1]}, "grids"),
    ],
)
def test_nothing_out_of_bounds_reaches_the_kernel(change, message):
    maps = [np.ones((1, 2, 2, 3))] * 2
    good = {
        "maps": maps,
        "rois": np.zeros((1, 5)),
        "choice": [0],
        "scales": SCALES,
        "grids": [1, 1],
    }
    with pytest.raises(ValueError, match=message):
        pool_boxes(**good | change)


def test_needs_no_pytorch_and_layers_say_that_they_do():
    program = """
import sys
sys.modules["torch"] = None
import numpy, pooling.arrays
print(pooling.arrays.pool_boxes([numpy.full((1, 2, 2, 1), 7)], [[0] * 5], [0], [1], [1, 1]).item())
try:
    from pooling import RoIPool
except ImportError as error:
    print(error)
"""
    assert (
        python("-c", program) == "7.0\npooling.RoIPool needs PyTorch: install streetpool[torch]\n"
    )


def double(x):
    return 2 * x


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def truncate(data):
    return data[:-40]


@pytest.mark.parametrize(
    ("pattern", "damage"), [("*.nbi", truncate), ("*.nbc", truncate), ("*.nbc", flip_a_bit)]
)
def test_damaged_cache_is_rebuilt(monkeypatch, tmp_path, pattern, damage):
    def is_cached():
        compiled = jit.kernel(double)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert not is_cached()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert not is_cached()
    assert is_cached()


def test_cache_that_cannot_be_written_is_done_without(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    compiled = jit.kernel(double)
    (folder,) = tmp_path.iterdir()
    folder.rmdir()
    folder.touch()
    assert compiled(21) == 42


def test_what_a_child_cannot_compile_is_compiled_here(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    with compiling_elsewhere():  # The child finds a plain function by that name, and ends.
        assert [jit.kernel(double)(each) for each in (21, 0.25)] == [42, 0.5]


CACHED = """
import sys, torch, pooling
maps, rois = torch.rand(1, 16, 8, 8, requires_grad=True), torch.tensor([[0.0, 1, 1, 6, 6]])
for layer in (pooling.RoIPool(2, 1), pooling.RoIAlign(2, 1)):
    layer(maps, rois).sum().backward()
print(round(float(maps.grad.sum())), "numba.np.linalg" in sys.modules)
"""


def test_cached_kernels_run_without_numbas_compiler():
    python("-c", CACHED)
    assert python("-c", CACHED).split() == [str(2 * 16 * 4), "False"]
