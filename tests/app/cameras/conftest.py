import shutil
from contextlib import closing

import pytest

from app.cameras.store import Store
from tests.app.cameras.programs import Broker, MediaServer
from tests.app.cameras.scenes import BlockDetector, save, there_and_back


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}, which .ci/run installs")


@pytest.fixture
def media_server(tmp_path):
    needs("mediamtx")
    with MediaServer(tmp_path) as server:
        yield server


@pytest.fixture
def broker(tmp_path):
    needs("mosquitto")
    with Broker(tmp_path) as broker:
        yield broker


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    return save(tmp_path_factory.mktemp("clips") / "walk.mp4", there_and_back())


@pytest.fixture(scope="session")
def blocks(detector):
    return BlockDetector(**vars(detector))


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "counts.db")) as store:
        yield store
