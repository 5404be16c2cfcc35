import shlex

import pytest
import yaml
from playwright.sync_api import expect

from models.tracking.places import Places
from tests.app.page.actions import PHONE, assert_fits_a_phone, choose, middle, rectangles, settle
from tests.pictures import oriented, street

WIDTH = 768


@pytest.fixture
def page(visit, client):
    page = visit(client, "places")
    page.click("#sample-frame")
    expect(page.locator("#sketch")).to_be_visible()
    return page


def on_screen(page, x, y, width=WIDTH):
    ((left, top, right, _),) = rectangles(page, "#sketch")
    return left + x * (right - left) / width, top + y * (right - left) / width


def click(page, *points):
    for point in points:
        page.mouse.click(*on_screen(page, *point))


def written(page):
    settle(page)
    return yaml.safe_load(page.text_content("#yaml"))


def about(*numbers):
    return pytest.approx(numbers, abs=2)


def test_what_is_drawn_is_written_in_the_frames_pixels(page):
    click(page, (540, 500), (540, 100))
    page.get_by_label("Zone", exact=True).check()
    click(page, (600, 60), (765, 60), (765, 140), (600, 60))
    page.get_by_label("Ignored area").check()
    click(page, (150, 240), (250, 240), (250, 300))
    page.click("#finish")
    page.mouse.move(*on_screen(page, 540, 100))
    page.mouse.down()
    page.mouse.move(*on_screen(page, 400, 120))
    page.mouse.up()
    places = written(page)
    assert places == {
        "lines": {"line1": about(540, 500, 400, 120)},
        "zones": {"zone1": about(600, 60, WIDTH, 60, WIDTH, 140)},
        "ignore": [about(150, 240, 250, 240, 250, 300)],
    }

    page.context.grant_permissions(["clipboard-read"])
    page.click("[data-copy=yaml]")
    copied = page.evaluate("navigator.clipboard.readText()")
    pasted = yaml.safe_load(f"cameras:\n  yard:\n    url: clip.mp4\n{copied}")
    assert pasted["cameras"]["yard"] == {"url": "clip.mp4"} | places


def test_the_arrow_points_the_way_that_is_counted_as_in(page):
    click(page, (200, 400), (500, 200))
    for _ in range(2):
        (line,) = Places.of(**written(page)).lines
        ((left, top, right, _),) = rectangles(page, "#sketch")
        x, y = middle(*rectangles(page, "#sketch text.in"))
        assert (
            line.depth(((x - left) * WIDTH / (right - left), (y - top) * WIDTH / (right - left)))
            > 20
        )
        page.get_by_role("button", name="Flip").click()


def test_by_keyboard_with_a_name_that_stays_text(page):
    for key in ("Space", "ArrowUp", "Shift+ArrowRight", "Space"):
        page.locator("#sketch").press(key)
    x1, y1, x2, y2 = written(page)["lines"]["line1"]
    assert (x1, y1, x2) == (384, 288, 385)
    assert y2 < y1

    page.get_by_label("Points").fill("10,20 30,40")
    for name in ("-<b>it's</b>: $HOME #1", "no"):
        page.get_by_label("Name").fill(name)
        assert written(page) == {"lines": {name: [10, 20, 30, 40]}}
        expect(page.locator("#sketch")).to_contain_text(name)
        assert (
            "=".join(shlex.split(page.text_content("#arguments"))) == f"--line={name}=10,20,30,40"
        )


def test_a_place_that_counting_would_refuse_is_not_offered(page):
    page.get_by_label("Zone", exact=True).check()
    click(page, (100, 100), (300, 300), (300, 100), (100, 300), (100, 100))
    expect(page.locator("#places-error")).to_contain_text("crosses itself")
    expect(page.locator("#written")).to_be_hidden()
    page.get_by_role("button", name="Remove").click()

    page.get_by_label("Line", exact=True).check()
    click(page, (100, 100), (300, 300), (400, 100), (600, 300))
    expect(page.locator("#written")).to_be_visible()
    page.get_by_label("Name").last.fill("line1")
    expect(page.locator("#places-error")).to_contain_text("'line1' names two places")


def test_by_touch_on_a_large_rotated_frame(visit, client):
    page = visit(client, "places", **PHONE)
    choose(page, oriented(street().resize((2560, 1920)), 6), field="#frame-file")
    expect(page.locator("#frame-status")).to_contain_text("2560 × 1920")
    for point in ((400, 1500), (2000, 1500)):
        page.touchscreen.tap(*on_screen(page, *point, width=2560))
    assert written(page)["lines"]["line1"] == pytest.approx([400, 1500, 2000, 1500], abs=10)
    assert_fits_a_phone(page)
