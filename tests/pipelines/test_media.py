"""Audio, text and bytes, and changes from one kind of stream to another."""

import numpy as np
import pytest

from tests.harness import PROBE, pictures, subject

pytestmark = pytest.mark.application

SECOND = 1_000_000_000
AUDIO = "audio/x-raw,format=S16LE,rate=16000,channels=1"
TEXT = "text/x-raw,format=utf8"
HEAR = "pysink module=kit class=Audio"
READ = "pysink module=kit class=Text"
SAMPLES = np.random.default_rng(0).integers(-3000, 3000, (40000, 1), np.int16)

PAYLOAD = {
    "pyml": """
from kit import *
class Subject(pyml.Transform):
    INPUT_CAPS, OUTPUT_CAPS = {caps}
    held = b""
    def process(self, frame):
        return self.work(frame.array.tobytes())
    def drain(self):
        return self.held or None
    def work(self, data):
        {body}
""",
    "g2g": """
from kit import *
class Subject:
    INPUT_CAPS, OUTPUT_CAPS = {caps}
    held = b""
    def g2g_process_payload(self, buffers, caps, meta):
        self.meta = meta
        for output in self.work(bytes(buffers[0])):
            meta.emit(output)
    def g2g_eos(self):
        if self.held:
            self.meta.emit(self.held)
    def work(self, data):
        {body}
""",
}
WHOLE_SECONDS = """
        self.held += data
        while len(self.held) >= 32000:
            second, self.held = self.held[:32000], self.held[32000:]
            yield second
"""


def converter(backend, convention, takes, gives, body):
    backend.write("subject.py", PAYLOAD[convention].format(caps=(takes, gives), body=body.strip()))
    return "pyelement module=subject.py"


