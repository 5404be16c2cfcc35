import pytest

from tests.app.servers import in_thread


@pytest.fixture(scope="session")
def client(detector):
    with in_thread(detector) as client:
        yield client
