from PIL import Image

from models.training.footage import CANDIDATES, choose_frames


def frame(shade, walker_at=None):
    image = Image.new("RGB", (192, 128), (shade,) * 3)
    if walker_at is not None:
        image.paste("white", (walker_at, 40, walker_at + 10, 70))
    return lambda: image


def test_rare_moments_are_chosen_over_an_empty_street():
    frames = [frame(100)] * 30
    frames[7], frames[19], frames[23] = frame(100, 20), frame(100, 120), frame(10)
    assert choose_frames(frames, 4) == [0, 7, 19, 23]


def test_identical_frames_count_once():
    assert choose_frames([frame(100)] * 9, 5) == [0]
    assert choose_frames([], 5) == []


def test_long_footage_is_covered_to_its_end_with_few_frames_rendered():
    rendered = []

    def lazy(place):
        return lambda: rendered.append(place) or frame(place // 40)()

    chosen = choose_frames(map(lazy, range(10_000)), 3)
    assert [round(place, -3) for place in chosen] == [0, 5000, 10_000]
    assert len(rendered) < 7 * 3 * CANDIDATES
