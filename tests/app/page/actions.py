"""What a user does on the page, and sees there."""

import io

from PIL import Image
from playwright.sync_api import expect

from tests.pictures import JPEG

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
# What the page asks for, before its slider and switches filter.
SEARCH = {"min_score": 0.05, "max_detections": 500}


def choose(page, data=JPEG, name="photo.jpg", field="#file", kind="image/jpeg"):
    page.set_input_files(field, {"name": name, "mimeType": kind, "buffer": data})


def upload(page, data=JPEG, name="photo.jpg"):
    choose(page, data, name)
    expect(page.locator("#status")).to_contain_text(name)


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def download(page, button):
    with page.expect_download() as started:
        page.click(button)
    return started.value.path().read_bytes()


def download_picture(page):
    return Image.open(io.BytesIO(download(page, "#save-picture")))


def rectangles(page, selector):
    """Return the corners of what is visible, in pixels of the screen."""
    script = (
        "all => all.map(e => e.getBoundingClientRect()).map(r => [r.x, r.y, r.right, r.bottom])"
    )
    return page.locator(f"{selector} >> visible=true").evaluate_all(script)


def middle(corners):
    x1, y1, x2, y2 = corners
    return (x1 + x2) / 2, (y1 + y2) / 2


def assert_fits_a_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    targets = "button, select, summary, header a, input:not([type=checkbox], [type=radio])"
    found = rectangles(page, f"{targets}, label:has([type=checkbox], [type=radio])")
    assert min(min(x2 - x1, y2 - y1) for x1, y1, x2, y2 in found) >= 43.5
