import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from models.checkpoint import Checkpoint
from models.datasets import Dataset, read_dataset
from models.network import Network
from models.training.crops import Crops
from scripts import average
from scripts.add_context import with_context
from scripts.dataset.__main__ import build, write
from scripts.dataset.annotations import Annotation, original_aspect, read_voc, read_yolo
from scripts.dataset.clones import Clones, Files
from scripts.dataset.completion import complete, label, load_finds
from scripts.dataset.photos import Photo, distinct, read_source
from scripts.dataset.sources import DEV, STREET, Source
from scripts.plain_stem import with_plain_stem
from scripts.prune import prune
from tests.pictures import JPEG, PEOPLE, SAMPLE, labelled, overlaps, saved, street

SOURCE = Source("set", Files("owner/name", "HEAD", "*.jpg"))
VOC = b"""<annotation><size><width>200</width><height>100</height></size>
<object><name>person</name><bndbox><xmin>1</xmin><ymin>11</ymin><xmax>50</xmax><ymax>100</ymax>
</bndbox></object><object><name>dog</name></object></annotation>"""


def photo(name="a", jpeg=JPEG, annotations=(), source=SOURCE):
    return Photo(source, name, jpeg, list(annotations))


def test_source_is_read_at_its_commit_from_a_clone(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@a.example", *arguments]
        return subprocess.check_output(command, cwd=clone, text=True).strip()

    (clone := tmp_path / "owner" / "name").mkdir(parents=True)
    for name, data in {"a.jpg": JPEG, "a.xml": VOC, "unlabelled.jpg": JPEG}.items():
        (clone / name).write_bytes(data)
    for step in ("init -q", "add .", "commit -qm add", "rm -q a.jpg", "commit -qm remove"):
        git(*step.split())
    files = Files("owner/name", git("rev-parse", "HEAD~"), "*.jpg")
    source = Source("set", files, files._replace(pattern="*.xml"))
    (found,) = read_source(source, Clones(tmp_path))
    assert (found.name, found.jpeg, found.annotations) == ("set-a", JPEG, read_voc(VOC))
    assert found.annotations == [Annotation("pedestrian", (0, 0.1, 0.25, 1))]


def test_yolo_boxes_polygons_and_riders():
    text = b"0 0.5 0.5 0.5 1\n1 0.25 0 0.75 0.5 0.5 1\n2 0.5 0.5 1 1"
    assert read_yolo(text, {0: "car", 1: "rider"}) == [
        Annotation("car", (0.25, 0, 0.75, 1)),
        Annotation("pedestrian", (0.25, 0, 0.75, 1), ignored=True),
    ]


@pytest.mark.parametrize("size", [(640, 427), (375, 500)])
def test_a_stretched_photos_shape_is_recovered_from_its_labels(size):
    corner, extent = np.random.default_rng(0).uniform(5, 150, (2, 3, 2)).round(2)
    rows = np.hstack([corner + extent / 2, extent]) / (size * 2)
    text = "\n".join("0 " + " ".join(f"{value:.6f}" for value in row) for row in rows)
    assert original_aspect(text.encode()) == size[0] / size[1]


def test_copies_and_held_out_photos_are_dropped():
    mirrored = street().transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    small = saved(street().resize((256, 256)), "JPEG", quality=30)
    photos = [photo("a"), photo("copy", small), photo("b", saved(mirrored, "JPEG"))]
    assert [each.name for each in distinct(photos, [])] == ["a", "b"]
    assert [each.name for each in distinct(photos, [photo("dev", small)])] == ["b"]


def test_set_has_the_groups_asked_for_less_held_out_and_unlabelled_photos(tmp_path, monkeypatch):
    def read(source, _):
        jpegs = (saved(street().rotate(90 * turns), "JPEG") for turns in held.get(source, []))
        return [photo(f"{source.group}-{i}", each, source=source) for i, each in enumerate(jpegs)]

    first, second = (replace(SOURCE, group=name) for name in "ab")
    held = {first: [0, 1, 2], second: [3], DEV: [0]}
    finds = {"a-0": [], "a-1": [], "b-0": []}
    monkeypatch.setattr("scripts.dataset.sources.TRAINING", (first, second))
    monkeypatch.setattr("scripts.dataset.__main__.read_source", read)
    monkeypatch.setattr("scripts.dataset.__main__.load_finds", lambda *_: finds)
    for groups, names in [(["a"], ["a-1"]), (["a", "b"], ["a-1", "b-0"])]:
        build(None, tmp_path, groups, None, [])
        images = json.loads((tmp_path / "train.json").read_text())["images"]
        assert [Path(each["file_name"]).stem for each in images] == names


def test_only_omitted_boxes_are_added_and_they_are_marked(tmp_path):
    drawn = Annotation("pedestrian", (0, 0, 0.25, 0.5))
    lorry = Annotation("vehicle", (0.5, 0.5, 1, 1))
    finds = [
        Annotation("pedestrian", (0, 0, 0.24, 0.5), False, 0.9),
        Annotation("car", (0, 0, 0.25, 0.5), False, 0.9),
        Annotation("pedestrian", (0.5, 0, 0.75, 0.5), True, 0.3),
    ]
    completed = complete(photo(annotations=[drawn, lorry]), finds)
    assert completed.annotations == [drawn, *finds[1:]]

    write([completed], tmp_path / "train.json")
    assert (tmp_path / "train.json").read_text().count('"model_labelled": true') == 2
    (read,) = read_dataset(tmp_path / "train.json").photos
    assert read.boxes.tolist() == [[0, 0, 192, 288], [0, 0, 192, 288], [384, 0, 576, 288]]
    assert (read.labels.tolist(), read.ignored.tolist()) == ([0, 1, 0], [False, False, True])


def test_a_photo_is_labelled_once(tmp_path, detector):
    path = tmp_path / "finds.json.gz"
    label([photo("a")], detector, path)
    label([photo("a", b"not read again"), photo("b")], detector, path)
    assert not any(load_finds(path, 1, 1).values())
    finds = load_finds(path)
    assert list(finds) == ["a", "b"]
    sure = [np.multiply(each.corners, (768, 576) * 2) for each in finds["a"] if not each.ignored]
    assert overlaps(PEOPLE[3:], sure).min() > 0.7


def test_committed_finds_hold_no_scene_of_the_street_set():
    names = list(load_finds())
    assert len(names) > 2000
    for source in STREET:
        assert not [name for name in names if re.fullmatch(f"{source.group}-{source.names}", name)]


def test_pruning_narrows_the_trunk_and_keeps_its_answers(sample_pixels):
    start = Checkpoint.load("small")
    sample = replace(
        labelled(*((box, 0, False) for box in PEOPLE), size_wh=(768, 576)), path=SAMPLE
    )
    crops = Crops(Dataset([sample], start.spec.classes), 320, seed=[0], cache_bytes=0)
    pruned = prune(start, [crops[step, 0, 4] for step in range(2)], keep=0.95)

    sizes = [sum(each.size for each in model.weights.values()) for model in (start, pruned)]
    assert sizes[1] < 0.99 * sizes[0]
    with torch.no_grad():
        before, after = (Network.load(m).eval()(sample_pixels[None]).dense for m in (start, pruned))
    assert (after - before).norm() < 0.1 * before.norm()


def test_adding_the_context_block_changes_no_answer(sample_pixels):
    shipped = Checkpoint.load("small")
    spec = replace(shipped.spec, config=replace(shipped.spec.config, context=0))
    start = Checkpoint(spec, {k: v for k, v in shipped.weights.items() if ".context." not in k})
    grown = with_context(start)
    assert grown.weights.keys() == shipped.weights.keys()
    with torch.no_grad():
        before, after = (Network.load(m).eval()(sample_pixels[None]).dense for m in (start, grown))
    assert torch.equal(after, before)
    with pytest.raises(SystemExit, match="has a context block"):
        with_context(grown)


def test_plain_stem_learns_what_the_first_layers_gave(sample_pixels):
    torch.manual_seed(0)
    start = Checkpoint.load(Path(__file__).parent / "models/stored/format-2-small.safetensors")
    windows = torch.cat(sample_pixels[:256, :512].unflatten(0, (-1, 64)).split(64, 2))
    with torch.no_grad():
        wanted = Network.load(start).eval().trunk(windows)[0]

    def error(checkpoint):
        with torch.no_grad():
            return (Network.load(checkpoint).eval().trunk(windows)[0] - wanted).norm()

    untaught, taught = (with_plain_stem(start, windows, steps) for steps in (1, 150))
    assert error(taught) < 0.6 * error(untaught)
    assert not any(".conv_stem." in name for name in taught.weights)
    with pytest.raises(SystemExit, match="no MobileNet stem"):
        with_plain_stem(taught, windows)


def test_average_takes_the_mean_of_the_weights_and_the_rest_from_the_last(tmp_path):
    start, name = Checkpoint.load("large"), "head.layers.second.weight"
    paths = [tmp_path / "first", tmp_path / "last"]
    for path, value in zip(paths, (1, 3), strict=True):
        weights = start.weights | {name: np.full_like(start.weights[name], value)}
        replace(start, spec=replace(start.spec, crops_seen=value), weights=weights).save(path)
    average.main(paths, tmp_path / "mean")
    mean = Checkpoint.load(tmp_path / "mean")
    assert (mean.weights[name] == 2).all()
    assert mean.spec.crops_seen == 3
    with pytest.raises(SystemExit, match="configuration"):
        average.main(["small", "large"], tmp_path / "mean")
