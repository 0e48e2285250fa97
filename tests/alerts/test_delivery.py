"""Alerts on their way to a real HTTP server and a real MQTT broker."""

import re
import select
import socket
import threading
from urllib.parse import quote

import pytest

from tests.alerts.conftest import LOOPBACK, address
from tests.alerts.scenes import CAT, aloud, numbered, numbers, scene, warnings_in
from tests.harness import PROBE
from tests.harness.streams import wait_until

SECRET = "s3cret"
BEARER = "webhook-token-environment-variable=ALERT_TOKEN"
UNAVAILABLE = b"\x20\x02\x00\x03"
TOPIC = "mqtt-topic=alerts/door"


def run(runner, line, **variables):
    """The warnings of a run, none of whose messages and logs has the secret."""
    variables |= {"ALERT_TOKEN": f"{SECRET}\n", "GST_DEBUG": "2,pyml*:9", "G2G_DEBUG": "*:2,pyml:6"}
    command = aloud(runner, line, "-mv") if runner.backend == "gst" else runner.command(line, "-m")
    result = runner.finish(runner.start(command, **variables))
    assert SECRET not in result.stdout + result.stderr
    warnings = warnings_in(runner, result)
    # A lost alert is also an error, unless its stream is live.
    assert (result.status > 0) == (lost(warnings) > 0 and "is-live" not in line), result
    return warnings


def lost(warnings):
    counts = re.findall(r"(\d+) alerts? w\w+ not delivered", warnings)
    return sum(map(int, counts))


def test_a_webhook_gets_each_alert_with_the_token(backend, webhook):
    server = webhook()
    url = f"{server.url}/hook?key={SECRET}"
    warnings = run(backend, f"{numbered(backend, 200)} webhook-url={url} {BEARER} ! fakesink")
    assert sorted(numbers(server.alerts)) == list(range(200)) and not warnings
    path, headers, first = server.requests[0]
    assert path == f"/hook?key={SECRET}" and list(first) == ["detection", "rule", "timestamp"]
    assert headers.get_all("Authorization") == [f"Bearer {SECRET}"]
    assert headers["Content-Type"] == "application/json"


def test_https_needs_a_certificate_that_is_trusted(backend, webhook, certificate):
    server = webhook(certificate=certificate)
    line = f"{numbered(backend, 1)} webhook-url={server.url} {BEARER} ! fakesink"

    refused = run(backend, line)
    assert (lost(refused), server.alerts) == (1, []) and "certificate" in refused
    assert (lost(run(backend, line, SSL_CERT_FILE=certificate)), numbers(server.alerts)) == (0, [0])


@pytest.mark.parametrize("status", [302, 307, 500])
def test_a_refusal_is_reported_and_a_redirect_is_not_followed(backend, webhook, status):
    elsewhere = webhook()
    server = webhook(lambda: (status, {"Location": f"{elsewhere.url}/{SECRET}"}))
    url = server.url.replace("//", f"//user:{SECRET}@") + f"/{SECRET}"
    warnings = run(backend, f"{numbered(backend, 3)} webhook-url={url} {BEARER} ! fakesink")
    assert f"the webhook at {server.url}: it answered {status}" in warnings
    assert (lost(warnings), len(server.alerts), elsewhere.requests) == (3, 3, [])


def test_a_slow_server_holds_up_no_frame_and_still_gets_every_alert(backend, webhook):
    played = threading.Event()
    server = webhook(lambda: (200 if played.wait(60) else 500, {}))
    process = backend.start(
        backend.command(f"{numbered(backend, 20)} webhook-url={server.url} ! {PROBE}"),
        PYTHONUNBUFFERED=1,
    )
    assert all(process.stdout.readline().startswith("> ") for _ in range(20))
    played.set()
    assert backend.finish(process).status == 0
    assert sorted(numbers(server.alerts)) == list(range(20))


def test_a_busy_server_is_asked_again(gst, webhook):
    statuses = iter([503, 429, 502, 200])
    server = webhook(lambda: (next(statuses), {}))
    line = f"{numbered(gst, -1)} cooldown=3600 webhook-url={server.url} ! fakesink sync=true"
    process = gst.start(gst.command(line))
    try:
        wait_until(lambda: len(server.alerts) >= 4)
    finally:
        process.terminate()
        gst.finish(process)
    assert numbers(server.alerts) == [0, 0, 0, 0]


