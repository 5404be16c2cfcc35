from playwright.sync_api import expect

from tests.app.page.actions import choose, upload
from tests.pictures import JPEG, SAMPLE, saved, street

WANTED = "Choose or drop one photo"


def drop(page, *paths, items=()):
    """As from a file manager: no script can make an event that holds a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": list(items), "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def test_drop_paste_and_a_format_that_browsers_cannot_show(page):
    drop(page, SAMPLE)
    expect(page.locator("#status")).to_contain_text("street.jpg · 768 × 576")
    page.evaluate("""async () => {
      const clipboardData = new DataTransfer();
      const photo = await (await fetch("demo/static/street.jpg")).blob();
      clipboardData.items.add(new File([photo], "pasted.jpg"));
      document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }""")
    expect(page.locator("#status")).to_contain_text("pasted.jpg · 768 × 576")
    upload(page, saved(street().resize((400, 300)), "TIFF"), "scan.tiff")
    expect(page.locator("#picture")).to_have_attribute("width", "400")


def test_what_is_no_photo_gets_plain_words_and_loses_nothing(page, tmp_path):
    upload(page)
    alert = page.locator("#photo-error")
    drop(page, tmp_path)
    expect(alert).to_contain_text(f"“{tmp_path.name}” is a folder. {WANTED}")
    drop(page, items=[{"mimeType": "text/plain", "data": "a few words"}])
    expect(alert).to_contain_text(f"not a file. {WANTED}")
    for name, kind, data, words in [
        ("notes.txt", "text/plain", b"a" * 99, "is text"),
        ("boxes.json", "application/json", b'{"detections": []}', "is text"),
        ("wide.json", "application/json", '{"image": 1}'.encode("utf-16"), "is text"),
        ("page.jpg", "image/jpeg", b"<html>", "is text"),
        ("none.jpg", "image/jpeg", b"", "is empty"),
        ("clip.mp4", "video/mp4", b"\0\0\0\x18ftypmp42", "is a video"),
        ("all.zip", "application/zip", b"PK\3\4" + bytes(99), "is not a photo"),
    ]:
        choose(page, data, name, kind=kind)
        expect(alert).to_contain_text(f"“{name}” {words}")
        expect(alert).to_contain_text(WANTED)
    expect(page.locator("#status")).to_contain_text("photo.jpg")

    upload(page, JPEG[: len(JPEG) // 2], "half.jpg")
    expect(alert).to_be_hidden()
    expect(page.locator("#warnings")).to_contain_text("cut short")
