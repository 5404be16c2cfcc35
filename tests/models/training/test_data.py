import pytest
from PIL import Image

from models.errors import DatasetError
from models.training.data import read_data
from models.training.options import TrainingOptions
from tests.models.datasets.formats import write
from tests.pictures import saved

NAMES = {"data.yaml": "names: [cone, person, unused, car]"}


def part(folder, shades):
    files = {}
    for shade in shades:
        files[f"{folder}/{shade}.png"] = saved(Image.new("L", (8, 8), shade))
        files[f"{folder}/{shade}.txt"] = "0 0.5 0.5 0.5 0.5\n3 0.5 0.5 0.2 0.2"
    return files


def shades(dataset):
    return dataset and {int(photo.path.stem) for photo in dataset.photos}


def read(folder, files, known=(), **options):
    return read_data(TrainingOptions(write(folder, NAMES | files), **options), known)


def test_classes_are_those_with_boxes_and_those_already_learnt(tmp_path, caplog):
    data = read(tmp_path, part("train", [1]) | part("val", [2]), ("pedestrian", "bus"))
    assert data.train.classes == data.val.classes == ("cone", "pedestrian", "car")
    assert data.val.photos[0].labels.tolist() == [0, 2]
    assert "no longer find: bus" in caplog.text


def test_asking_for_a_class_with_no_box_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="--classes names cra"):
        read(tmp_path, part("train", [1]), classes=("cone", "cra"))


def test_validation_part_is_used_less_any_copy_of_a_training_photo(tmp_path, caplog):
    data = read(tmp_path, part("train", [1, 2]) | part("val", [2, 3]))
    assert (shades(data.train), shades(data.val)) == ({1, 2}, {3})
    assert "1 validation photo(s) are training photos" in caplog.text


@pytest.mark.parametrize(
    "files", [part("all", range(60)), part("train", range(60)) | part("test", [99])]
)
def test_data_with_no_validation_part_gives_up_a_tenth(tmp_path, files):
    data = read(tmp_path, files)
    assert len(shades(data.val)) == 6
    assert shades(data.train) == set(range(60)) - shades(data.val)


@pytest.mark.parametrize(("count", "options"), [(19, {}), (60, {"no_val": True})])
def test_every_photo_is_learnt_from_if_they_are_few_or_that_is_asked(tmp_path, count, options):
    data = read(tmp_path, part("train", range(count)), **options)
    assert (len(data.train.photos), data.val) == (count, None)


def test_validating_on_the_training_photos_is_refused(tmp_path):
    with pytest.raises(DatasetError, match="also a training photo"):
        read(tmp_path, part("all", [1]), val=tmp_path)
