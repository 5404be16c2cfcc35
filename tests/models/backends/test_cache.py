import os

import pytest

from models.backends import cache
from models.backends.cache import cached

DATA = bytes(range(1, 101))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "streetpool"


def test_only_the_same_key_finds_an_entry(folder):
    assert cached("a", lambda: DATA) == cached("a", pytest.fail) == DATA
    assert cached("b", lambda: b"other") == b"other"


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-1], lambda old: old[:50] + bytes(9) + old[59:]],
    ids=["emptied", "cut", "zeroed"],
)
def test_damaged_entry_is_made_again(folder, damage):
    cached("a", lambda: DATA)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached("a", lambda: DATA) == cached("a", pytest.fail) == DATA


def test_what_was_used_longest_ago_goes(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    for key in "ab":
        cached(key, lambda: DATA)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    for key in "ac":
        cached(key, lambda: DATA)
    assert [cached(key, lambda: b"new") for key in "acb"] == [DATA, DATA, b"new"]


def test_it_works_where_nothing_can_be_written(folder):
    folder.touch()
    assert cached("a", lambda: DATA) == DATA
