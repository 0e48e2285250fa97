"""What a line becomes on g2g, and what is refused."""

import shlex

import pytest

SAME = [
    "videotestsrc pattern=ball ! video/x-raw,width=64,height=48 ! autovideosink",
    "a ! tee name=t t. ! queue leaky=2 ! b t.src_1 ! queue ! c",
    "mix name=m ! b a ! m. a ! m.sink_1",
    "a ! capsfilter caps=video/x-raw,format=NV12 ! mp_either ! pyml_either ! b",
    "filesrc location=a.mp4 ! decodebin name=d d. ! b",
    "filesrc location=a.txt ! reader",
    "filesrc location=a.bin bytestream-format=mp4 ! fakesink",
    "a ! clocksync sync=true ! syncingsink sync=true",
    "a ! cudascale ! b",
    "counter num-buffers=2 ! pyelement module=a py::module=b py::name=c name=d ! b",
    r"'a' 'path=C:\dir' colour=#fff url=http://host/?a=b empty= ! b",
]

GRAMMAR = {
    "a some_name = x_y other= 1 third =2 offset = -5 ! b": (
        "a some-name=x_y other=1 third=2 offset=-5 ! b"
    ),
    "a!b !video/x-raw,format=RGB! c": "a ! b ! video/x-raw,format=RGB ! c",
    "a 'x=b c' \"y=it's\" 'z=\"d\"' ! b": 'a x="b c" y="it\'s" z=d ! b',
    "a ! rawvideoparse format=p010-10le": "a ! rawvideoparse format=P010_10LE",
    "a ! m. ! b mix name=m": "a ! m. m. ! b mix name=m",
    "a ! pyelement py::max_size=3 ! b": "a ! pyelement max-size=3 ! b",
    "a ! pyelement format=RGBA py::format=long ! b": "a ! pyelement format=RGBA py::format=long ! b",
    "a ! knobs grain=2 enabled=on py::kernel_size=5 ! b": (
        "a ! knobs grain=very-fine enabled=true kernel-size=5 ! b"
    ),
    "videotestsrc pattern=18 ! videoflip method=4 ! b": (
        "videotestsrc pattern=ball ! videoflip method=horizontal-flip ! b"
    ),
    "a ! mp_metareplay location=b ! mp_overlay ! c": (
        "a ! mp_metareplay location=b name=mp_metareplay0 mp_metareplay0. ! mp_overlay ! c"
    ),
    "a ! mp_streamdemux name=d d.src_1 ! b d.src_0 ! c": (
        "a ! mp_streamdemux name=d d.src_0 ! c d.src_1 ! b"
    ),
}

CAPS = {
    "video/x-raw, width=(int)64, format = '(string){ RGBx, RGBA, NV12 }'": (
        "video/x-raw,width=64,format={RGBA,NV12}"
    ),
    "'video/x-raw(memory:SystemMemory), width=(int)[ 1, 9 ]'": "video/x-raw,width=[1,9]",
    "'video/x-raw,format=RGB; video/x-raw,format=NV12'": "video/x-raw,format={RGB,NV12}",
    "'audio/x-raw,channels=[1,2],rate=[16000,24000]'": (
        "audio/x-raw,channels={1,2},rate={16000,22050,24000}"
    ),
    "capsfilter 'caps=\"video/x-raw, width=(int)2\"'": "capsfilter caps=video/x-raw,width=2",
}

