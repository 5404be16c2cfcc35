"""The service as its own process: starting, stopping, memory, and what it leaves behind."""

import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.app.servers import (
    STREETPOOL,
    client_for,
    free_port,
    in_process,
    is_ready,
    metric,
    raw_post,
    status_of,
    wait_until,
)
from tests.pictures import CAR, JPEG, PEOPLE, SAMPLE, blank_png, overlaps
from tests.pooling.process import python

ROOT = Path(__file__).parents[3]
LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
# Prints every connection, name look-up and file opened for writing.
AUDITED = """
import os, sys
def audit(event, details):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        if "127.0.0.1" not in str(details) and "::1" not in str(details):
            print("network", details, flush=True)
    if event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
        print("write", details[0], flush=True)
sys.addaudithook(audit)
from app.cli import main
main()
"""
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "timm", "transformers", "pycocotools"]))
sys.modules["av"] = None  # Only cameras need FFmpeg, which takes 20 MB.
from app.cli import main
main()
"""
FIRST_START = """
import sys
from unittest.mock import patch
from app.http.server import load_detector
from app.settings import Settings
if sys.argv[1] == "read-only":
    patch("pooling.kernels.cpu.jit._Cache", side_effect=RuntimeError).start()
found = load_detector(Settings(device="cpu"))(sys.argv[2])
print(len(found), "numba.np.linalg" in sys.modules)
"""


@pytest.mark.parametrize("folders", ["writable", "read-only"])
def test_first_start_does_not_keep_numbas_compiler(folders, tmp_path):
    count, kept = python("-c", FIRST_START, folders, SAMPLE, NUMBA_CACHE_DIR=tmp_path).split()
    assert (int(count) > 3, kept) == (True, "False")
    assert len(list(tmp_path.rglob("*.nbc"))) == 3


def test_every_route_answers_with_pytorch_and_ffmpeg_absent():
    with in_process(sys.executable, "-c", WITHOUT_TORCH, "serve") as client:
        for route in ("/detect/image?style=blur", "/v1/vision/detection", "/demo/explain"):
            assert client.post(route, files={"image": JPEG}).is_success
        assert client.post("/detect", content=JPEG).json()["detections"]


def test_uvicorn_serves_the_shipped_weights():
    command = sys.executable, "-m", "uvicorn", "app.main:app"
    command += "--http", "app.http.connections:Connection"
    with in_process(*command) as client:
        found = client.post("/detect", files={"image": JPEG}).json()["detections"]
        probe = {"STREETPOOL_PORT": str(client.base_url.port)}
        subprocess.run([sys.executable, "-m", "app.http.probe"], env=probe, check=True)
    boxes = {
        label: [list(each["box"].values()) for each in found if each["label"] == label]
        for label in ("pedestrian", "car")
    }
    assert (overlaps(PEOPLE, boxes["pedestrian"]) >= 0.5).sum() >= 3
    assert overlaps([CAR], boxes["car"]) >= 0.5


def test_nothing_is_stored_and_nothing_leaves(tmp_path):
    log, home = tmp_path / "log", tmp_path / "home"
    home.mkdir()
    places = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME"], str(home))
    env = places | {"CI": "", "PYTHONDONTWRITEBYTECODE": "1"}
    with (
        log.open("w") as output,
        in_process(sys.executable, "-c", AUDITED, "serve", env=env, stdout=output) as client,
    ):
        at_start, files = log.read_text(), set(home.rglob("*"))
        for route in ("/detect", "/detect/image", "/v1/vision/detection", "/demo/explain"):
            assert client.post(route, files={"image": JPEG + bytes(9_000_000)}).is_success
    assert "write" in at_start
    assert "network" not in at_start
    assert (log.read_text(), set(home.rglob("*"))) == (at_start, files)
    assert not (home / "intel").exists()


@LINUX
def test_large_input_under_a_memory_cap():
    with in_process() as client, ThreadPoolExecutor(8) as executor:
        status = Path(f"/proc/{client.process.pid}/status").read_text()
        cap = int(status.partition("VmData:")[2].split()[0]) * 1024 + 900 * 2**20
        resource.prlimit(client.process.pid, resource.RLIMIT_DATA, (cap, cap))

        bodies = [blank_png(11_000, 10_900)] * 4 + [blank_png(20_000, 6001)]
        bodies.append(JPEG.replace(b"\x02\x40\x03\x00", b"\xff\x00\xff\x00", 1))  # 65,280 squared.
        replies = executor.map(lambda body: client.post("/detect", content=body), bodies)
        assert [each.status_code for each in replies] == [200] * 4 + [413] * 2
        assert client.post("/detect", content=b'{"proposals":' + b"[]," * 10**7).status_code == 413
        assert client.post("/detect", content=b"data:," + b"%2B" * 10**7).status_code == 415
        assert client.post("/detect", content=JPEG).json()["detections"]


def test_damaged_checkpoint_stops_start_up(tmp_path):
    (tmp_path / "model").write_bytes(b"junk")
    command = [STREETPOOL, "serve", "--model", tmp_path / "model"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "is damaged" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_sigterm_to_one_of_two_replicas_loses_no_request(tmp_path):
    def keep_asking():
        statuses = []
        while not finished.is_set():
            statuses.append(front.post("/detect?size=192", content=JPEG).status_code)
        return statuses

    def answered(replica):
        return metric(replica, 'streetpool_requests_total{route="/detect",status="200"}')

    finished, port = threading.Event(), free_port()
    with in_process() as first, in_process() as second, client_for(port) as front:
        site = (ROOT / "deploy" / "nginx.conf").read_text()
        for old, new in {8001: first.base_url.port, 8002: second.base_url.port, 8080: port}.items():
            site = site.replace(f":{old};", f":{new};")
        scratch = "".join(
            f"{kind}_temp_path {tmp_path};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (tmp_path / "conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; error_log {tmp_path}/log;"
            f"events {{}} http {{ access_log off; {scratch}\n{site} }}"
        )
        with (
            subprocess.Popen(["nginx", "-e", "stderr", "-c", tmp_path / "conf"]) as nginx,
            ThreadPoolExecutor(12) as executor,
        ):
            try:
                wait_until(lambda: is_ready(front))
                load = [executor.submit(keep_asking) for _ in range(12)]
                wait_until(lambda: min(answered(first), answered(second)) > 20)
                with raw_post(first, f"Content-Length: {len(JPEG)}", JPEG[:99]) as in_flight:
                    first.get("/healthz")
                    first.process.send_signal(signal.SIGTERM)
                    wait_until(lambda: not is_ready(first))
                    in_flight.sendall(JPEG[99:])
                    assert status_of(in_flight) == 200
                first.process.wait(60)
                before = answered(second)
                wait_until(lambda: answered(second) > before + 20)
                finished.set()
                assert {status for each in load for status in each.result()} == {200}
            finally:
                finished.set()
                nginx.kill()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the git checkout")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_copy_shows_the_page_and_detects(tmp_path, source):
    def pip(verb, *arguments):
        offline = "--no-deps", "--no-index", "--no-build-isolation", "--quiet"
        subprocess.run([sys.executable, "-m", "pip", verb, *offline, *arguments], check=True)

    package, site = f"git+{ROOT.as_uri()}", tmp_path / "site"
    if source == "wheel":
        pip("wheel", "--wheel-dir", tmp_path, package)
        (package,) = tmp_path.glob("*.whl")
    pip("install", "--target", site, package)
    (site / "app" / "static" / "marker.txt").touch()
    command, env = (site / "bin" / "streetpool", "serve"), {"PYTHONPATH": str(site)}
    with in_process(*command, env=env, cwd=tmp_path) as client:
        assert client.get("/demo/static/marker.txt").is_success
        assert "Choose a photo" in client.get("/").text
        sample = client.get("/demo/static/street.jpg").content
        assert len(client.post("/detect", content=sample).json()["detections"]) >= 4
