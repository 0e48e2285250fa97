"""H.264 clips for the decoder, with the checksum of each frame as a software decoder gives it."""

import json
import subprocess
import zlib

from tests.harness import pictures

SIZES = {"small": (322, 242, 60), "1080p": (1920, 1080, 120), "4k": (3840, 2160, 60)}


def make(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (width, height, count) in SIZES.items():
        line = (
            f"videotestsrc num-buffers={count} horizontal-speed=4 pattern=smpte75 "
            f"! video/x-raw,format=I420,width={width},height={height} ! x264enc speed-preset=ultrafast "
            f"! video/x-h264,stream-format=byte-stream ! filesink location={name}.h264"
        )
        subprocess.run(["gst-launch-1.0", "-q", *line.split()], cwd=folder, check=True)
    line = "filesrc location=small.h264 ! h264parse ! avdec_h264 ! videoconvert ! video/x-raw,format=NV12 ! fdsink"
    decoded = subprocess.check_output(["gst-launch-1.0", "-q", *line.split()], cwd=folder)
    frames = pictures.unpack(decoded, "NV12", *SIZES["small"][:2], alignment=4)
    sums = [zlib.crc32(luma.tobytes() + chroma.tobytes()) for luma, chroma in frames]
    (folder / "small.json").write_text(json.dumps(sums))
    return folder
