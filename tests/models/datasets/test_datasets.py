import json
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from models.datasets import read_dataset
from models.datasets.names import parse_classes, parse_mapping
from models.errors import DatasetError, InputError
from tests.models.datasets.formats import OBJECTS, PHOTO, coco, darknet, read, voc, write, yolo
from tests.pictures import oriented, saved

EVERY_FORMAT = pytest.mark.parametrize("format", [coco, voc, yolo])


def objects(dataset):
    (photo,) = dataset.photos
    pairs = zip(photo.labels, photo.boxes.round(6).tolist(), strict=True)
    return [(dataset.classes[label], *box) for label, box in pairs]


def edited(files, old, new):
    changed = {k: v.replace(old, new) if isinstance(v, str) else v for k, v in files.items()}
    assert changed != files
    return changed


@pytest.mark.parametrize("format", [coco, voc, yolo, darknet])
@pytest.mark.parametrize(
    "saving", [("utf-8", "\n"), ("utf-8-sig", "\r\n")], ids=["Unix", "Windows"]
)
def test_formats_agree(tmp_path, format, saving):
    files = format(OBJECTS) | {"._junk.xml": b"\0", ".DS_Store": b""}
    dataset = read_dataset(write(tmp_path, files, *saving))
    assert dataset.photos[0].size_wh == (200, 100)
    assert objects(dataset) == [
        ("pedestrian", 10, 20, 30, 80),
        ("dog", 1, 1, 9, 9),
        ("car", 100, 50, 200, 100),
    ]


@EVERY_FORMAT
def test_chosen_classes_keep_their_order_and_others_are_counted(tmp_path, caplog, format):
    dataset = read(tmp_path, format(OBJECTS), classes=["Person", "cone", "car"])
    assert list(dataset.counts().items()) == [("pedestrian", 1), ("cone", 0), ("car", 1)]
    assert dataset.photos[0].labels.tolist() == [0, 2]
    assert "other classes: dog (1)" in caplog.text


@EVERY_FORMAT
def test_mapping_merges_names_and_a_slip_in_it_is_named(tmp_path, caplog, format):
    dataset = read(tmp_path, format(OBJECTS), mapping=parse_mapping("Dog = person, vna=car"))
    assert dataset.counts() == {"pedestrian": 2, "car": 1}
    assert "does not name: vna" in caplog.text


def test_boxes_follow_their_class_to_a_new_index(tmp_path):
    dataset = read(tmp_path, coco(OBJECTS)).with_classes(["car", "cone", "dog"])
    assert objects(dataset) == [("dog", 1, 1, 9, 9), ("car", 100, 50, 200, 100)]


def test_class_names_are_kept_as_text(tmp_path):
    files = yolo(OBJECTS) | {"data.yaml": "names: {2: 007, 0: no, 1: Traffic  Cone}"}
    assert read(tmp_path, files).classes == ("no", "traffic cone", "007")


@pytest.mark.parametrize(
    ("parse", "text"),
    [(parse_classes, " , "), *((parse_mapping, each) for each in ("van", "van=", "a=b,A=c", ""))],
)
def test_bad_list_of_names_is_refused(parse, text):
    with pytest.raises(InputError):
        parse(text)


@EVERY_FORMAT
def test_missing_photo_is_named(tmp_path, format):
    files = {name: each for name, each in format(OBJECTS).items() if each is not PHOTO}
    files["images/train/other.jpg"] = PHOTO
    with pytest.raises(DatasetError, match="día 1"):
        read(tmp_path, files)


def test_photo_with_a_whole_header_and_half_its_pixels_is_named(tmp_path):
    noise = Image.effect_noise((200, 100), 50)
    with pytest.raises(DatasetError, match=r"image 7: .*truncated"):
        read(tmp_path, coco(OBJECTS) | {"día 1.JPG": saved(noise)[:5000]})


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["no marker", "end marker"])
def test_jpeg_that_is_cut_short_is_named(tmp_path, caplog, ending):
    noise = saved(Image.effect_noise((200, 100), 50), "JPEG")
    read(tmp_path, coco(OBJECTS) | {"día 1.JPG": noise})
    assert "cut short" not in caplog.text
    read(tmp_path, coco(OBJECTS) | {"día 1.JPG": noise[:5000] + ending})
    assert re.search(r"1 photo\(s\) are cut short.*día 1.JPG", caplog.text)


@EVERY_FORMAT
@pytest.mark.parametrize("corners", [(30, 20, 10, 80), (10, 20, np.nan, 80), (300, 20, 400, 80)])
def test_malformed_box_is_named(tmp_path, format, corners):
    with pytest.raises(DatasetError, match=r"(?s)1 problem.*box"):
        read(tmp_path, format([("car", *corners)]))


@pytest.mark.parametrize("format", [coco, yolo])
def test_flat_box_is_left_out_and_counted(tmp_path, caplog, format):
    assert len(objects(read(tmp_path, format([*OBJECTS, ("car", 10, 20, 30, 20)])))) == 3
    assert "1 box(es) with no area are left out" in caplog.text