def test_gathered_audio_comes_out_whole_and_counted(backend, convention):
    element = converter(backend, convention, AUDIO, AUDIO, WHOLE_SECONDS)
    said = backend.run(
        f"{backend.audio(SAMPLES)} ! {element} ! tee name=t "
        f"t. ! queue ! filesink location=out.pcm t. ! queue ! {HEAR}"
    ).said
    assert said == [[16000, 0, SECOND], [16000, SECOND, SECOND], [8000, 2 * SECOND, SECOND // 2]]
    assert (backend.folder / "out.pcm").read_bytes() == SAMPLES.tobytes()


@pytest.mark.parametrize("after", ["", "audioconvert !"])
def test_audio_made_of_text_has_the_usual_rate_if_nobody_names_one(backend, convention, after):
    element = converter(backend, convention, TEXT, "audio/x-raw,format=S16LE", "yield bytes(9600)")
    backend.write("words.txt", "hello")
    said = backend.run(f"filesrc location=words.txt ! {element} ! {after} {HEAR}").said
    assert [(samples, duration) for samples, _, duration in said] == [(4800, SECOND // 10)]


def test_audio_is_edited_in_place(backend, convention):
    sources = {
        "pyml": subject("pyml", "frame.array[:, 1] = 0", members="INPUT_CAPS = 'audio/x-raw'"),
        "g2g": """
            import numpy as np
            class Mute:
                INPUT_CAPS = "audio/x-raw,format=S16LE"
                def g2g_process_payload(self, buffers, caps, meta):
                    assert "rate=16000" in caps and "channels=2" in caps, caps
                    np.frombuffer(buffers[0], "i2")[1::2] = 0
        """,
    }
    backend.write("mute.py", sources[convention])
    stereo = SAMPLES.reshape(-1, 2)
    backend.run(f"{backend.audio(stereo)} ! pyelement module=mute.py ! filesink location=out.pcm")
    assert (backend.folder / "out.pcm").read_bytes() == (stereo * np.int16([1, 0])).tobytes()


def test_audio_becomes_text_with_the_times_of_its_input(backend, convention):
    element = converter(backend, convention, AUDIO, TEXT, "yield f'{len(data) // 2} ♪'.encode()")
    said = backend.run(f"{backend.audio(SAMPLES)} ! {element} ! {READ}").said
    heard = backend.run(f"{backend.audio(SAMPLES)} ! {HEAR}").said
    assert said == [[f"{count} ♪", pts, duration] for count, pts, duration in heard]
    assert sum(count for count, _, _ in heard) == len(SAMPLES)


def test_a_text_file_becomes_audio(backend, convention):
    backend.write("words.txt", "one two three")
    body = "return [np.full(len(word) * 1600, 9, 'i2') for word in data.split()]"
    element = converter(backend, convention, TEXT, AUDIO, body)
    assert backend.run(f"filesrc location=words.txt ! {element} ! {HEAR}").said == [
        [4800, 0, SECOND * 3 // 10],
        [4800, SECOND * 3 // 10, SECOND * 3 // 10],
        [8000, SECOND * 6 // 10, SECOND // 2],
    ]


def test_a_text_file_becomes_an_image(backend, convention):
    backend.write("prompt.txt", "7")
    picture = "video/x-raw,format=RGBA,width=6,height=2,framerate=0/1"
    element = converter(backend, convention, TEXT, picture, "yield bytes([int(data)]) * 48")
    backend.run(f"filesrc location=prompt.txt ! {element} ! filesink location=out.raw")
    assert (backend.folder / "out.raw").read_bytes() == bytes([7]) * 48


def test_a_silent_call_lets_no_input_through(backend, convention):
    backend.write("secret.txt", "secret")
    element = converter(backend, convention, TEXT, TEXT, "return []")
    backend.run(f"filesrc location=secret.txt ! {element} ! filesink location=out.txt")
    assert (backend.folder / "out.txt").read_bytes() == b""


def test_text_reads_the_same_with_a_byte_order_mark(backend):
    (backend.folder / "words.txt").write_bytes("größe".encode("utf-8-sig"))
    assert backend.run(f"filesrc location=words.txt ! {READ}").said[0][0] == "größe"


def test_plain_bytes_pass_through_a_class(backend, convention):
    (backend.folder / "in.bin").write_bytes(SAMPLES.tobytes())
    kind = "application/octet-stream"
    element = converter(backend, convention, kind, kind, "yield data.upper()")
    backend.run(f"filesrc location=in.bin ! {element} ! filesink location=out.bin")
    assert (backend.folder / "out.bin").read_bytes() == SAMPLES.tobytes().upper()


@pytest.mark.parametrize(
    ("gives", "result", "complaint"),
    [
        (AUDIO, "np.zeros(10, 'float32')", "expected a int16 array of shape (samples, 1)"),
        (AUDIO, "b'odd'", "but got 3 bytes"),
        (TEXT, "b'\\xff'", "expected a str, or UTF-8 bytes"),
        (TEXT, "42", "but got int"),
    ],
)
def test_a_wrong_payload_says_what_was_expected(backend, gives, result, complaint):
    element = converter(backend, "pyml", AUDIO, gives, f"return {result}")
    backend.fail(f"{backend.audio(SAMPLES)} ! {element} ! fakesink", complaint)


CAPTIONS = {
    "pyml": "if self.count == 2: return pyml.Output('a cat', duration=80_000_000, pad='text_src')",
    "g2g": """
        if self.count == 2 and meta.text_output:
            meta.emit(b"a cat", duration_ns=80_000_000, output="text_src")
    """,
}


def test_text_src_carries_text_beside_the_frames(backend, convention):
    backend.write("caption.py", subject(convention, CAPTIONS[convention]))
    source = backend.video(pictures.random("RGB", 16, 8, count=5), "RGB")
    said = backend.run(
        f"{source} ! pyelement name=c module=caption.py ! queue ! {PROBE} "
        f"c.text_src ! queue ! {READ}"
    ).said
    assert [item for item in said if isinstance(item, list)] == [["a cat", 40_000_000, 80_000_000]]
    assert sum(isinstance(item, dict) for item in said) == 5


def test_an_unlinked_text_src_changes_nothing(backend, convention):
    backend.write("caption.py", subject(convention, CAPTIONS[convention]))
    source = backend.video(pictures.random("RGB", 16, 8, count=5), "RGB")
    assert len(backend.run(f"{source} ! pyelement module=caption.py ! {PROBE}").said) == 5


@pytest.mark.parametrize("between", ["", "pyelement module=subject.py !"])
def test_a_long_text_file_is_never_cut_inside_a_character(backend, between):
    text = "猫" * 50_000
    (backend.folder / "words.txt").write_text(text)
    backend.write("subject.py", subject("pyml", "frame.text", members=f"INPUT_CAPS = {TEXT!r}"))
    said = backend.run(f"filesrc location=words.txt ! {between} {READ}").said
    assert "".join(part for part, _, _ in said) == text


def test_audio_from_drain_follows_audio_that_was_passed_on(backend):
    source = subject("pyml", members=f"INPUT_CAPS = {AUDIO!r}", end="return bytes(16000)")
    backend.write("tail.py", source)
    said = backend.run(f"{backend.audio(SAMPLES)} ! pyelement module=tail.py ! {HEAR}").said
    assert said[-1] == [8000, SECOND * 5 // 2, SECOND // 2]
