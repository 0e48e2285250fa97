"""Serves the working folder over HTTP, and its JPEG frames in a loop over RTSP. Prints the ports.

Run it as a program: once GStreamer's libunwind is loaded, an exception in torch aborts a process.
"""

import sys
import threading

import gi
from web_server import make_server

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

PASSWORD, CAMERA = sys.argv[1:]


def guard(public, private):
    """Lets anyone see the one, and only the user `me` the other."""
    auth = GstRtspServer.RTSPAuth()
    for role, factory in ("anyone", public), ("me", private):
        token = GstRtspServer.RTSPToken()
        token.set_string("media.factory.role", role)
        rights = f"{role},media.factory.access=true,media.factory.construct=true"
        factory.add_role_from_structure(Gst.Structure.new_from_string(rights))
        if role == "me":
            auth.add_basic(GstRtspServer.RTSPAuth.make_basic("me", PASSWORD), token)
        else:
            auth.set_default_token(token)
            private.add_role_from_structure(
                Gst.Structure.new_from_string("anyone,media.factory.access=true")
            )
    return auth


if __name__ == "__main__":
    Gst.init(None)
    web = make_server()
    threading.Thread(target=web.serve_forever, daemon=True).start()
    camera = GstRtspServer.RTSPMediaFactory()
    camera.set_launch(f"( {CAMERA} )")
    rtsp = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
    rtsp.get_mount_points().add_factory("/camera", camera)
    private = GstRtspServer.RTSPMediaFactory()
    private.set_launch(
        f"( {CAMERA} audiotestsrc ! audioconvert ! avenc_aac ! rtpmp4gpay name=pay1 pt=97 )"
    )
    rtsp.get_mount_points().add_factory("/private", private)
    rtsp.set_auth(guard(camera, private))
    rtsp.attach()
    print(web.server_port, rtsp.get_bound_port(), flush=True)
    GLib.MainLoop().run()