def test_dead_servers_are_reported_with_no_secret(backend, port):
    at = f"user:{SECRET}@{address(port)}"
    line = f"{numbered(backend, 5)} webhook-url=http://{at}/{SECRET} mqtt-broker={at} {TOPIC}"
    warnings = run(backend, f"{line} ! fakesink")
    assert lost(warnings) == 10
    for server in ("webhook at http://", "MQTT broker at "):
        assert f"{server}{address(port)}: Connection refused" in warnings


def test_behind_servers_that_never_answer_the_queues_and_the_wait_are_bounded(gst, port):
    port.listen()
    source = scene(gst, "[('x' * 60_000, 8, 8, 16, 16)]", 300)
    source = source.replace("videotestsrc", "videotestsrc is-live=true").replace("=25/1", "=250/1")
    source += " when-busy=wait"
    servers = f"webhook-url=http://{address(port)} mqtt-broker={address(port)} {TOPIC}"
    warnings = run(gst, f"{source} ! mp_alert rules={{}} cooldown=0 {servers} ! fakesink")
    assert lost(warnings) == 600 and warnings.count("\n") < 100
    for cause in ("queue of 4 MiB is full", "no answer within 5s", "time ran out"):
        assert cause in warnings


def test_a_broker_gets_each_alert_in_order(backend, mosquitto):
    warnings = run(
        backend, f"{numbered(backend, 200)} mqtt-broker={mosquitto.address} {TOPIC} ! fakesink"
    )
    assert numbers(mosquitto.alerts(200)) == list(range(200)) and not warnings


def test_a_broker_can_ask_for_a_password(backend, mosquitto):
    def attempt(password):
        broker = f"mqtt://{mosquitto.USER}:{quote(password, safe='')}@{mosquitto.address}"
        return run(backend, f"{numbered(backend, 1)} mqtt-broker={broker} {TOPIC} ! fakesink")

    assert "refused the connection" in attempt(SECRET)
    assert lost(attempt(mosquitto.PASSWORD)) == 0 and numbers(mosquitto.alerts(1)) == [0]


def test_mqtts_needs_a_certificate_that_is_trusted(backend, mosquitto, certificate):
    login = f"{mosquitto.USER}:{quote(mosquitto.PASSWORD, safe='')}"
    broker = f"mqtts://{login}@{LOOPBACK}:{mosquitto.tls_port}"
    line = f"{numbered(backend, 1)} mqtt-broker={broker} {TOPIC} ! fakesink"
    refused = run(backend, line)
    assert lost(refused) == 1 and "certificate" in refused
    assert lost(run(backend, line, SSL_CERT_FILE=certificate)) == 0
    assert numbers(mosquitto.alerts(1)) == [0]


def test_a_broker_that_is_unavailable_is_asked_again(backend, mosquitto, port):
    def relay():
        port.listen()
        with port.accept()[0] as first:
            first.recv(1024)
            first.sendall(UNAVAILABLE)
        with (
            port.accept()[0] as client,
            socket.create_connection((LOOPBACK, mosquitto.port)) as real,
        ):
            while data := (source := select.select([client, real], [], [])[0][0]).recv(1024):
                (real if source is client else client).sendall(data)

    threading.Thread(target=relay, daemon=True).start()
    wait = "[(str(n), 8, 8, 16, 16)] if n == 0 else wait_for('arrived') or []"
    line = f"{scene(backend, wait, 2)} ! mp_alert rules={{}} mqtt-broker={address(port)} {TOPIC}"
    process = backend.start(aloud(backend, f"{line} ! fakesink"))
    try:
        assert numbers(mosquitto.alerts(1)) == [0]
    finally:
        backend.write("arrived", "")
        result = backend.finish(process)
    assert result.status == 0 and "ServiceUnavailable" in warnings_in(backend, result)


