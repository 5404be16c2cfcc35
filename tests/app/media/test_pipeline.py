import itertools
import threading

import pytest

from app.media.pipeline import in_order


def test_results_keep_their_order_when_the_first_ends_last():
    last_done = threading.Event()

    def work(item):
        assert item != 0 or last_done.wait(60)
        if item == 2:
            last_done.set()
        return -item

    assert list(in_order(work, range(3), 2)) == [0, -1, -2]


def test_an_endless_source_is_read_only_a_little_ahead():
    source = itertools.count()
    assert list(itertools.islice(in_order(str, source, 3), 2)) == ["0", "1"]
    assert next(source) == 5


def test_an_error_comes_in_its_place():
    results = in_order(int, ["1", "x", "3"], 3)
    assert next(results) == 1
    with pytest.raises(ValueError, match="'x'"):
        next(results)
