"""`python docs/figures.py` redraws the manual's picture of the pooling methods."""

from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torchvision.transforms.functional import pil_to_tensor, to_pil_image

import pooling

DOCS = Path(__file__).parent
SAMPLE = DOCS.parent / "app" / "static" / "street.jpg"
CORNER, PERSON = (576, 200, 768, 392), (50, 48, 92, 156)
SIDE, CAPTION, GAP, WINDOW = 240, 30, 8, 8


def panels(photo: Image.Image) -> dict[str, Image.Image]:
    def picture(pooled: Tensor, size: tuple[int, int] = (SIDE, SIDE)) -> Image.Image:
        return to_pil_image(pooled.clamp(0, 1)).resize(size, Image.Resampling.NEAREST)

    torch.manual_seed(0)
    pixels = pil_to_tensor(photo.convert("L"))[None] / 255
    shown = {"photo, and a box": picture(pixels[0]).convert("RGB")}
    outline = [edge * SIDE / photo.width for edge in PERSON]
    ImageDraw.Draw(shown["photo, and a box"]).rectangle(outline, outline="#ffd23f", width=2)
    reductions: dict[str, pooling.Reduction] = {
        "avg": pooling.Avg(),
        "max": pooling.Max(),
        "mixed, in evaluation": pooling.Mixed(),
        "Lp, p = 4": pooling.Lp(4),
        "stochastic, in training": pooling.Stochastic(),
    }
    for name, reduction in reductions.items():
        pooled = pooling.pool2d(pixels, WINDOW, reduction=reduction, training="training" in name)
        shown[name] = picture(pooled[0])

    levels, half = (6, 3, 2, 1), SIDE // 2
    pyramid = shown["pyramid 6, 3, 2, 1 (avg)"] = Image.new("L", (SIDE, SIDE), "white")
    grids = pooling.spatial_pyramid_pool(pixels, levels, "avg")[0].split([n * n for n in levels])
    for i, (n, grid) in enumerate(zip(levels, grids, strict=True)):
        place = i % 2 * (half + 2), i // 2 * (half + 2)
        pyramid.paste(picture(grid.view(1, n, n), (half - 2, half - 2)), place)
    box = pooling.roi_pool(pixels, [torch.tensor([PERSON])], 12, reduction="avg")
    return shown | {"the box in 12 by 12 bins (avg)": picture(box[0])}


def main() -> None:
    photo = Image.open(SAMPLE).convert("RGB")
    sheet = Image.new("RGB", (4 * (SIDE + GAP) + GAP, 2 * (SIDE + CAPTION) + GAP), "white")
    for i, (name, panel) in enumerate(panels(photo.crop(CORNER)).items()):
        x, y = GAP + i % 4 * (SIDE + GAP), GAP + i // 4 * (SIDE + CAPTION)
        sheet.paste(panel, (x, y))
        ImageDraw.Draw(sheet).text((x, y + SIDE + 4), name, "black", ImageFont.load_default(15))
    sheet.save(DOCS / "pooling.png", optimize=True)


if __name__ == "__main__":
    main()
