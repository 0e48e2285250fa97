"""RTSP cameras on loopback that can be switched off, frozen and changed."""

import json
import os
import socket
import subprocess

from tests.harness.runner import ROOT, SUPPORT

# Only Debian's GStreamer has the RTSP server library.
PYTHON = "/usr/bin/python3"
DEFAULTS = {
    "rates": {0: 25},
    "size": (128, 64),
    "codec": "h264",
    "key_seconds": 0.4,
    "more_caps": "",
}


class CameraServer:
    """It starts switched off. Its options are those of `rtsp_server.py`."""

    def __init__(self, **options):
        # A bound socket refuses connections, and keeps the port from others.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.options, self.process = {**DEFAULTS, "port": self.port, **options}, None

    def uri(self, number=0, user_info=""):
        return f"rtsp://{user_info}127.0.0.1:{self.port}/{number}"

    def start(self, **changes):
        self.options |= changes
        variables = {"PATH": os.defpath, "GST_REGISTRY": str(ROOT / "build/registry-cameras.bin")}
        command = [PYTHON, SUPPORT / "rtsp_server.py", json.dumps(self.options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, env=variables)
        assert int(self.process.stdout.readline()) == self.port
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.reservation.close()
