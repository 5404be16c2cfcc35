import pytest
import torch

from models.backends import devices
from models.backends.devices import choose_device
from models.errors import InputError


@pytest.fixture(autouse=True)
def _undecided():
    devices._best_device.cache_clear()
    yield
    devices._best_device.cache_clear()


@pytest.fixture
def gpu(monkeypatch):
    """A GPU that PyTorch lists, played by the CPU."""
    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))


@pytest.fixture
def old_gpu(gpu, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")

    monkeypatch.setattr(devices, "conv2d", fail)


def test_auto_says_nothing_where_there_is_no_gpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (choose_device().type, caplog.messages) == ("cpu", [])


def test_auto_takes_a_gpu_that_works(gpu, monkeypatch, caplog):
    monkeypatch.setattr(torch.Tensor, "device", torch.device("cuda:0"))
    assert (str(choose_device()), caplog.messages) == ("cuda:0", [])


def test_auto_leaves_an_unsupported_gpu_and_says_so_once(old_gpu, caplog):
    assert [choose_device().type for _ in range(2)] == ["cpu", "cpu"]
    (message,) = caplog.messages
    assert message.endswith("(CUDA error: no kernel image is available).")


def test_unsupported_gpu_is_an_error_when_asked_for(old_gpu):
    with pytest.raises(InputError, match=r"'cuda' \(.* no kernel image is available\); try 'cpu'$"):
        choose_device("cuda")


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "mps:99", "meta"])
def test_missing_device_is_named(name):
    with pytest.raises(InputError, match="try 'cpu'"):
        choose_device(name)
