import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO

from models.checkpoint import Checkpoint
from models.config import NetworkConfig
from models.datasets import read_dataset
from models.detections import Box, Detection
from models.network import Network
from scripts import average
from scripts.complete_labels import as_coco, complete, main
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


def test_ignored_boxes_stay_ignored_in_the_file(tmp_path):
    photo = replace(labelled(((1, 2, 3, 4), 0, False), ((5, 6, 7, 9), 1, True)), path=SAMPLE)
    (file := tmp_path / "all.json").write_text(json.dumps(as_coco([photo])))
    assert read_dataset(file).photos[0].ignored.tolist() == [False, True]
    assert COCO(file).getAnnIds(areaRng=[5, 7]) == [2]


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

    completed, untouched = read_dataset(tmp_path / "all.json").photos
    assert untouched.boxes.tolist() == completed.boxes[:1].tolist() == [[700, 10, 720, 50]]
    assert untouched.labels.tolist() == [1]
    assert ((completed.labels == 0) & ~completed.ignored).sum() >= 4
    with pytest.raises(SystemExit, match="kitti"):
        main([tmp_path / "voc-1.json"], "kitti-*", tmp_path / "all.json", detector)


def test_average_takes_the_mean_of_the_weights_and_the_rest_from_the_last(tmp_path):
    paths = [tmp_path / "first", tmp_path / "last"]
    for path, value in zip(paths, (1, 3), strict=True):
        network = Checkpoint.load("small").network
        torch.nn.init.constant_(network.head.layers.second.weight, value)
        Checkpoint(network, value / 10, value, {"layer": torch.full((2, 1), value)}).save(path)
    average.main(paths, tmp_path / "mean")
    mean = Checkpoint.load(tmp_path / "mean")
    assert (mean.network.head.layers.second.weight == 2).all()
    assert (mean.threshold, mean.crops_seen, mean.ranges["layer"].tolist()) == (0.3, 3, [[3], [3]])


def test_average_refuses_checkpoints_of_other_networks(tmp_path):
    Checkpoint(Network(NetworkConfig(pooling="avg"))).save(tmp_path / "other")
    with pytest.raises(SystemExit, match="configuration"):
        average.main(["small", tmp_path / "other"], tmp_path / "mean")
