import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from models.pictures.sources import read_picture
from models.pictures.views import SIDES, plan_views

SIZES = st.tuples(st.integers(600, 9000), st.integers(600, 9000))
SHARES = st.floats(0, 1)


@settings(derandomize=True, database=None, deadline=None)
@given(SIZES, st.integers(1, 64), SHARES, SHARES)
def test_some_tile_trusts_any_small_object(size_wh, max_tiles, across, down):
    whole, *tiles = plan_views(size_wh, 640, max_tiles)
    assert whole.is_whole(size_wh)
    assert len(tiles) <= max_tiles
    x, y = across * (size_wh[0] - 60), down * (size_wh[1] - 60)
    box = np.array([[x, y, x + 60, y + 60]])

    def reports(view):
        seen = view.take(box)
        return view.trusts(seen, size_wh).any() and abs(view.to_picture(seen) - box).max() < 0.1

    assert not tiles or any(map(reports, tiles))
    assert all(max(tile.size_wh) in SIDES for tile in tiles)


def test_picture_that_fits_needs_no_tiles():
    assert len(plan_views((700, 500), 640, 48)) == 1


@pytest.mark.parametrize(
    ("picture_wh", "size", "canvas_wh"),
    [
        ((300, 200), 320, (320, 320)),
        ((1920, 400), 640, (640, 384)),
        ((1920, 1080), 640, (640, 384)),
        ((1200, 800), 640, (640, 480)),
        ((1080, 1920), 640, (640, 640)),
        ((1920, 1080), 800, (800, 480)),
        ((400, 1920), 1280, (320, 1280)),
    ],
)
def test_view_is_padded_to_the_least_canvas(picture_wh, size, canvas_wh):
    (view,) = plan_views(picture_wh, size)
    pixels = view.render(read_picture(Image.new("RGB", picture_wh), size))
    assert pixels.shape[1::-1] == canvas_wh
