"""An RTSP server on loopback. Its argument is JSON, and it prints its port once it listens.

Camera N is at /N. Each of its frames shows N and the time, as `camerakit.read` finds them.
SIGUSR1 makes every camera's timestamps jump, forwards and backwards in turn.
"""

import collections
import itertools
import json
import signal
import sys
import time

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

HOUR = 3600 * Gst.SECOND
# RTP's clock wraps after so long, so a jump of nearly that much is one backwards.
WRAP = 2**32 * Gst.SECOND // 90_000
JUMPS = itertools.cycle([HOUR, WRAP - HOUR, Gst.SECOND // 2, WRAP - Gst.SECOND // 2])
ENCODERS = {
    "h264": "x264enc tune=zerolatency speed-preset=ultrafast threads=1 key-int-max={} ! rtph264pay",
    "h265": "x265enc tune=zerolatency speed-preset=ultrafast key-int-max={} ! rtph265pay",
}
jumped = 0


def image(number, width, height):
    """I420. Three rows of sixteen squares hold 48 bits, and the rest is light."""
    bits = f"{number:08b}{round(time.monotonic() * 1000):040b}"
    squares = [(b"\xeb" if bit == "1" else b"\x10") * 8 for bit in bits]
    rows = [b"".join(squares[start : start + 16]).ljust(width, b"\xeb") for start in (0, 16, 32)]
    luma = b"".join(row * 8 for row in rows).ljust(width * height, b"\xeb")
    return luma + b"\x80" * (width * height // 2)


def film(_, media, number, fps, options):
    source, began = media.get_element().get_by_name("source"), time.monotonic()
    payloader, offsets = media.get_element().get_by_name("pay0"), collections.deque()

    def undo_jump(*_):
        """Only RTP's timestamps keep it, or the server would wait it out."""
        payloader.get_static_pad("src").set_offset(-offsets.popleft())
        return Gst.PadProbeReturn.OK

    payloader.get_static_pad("sink").add_probe(Gst.PadProbeType.BUFFER, undo_jump)

    def push():
        buffer = Gst.Buffer.new_wrapped(image(number, *options["size"]))
        buffer.pts = round((time.monotonic() - began) * Gst.SECOND) + jumped
        offsets.append(jumped)
        if source.emit("push-buffer", buffer) != Gst.FlowReturn.OK:
            offsets.pop()
        return True

    timer = GLib.timeout_add(1000 // fps, push)
    media.connect("unprepared", lambda _: GLib.source_remove(timer))


def jump():
    global jumped
    jumped += next(JUMPS)
    return True


def serve(options):
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=str(options["port"]))
    if password := options.get("password"):
        token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
        token.set_string("media.factory.role", "user")
        auth.add_basic(GstRtspServer.RTSPAuth.make_basic("admin", password), token)
        server.set_auth(auth)
    width, height = options["size"]
    for number, fps in options["rates"].items():
        encoder = ENCODERS[options["codec"]].format(round(fps * options["key_seconds"]))
        factory = GstRtspServer.RTSPMediaFactory(shared=True)
        factory.set_launch(
            "( appsrc name=source is-live=true format=time "
            f"caps=video/x-raw,format=I420,width={width},height={height},framerate={fps}/1"
            f"{options['more_caps']} "
            f"! {encoder} name=pay0 config-interval=-1 )"
        )
        permissions = GstRtspServer.RTSPPermissions()
        for right in ("access", "construct"):
            permissions.add_permission_for_role("user", f"media.factory.{right}", True)
        factory.set_permissions(permissions)
        factory.connect("media-configure", film, int(number), fps, options)
        server.get_mount_points().add_factory(f"/{number}", factory)
    assert server.attach()
    GLib.unix_signal_add(GLib.PRIORITY_DEFAULT, signal.SIGUSR1, jump)
    print(server.get_bound_port(), flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    Gst.init(None)
    serve(json.loads(sys.argv[1]))
