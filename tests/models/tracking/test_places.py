import pytest

from models import InputError
from models.tracking import Places

TRIANGLE = [0, 0, 10, 0, 0, 10]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"lines": {"a": [1, 2, 3]}}, "line 'a' needs an X and a Y"),
        ({"lines": {"a": TRIANGLE}}, "line 'a' needs four numbers"),
        ({"lines": {"a": [5, 5, 5, 5]}}, "line 'a' starts and ends"),
        ({"lines": {"a": [0, 0, 5, float("nan")]}}, "line 'a' must be"),
        ({"lines": {"a": "0,0,5,5"}}, "line 'a' must be"),
        ({"lines": {"a": None}}, "line 'a' must be"),
        ({"lines": {"a": [0.5, 0, 0.5, 1]}}, "line 'a' is given in shares"),
        ({"zones": {"b": [0, 0, 9, 9]}}, "zone 'b' needs at least three"),
        ({"zones": {"b": [0, 0, 5, 5, 9, 9]}}, "zone 'b' has no area"),
        ({"zones": {"b": [0, 0, 9, 0, 0, 9, 9, 9]}}, "zone 'b' crosses itself"),
        ({"ignore": [TRIANGLE, []]}, "ignored area 2 needs"),
        ({"zones": {"a\nb": TRIANGLE}}, "printable"),
        ({"zones": {" ": TRIANGLE}}, "printable"),
        ({"lines": {"a": [0, 0, 5, 5]}, "zones": {"a": TRIANGLE}}, "'a' names both"),
    ],
)
def test_a_faulty_place_is_named(given, message):
    with pytest.raises(InputError, match=message):
        Places.of(**given)


def test_repeated_corners_are_one():
    closed = Places.of(zones={"a": [0, 0, 10, 0, 10, 0, 0, 10, 0, 0]})
    assert closed == Places.of(zones={"a": TRIANGLE})


@pytest.mark.parametrize(
    ("point", "depth"), [((15, 30), 5), ((30, 30), -10), ((30, 12), 2), ((5, 20), -5)]
)
def test_depth_in_a_hollow_zone(point, depth):
    (zone,) = Places.of(zones={"L": [10, 10, 50, 10, 50, 20, 20, 20, 20, 50, 10, 50]}).zones
    assert zone.depth(point, (100, 100)) == pytest.approx(depth)
