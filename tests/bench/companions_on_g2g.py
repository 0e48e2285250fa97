"""Each companion on g2g, beside g2g's own element for the same work.

With CASES set to a word, only the rows whose labels have it are run.
"""

import os
import tempfile
from pathlib import Path

from tests.bench.companions import RULES, records
from tests.bench.measure import REUSE, heading, row, seconds

FRAMES, CUES = 1500, 50000
CAPS = "video/x-raw,format=RGBA,width=1920,height=1080,framerate=30/1"
# One image is shared by every frame, so the source costs little.
SOURCE = f"videotestsrc num-buffers=1 ! {CAPS} ! imagefreeze num-buffers={{count}} framerate=30/1"
REPLAY = "metareplay location={records}"
TEXT = "filesrc location={subtitles} ! subparse"
STREAMS = "{0}streammux name=m ! {0}streamdemux name=d d.src_0 ! fakesink d.src_1 ! fakesink"

# What follows the video source, with ours and with g2g's own. A line of text has its own source.
CASES = {
    "metareplay": (f"mp_{REPLAY} ! fakesink", f"{REPLAY} ! fakesink"),
    "replay and metasink": (
        f"mp_{REPLAY} ! mp_metasink location={{scratch}}/out",
        f"{REPLAY} ! metasink location={{scratch}}/out",
    ),
    "replay and overlay": (
        f"mp_{REPLAY} ! {CAPS} ! mp_overlay ! fakesink",
        f"{REPLAY} ! {CAPS} ! analyticsoverlay ! fakesink",
    ),
    "replay and alert": (
        f"mp_{REPLAY} ! mp_alert rules='{RULES}' cooldown=1 ! fakesink",
        f"{REPLAY} ! analyticsalert rules='{RULES}' cooldown=1 ! fakesink",
    ),
    "alertrecorder, between alerts": tuple(
        f"{prefix}alertrecorder location={{scratch}}/%s.avi seconds-before=1 ! fakesink"
        for prefix in ("mp_", "")
    ),
    "streammux and streamdemux, a batch of 2": tuple(
        f"m.sink_0 {SOURCE} ! m.sink_1 {STREAMS.format(prefix)}" for prefix in ("mp_", "")
    ),
    "subparse and digest": tuple(f"{TEXT} ! {it} ! fakesink" for it in ("mp_digest", "textdigest")),
}


def subtitles(folder, count):
    """A cue of 64 bytes for each second."""

    def cue(number):
        time = f"{number // 3600:02}:{number // 60 % 60:02}:{number % 60:02}"
        return f"{number + 1}\n{time},000 --> {time},900\n{'word' * 16}\n\n"

    path = folder / f"{count}.srt"
    path.write_text("".join(map(cue, range(count))))
    return path


def cost(line, folder):
    """Microseconds a frame for the whole pipeline, without start-up."""
    is_text = line.startswith(TEXT)
    frames = CUES if is_text else FRAMES

    def run(count):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            values = {"count": count, "scratch": scratch}
            if is_text:
                text, values["subtitles"] = line, subtitles(folder, count)
            else:
                text, values["records"] = f"{SOURCE} ! {line}", records(folder, count)
            for name, value in values.items():
                text = text.replace(f"{{{name}}}", str(value))
            return seconds(["pyml-g2g", "-q", text], os.environ | REUSE, 3)

    return (run(frames) - run(1)) / (frames - 1) * 1e6


def main():
    heading("Companions on g2g; 1080p with 30 boxes", "g2g's own")
    with tempfile.TemporaryDirectory() as folder:
        for label, lines in CASES.items():
            if os.environ.get("CASES", "") in label:
                row(label, *(cost(line, Path(folder)) for line in lines), "µs")
