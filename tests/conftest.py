import pytest

from models import Detector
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
def sample_detections(detector):
    return detector(SAMPLE)