RTP = "application/x-rtp,encoding-name=H264"
ELEMENTS = {
    "a ! jpegdec ! avdec_msmpeg4 ! avdec_wmav2": "a ! mjpegdec ! ffmpegdec ! ffmpegaudiodec",
    "a ! vp8enc deadline=1 target-bitrate=9": "a ! vp8enc bitrate=9 codec=vp8",
    "a ! x264enc bitrate=500 tune=zerolatency": "a ! x264enc bitrate=500000",
    "a ! videoflip video-direction=90r ! videoflip method=8": (
        "a ! videoflip method=clockwise ! autovideoflip"
    ),
    "a ! textoverlay 'text=a ! b'": 'a ! fixedtextoverlay text="a ! b"',
    "compositor sink_1::xpos=8 sink_1::alpha=0.2": "compositor sink1-xpos=8 sink1-alpha=51",
    "a ! videoscale add-borders=0 ! video/x-raw,width=2,height=2,pixel-aspect-ratio=1/1": (
        "a ! videoscale ! video/x-raw,width=2,height=2"
    ),
    "multifilesrc index=1 ! image/png,framerate=5/1": (
        "multifilesrc framerate=5/1 start-index=1 ! image/png,framerate=5/1"
    ),
    "uridecodebin uri=file:///a%21.mp4 ! queue ! b": 'filesrc location="/a!.mp4" ! decodebin ! b',
    "uridecodebin uri=http://a/b.webm?c ! d": (
        "httpsrc location=http://a/b.webm?c bytestream-format=matroska "
        "! matroskademux ! ffmpegdec ! d"
    ),
    "souphttpsrc location=http://a/b.m3u8 ! hlsdemux ! c": "hlssrc location=http://a/b.m3u8 ! c",
    "rtspsrc latency=0 ! queue ! rtph265depay ! b": "rtspsrc ! queue ! b",
    f"udpsrc ! {RTP} ! rtpjitterbuffer ! rtph264depay ! b": "udpsrc encoding-name=H264 ! b",
    "udpsrc ! tsdemux": "udpsrc bytestream-format=mpegts ! tsdemux",
    "a ! rtph264pay pt=97 ! udpsink": "a ! udpsink payload-type=97",
    "qtdemux name=d d. ! queue ! decodebin ! audioconvert": (
        "qtdemux name=d d.audio_0 ! ffmpegaudiodec ! audioconvert"
    ),
}

FILES = {
    "filesrc location=a ! queue ! rawvideoparse": (
        "filesrc location=a bytestream-format=raw ! queue ! rawvideoparse"
    ),
    "filesrc location=a.md ! reader": "filesrc location=a.md bytestream-format=text ! reader",
    "filesrc location=a.bin ! pysink": "filesrc location=a.bin bytestream-format=raw ! pysink",
    "filesrc location=a ! audio/x-raw,format=S16LE,rate=8000": (
        "filesrc location=a bytestream-format=raw "
        "! rawaudioparse pcm-format=S16LE sample-rate=8000 ! audio/x-raw,format=S16LE,rate=8000"
    ),
}

IMPLIED = {
    "videotestsrc is-live=true ! b ! fakesink sync=yes async=1": (
        "videotestsrc ! clocksync name=pyml-live-0 ! b ! clocksync ! fakesink"
    ),
    "a ! fakesink sync=0 async=No name=s": "a ! fakesink name=s",
    "a ! mp_metasink sync=off": "a ! mp_metasink",
    "videotestsrc is-live=false ! b": "videotestsrc ! b",
    "a ! reader sync=FALSE": "a ! reader",
    "a ! pysink sync=false py::sync=true": "a ! pysink sync=true",
    "pipewiresrc do-timestamp=1 ! textoverlay wait_text=false": "pipewiresrc ! textoverlay",
}

COMPANIONS = {
    "overlay tracking=off name=o": "analyticsoverlay show-track=false name=o",
    "metasink location=a": "metasink location=a",
    "metareplay location=a": "metareplay location=a",
    "alert cooldown=1 draw_alert=no": "analyticsalert cooldown=1 draw-alert=no",
    "alertrecorder seconds-after=1": "alertrecorder seconds-after=1",
    "digest window-seconds=3": "textdigest window-seconds=3",
    "embeddingsink source-id=a": "embeddingsink source-id=a",
    "streammux name=m": "streammux name=m",
    "streamdemux name=d": "streamdemux name=d",
}

ON_DEVICE = "mp_device cuda-frames=true format=NV12"
CUDA = "video/x-raw(memory:CUDAMemory),format=RGBA"
NVDEC = {
    f"nvh264dec ! cudaconvert ! cudascale ! '{CUDA}' ! mp_device ! mp_boxes ! mp_device ! b": (
        f"nvh264dec ! {ON_DEVICE} ! mp_boxes ! {ON_DEVICE} ! b"
    ),
    f"nvdec ! queue ! cudaconvertscale ! capsfilter 'caps={CUDA}' ! mp_device ! b": (
        f"nvdec ! queue ! {ON_DEVICE} ! b"
    ),
    "nvdec ! videoconvert ! mp_device ! b": "nvdec ! videoconvert ! mp_device ! b",
    f"nvdec ! cudascale ! '{CUDA},width=8' ! cudadownload ! b": (
        "nvdec ! cudadownload ! videoconvertscale ! video/x-raw,format=RGBA,width=8 ! b"
    ),
}

