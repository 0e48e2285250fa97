"""What the host costs for each buffer, net of the bare pipeline."""

from tests.bench.measure import ELEMENTS, environments, feed, frame_cost, heading, row, usage
from tests.harness import modelpipe

VIDEO = "video/x-raw,format=RGBA,width={},height={},framerate=30/1"
AUDIO = "audio/x-raw,format=S16LE,layout=interleaved,rate=16000,channels=1"
CONVENTIONS = {"pyml": "Pyml", "g2g_*": "G2g"}


def hosted(name):
    return f"pyelement module={ELEMENTS}/hosted.py class={name} !"


def compare(caps, size, cases, folder, **variables):
    """Each case is a label, our element and the peer's."""
    with environments(folder) as (ours, peer, bare):
        peer |= variables
        floor = frame_cost(feed(caps, size, ""), bare)
        theirs = {}
        for label, element, rival in cases:
            if rival not in theirs:
                theirs[rival] = frame_cost(feed(caps, size, f"{rival} !"), peer) - floor
            row(label, frame_cost(feed(caps, size, element), ours) - floor, theirs[rival], "µs")


def main():
    work = {"Empty": "empty hook", "View": "numpy view", "Boxes": "100 boxes"}
    cases = [
        (f"{label}, {convention}", hosted(prefix + name), f"peer{name.lower()}")
        for name, label in work.items()
        for convention, prefix in CONVENTIONS.items()
    ]
    cases.append(("100 boxes, add_detections", hosted("PymlBulk"), "peerboxes"))
    for width, height in [(320, 240), (3840, 2160)]:
        heading(f"A frame of {width}x{height}", "gst-python")
        compare(VIDEO.format(width, height), width * height * 4, cases, ELEMENTS)

    heading("20 ms of audio, with a numpy view", "gst-python")
    cases = [(name, hosted(f"{prefix}Sound"), "peersound") for name, prefix in CONVENTIONS.items()]
    compare(AUDIO, 640, cases, ELEMENTS)

    heading("A ModelPipe class, at 320x240", "gst-python")
    cases = [("empty", "mpempty !", "mpempty"), ("100 boxes", "mpboxes !", "mpboxes")]
    with_modelpipe = {"PYTHONPATH": str(modelpipe.MODULES)}
    compare(VIDEO.format(320, 240), 320 * 240 * 4, cases, ELEMENTS / "modelpipe", **with_modelpipe)

    print("\nPeak memory with 100 boxes a frame")
    with environments() as (ours, _, _):
        command_for = feed(VIDEO.format(320, 240), 320 * 240 * 4, hosted("PymlBoxes"))
        usage(command_for(1), ours)
        for count in (10_000, 200_000):
            print(f"  {count:7} frames: {usage(command_for(count), ours).ru_maxrss / 1024:.1f} MiB")
