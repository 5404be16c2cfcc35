from xml.etree import ElementTree

import pytest

from app.media.chart import IN, MISSING, MOST_BARS, OUT, Chart
from models.tracking import Row


def drawn(rows, every=10):
    chart = Chart(every)
    chart.add(rows)
    return ElementTree.fromstring(chart.svg(str))


def bars(root, fill, side="height"):
    return [float(each.get(side)) for each in root.findall(f".//{{*}}rect[@fill='{fill}']")]


def test_bars_are_in_proportion_and_a_gap_is_no_zero():
    root = drawn(
        [Row(0, 10, "a", "car", 4, 1), Row(10, 20, "a", "car"), Row(20, 30, "a", "car", 2)]
    )
    (first, last), (out,) = bars(root, IN), bars(root, OUT)
    assert (first, last) == (4 * out, 2 * out)
    assert bars(root, MISSING, "x") == bars(root, MISSING, "width")


def test_a_long_run_is_joined_into_few_bars_with_the_same_sum():
    root = drawn(Row(10 * i, 10 * i + 10, "a", "car", 1, 0) for i in range(5000))
    assert MOST_BARS / 2 <= len(bars(root, IN)) <= MOST_BARS
    assert "in 5000" in root.itertext()


@pytest.mark.parametrize("name", ["<script>", "a & b", "Straße"])
def test_a_name_stays_text(name):
    assert f"{name}, car" in drawn([Row(0, 10, name, "car", 0, 0)]).itertext()
