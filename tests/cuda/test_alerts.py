"""Alerts and their clips, for frames in CUDA memory."""

from tests.alerts.scenes import CAT, HEIGHT, WIDTH
from tests.cuda.classes import through_device
from tests.harness import pictures


def test_a_device_frame_gets_its_border_and_reaches_the_clip(cuda):
    cuda.write(
        "find.py",
        f"""
        import pyml
        class Find(pyml.Transform):
            READS_PIXELS = False
            def process(self, frame):
                frame.add_detection(*{CAT})
        """,
    )
    frames = pictures.random("NV12", WIDTH, HEIGHT)
    recorder = "mp_alertrecorder location=clip.raw encoder=identity"
    elements = f"pyelement module=find.py ! mp_alert rules={{}} ! {recorder}"
    cuda.run(through_device(cuda.video(frames, "NV12"), elements, "NV12"))

    played = cuda.read_video("NV12", WIDTH, HEIGHT)
    assert (played[0][0][:2] == 81).all()
    pictures.assert_equal(played[1:], frames[1:])
    pictures.assert_equal(cuda.read_video("NV12", WIDTH, HEIGHT, "clip.raw"), played)