REFUSED = {
    "a ! m. fakesink name=m sync=yes": ["clocksync", "link to fakesink"],
    "udpsrc ! rtph265depay ! b": ["H.264 or Opus", "--backend gst"],
    "souphttpsrc location=http://a/b ! decodebin ! c": ["qtdemux", "ahead of decodebin"],
    "a ! queue max-size-bufers=1 ! b": ['did you mean "max-size-buffers"'],
    "a ! knobs": ["knobs has an output that is not linked"],
    "a ! m. a ! m. pyaggregator name=m": ["pyaggregator has an output that is not linked"],
    "a ! fakesink sync=maybe": ["true or false", "maybe"],
    "a ! textoverlay wait-text=true": ["wait-text=true"],
    "pipewiresrc do-timestamp=off ! b": ["do-timestamp=off"],
    "a ! mp_overlay workers=2 ! b": ['"workers"', "tracking, meta-path, renderer"],
    "a ! mp_overlay trackng=1": ['did you mean "tracking"'],
    "a ! mp_yollo": ['did you mean "mp_yolo"'],
    "a ! mp_overlya": ['did you mean "mp_overlay"'],
    "a ! knosb": ['did you mean "knobs"'],
    "a ! mp_football_analyzer": ["needs PyGObject"],
    "a ! knobs kernel-sise=3": ['did you mean "kernel-size"'],
    "a ! knobs kernel-size=10": ["from 1 to 9"],
    "a ! video/x-raw,format=ABGR": ["no format=ABGR"],
    "a ! video/x-bayer": ["no video/x-bayer"],
    "a ! 'video/x-raw(memory:GLMemory)'": ["memory:GLMemory"],
    "a ! 'video/x-raw; audio/x-raw'": ['no ";"'],
    "a ! ( b ! c )": ["no bins"],
    "a ! ! b": ["no element before"],
    "a !": ["no element after"],
    "a ! size=3": ["follows no element"],
}


@pytest.mark.parametrize("line", SAME)
def test_what_g2g_spells_alike_is_left_alone(on_g2g, line):
    assert on_g2g.rewritten(line) == " ".join(shlex.split(line))


@pytest.mark.parametrize(
    ("line", "expected"), (GRAMMAR | ELEMENTS | FILES | IMPLIED | NVDEC).items()
)
def test_what_differs_is_rewritten(on_g2g, line, expected):
    assert on_g2g.rewritten(line) == expected


@pytest.mark.parametrize(("caps", "expected"), CAPS.items())
def test_caps_are_simplified(on_g2g, caps, expected):
    assert on_g2g.rewritten(f"a ! {caps} ! b") == f"a ! {expected} ! b"


@pytest.mark.parametrize("prefix", ["mp_", "pyml_"])
@pytest.mark.parametrize(("companion", "expected"), COMPANIONS.items())
def test_on_a_stock_runner_a_companion_becomes_g2gs_own(on_stock, prefix, companion, expected):
    assert on_stock.rewritten(f"a ! {prefix}{companion}") == f"a ! {expected}"


def test_a_stock_runner_lacks_some_of_a_companions_properties(on_stock):
    refusal = on_stock.refusal("a ! mp_alert mqtt-broker=host ! b")
    assert '"mqtt-broker"' in refusal and "rules, cooldown, draw-alert, webhook-url" in refusal


def test_tuning_that_is_left_out_is_announced(on_g2g):
    said = on_g2g.execute(on_g2g.command("a ! x264enc tune=4 threads=1 ! b", "--dry-run")).stderr
    assert "g2g's x264enc runs without tune, threads" in said


def test_a_size_that_is_lost_on_the_gpu_is_announced(on_g2g):
    def said(caps):
        line = f"nvdec ! '{caps}' ! mp_device ! b"
        return on_g2g.execute(on_g2g.command(line, "--dry-run")).stderr

    assert "runs at the decoded size" in said(f"{CUDA},width=640,height=480")
    assert said(CUDA) == ""


@pytest.mark.parametrize(("line", "fragments"), REFUSED.items())
def test_a_refusal_names_its_cause(on_g2g, line, fragments):
    refusal = on_g2g.refusal(line)
    assert all(fragment in refusal for fragment in fragments), refusal


def test_an_element_of_g2g_is_no_misspelling_of_a_class(on_g2g):
    on_g2g.write("near/near.py", "import pyml\nclass Near(pyml.Sink):\n    ELEMENT = 'fakesinks'")
    line = "videotestsrc ! fakesink"
    assert on_g2g.rewritten(line, PYML_PATH=on_g2g.folder / "near") == line
