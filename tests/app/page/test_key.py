from playwright.sync_api import expect

from tests.app.page.actions import choose, upload
from tests.app.servers import in_thread

KEY = "clé"


def enter(page, key):
    page.fill("#key", key)
    page.get_by_role("button", name="Use key").click()


def test_no_key_is_asked_for_where_none_is_set(page):
    upload(page)
    expect(page.locator("#key-form")).to_be_hidden()
    expect(page.locator("#sign-out")).to_be_hidden()


def test_the_key_is_checked_and_kept_for_the_tab(visit, detector):
    with in_thread(detector, api_key=KEY) as client:
        page = visit(client)
        enter(page, "wrong")
        expect(page.locator("#key-error")).to_have_text("That key is wrong.")

        for name in ("first.jpg", "second.jpg"):
            with page.expect_response("**/demo/explain?*"):
                choose(page, name=name)
        enter(page, KEY)
        expect(page.locator("#status")).to_contain_text("second.jpg")
        expect(page.locator("#key-form")).to_be_hidden()
        assert "$STREETPOOL_API_KEY" in page.text_content("#curl")

        page.reload()
        expect(page.locator("#hint")).to_be_visible()
        upload(page)
        assert page.evaluate("localStorage.length + document.cookie.length") == 0
        page.click("#sign-out")
        expect(page.locator("#key-form")).to_be_visible()

        assert client.post("/demo/preview", content=b"x").status_code == 401
        assert client.get("/demo/places?width=9&height=9&places=[]").status_code == 401
