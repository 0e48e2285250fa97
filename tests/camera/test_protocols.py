"""`pyml_camera` with Motion JPEG, HLS and TLS."""

import base64
import contextlib
import functools
import http.server
import io
import json
import select
import shlex
import socket
import socketserver
import ssl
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


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): ...


def relay(port, client, *_):
    with socket.create_connection(("127.0.0.1", port)) as camera, contextlib.suppress(OSError):
        while True:
            ready = select.select([client, camera], [], [])[0][0]
            if not (data := ready.recv(1 << 16)):
                return
            (camera if ready is client else client).sendall(data)


@contextlib.contextmanager
def serving(handler, certificate=None):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.fixture
def host():
    with serving(Webcam) as host:
        yield host


def test_motion_jpeg_is_decoded(backend, host):
    frames = backend.run(f"pyml_camera uri=http://me:right@{host}/v num-buffers=5 ! {WATCH}").said
    assert [frame["width"] for frame in frames] == [128] * 5 and rises(frames)


def test_a_wrong_password_is_reported_over_http_too(backend, host):
    with playing(backend, f"pyml_camera uri=http://me:s3cret@{host}/v ! {WATCH}") as run:
        run.wait_for_state("unauthorized")
    assert "s3cret" not in run.text


def write_segments(gst, count):
    """Each lasts a second. `hlssink2` is built on `splitmuxsink`, which can hang on so few."""
    gst.run(
        f"videotestsrc num-buffers={10 * count} ! video/x-raw,format=I420,framerate=10/1 "
        "! x264enc key-int-max=10 option-string=scenecut=0 ! h264parse ! mpegtsmux "
        "! multifilesink next-file=key-frame min-keyframe-distance=1 location=%d.ts"
    )


def playlist(numbers):
    head = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{numbers[0]}\n"
    return head + "".join(f"#EXTINF:1,\n{number}.ts\n" for number in numbers)


def test_hls_is_played_in_real_time(backend, gst):
    write_segments(gst, 3)
    (backend.folder / "playlist.m3u8").write_text(f"{playlist(range(3))}#EXT-X-ENDLIST\n")
    with serving(functools.partial(Files, directory=backend.folder)) as host:
        line = f"pyml_camera uri=http://{host}/playlist.m3u8 num-buffers=15 ! {WATCH}"
        frames = backend.run(line).said
    assert len(frames) == 15 and rises(frames) and frames[-1]["pts"] - frames[0]["pts"] > 1e9


def test_a_live_hls_stream_comes_back_after_an_outage(backend, gst):
    write_segments(gst, 60)
    began, is_down = functools.cache(time.monotonic), threading.Event()

    class Live(Files):
        def do_GET(self):
            if is_down.is_set():
                return self.send_error(503)
            if self.path.endswith(".ts"):
                return super().do_GET()
            first = int(time.monotonic() - began())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(playlist(range(first, first + 4)).encode())

    def records():
        return list(map(json.loads, (backend.folder / "records").read_text().split("\n")[:-1]))

    with serving(functools.partial(Live, directory=backend.folder)) as host:
        line = f"pyml_camera uri=http://{host}/live.m3u8 ! pyml_metasink location=records"
        with playing(backend, line) as run:
            run.wait_for_state("connected")
            is_down.set()
            run.wait_for_state("disconnected")
            count = len(records())
            is_down.clear()
            run.wait_for_state("connected")
            run.wait(lambda: len(records()) > count + 10)
    assert count and rises(records())


def check_trust(runner, uri, certificate):
    """The camera is refused, and then plays where the system's certificates are that one."""
    line = f"pyml_camera uri={uri} num-buffers=5 ! {WATCH}"
    with playing(runner, line) as run:
        run.wait(lambda: "may not trust its certificate" in run.text)
    assert not run.frames()
    store = "/etc/ssl/certs/ca-certificates.crt"
    mount = f'mount --bind {shlex.quote(str(certificate))} {store} && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", mount, "sh", *runner.command(line)]
    assert len(runner.execute(command, SSL_CERT_FILE=store).said) == 5


def test_https_needs_a_certificate_that_is_trusted(backend, certificate):
    with serving(Webcam, certificate) as host:
        check_trust(backend, f"https://me:right@{host}/v", certificate)


def test_rtsps_needs_one_too(gst, servers, certificate):
    with serving(functools.partial(relay, servers().start().port), certificate) as host:
        check_trust(gst, f"rtsps://{host}/0", certificate)
