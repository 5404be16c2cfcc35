import base64
import csv
import io
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect

from app.cameras.config import load_config
from models.tracking import Places
from tests.app.cameras.scenes import BAY, GATE, BlockDetector, save, there_and_back
from tests.app.page.actions import PHONE, assert_fits_a_phone, download, rectangles, settle
from tests.app.servers import free_port, in_thread, wait_until

KEY, NAME = "secret", "<b>gate</b>"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save(tmp_path_factory.mktemp("page") / "clip.mp4", there_and_back((640, 480)))


@pytest.fixture(scope="module")
def blocks(detector):
    return BlockDetector(**vars(detector))


@pytest.fixture(scope="module")
def places():
    return {"lines": {NAME: [2 * n for n in GATE]}, "zones": {"bay": [2 * n for n in BAY]}}


@pytest.fixture
def watch(visit, blocks, clip, places, tmp_path):
    """Open a view of a service with a key, a working camera and a dead one."""
    dead = f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/a"
    cameras = {"yard": {"url": str(clip), **places}, "dead": {"url": dead}}
    (path := tmp_path / "cameras.yaml").write_text(yaml.dump({"cameras": cameras}, sort_keys=False))
    with in_thread(blocks, cameras=path, api_key=KEY) as client:

        def watch(view="cameras", **options):
            page = visit(client, view, **options)
            page.fill("#key", KEY)
            page.keyboard.press("Enter")
            return page

        yield watch


def pixels(page, canvas):
    address = page.locator(canvas).first.evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)


def test_live_pictures_states_counts_and_events_on_a_phone(watch):
    page = watch(**PHONE)
    expect(page.locator(".state")).to_have_text(["Live", "Offline"])
    expect(page.locator(".camera").last).to_contain_text("refused")
    assert "hunter2" not in page.content()
    expect(page.locator(".camera canvas").first).to_have_attribute("width", "640")
    earlier = pixels(page, ".camera canvas")
    wait_until(lambda: (pixels(page, ".camera canvas") != earlier).any())

    for words in (f"crossed {NAME}, going in", f"crossed {NAME}, going out", "left bay after"):
        expect(page.locator("#events")).to_contain_text(words)
    expect(page.locator("#totals dd")).to_have_text([re.compile(r"^[1-9]")] * 2)
    assert_fits_a_phone(page)

    def total(place):
        rows = csv.DictReader(io.StringIO(download(page, "#save-csv").decode()))
        return sum(int(row["in"] or 0) for row in rows if row["place"] == place)

    before = total("bay")
    page.select_option("#count-place", "bay")
    expect(page.locator("#totals dt")).to_have_text(["Entered", "Left", "Mean stay"])
    assert 1 <= before <= int(page.locator("#totals dd").first.text_content()) <= total("bay")


def test_the_chart_gives_each_interval_its_own_width_and_marks_an_outage(watch):
    rows = [
        {"start": f"2026-05-01T08:{start:02}Z", "end": f"2026-05-01T08:{end:02}Z"}
        | {"place": NAME, "label": "car", "in": ins, "out": out}
        for start, end, ins, out in [(0, 1, 4, 0), (1, 7, None, None), (7, 10, 0, 2)]
    ]
    page = watch()
    page.route("**/counts?*", lambda route: route.fulfill(json=rows))
    page.select_option("#count-period", "Hour")
    expect(page.locator("#totals dd")).to_have_text(["4", "2"])

    red, _, blue, alpha = pixels(page, "#chart canvas").transpose(2, 0, 1)
    ins, outs = ((alpha == 255) & (lead > 120) for lead in (blue - red, red - blue))
    unseen = np.median(alpha, 0) == 0x24
    widths = np.array([ins.any(0).sum(), unseen.sum(), outs.any(0).sum()])
    assert widths / widths.sum() == pytest.approx([0.1, 0.6, 0.3], abs=0.02)
    assert ins.any(1).sum() == pytest.approx(2 * outs.any(1).sum(), abs=3)
    assert np.flatnonzero(ins.any(1)).max() < np.flatnonzero(outs.any(1)).min()

    ((left, top, right, _),) = rectangles(page, "#chart .u-over")
    for share, values in ((0.09, ["4", "0"]), (0.6, ["\N{EN DASH}"] * 2), (0.99, ["0", "2"])):
        page.mouse.move(left + share * (right - left), top + 9)
        expect(page.locator("#chart .u-value")).to_contain_text(values)


def test_an_old_picture_does_not_look_live_while_the_service_is_away(watch):
    page = watch()
    expect(page.locator(".state").first).to_have_text("Live")
    page.context.set_offline(True)
    expect(page.locator(".state")).to_have_text(["Unknown"] * 2)
    expect(page.locator("#cameras-error")).to_contain_text("did not answer")
    page.context.set_offline(False)
    expect(page.locator(".state").first).to_have_text("Live")
    expect(page.locator("#cameras-error")).to_be_hidden()


def test_a_cameras_places_are_redrawn_and_pasted_back(watch, clip, places, tmp_path):
    page = watch()
    expect(page.locator(".state").first).to_have_text("Live")
    page.get_by_role("link", name="Lines and zones", exact=True).click()
    expect(page.locator("#frame-status")).to_have_text("yard · 640 × 480")
    page.get_by_role("button", name="Flip").click()
    settle(page)
    (path := tmp_path / "new.yaml").write_text(
        f"cameras:\n  yard:\n    url: {clip}\n{page.text_content('#yaml')}"
    )
    flipped = {"lines": {NAME: [320, 0, 320, 480]}}
    assert load_config(path).cameras[0].places == Places.of(**places | flipped)


def test_without_cameras_it_shows_a_command_that_adds_one(visit, client, blocks, clip, tmp_path):
    page = visit(client, "cameras")
    expect(page.get_by_text("No cameras yet")).to_be_visible()
    writing, serving = page.text_content("#first-camera").split("&&")
    shutil.copy(clip, tmp_path)
    subprocess.run(writing, shell=True, cwd=tmp_path, check=True)
    *command, config = shlex.split(serving)
    assert command == ["streetpool", "serve", "--cameras"]
    with in_thread(blocks, cameras=tmp_path / config) as restarted:
        expect(visit(restarted, "cameras").locator("#events")).to_contain_text("crossed gate")
