import pytest

from models.datasets import MissingPartError, read_dataset
from models.errors import DatasetError
from tests.models.datasets.formats import OBJECTS, PHOTO, coco, read, voc, write, yolo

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
    "YOLO from CVAT": {
        "obj.names": "car",
        "train.txt": "data/obj_train_data/t.jpg",
        "valid.txt": "data/obj_valid_data/v.jpg",
    }
    | yolo_part("obj_train_data", "t")
    | yolo_part("obj_valid_data", "v"),
    "Darknet in one folder": {"obj.names": "car", "Train.txt": "/x/obj/t.jpg", "test.txt": "v.jpg"}
    | yolo_part("obj", "t")
    | yolo_part("obj", "v"),
    "YOLO in capitals": {
        "DATA.YAML": NAMES + "Train: images/train\nValidation: images/val\ntest:",
        "Images/Train/t.JPG": PHOTO,
        "Labels/train/T.TXT": BOX,
        "Images/VAL/v.jpg": PHOTO,
        "Labels/VAL/v.Txt": BOX,
    },
    "labels apart": {
        "labels/classes.txt": "car",
        "labels/train/t.txt": BOX,
        "labels/val/v.txt": BOX,
    }
    | {"photos/train/t.jpg": PHOTO, "photos/val/v.jpg": PHOTO},
    "LabelImg": {"train/classes.txt": "car"} | yolo_part("train", "t") | yolo_part("val", "v"),
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_training_and_validation_parts_stay_apart(tmp_path, files):
    assert [photo.path.stem for photo in read(tmp_path, files).photos] == ["t"]
    assert [photo.path.stem for photo in read_dataset(tmp_path, split="val").photos] == ["v"]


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
    assert len(read_dataset(tmp_path / "set").photos) == 1


def test_label_without_a_photo_in_a_flat_folder_is_named(tmp_path):
    files = {"classes.txt": "car", "notes.txt": "hello", "lost.txt": BOX} | yolo_part(".", "t")
    with pytest.raises(DatasetError, match=r"(?s)1 problem.*lost.txt"):
        read(tmp_path, files)


def test_test_part_is_scored_but_never_tuned_on(tmp_path):
    write(tmp_path, LAYOUTS["VOCdevkit"])
    with pytest.raises(MissingPartError):
        read_dataset(tmp_path, split="tune")


def test_a_lone_list_from_cvat_serves_either_purpose(tmp_path):
    files = {"obj.names": "car", "train.txt": "data/obj_train_data/t.jpg"}
    assert len(read(tmp_path, files | yolo_part("obj_train_data", "t"), split="val").photos) == 1


def test_photo_without_a_label_file_is_background_and_counted(tmp_path, caplog):
    files = {"classes.txt": "car", "u.jpg": PHOTO} | yolo_part(".", "t")
    assert [len(photo.boxes) for photo in read(tmp_path, files).photos] == [1, 0]
    assert "1 photo(s) have no label file" in caplog.text


def listing(*names):
    return {"data.yaml": NAMES + "train: a.txt", "a.txt": "\n".join(names)}


@pytest.mark.parametrize("stated", ["data/images/b/t.jpg", "C:\\set\\B\\T.JPG", "../../b/t.jpg"])
def test_listed_photo_is_found_by_the_longest_tail(tmp_path, stated):
    files = listing(stated) | yolo_part("images/a", "t") | yolo_part("images/b", "t")
    (photo,) = read(tmp_path, files).photos
    assert photo.path == tmp_path / "images/b/t.jpg"


@pytest.mark.parametrize(
    ("stated", "folders", "message"),
    [
        (["upload/t.jpg"], ["images/a", "images/b"], "could be .*a.t.jpg or .*b.t.jpg"),
        (["images/a/t.jpg", "images/b/t.jpg"], ["images/b"], "one of them is missing"),
        (["images/train/t.jpg"], ["images/val"], "does not exist"),
    ],
)
def test_boxes_never_land_on_a_namesake(tmp_path, stated, folders, message):
    files = {name: each for folder in folders for name, each in yolo_part(folder, "t").items()}
    with pytest.raises(DatasetError, match=message):
        read(tmp_path, listing(*stated) | files)


def test_label_studios_paths_lead_to_its_images_folder(tmp_path):
    text = coco(OBJECTS)["set.json"].replace("día", "..\\\\..\\\\media\\\\upload\\\\4\\\\día")
    (photo,) = read(tmp_path, {"set.json": text, "images/día 1.JPG": PHOTO}).photos
    assert len(photo.boxes) == 3


def test_coco_photos_are_found_beside_the_annotations_folder(tmp_path):
    files = {"annotations/a.json": coco(OBJECTS)["set.json"], "images/default/día 1.JPG": PHOTO}
    assert len(read_dataset(write(tmp_path, files) / "annotations/a.json").photos) == 1


DETECTED = {"labels/classes.txt": "pedestrian\ncar\n", "labels/day/b.txt": ""}
DETECTED |= {"labels/a.jpg.txt": BOX, "labels/a.png.txt": f"{BOX}\n{BOX}"}
DETECTED |= {f"photos/{name}": PHOTO for name in ("a.jpg", "a.png", "day/b.jpg", "not done.jpg")}


@pytest.mark.parametrize(("path", "images"), [(".", None), ("labels", None), ("labels", "photos")])
def test_what_detect_wrote_is_a_data_set(tmp_path, path, images):
    dataset = read_dataset(write(tmp_path, DETECTED) / path, images and tmp_path / images)
    counts = {photo.path.name: len(photo.boxes) for photo in dataset.photos}
    assert counts == {"a.jpg": 1, "a.png": 2, "b.jpg": 0}


def test_drawings_are_not_taken_for_the_photos(tmp_path):
    with pytest.raises(DatasetError, match=r"drawn and .*photos; give its folder with --images"):
        read(tmp_path, DETECTED | {"drawn/a.jpg": PHOTO})
