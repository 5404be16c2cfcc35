import itertools
import json
import shlex
import subprocess
from dataclasses import replace

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.app.page.actions import (
    PHONE,
    SEARCH,
    assert_fits_a_phone,
    choose,
    download,
    download_picture,
    middle,
    rectangles,
    settle,
    upload,
)
from tests.app.servers import in_thread
from tests.pictures import JPEG, oriented, overlaps, saved, street


def saved_detections(page):
    return json.loads(download(page, "#save-json"))["detections"]


def chip(page, label):
    return page.locator("#classes label").filter(has_text=label)


def test_switches_and_slider_filter_without_the_server(page, client, detector):
    upload(page)
    everything = client.post("/detect", params=SEARCH, content=JPEG).json()["detections"]
    page.context.set_offline(True)
    assert abs(float(page.input_value("#threshold")) - detector.threshold) <= 0.005
    page.locator("#threshold").press("Home")
    assert saved_detections(page) == everything

    people = [each for each in everything if each["label"] == "pedestrian"]
    chip(page, "car").get_by_role("switch").press("Space")
    expect(chip(page, "pedestrian").locator("b")).to_have_text(str(len(people)))
    expect(page.locator(".box")).to_have_count(len(people))
    assert saved_detections(page) == people
    chip(page, "pedestrian").click()
    expect(page.locator("#save-picture")).to_be_disabled()


def test_choosing_a_box_leaves_the_others(page):
    upload(page)
    page.fill("#threshold", "0.3")
    found, picture = saved_detections(page), download(page, "#save-picture")
    page.fill("#threshold", "0.31")
    best = middle(rectangles(page, ".box")[-1])
    page.mouse.click(*best)
    page.fill("#threshold", "0.3")
    expect(page.locator(".chosen")).to_have_count(1)
    assert len(rectangles(page, ".box")) == len(found) > 1
    assert (saved_detections(page), download(page, "#save-picture")) == (found, picture)

    page.mouse.click(*best)
    expect(page.locator(".chosen")).to_have_count(0)
    page.mouse.click(*best)
    expect(page.locator("#reading")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".chosen")).to_have_count(0)
    expect(page.locator("#reading")).to_be_hidden()


def test_a_large_rotated_photo_on_a_phone(visit, client, detector):
    page, photo = visit(client, **PHONE), oriented(street().resize((3072, 2304)), 6, quality=92)
    upload(page, photo)
    assert_fits_a_phone(page)
    ((left, top, right, _),) = rectangles(page, "#picture")
    boxes = (np.array(rectangles(page, ".box")) - [left, top] * 2) * 3072 / (right - left)
    assert overlaps([detector(photo)[0].box], boxes) > 0.9

    picture = download_picture(page)
    assert picture.size == (3072, 2304)
    small = [np.asarray(each.resize((32, 24)), float) for each in (picture, street())]
    assert np.abs(small[0] - small[1]).mean() < 8


def test_tiles_and_tags_in_a_crowd(page, detector):
    crowd = Image.new("RGB", (1120, 480))
    for x, y in itertools.product(range(0, 1120, 80), range(0, 360, 120)):
        crowd.paste(street().crop((622, 240, 702, 360)), (x, y))
    upload(page, photo := saved(crowd, "JPEG"))
    page.check("#tile")
    settle(page)
    page.locator("#threshold").press("Home")
    tiled = detector(photo, tile=True, **SEARCH)
    assert [each["score"] for each in saved_detections(page)] == tiled.scores.tolist()

    page.fill("#threshold", "0.5")
    boxes, tags = np.array(rectangles(page, ".box")), np.array(rectangles(page, ".tag"))
    owners = np.array(rectangles(page, "div:has(> .tag:not(.full)) > .box"))
    assert len(boxes) > 30
    assert len(tags) > 3

    def shared(a, b):
        return (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).min(-1)

    assert (shared(tags, owners) > -0.1).all()
    is_own = (owners[:, None] == boxes).all(-1)
    assert (shared(tags[:, None], boxes)[~is_own] < 0.1).all()
    assert (np.triu(shared(tags[:, None], tags), 1) < 0.1).all()


def test_blur_keeps_its_cautious_defaults_whatever_the_boxes_showed(page, client):
    upload(page)
    page.locator("#threshold").press("End")
    chip(page, "pedestrian").click()
    pixels = "canvas => canvas.toDataURL()"
    sharp = page.locator("#picture").evaluate(pixels)
    page.get_by_label("Blur").check()
    settle(page)
    assert page.locator("#picture").evaluate(pixels) != sharp
    expect(page.locator("#pooling")).to_be_hidden()
    wanted = client.post("/detect/image?style=blur", content=JPEG).content
    assert download(page, "#save-picture") == wanted

    chip(page, "car").click()
    wanted = client.post("/detect/image?style=blur&labels=person", content=JPEG).content
    assert download(page, "#save-picture") == wanted


def test_a_late_reply_never_replaces_a_newer_one(page):
    held = []
    page.route("**/demo/explain?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/demo/explain?*"):
        choose(page, name="first.jpg")
    expect(page.get_by_text("Looking…")).to_be_visible()
    with page.expect_event("requestfailed") as dropped:
        upload(page, saved(street().resize((384, 288)), "JPEG"), "second.jpg")
    assert dropped.value == held[0].request
    expect(page.locator("#status")).to_contain_text("second.jpg · 384 × 288")
    expect(page.get_by_text("Looking…")).to_be_hidden()
    expect(page.locator("#photo-error")).to_be_hidden()


def test_names_of_files_and_classes_stay_text(visit, detector, tmp_path):
    classes, name = ("<i>walker</i>", "constructor"), "<img src=x> it's $HOME.jpg"
    with in_thread(replace(detector, spec=replace(detector.spec, classes=classes))) as client:
        upload(page := visit(client), name=name)
        expect(page.locator("#classes label")).to_contain_text(classes)
        chip(page, classes[1]).click()
        page.locator("#objects label").first.click()
        expect(page.locator("#pooling-title")).to_contain_text(classes[0])

        (tmp_path / name).write_bytes(JPEG)
        command = page.text_content("#curl")
        assert f"@./{name}" in shlex.split(command)
        reply = subprocess.check_output(f"{command} --noproxy '*'", shell=True, cwd=tmp_path)
        assert json.loads(reply)["detections"] == saved_detections(page)


def test_webcam_keeps_one_request_in_flight(page):
    steps = []
    page.on("request", lambda request: request.method == "POST" and steps.append(1))
    page.on("response", lambda reply: reply.request.method == "POST" and steps.append(-1))
    page.click("#webcam")
    expect(page.locator("#status")).to_contain_text("webcam.jpg")
    while len(steps) < 6:
        page.wait_for_event("response")
    assert steps[:6] == [1, -1] * 3
    with page.expect_response("**/demo/explain?*"):
        page.click("#webcam")
    expect(page.locator("#webcam")).to_have_attribute("aria-pressed", "false")


def test_the_link_to_the_api_leads_to_a_form_that_uploads(page):
    page.get_by_role("link", name="API").click()
    page.locator(".opblock-summary").first.click()
    page.click(".try-out__btn")
    choose(page, field="input[type=file]")
    page.click(".execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"label": "pedestrian"')
