"""The demo page in headless Chromium. Set SCREENSHOTS to a folder to keep pictures of it."""

import io
import json
import os
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.app.servers import in_thread
from tests.pictures import JPEG, oriented, street

CHROMIUM = shutil.which("chromium")
FLAGS = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream", "--disable-gpu"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser, client, request):
    faults, page = [], browser.new_page(viewport={"width": 1280, "height": 800})
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(str(client.base_url), wait_until="networkidle")
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{request.node.name}.png", full_page=True)
    page.close()
    assert faults == []


def upload(page, data, name="photo.jpg"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/jpeg", "buffer": data})
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")


def download(page, button):
    with page.expect_download() as started:
        page.click(button)
    return started.value.path().read_bytes()


def test_upload_slider_and_json(page, sample_detections):
    upload(page, JPEG)
    people = sum(each.label == "pedestrian" for each in sample_detections)
    expect(page.locator("#count-pedestrian")).to_have_text(str(people))
    expect(page.locator("#status")).to_contain_text("ms in the model")
    assert len(json.loads(download(page, "#save-json"))["detections"]) == len(sample_detections)

    page.context.set_offline(True)
    before = download(page, "#save-picture")
    page.locator("#threshold").press("End")
    expect(page.locator("#count-pedestrian")).to_have_text("0")
    assert download(page, "#save-picture") != before


def test_boxes_lie_right_on_a_rotated_phone_photo(page, detector):
    page.set_viewport_size({"width": 375, "height": 720})
    photo = oriented(street().resize((3072, 2304)), 6, quality=92)
    upload(page, photo)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    shown = Image.open(io.BytesIO(download(page, "#save-picture"))).convert("RGB")
    x1, y1, _, y2 = (
        round(v * shown.width / 3072) for v in detector(photo, labels="pedestrian")[0].box
    )
    edge = np.asarray(shown, int)[y1:y2, x1]
    assert (np.abs(edge - (255, 210, 63)).max(1) < 4).mean() > 0.8
    small = [np.asarray(each.resize((32, 24)), float) for each in (shown, street())]
    assert np.abs(small[0] - small[1]).mean() < 8


def test_how_it_works_by_keyboard(page, client):
    page.locator("#sample").press("Enter")
    expect(page.locator("summary")).to_be_visible()
    page.locator("summary").press("Enter")
    expect(page.locator("#grids")).to_be_visible()
    page.locator("#chosen").press("ArrowDown")
    step = client.post("/demo/explain?min_score=0.05", content=JPEG).json()["steps"][1]
    expect(page.locator("#grids span")).to_have_count(36 + 9 + 4 + 1)
    shown = page.locator("#grids span").evaluate_all("cells => cells.map(cell => +cell.title)")
    assert shown == [value for grid in step["grids"] for row in grid for value in row]


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_drop_and_paste(page, event):
    script = """async (kind) => {
      const data = new DataTransfer();
      data.items.add(new File([await (await fetch("demo/static/street.jpg")).blob()], "mine.jpg"));
      document.dispatchEvent(kind === "drop"
        ? new DragEvent(kind, { dataTransfer: data })
        : new ClipboardEvent(kind, { clipboardData: data }));
    }"""
    page.evaluate(script, event)
    expect(page.locator("#status")).to_contain_text("mine.jpg · 768 × 576")


def test_error_is_shown_in_words(page):
    upload(page, JPEG)
    upload(page, b"<html>")
    expect(page.get_by_role("alert")).to_contain_text("This is an HTML or XML page")
    expect(page.locator("#picture")).to_be_hidden()


def test_file_name_stays_text_in_the_page_and_in_the_command(page, tmp_path, sample_detections):
    name = "<img src=x> it's $HOME.jpg"
    (tmp_path / name).write_bytes(JPEG)
    upload(page, JPEG, name)
    expect(page.locator("#status")).to_contain_text(name)
    command = page.inner_text("#curl")
    assert f"@./{name}" in shlex.split(command)
    reply = subprocess.check_output(f"{command} --noproxy '*'", shell=True, cwd=tmp_path)
    assert len(json.loads(reply)["detections"]) == len(sample_detections)


def test_asks_for_the_key(page, detector):
    with in_thread(detector, api_key="clé") as locked:
        page.goto(str(locked.base_url), wait_until="networkidle")
        upload(page, JPEG)
        expect(page.get_by_role("alert")).to_have_text("Enter the API key first.")
        page.fill("#key", "clé")
        page.press("#key", "Enter")
        expect(page.locator("#picture")).to_be_visible()
        assert "clé" not in page.inner_text("#curl")


def test_webcam_keeps_one_request_in_flight(page):
    steps = []
    page.on("request", lambda request: request.method == "POST" and steps.append(1))
    page.on("response", lambda reply: reply.request.method == "POST" and steps.append(-1))
    page.click("#webcam")
    expect(page.locator("#status")).to_contain_text("webcam.jpg")
    while len(steps) < 10:
        page.wait_for_event("response")
    assert steps[:10] == [1, -1] * 5
    page.click("#webcam")
    expect(page.locator("#webcam")).to_have_attribute("aria-pressed", "false")
    expect(page.locator("#how")).to_be_visible()


def test_api_page_uploads(page, client, tmp_path):
    page.goto(str(client.base_url.join("/docs")))
    page.locator(".opblock-summary").first.click()
    page.click(".try-out__btn")
    page.set_input_files(
        "input[type=file]", {"name": "a", "mimeType": "image/jpeg", "buffer": JPEG}
    )
    page.click(".execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"label": "pedestrian"')
