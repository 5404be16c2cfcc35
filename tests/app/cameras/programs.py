"""A real RTSP and HLS server, an MJPEG camera and a real MQTT broker, all on loopback."""

import base64
import hashlib
import itertools
import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.app.servers import free_port, wait_until

PASSWORD = "s3cr@t/pa%41ss#?"


class Program:
    """A server that can be frozen with its connections open, killed and started again."""

    def __init__(self, command, port, folder):
        self._command, self.port, self._folder = command, port, folder

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self._folder / f"{self._command[0]}.log").open("a") as log:
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, stdout=log, stderr=log
            )
        wait_until(lambda: self._process.poll() is not None or self._listens())
        assert self._process.poll() is None, f"it did not start; see {log.name}"

    def kill(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class MediaServer(Program):
    """Anyone may publish. Only `admin` may read, with `PASSWORD`."""

    def __init__(self, folder):
        port, self.hls_port = free_port(), free_port()
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        settings = dict.fromkeys(("rtmp", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{port}",
            "rtspTransports": ["tcp"],
            "hlsAddress": f"127.0.0.1:{self.hls_port}",
            "hlsVariant": "mpegts",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "admin", "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        super().__init__(["mediamtx", "mediamtx.yml"], port, folder)

    def url(self, path, password=PASSWORD):
        return f"rtsp://admin:{password}@127.0.0.1:{self.port}/{path}"

    def hls_url(self, path):
        return f"http://admin:{PASSWORD}@127.0.0.1:{self.hls_port}/{path}/index.m3u8"

    @contextmanager
    def showing(self, path, clip):
        """Play a clip that has no B-frames, for ever and through restarts, without decoding it."""
        stopped = threading.Event()

        def keep_playing():
            while not stopped.wait(0.1):
                with suppress(av.FFmpegError):
                    _play(clip, f"rtsp://127.0.0.1:{self.port}/{path}", stopped)

        thread = threading.Thread(target=keep_playing, daemon=True)
        thread.start()
        try:
            yield self.url(path)
        finally:
            stopped.set()
            thread.join()


def _play(clip, url, stopped):
    options = {"rtsp_transport": "tcp"}
    with av.open(str(clip)) as source, av.open(url, "w", "rtsp", options) as output:
        video = source.streams.video[0]
        stream = output.add_stream_from_template(video)
        packets = [(bytes(each), each.is_keyframe) for each in source.demux(video) if each.size]
        start, period = time.monotonic(), 1 / video.average_rate
        for index, (data, is_keyframe) in enumerate(itertools.cycle(packets)):
            if stopped.wait(start + index * period - time.monotonic()):
                return
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, period, is_keyframe
            packet.pts = packet.dts = index
            output.mux(packet)


@contextmanager
def mjpeg_camera(pictures, rate=20):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] != f"Basic {login}":
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=x\r\n\r\n")
                return
            kind = b"Content-Type: multipart/x-mixed-replace; boundary=next"
            self.wfile.write(b"HTTP/1.0 200 OK\r\n%s\r\n\r\n" % kind)
            part = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
            with suppress(OSError):
                for jpeg in itertools.cycle(pictures):
                    self.wfile.write(part % (len(jpeg), jpeg))
                    time.sleep(1 / rate)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()


class Broker(Program):
    """Only `admin` may connect, with `PASSWORD`. It forgets everything when it is killed."""

    def __init__(self, folder):
        port, passwords = free_port(), folder / "passwords"
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "admin", PASSWORD], check=True)
        # Started by root, it would become a user who cannot read this folder.
        settings = f"listener {port} 127.0.0.1\npassword_file {passwords}\nuser root\n"
        (folder / "mosquitto.conf").write_text(settings)
        super().__init__(["mosquitto", "-c", "mosquitto.conf"], port, folder)

    @property
    def settings(self):
        return {"host": "127.0.0.1", "port": self.port, "username": "admin", "password": PASSWORD}

    @contextmanager
    def listening(self):
        """Yield a list that grows by the topic and text of every message."""
        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set("admin", PASSWORD)
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, m: messages.append((m.topic, m.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            wait_until(subscribed.is_set)
            yield messages
        finally:
            client.disconnect()
            client.loop_stop()
