"""Servers on loopback."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="session")
def environment(environment):
    return {name: value for name, value in environment.items() if "proxy" not in name.lower()}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, json.loads(body or "null")))
        status, headers = self.server.answer()
        self.send_response(status)
        for name, value in {"Content-Length": "0", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_): ...


class Webhook(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, answer, certificate):
        super().__init__((LOOPBACK, 0), Handler)
        self.answer, self.requests = answer, []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://{LOOPBACK}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    @property
    def alerts(self):
        return [alert for *_, alert in self.requests]

    def handle_error(self, *_): ...


@pytest.fixture
def webhook():
    """Starts a server, whose `answer` gives each status and its headers."""
    servers = []

    def start(answer=lambda: (200, {}), certificate=None):
        servers.append(Webhook(answer, certificate))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def port():
    """A socket that is bound, and refuses connections until it is told to listen."""
    with socket.socket() as held:
        held.bind((LOOPBACK, 0))
        yield held


def address(held):
    return "{}:{}".format(*held.getsockname())


class Mosquitto:
    """Its subscriber has a session that outlives a restart, so it misses nothing."""

    USER, PASSWORD = "camera", "p@ss/s3cret"

    def __init__(self, folder, certificate):
        with (
            socket.create_server((LOOPBACK, 0)) as free,
            socket.create_server((LOOPBACK, 0)) as tls,
        ):
            self.tls_port = tls.getsockname()[1]
            self.address, self.port = address(free), free.getsockname()[1]
        passwords, self.settings = folder / "passwords", folder / "mosquitto.conf"
        subprocess.run(
            ["mosquitto_passwd", "-c", "-b", passwords, self.USER, self.PASSWORD], check=True
        )
        self.settings.write_text(
            f"listener {self.port} {LOOPBACK}\nallow_anonymous true\npassword_file {passwords}\n"
            f"persistence true\npersistence_location {folder}/\nuser root\nlog_dest none\n"
            f"listener {self.tls_port} {LOOPBACK}\ncertfile {certificate}\nkeyfile {certificate}\n"
        )
        self.start()
        self.subscribe("-E")

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self.process = subprocess.Popen([program, "-c", self.settings])
        while self.process.poll() is None:
            with socket.socket() as trial:
                if trial.connect_ex((LOOPBACK, self.port)) == 0:
                    return
            time.sleep(0.02)
        raise AssertionError("mosquitto does not start")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def subscribe(self, *options):
        command = ["mosquitto_sub", "-h", LOOPBACK, "-p", str(self.port), "-i", "test", "-c"]
        command += ["-q", "1", "-t", "alerts/door", *options]
        return subprocess.check_output(command, text=True, timeout=30)

    def alerts(self, count):
        return [json.loads(line) for line in self.subscribe("-C", str(count)).splitlines()]


@pytest.fixture
def mosquitto(tmp_path, certificate):
    broker = Mosquitto(tmp_path, certificate)
    yield broker
    broker.stop()
