"""One labelled photo in each format, as a table of file names and contents."""

import json

from PIL import Image

from models.datasets import read_dataset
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


def darknet(objects):
    files = yolo(objects)
    del files["data.yaml"]
    listing = "data/images/train/día 1.JPG\n"
    names = "\n".join(each[0] for each in objects)
    return files | {"obj.names": names, "train.txt": listing, "valid.txt": listing}


def write(folder, files, encoding="utf-8", newline="\n"):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = content.replace("\n", newline).encode(encoding)
        (folder / name).write_bytes(content)
    return folder / "set.json" if "set.json" in files else folder


def read(folder, files, **options):
    return read_dataset(write(folder, files), **options)
