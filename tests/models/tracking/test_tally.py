import csv

import pytest

from models import InputError
from models.tracking import Event, Places, Row, Tally, as_csv

GATE, BAY = Places.of({"gate": [0, 0, 9, 9]}), Places.of(zones={"bay": [0, 0, 9, 0, 0, 9]})


def crossed(time, direction="in"):
    return Event("crossed", time, "gate", "car", 1, direction)


def stay(start, end=None):
    entered = Event("entered", start, "bay", "car", 1, "in")
    return [entered, Event("left", end, "bay", "car", 1, "out", end - start)] if end else [entered]


def numbers(rows):
    return [(*row[:2], *row[4:]) for row in rows]


def test_every_interval_and_label_has_a_row():
    tally = Tally(GATE, ["pedestrian", "car"], 10)
    tally.add([crossed(10), crossed(3, "out")])
    assert as_csv(tally.rows(15, last=True)).splitlines() == [
        "start,end,place,label,in,out,most,mean_seconds",
        "0.0,10.0,gate,pedestrian,0,0,,",
        "0.0,10.0,gate,car,0,1,,",
        "10.0,15.0,gate,pedestrian,0,0,,",
        "10.0,15.0,gate,car,1,0,,",
    ]


def test_a_zone_carries_its_occupants_over_and_takes_events_in_any_order():
    tally = Tally(BAY, ["car"], 10)
    tally.add([*stay(6, 25), *stay(1, 5), *stay(2, 4)])
    assert numbers(tally.rows(19)) == [(0, 10, 3, 2, 2, 3.0)]
    assert numbers(tally.rows(40)) == [
        (10, 20, 0, 0, 1, None),
        (20, 30, 0, 1, 1, 19.0),
        (30, 40, 0, 0, 0, None),
    ]


def test_time_without_pictures_is_blank_and_loses_no_event():
    tally = Tally(GATE, ["car"], 10, start=2)
    tally.add([crossed(7), crossed(24)])
    tally.miss(7, 24)
    assert [(row.start, row.end, row.ins) for row in tally.rows(30)] == [
        (2, 7, 1),
        (7, 10, None),
        (10, 20, None),
        (20, 24, None),
        (24, 30, 1),
    ]


def test_after_a_restart_a_parked_car_is_still_one():
    tally = Tally(BAY, ["car"], 10, inside={("bay", "car"): 1})
    tally.miss(4, 6, restarted=True)
    tally.add(stay(6))
    assert [row.most for row in tally.rows(10)] == [1, None, 1]


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2", "@SUM(A1)", " =1", "a;=1", 'a;"=1'])
def test_a_name_stays_text_in_a_spreadsheet(name):
    (row,) = csv.DictReader(as_csv([Row(0, 1, name, "car")]).splitlines())
    assert row["place"].split(";")[-1].startswith("'")
    assert row["place"].replace("'", "") == name


@pytest.mark.parametrize("every", [0, -1, float("nan"), float("inf")])
def test_an_interval_needs_a_length(every):
    with pytest.raises(InputError, match="every"):
        Tally(GATE, ["car"], every)
