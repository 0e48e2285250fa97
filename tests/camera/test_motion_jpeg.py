"""`pyml_camera` with Motion JPEG over HTTP."""

import base64
import contextlib
import http.server
import io
import threading
import time

import pytest
from PIL import Image

from tests.camera.test_camera import WATCH, playing, rises


class Webcam(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = (
            self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:right').decode()}"
        )
        self.send_response(200 if is_known else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="camera"')
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
        self.end_headers()
        Image.new("RGB", (128, 64)).save(file := io.BytesIO(), "JPEG")
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % file.tell()
        with contextlib.suppress(OSError):
            while is_known:
                self.wfile.write(head + file.getvalue() + b"\r\n")
                time.sleep(0.04)

    def log_message(self, *_): ...


@pytest.fixture
def host():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Webcam) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_motion_jpeg_is_decoded(backend, host):
    frames = backend.run(f"pyml_camera uri=http://me:right@{host}/v num-buffers=5 ! {WATCH}").said
    assert [frame["width"] for frame in frames] == [128] * 5 and rises(frames)


def test_a_wrong_password_is_reported_over_http_too(backend, host):
    with playing(backend, f"pyml_camera uri=http://me:s3cret@{host}/v ! {WATCH}") as run:
        run.wait_for_state("unauthorized")
    assert "s3cret" not in run.text
