import numpy as np
from playwright.sync_api import expect

from models.explain import REDUCTIONS
from tests.app.page.actions import PHONE, SEARCH, assert_fits_a_phone, middle, rectangles, upload
from tests.pictures import JPEG


def strengths(page, selector):
    cells = page.locator(f"{selector} [data-strength]")
    return cells.evaluate_all("cells => cells.map(cell => +cell.dataset.strength)")


def test_the_keyboard_reaches_the_models_own_values(page, client):
    page.locator("#sample").press("Enter")
    page.locator("#objects input").first.press("Space")
    page.keyboard.press("ArrowRight")
    reading = client.post("/demo/explain", params=SEARCH, content=JPEG).json()["readings"][1]
    expect(page.locator("#objects input").nth(1)).to_be_checked()
    assert strengths(page, "#cells") == np.ravel(reading["cells"]).tolist()
    expect(page.locator("#meanings dd")).to_have_count(len(REDUCTIONS))
    expect(page.locator("#meanings dd").first).to_contain_text("This model uses it.")

    for key in ("Tab", "ArrowRight", "Tab", "ArrowDown", "ArrowDown", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    grid = reading["grids"][1]
    values = np.array([grid["reduced"][name] for name in REDUCTIONS])
    assert strengths(page, "#reductions") == values.ravel().tolist()
    expect(page.locator("#reductions output")).to_have_text(list(map(str, values[:, 2, 0])))
    outline = page.locator("#crop .outline")
    expect(outline).to_have_attribute("y", str(grid["rows"][2][0]))
    expect(outline).to_have_attribute("width", str(grid["columns"][0][1]))

    ((_, top, right, _),) = rectangles(page, "#crop .binned")
    page.mouse.move(right - 2, top + 2)
    expect(page.locator("#reductions output")).to_have_text(list(map(str, values[:, 0, 2])))


def test_on_a_phone_it_opens_in_sight_and_closes_to_the_photo(visit, client):
    upload(page := visit(client, **PHONE))
    page.touchscreen.tap(*middle(rectangles(page, ".box")[-1]))
    for part in ("#pooling-title", "#crop", "#reductions"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert_fits_a_phone(page)
    page.get_by_role("button", name="Close").tap()
    expect(page.locator("#picture")).to_be_in_viewport(ratio=0.99)