def test_an_alert_waits_for_a_broker_that_starts_again(gst, mosquitto):
    # The second alert comes when the test says so.
    boxes = "[(str(k), 8, 8, 16, 16) for k in range(1 + __import__('os').path.exists('go'))]"
    rules = """'rules=[{"class":"0"},{"class":"1"}]' cooldown=3600"""
    line = f"{scene(gst, boxes, -1)} ! mp_alert {rules} mqtt-broker={mosquitto.address} {TOPIC}"
    process = gst.start(aloud(gst, f"{line} ! fakesink sync=true"))
    try:
        assert numbers(mosquitto.alerts(1)) == [0]
        mosquitto.stop()
        gst.write("go", "")
        assert any("will be tried again" in said for said in process.stdout)
        mosquitto.start()
        # The subscriber may have left before it acknowledged the first.
        assert any(numbers(mosquitto.alerts(1)) == [1] for _ in range(2))
    finally:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        (f"webhook-url=AT/{SECRET}", "starts with http://"),
        (f"webhook-url=http://AT {BEARER}", "ALERT_TOKEN, which"),
        (f"webhook-url=http://AT {BEARER.replace('ALERT_TOKEN', SECRET)}", "is not set"),
        ("mqtt-broker=AT", "must be set together"),
        ("mqtt-broker=AT mqtt-topic=a/#", "wildcards"),
        (f"mqtt-broker=ws://a:{SECRET}@AT {TOPIC}", "after mqtts:// for TLS"),
    ],
)
def test_a_bad_destination_stops_the_start(backend, port, properties, words):
    line = f"videotestsrc ! mp_alert {properties.replace('AT', address(port))} ! fakesink"
    said = backend.fail(line, words).stderr.splitlines()
    # The launcher repeats the line, and cannot know that a variable's name is a token.
    assert not [one for one in said if SECRET in one and "videotestsrc" not in one]


@pytest.mark.parametrize("equals", ["=", " = "])
def test_the_launcher_logs_no_secret_on_either_backend(backend, port, equals):
    url = f"http://user:{SECRET}@{address(port)}/hook?key={SECRET}"
    line = f"{numbered(backend, 1)} webhook-url{equals}{url} ! fakesink"
    result = backend.finish(backend.start(["pyml-launch", "--backend", backend.backend, line]))
    announcement, warnings = (result.stderr + result.stdout).split("\n", 1)
    assert address(port) in announcement and address(port) in warnings
    assert SECRET not in result.stdout + result.stderr


def test_no_thread_starts_before_the_first_alert_or_outlives_the_stream(gst, webhook):
    source = scene(gst, "[('cat', 8, 8, 16, 16)] * n", 2)
    said = gst.application(f"""
        from pathlib import Path
        pipeline = Gst.parse_launch(
            "{source} ! mp_alert rules={{}} webhook-url={webhook().url} ! fakesink name=end")
        def threads():
            return [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
        play(pipeline, Gst.State.PAUSED)
        say(threads())
        finish(pipeline, stop=False)
        say(threads())
        pipeline.set_state(Gst.State.NULL)
    """).said
    assert [names.count("pyml-alerts\n") for names in said] == [0, 0]


def test_a_connection_that_never_completes_is_tried_again(gst):
    [(warning, request)] = gst.application(f"""
        import socket
        server = socket.create_server(("{LOOPBACK}", 0), backlog=0)
        server.settimeout(30)
        fills_the_backlog = socket.create_connection(server.getsockname())
        pipeline = play(
            "{scene(gst, [CAT], -1)} ! mp_alert rules={{}} cooldown=3600 "
            f"webhook-url=http://{LOOPBACK}:{{server.getsockname()[1]}}/hook ! fakesink sync=true"
        )
        warning = pipeline.get_bus().timed_pop_filtered(30 * Gst.SECOND, Gst.MessageType.WARNING)
        server.accept()
        connection, _ = server.accept()
        say(warning.parse_warning()[0].message, connection.recv(4096).decode())
        connection.sendall(b"HTTP/1.1 204 No Content\\r\\n\\r\\n")
        pipeline.set_state(Gst.State.NULL)
    """).said
    assert lost(warning) == 0 and request.startswith("POST /hook ")


def test_a_file_waits_for_a_server_that_is_slower_than_it(backend, webhook):
    server = webhook()
    source = scene(backend, "[(str(n) + ' ' * 60_000, 8, 8, 16, 16)]", 300)
    line = f"{source} ! mp_alert rules={{}} cooldown=0 webhook-url={server.url} ! fakesink"
    assert not run(backend, line) and sorted(numbers(server.alerts)) == list(range(300))