@EVERY_FORMAT
def test_set_without_a_chosen_class_is_refused(tmp_path, format):
    with pytest.raises(DatasetError, match="no pedestrian or car box"):
        read(tmp_path, format(OBJECTS[1:2]), classes=["pedestrian", "car"])


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("0 0.1 0.5 0.3 0.2 0.5 0.5 0.3 0.8", ""),
        ("0 0.1 0.2 0.5 0.2 0.3 0.8", ""),
        ("0 0.3 0.5 0.4 0.6 0.93", ""),
        ("0 0.3 0.5 0.4 0.6 0.9 0.9", "kpt_shape: [1, 2]"),
    ],
    ids=["oriented", "polygon", "scored", "keypoints"],
)
def test_other_kinds_of_yolo_line_give_their_box(tmp_path, line, more):
    files = {"data.yaml": f"names: [car]\n{more}", "a.jpg": PHOTO, "a.txt": line}
    assert objects(read(tmp_path, files)) == [("car", 20, 20, 100, 80)]


@pytest.mark.parametrize(
    "signature",
    [
        "<source><annotation>Unknown</annotation></source>",
        "<owner><name>Label Studio</name></owner>",
    ],
)
def test_voc_corners_that_count_from_zero_are_unchanged(tmp_path, signature):
    files = edited(voc([("car", 9, 19, 30, 80)]), "<annotation>", f"<annotation>{signature}")
    assert objects(read(tmp_path, files)) == [("car", 10, 20, 30, 80)]


def stated_sideways(**more):
    document = json.loads(
        coco([("car", 100, 50, 200, 100), ("car", 50, 100, 100, 200)])["set.json"]
    )
    document["images"][0] |= {"width": 100, "height": 200}
    document["annotations"][1]["segmentation"] = [[50, 100, 100, 100, 100, 200]]
    return {"set.json": json.dumps(document | more), "día 1.JPG": PHOTO}


def test_label_studios_unrotated_size_is_read(tmp_path):
    dataset = read(tmp_path, stated_sideways(info={"contributor": "Label Studio"}))
    assert objects(dataset) == [("car", 100, 50, 200, 100)] * 2


def test_another_tools_unrotated_size_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(DatasetError, match=r"EXIF orientation.*swap the width and height"):
        read(tmp_path, stated_sideways())


def test_labels_of_a_resized_photo_are_refused(tmp_path):
    with pytest.raises(DatasetError, match=r"labelled at 200×100, but día 1.JPG is 100×50"):
        read(tmp_path, coco(OBJECTS) | {"día 1.JPG": oriented(Image.new("RGB", (100, 50)), 1)})


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (edited(coco(OBJECTS), '"width": 200', '"width": Infinity'), "width must be a finite"),
        (edited(coco(OBJECTS), '"images"', '"photos"'), "expected an object with 'images'"),
        ({"set.json": "[]"}, "expected an object with 'categories'"),
        ({"set.json": "[" * 100_000}, "nested too deeply"),
        ({"set.json": ""}, "not COCO's JSON"),
        ({"data.yaml": ""}, "must list the class names"),
        ({"data.yaml": "names: person"}, "must list the class names"),
        ({"data.yaml": "names: [a"}, "not YAML"),
        ({"data.yaml": "names: [a]\ntrain: {b: c}"}, "`train` must be a path"),
        ({"classes.txt": "bús".encode("cp1252")}, "save it as UTF-8"),
        (edited(yolo(OBJECTS), "0.1 ", "0,1 "), "line 1: expected 'class x y width height'"),
        (edited(voc(OBJECTS), "<xmin>11", "<xmin>1,1"), "xmin> must be a number"),
        ({"annotations.xml": "<annotations/>"}, "not Pascal VOC"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_file_gets_its_cause(tmp_path, files, cause):
    with pytest.raises(DatasetError, match=cause):
        read(tmp_path, files)


def test_file_names_cannot_drive_the_terminal(tmp_path):
    with pytest.raises(DatasetError) as caught:
        read(tmp_path, edited(coco(OBJECTS), "día 1", r"\u001b[2J\nforged"))
    assert r"\x1b[2J\nforged" in str(caught.value)


PIECES = st.sampled_from([*'[]{}<>",:-.0 \n\0&*', "null", "1e999", "nan", "../", "9" * 400, "[]"])


@pytest.mark.parametrize("format", [coco, voc, yolo, darknet])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_any_edit_gives_sound_boxes_or_a_dataset_error(tmp_path_factory, format, data):
    files = format(OBJECTS)
    name = data.draw(st.sampled_from([k for k, v in files.items() if isinstance(v, str)]))
    for _ in range(data.draw(st.integers(1, 3))):
        at, cut = data.draw(st.integers(0, len(files[name]))), data.draw(st.integers(0, 8))
        files[name] = files[name][:at] + data.draw(PIECES) + files[name][at + cut :]
    try:
        dataset = read(tmp_path_factory.mktemp("set"), files)
    except DatasetError:
        return
    for photo in dataset.photos:
        assert (photo.boxes[:, 2:] > photo.boxes[:, :2]).all()
        assert ((photo.boxes >= 0) & (photo.boxes <= photo.size_wh * 2)).all()
        assert set(photo.labels) <= set(range(len(dataset.classes)))


def test_reading_needs_no_pytorch():
    program = "import sys; sys.modules['torch'] = None; import models.datasets"
    subprocess.run([sys.executable, "-c", program], check=True)
