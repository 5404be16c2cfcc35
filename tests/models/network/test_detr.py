import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from torchvision.ops import box_convert

from models import Detector, InputError
from models.network.trunks.detr import Detr
from models.spec import ModelSpec
from tests.pictures import CAR, PEOPLE, SAMPLE, assert_alike, boxes, overlaps


def test_finds_the_people_and_the_car(large):
    found = large(SAMPLE)
    assert (overlaps(PEOPLE, boxes(found, "pedestrian")) >= 0.5).sum() >= 4
    assert overlaps([CAR], boxes(found, "car")) >= 0.5
    assert large(Image.new("RGB", (640, 480))) == []


@pytest.mark.parametrize("size", [(768, 390), (768, 470)])
def test_boxes_stay_in_place_on_any_shape(large, size):
    found = large(Image.open(SAMPLE).crop((0, 0, *size)))
    assert overlaps(PEOPLE[3:], boxes(found, "pedestrian"))[0] > 0.8


def test_int8_agrees_with_fp32_from_a_folder(large, detr_folder):
    plain = Detector.load("large", device="cpu", runtime="torch", detr=detr_folder)
    found = (each(SAMPLE, min_score=0.1) for each in (large, plain))
    assert_alike(*found, 0.7, overlap=0.8, slack=0.2)


def test_head_tightens_loose_boxes_and_rejects_background(large):
    loose = [(x1 - 7, y1 - 16, x2 + 4, y2 + 12) for x1, y1, x2, y2 in PEOPLE[3:]]
    found = boxes(large(SAMPLE, proposals=[*loose, (50, 400, 120, 560)]), "pedestrian")
    assert len(found) == len(loose)
    assert (overlaps(PEOPLE[3:], found) > overlaps(PEOPLE[3:], loose) + 0.05).all()


def test_detr_gives_what_transformers_gives(detr_folder, sample_pixels):
    from transformers import DetrForObjectDetection

    detr, pixels = Detr(ModelSpec(), False, detr_folder), sample_pixels[None]
    stock = DetrForObjectDetection.from_pretrained(detr_folder)(detr.normalise(pixels))
    queries = detr(pixels)[-1]
    assert_close(queries[..., :2], stock.logits.softmax(2)[..., [1, 3]], atol=1e-3, rtol=0)
    corners = box_convert(stock.pred_boxes, "cxcywh", "xyxy").clamp(0, 1) * torch.tensor([320] * 4)
    assert_close(queries[..., 2:6], corners, atol=0.5, rtol=0)


def test_without_a_network_the_error_names_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)network.*--model small"):
        Detector.load("large")


def test_bad_folder_is_named(detr_folder, tmp_path):
    (tmp_path / "config.json").symlink_to(detr_folder / "config.json")
    with pytest.raises(InputError, match="must hold"):
        Detr(ModelSpec(), False, tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"junk")
    with pytest.raises(InputError, match="not a whole copy"):
        Detr(ModelSpec(), False, tmp_path)
