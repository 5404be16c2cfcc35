"""`roi_pool` beside torchvision's: where it is the same to the bit, and where it does more."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torchvision
from torch.testing import assert_close

from pooling import RoIPool, roi_align, roi_pool, roi_pyramid_pool
from pooling.kernels.cpu import launch, threads
from tests.pooling.oracle import AWKWARD_BOXES, REDUCTIONS

FUSED = pytest.mark.parametrize("reduction", ["max", "avg"])
KERNELS = pytest.mark.parametrize("backend", ["numba", "triton"], indirect=True)
BOTH_OPERATORS = pytest.mark.parametrize("operator", [roi_pool, roi_align])


def assert_identical(features, boxes, device, *options):
    expected = torchvision.ops.roi_pool(features, boxes, *options)
    got = roi_pool(features.to(device), boxes.to(device), *options).cpu()
    assert torch.equal(got.view(torch.int32), expected.view(torch.int32))


def test_same_bits_on_signed_features_and_awkward_boxes(device):
    assert_identical(torch.randn(2, 5, 9, 11) - 1, AWKWARD_BOXES, device, (3, 4), 0.5)


@KERNELS
def test_same_bits_where_zeros_of_both_signs_tie(device):
    assert_identical(torch.randn(2, 5, 9, 11) * 0, AWKWARD_BOXES[:2], device, 2, 0.5)


@pytest.mark.parametrize("width", [57, 114, 121])
def test_last_bin_reaches_one_cell_further(device, width):
    ramp, box = torch.arange(130.0).view(1, 1, 1, -1), torch.tensor([[0, 0, 0, width - 1.0, 0]])
    assert_identical(ramp, box, device, (1, 7))
    assert roi_pool(ramp.to(device), box.to(device), (1, 7)).max() == width


def test_first_maximum_in_row_order_gets_the_gradient(device):
    features = torch.tensor([[0.0, 1, 5], [5, 5, 0]], device=device)[None, None].requires_grad_()
    roi_pool(features, torch.tensor([[0.0, 0, 0, 2, 1]], device=device), 1).backward()
    assert features.grad.flatten().tolist() == [0, 0, 1, 0, 0, 0]


def test_takes_torchvisions_arguments():
    features, boxes = torch.randn(2, 3, 9, 11), [AWKWARD_BOXES[:2, 1:], AWKWARD_BOXES[2:, 1:]]
    named = {"output_size": (2, 3), "spatial_scale": 0.5}
    expected = torchvision.ops.roi_pool(input=features, boxes=boxes, **named)
    assert torch.equal(roi_pool(input=features, boxes=boxes, **named), expected)
    assert torch.equal(RoIPool(**named)(input=features, rois=boxes), expected)


@BOTH_OPERATORS
@pytest.mark.parametrize(
    ("column", "value"),
    [(0, 2), (0, -1), (0, 1e10), (0, math.nan), (1, math.nan), (2, -math.inf), (4, math.inf)],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_bad_box_is_an_error_on_the_cpu_and_zeros_on_a_gpu(
    backend, device, operator, column, value
):
    features = torch.ones(2, 3, 4, 4, device=device, requires_grad=True)
    boxes = torch.tensor([[1.0, 0, 0, 3, 3]] * 2, device=device)
    boxes[1, column] = value
    if backend != "triton":
        with pytest.raises(ValueError, match=r"box 1 is .* image index from 0 to 1"):
            operator(features, boxes, 1)
        return
    pooled = operator(features, boxes, 1)
    assert_close(pooled.flatten(1).tolist(), [[1.0] * 3, [0.0] * 3])
    assert torch.autograd.grad(pooled.sum(), features)[0].sum().item() == pytest.approx(3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_gpu_never_waits_for_the_host(reduction):
    features = torch.randn(2, 8, 9, 11, device="cuda", requires_grad=True)
    boxes = AWKWARD_BOXES.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        roi_pyramid_pool([features] * 2, boxes, (2, 1), (1, 0.5), reduction).sum().backward()
        roi_align(features, boxes, 2, reduction=reduction, training=True).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert features.grad.any()


@pytest.mark.filterwarnings("ignore:overflow")
def test_huge_box_covers_the_map(device):
    features = torch.randn(1, 3, 4, 5, device=device)
    boxes = torch.tensor([[0, -3e9, -3e9, 3e9, 3e9], [0, 0, 0, 3e38, 3e38]], device=device)
    assert torch.equal(roi_pool(features, boxes, 1, 4)[..., 0, 0], features.amax((2, 3))[[0, 0]])


@pytest.mark.parametrize("dtype", [torch.float, torch.bfloat16], ids=str)
def test_autocast_leaves_the_geometry_alone(device, dtype):
    features = (torch.arange(600, device=device) % 2).to(dtype).view(1, 1, 1, -1)
    box = torch.tensor([[0.0, 513, 0, 513, 0]], device=device)  # 512 in bf16.
    with torch.autocast(device, torch.bfloat16):
        pooled = roi_pool(features, box, 1)
    assert (pooled.item(), pooled.dtype) == (1, dtype)


@FUSED
def test_half_gradients_are_summed_in_fp32(backend, device, reduction):
    # The interpreter is slow, so it gets fewer terms; fp16 alone would still stop at 2048.
    grad = torch.ones(4000) if backend != "triton" else torch.tensor([2048.0] + [1] * 8)
    features = torch.ones(1, 1, 2, 2, dtype=torch.half, device=device, requires_grad=True)
    pooled = roi_pool(features, torch.zeros(len(grad), 5, device=device), 1, 1, reduction)
    pooled.flatten().backward(grad.to(pooled))
    assert features.grad[0, 0, 0, 0] == grad.sum()


@FUSED
def test_deterministic_backward(device, reduction):
    maps = [torch.randn(2, 5, n, n, device=device, requires_grad=True) for n in (24, 12)]
    boxes = torch.tensor([[1, 1, 2, 4, 4.0], [1, 2, 2, 5, 3], [0, -14, -14, 4, 4]], device=device)
    pooled = roi_pyramid_pool(maps, boxes.repeat(2, 1), (2, 1), (1, 0.5), reduction)
    grad = torch.randn_like(pooled)
    usual = torch.autograd.grad(pooled, maps, grad, retain_graph=True)
    torch.use_deterministic_algorithms(True)
    try:
        runs = [torch.autograd.grad(pooled, maps, grad, retain_graph=True) for _ in range(2)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(*runs, atol=0, rtol=0)
    assert_close(runs[0], usual)


@KERNELS
def test_reads_in_place_beyond_two_to_the_31_elements(device, tmp_path):
    shape = 2, 2**14, 2**14 + 1, 4
    if device == "cuda":
        cells = torch.empty(shape, dtype=torch.half, device=device)
    else:  # A sparse file, which takes up only the pages that are touched.
        cells = torch.from_file(str(tmp_path / "map"), True, math.prod(shape)).view(shape)
    cells[-1, -1, -1] = torch.arange(1.0, 5)
    box = torch.tensor([[1.0, 2**14, 2**14 - 1, 2**14, 2**14 - 1]], device=device)
    assert roi_pool(cells.permute(0, 3, 1, 2), box, 1).flatten().tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("shape", [(2, 70, 9, 15), (3, 129, 8, 8), (2, 9, 1, 1)])
def test_both_memory_formats_give_the_same_bits(monkeypatch, shape):
    monkeypatch.setattr(launch, "VALUES_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    features, results = torch.randn(shape), []
    boxes = torch.tensor([[n, 0, 0, 14.0, 8] for n in range(shape[0])])
    for layout in torch.contiguous_format, torch.channels_last:
        leaf = features.clone(memory_format=layout).requires_grad_()
        pooled = roi_pool(leaf, boxes, (9, 15))
        results.append((pooled, *torch.autograd.grad(pooled, leaf, pooled)))
    assert_close(*results, atol=0, rtol=0)


def test_strided_features_and_boxes(device):
    features = torch.randn(2, 6, 11, 18, device=device)[:, ::2, :, ::2].mT
    boxes = AWKWARD_BOXES[:3].T.contiguous().T.to(device)
    expected = roi_pool(features.contiguous(), boxes.contiguous(), 2, 0.5)
    assert torch.equal(roi_pool(features, boxes, 2, 0.5), expected)


@BOTH_OPERATORS
@pytest.mark.parametrize(("count", "openmp"), [(3, True), (4, True), (6, False)])
def test_callers_in_many_threads_each_use_many(monkeypatch, operator, count, openmp):
    def run(features):
        pooled = operator(features, boxes, 7, 0.5)
        return pooled, torch.autograd.grad(pooled, features, pooled)[0]

    boxes = AWKWARD_BOXES.repeat(9, 1)
    inputs = [torch.randn(2, 70, 9, 11, requires_grad=True) for _ in range(16)]
    alone = list(map(run, inputs))
    monkeypatch.setattr(launch, "VALUES_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: count)
    if not openmp:
        monkeypatch.setattr(threads, "_parallel", None)
    with ThreadPoolExecutor(8) as executor:
        assert_close(list(executor.map(run, inputs)), alone, atol=0, rtol=0)


def test_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.run_parts(lambda part: 1 / (part - 2), 3)


@BOTH_OPERATORS
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"output_size": 0}, ValueError, "output_size"),
        ({"output_size": (2, 2, 2)}, ValueError, "output_size"),
        ({"output_size": 2.5}, ValueError, "output_size"),
        ({"spatial_scale": 0}, ValueError, "positive"),
        ({"spatial_scale": math.nan}, ValueError, "positive"),
        ({"spatial_scale": 1e300}, ValueError, "finite"),
        ({"boxes": torch.zeros(1, 4)}, ValueError, r"\(K, 5\)"),
        ({"boxes": [torch.zeros(1, 5)]}, ValueError, r"\(L, 4\)"),
        ({"input": torch.zeros(3, 4, 4)}, ValueError, r"\(N, C, H, W\)"),
        ({"input": torch.zeros(1, 3, 4, 4, dtype=torch.uint8)}, TypeError, "floating-point"),
        ({"reduction": "median"}, ValueError, "choose from max, avg"),
    ],
)
def test_bad_argument_is_named(operator, change, error, message):
    good = {"input": torch.zeros(1, 3, 4, 4), "boxes": torch.zeros(1, 5), "output_size": 2}
    with pytest.raises(error, match=message):
        operator(**good | change)


@pytest.mark.parametrize(
    ("channels", "levels", "scales", "message"),
    [
        ((3, 3), (2,), (1,), "2 feature maps but 1"),
        ((3, 4), (2,), (1, 0.5), "must agree"),
        ((3, 3), (2,), (0.5, 1), "fine to coarse"),
        ((3, 3), (), (1, 0.5), "levels"),
    ],
)
def test_bad_pyramid_is_named(channels, levels, scales, message):
    maps = [torch.zeros(1, each, 4, 4) for each in channels]
    with pytest.raises(ValueError, match=message):
        roi_pyramid_pool(maps, torch.zeros(1, 5), levels, scales)
