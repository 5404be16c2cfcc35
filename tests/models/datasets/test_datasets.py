import json

import pytest
from PIL import Image

from models.datasets import read_dataset
from models.errors import DatasetError
from tests.pictures import oriented

OBJECTS = [("Person", 10, 20, 30, 80), ("dog", 1, 1, 9, 9), (" CAR", 100, 50, 200, 100)]
PHOTO = oriented(Image.new("RGB", (200, 100)), 6)


def coco(objects):
    document = {
        "images": [{"id": 7, "file_name": "día 1.JPG", "width": 200, "height": 100}],
        "categories": [{"id": i, "name": each[0]} for i, each in enumerate(objects)],
        "annotations": [
            {"image_id": 7, "category_id": i, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for i, (_, x1, y1, x2, y2) in enumerate(objects)
        ],
    }
    return {"set.json": json.dumps(document, indent=1, ensure_ascii=False), "día 1.JPG": PHOTO}


def voc(objects):
    nodes = "\n".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, x1, y1, x2, y2 in objects
    )
    return {
        "Annotations/día 1.xml": f"<annotation>{nodes}</annotation>",
        "JPEGImages/día 1.JPG": PHOTO,
        "ImageSets/Main/train.txt": "día 1\n\n",
    }


def yolo(objects):
    lines = [
        f"{i} {(x1 + x2) / 400} {(y1 + y2) / 200} {(x2 - x1) / 200} {(y2 - y1) / 100}\n"
        for i, (_, x1, y1, x2, y2) in enumerate(objects)
    ]
    return {
        "data.yaml": f"names: {[each[0] for each in objects]}\n",
        "labels/train/día 1.txt": "".join(lines),
        "images/train/día 1.JPG": PHOTO,
    }


def read(folder, files, encoding="utf-8", newline="\n"):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = content.replace("\n", newline).encode(encoding)
        (folder / name).write_bytes(content)
    return read_dataset(folder / "set.json" if "set.json" in files else folder)


EVERY_FORMAT = pytest.mark.parametrize("format", [coco, voc, yolo])


@EVERY_FORMAT
@pytest.mark.parametrize(
    "saving", [("utf-8", "\n"), ("utf-8-sig", "\r\n")], ids=["Unix", "Windows"]
)
def test_formats_agree(tmp_path, caplog, format, saving):
    (photo,) = read(tmp_path, format(OBJECTS) | {"._junk.xml": b"\0", ".DS_Store": b""}, *saving)
    assert photo.size_wh == (200, 100)
    assert photo.boxes.round(6).tolist() == [[10, 20, 30, 80], [100, 50, 200, 100]]
    assert photo.labels.tolist() == [0, 1]
    assert "other classes: dog (1)" in caplog.text


@EVERY_FORMAT
def test_missing_photo_is_named(tmp_path, format):
    files = {name: each for name, each in format(OBJECTS).items() if each is not PHOTO}
    files["images/train/other.jpg"] = PHOTO
    with pytest.raises(DatasetError, match="día 1"):
        read(tmp_path, files)


@EVERY_FORMAT
@pytest.mark.parametrize("corners", [(30, 20, 10, 80), (10, 20, float("nan"), 80)])
def test_malformed_box_is_named(tmp_path, format, corners):
    with pytest.raises(DatasetError, match=r"(?s)1 problem.*box"):
        read(tmp_path, format([("car", *corners)]))


@EVERY_FORMAT
def test_set_without_either_class_is_refused(tmp_path, format):
    with pytest.raises(DatasetError, match="no person, pedestrian or car box"):
        read(tmp_path, format(OBJECTS[1:2]))


BOX, NAMES = "0 0.5 0.5 0.2 0.2", "names: [car]\n"
XML = voc(OBJECTS)["Annotations/día 1.xml"]


def yolo_part(folder, name):
    return {f"{folder}/{name}.jpg": PHOTO, f"{folder.replace('images', 'labels')}/{name}.txt": BOX}


def voc_part(photos, annotations, name):
    return {f"{photos}/{name}.jpg": PHOTO, f"{annotations}/{name}.xml": XML}


def voc_lists(root):
    parts = (voc_part(f"{root}/JPEGImages", f"{root}/Annotations", name) for name in "tvx")
    lists = {"trainval": "t", "test": "v", "car_train": "x -1"}
    listed = {f"{root}/ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    return listed | {name: each for part in parts for name, each in part.items()}


LAYOUTS = {
    "VOCdevkit": voc_lists("VOC2007"),
    "VOC in folders": voc_part("train", "train", "t")
    | voc_part("valid", "valid", "v")
    | voc_part("test", "test", "x"),
    "YOLO with years": {"data.yaml": NAMES, "args.yaml": "a: 1", "train_batch0.jpg": PHOTO}
    | yolo_part("images/train2017", "t")
    | yolo_part("images/val2017", "v"),
    "YOLO from Roboflow": {"data.yaml": NAMES + "train: ../train/images\nval: ../valid/images"}
    | yolo_part("train/images", "t")
    | yolo_part("valid/images", "v"),
    "YOLO from another machine": {
        "own.yaml": NAMES + "path: /no/such\ntrain: [images/a]\nval: D:\\set\\images\\b"
    }
    | yolo_part("images/a", "t")
    | yolo_part("images/b", "v")
    | yolo_part("images/test", "x"),
    "YOLO with lists": {
        "data.yaml": NAMES + "train: a.txt\nval: b.txt",
        "a.txt": "./images/t.jpg\n",
        "b.txt": "images/v.jpg",
    }
    | yolo_part("images", "t")
    | yolo_part("images", "v"),
    "LabelImg": {"train/classes.txt": "car"} | yolo_part("train", "t") | yolo_part("val", "v"),
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_training_and_validation_parts_stay_apart(tmp_path, files):
    assert [photo.path.stem for photo in read(tmp_path, files)] == ["t"]
    assert [photo.path.stem for photo in read_dataset(tmp_path, split="val")] == ["v"]


@pytest.mark.parametrize("format", [voc, yolo])
def test_training_part_is_never_taken_for_validation(tmp_path, format):
    read(tmp_path, format(OBJECTS))
    with pytest.raises(DatasetError, match="no val part"):
        read_dataset(tmp_path, split="val")


def test_linked_folders_are_followed_once(tmp_path):
    (tmp_path / "set").mkdir()
    read(tmp_path / "store", voc(OBJECTS))
    for name in ("Annotations", "JPEGImages"):
        (tmp_path / "set" / name).symlink_to(tmp_path / "store" / name)
    (tmp_path / "set" / "loop").symlink_to(tmp_path / "set")
    assert len(read_dataset(tmp_path / "set")) == 1


def test_label_without_a_photo_in_a_flat_folder_is_named(tmp_path):
    files = {"classes.txt": "car", "notes.txt": "hello", "lost.txt": BOX} | yolo_part(".", "t")
    with pytest.raises(DatasetError, match=r"(?s)1 problem.*lost.txt"):
        read(tmp_path, files)


def test_labels_made_on_a_sideways_photo_are_refused(tmp_path):
    with pytest.raises(DatasetError, match="is 100×200 once upright"):
        read(tmp_path, coco(OBJECTS) | {"día 1.JPG": oriented(Image.new("RGB", (100, 200)), 1)})
