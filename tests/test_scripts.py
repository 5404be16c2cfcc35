import json
import shutil

import numpy as np

from models.detections import Box, Detection
from models.training.datasets import read_dataset
from scripts.complete_labels import complete, main
from tests.pictures import SAMPLE, labelled


def test_only_omitted_boxes_are_added_and_doubtful_ones_are_ignored():
    own, beside, far = Box(0, 0, 50, 100), Box(5, 0, 55, 100), Box(200, 0, 250, 100)
    found = [
        Detection("pedestrian", 0.9, beside),
        Detection("car", 0.9, beside),
        Detection("pedestrian", 0.3, far),
    ]
    photo = complete(labelled((own, 0, False)), found)
    assert np.array_equal(photo.boxes, [own, beside, far])
    assert photo.labels.tolist() == [0, 1, 0]
    assert photo.ignored.tolist() == [False, False, True]


def test_a_photo_without_finds_keeps_its_boxes():
    assert complete(labelled(((1, 2, 3, 4), 1, True)), []).boxes.tolist() == [[1, 2, 3, 4]]


def test_sets_are_joined_and_only_the_named_photos_completed(tmp_path, detector):
    box, names = [700, 10, 20, 40], ["voc-1", "coco-1"]
    for name in names:
        shutil.copy(SAMPLE, tmp_path / f"{name}.jpg")
        document = {
            "images": [{"id": 7, "file_name": f"{name}.jpg"}],
            "annotations": [{"image_id": 7, "category_id": 3, "bbox": box}],
            "categories": [{"id": 3, "name": "car"}],
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    main([tmp_path / f"{name}.json" for name in names], "voc-*", tmp_path / "all.json", detector)

    completed, untouched = read_dataset(tmp_path / "all.json")
    assert untouched.boxes.tolist() == completed.boxes[:1].tolist() == [[700, 10, 720, 50]]
    assert untouched.labels.tolist() == [1]
    assert ((completed.labels == 0) & ~completed.ignored).sum() >= 4
