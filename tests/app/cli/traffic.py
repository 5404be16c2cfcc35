"""A red mark that drives through a grey scene, as a file and as a camera on loopback."""

import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from tests.app.media.clips import encoded
from tests.pictures import saved

PASSWORD = "s3cr@t/100%"


def scene(x):
    """The mark's foot is at (x, 70)."""
    image = Image.new("RGB", (240, 96), "grey")
    image.paste("red", (x - 16, 40, x + 16, 70))
    return image


def drive(format="mp4", **options):
    """Four seconds to the right, past x = 100 at 1.5 s and x = 160 at 3 s."""
    return encoded([scene(40 + 4 * i) for i in range(40)], format, **options)


@contextmanager
def camera(parts, recording=b""):
    """Yield the URL of a camera that asks for `PASSWORD`, and has a `recording` at /clip.mkv.

    Args:
        parts: called for each connection, to yield MJPEG's pictures until it is to be cut.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            login = b64encode(f"admin:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] != f"Basic {login}":
                return self.reply(401, "WWW-Authenticate", 'Basic realm="camera"')
            if self.path == "/clip.mkv":
                self.reply(200, "Content-Length", len(recording))
                return self.wfile.write(recording)
            self.reply(200, "Content-Type", "multipart/x-mixed-replace; boundary=next")
            with suppress(ConnectionError):
                for image in parts():
                    jpeg = saved(image, "JPEG")
                    head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
                    time.sleep(0.05)

        def reply(self, status, *header):
            self.send_response(status)
            self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}"
        server.shutdown()
