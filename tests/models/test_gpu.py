import pytest
import torch

from models import Detector
from tests.pictures import SAMPLE, assert_alike

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("options", [{}, {"size": 1280}, {"size": 320, "tile": True}], ids=str)
@pytest.mark.parametrize("model", ["small", "large"])
def test_gpu_finds_what_the_cpu_finds(request, model, options):
    if model == "large":
        request.getfixturevalue("detr_folder")
    on_cpu, on_gpu = (Detector.load(model, device=d, runtime="torch") for d in ("cpu", "cuda"))
    found = (each(SAMPLE, min_score=0.1, **options) for each in (on_cpu, on_gpu))
    assert_alike(*found, on_cpu.threshold, slack=0.05)
