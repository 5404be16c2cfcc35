import json
import random

import pytest
from PIL import Image, ImageDraw

KINDS = {1: ((16, 24), (40, 56), "red"), 3: ((40, 56), (16, 24), "blue")}


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A COCO file in which people are tall red blocks, and cars wide blue ones."""
    folder, rng = tmp_path_factory.mktemp("shapes"), random.Random(0)
    images, annotations = [], []
    for i in range(6):
        image = Image.new("RGB", (640, 128), "grey")
        for slot in range(6):
            category = rng.choice(list(KINDS))
            widths, heights, colour = KINDS[category]
            x, y = 105 * slot + rng.randrange(40), rng.randrange(64)
            width, height = rng.randint(*widths), rng.randint(*heights)
            ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), colour)
            box = [x, y, width, height]
            annotations.append({"image_id": i, "category_id": category, "bbox": box})
        image.save(folder / f"{i}.png")
        images.append({"id": i, "file_name": f"{i}.png"})
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "shapes.json").write_text(json.dumps(document))
    return folder / "shapes.json"
