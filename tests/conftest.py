import pytest

from models import Detector, InputError
from models.network.trunks.detr import download
from models.pictures.sources import read_picture
from models.pictures.views import plan_views
from tests.pictures import SAMPLE


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def detector():
    return Detector.load("small", device="cpu")


@pytest.fixture(scope="session")
def plain():
    """The same weights in PyTorch and fp32, which is the reference."""
    return Detector.load("small", device="cpu", runtime="torch")


@pytest.fixture(scope="session")
def detr_folder():
    pytest.importorskip("transformers")
    try:
        return download()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def large(detr_folder):
    return Detector.load("large", device="cpu")


@pytest.fixture(scope="session")
def sample_pixels():
    import torch

    return torch.tensor(plan_views((768, 576), 320)[0].render(read_picture(SAMPLE)))


@pytest.fixture(scope="session")
def sample_detections(detector):
    return detector(SAMPLE)
