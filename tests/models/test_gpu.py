import pytest
import torch

from models import Detector
from tests.pictures import SAMPLE, overlaps

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("options", [{}, {"size": 1280}, {"size": 320, "tile": True}], ids=str)
@pytest.mark.parametrize("model", ["small", "large"])
def test_gpu_finds_what_the_cpu_finds(request, model, options):
    if model == "large":
        request.getfixturevalue("detr_folder")
    expected = Detector.load(model, device="cpu", runtime="torch")(SAMPLE, **options)
    found = Detector.load(model, device="cuda")(SAMPLE, min_score=0.1, **options)
    assert overlaps([each.box for each in expected], [each.box for each in found]).min() > 0.85
    assert found[0].score == pytest.approx(expected[0].score, abs=0.02)
