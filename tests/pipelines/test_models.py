"""Real models on a real photograph, through the examples and ModelPipe's classes."""

import struct
import subprocess

import numpy as np
import pytest
from skimage import data

from tests.harness import EXAMPLES, PROBE

PHOTOGRAPH = data.astronaut()
SLOW = {"time_limit": 900}


def test_the_face_is_blurred_and_nothing_else(backend):
    said = backend.run(
        f"{backend.video([[PHOTOGRAPH]], 'RGB')} ! pyelement module={EXAMPLES}/faces.py "
        f"! tee name=t t. ! queue ! filesink location=out.raw t. ! queue ! {PROBE}"
    ).said
    [[label, x, y, w, h, *_]] = said[0]["boxes"]
    assert label == "face" and x < 225 < x + w and y < 120 < y + h
    [[blurred]] = backend.read_video("RGB", 512, 512)
    face = np.s_[y : y + h, x : x + w]

    def detail(picture):
        return abs(np.diff(picture[face].astype(int), axis=1)).mean()

    assert detail(blurred) < detail(PHOTOGRAPH) / 4
    blurred[face] = PHOTOGRAPH[face]
    np.testing.assert_array_equal(blurred, PHOTOGRAPH)


def test_the_examples_find_a_face_in_every_frame_of_the_clip(backend):
    lines = backend.run(
        f"pysrc module={EXAMPLES}/astronaut.py py::count=10 ! pyelement module={EXAMPLES}/faces.py "
        f"! pysink module={EXAMPLES}/print_detections.py"
    ).stdout.splitlines()
    assert {line.split(" x=")[0] for line in lines} == {
        f"{n / 30:.3f} face 1.00" for n in range(10)
    }


@pytest.fixture(scope="module")
def direct_detr():
    import torch
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    name = "facebook/detr-resnet-50"
    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModelForObjectDetection.from_pretrained(name)

    def detect(picture):
        with torch.no_grad():
            outputs = model(**processor(images=picture, return_tensors="pt"))
        [found] = processor.post_process_object_detection(outputs, 0.8, [picture.shape[:2]])
        labels = [model.config.id2label[int(label)] for label in found["labels"]]
        return labels, found["boxes"].numpy(), found["scores"].numpy()

    return detect


@pytest.mark.parametrize("width", [512, 421])
def test_detr_gives_the_boxes_of_a_direct_call(backend, direct_detr, width):
    picture = np.ascontiguousarray(PHOTOGRAPH[:, :width])
    line = f"{backend.video([[picture]], 'RGB')} ! pyelement module={EXAMPLES}/detr.py ! {PROBE}"
    [frame] = backend.run(line, **SLOW).said

    labels, corners, scores = direct_detr(picture)
    corners = corners.clip(0, [width, 512] * 2)
    assert "person" in labels and [box[0] for box in frame["boxes"]] == labels
    expected = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    np.testing.assert_allclose([box[1:5] for box in frame["boxes"]], expected, atol=0.51)
    np.testing.assert_allclose([box[5] for box in frame["boxes"]], scores, atol=1e-4)


def test_dinov2_gives_one_vector_for_padded_and_tight_rows(backend):
    picture = PHOTOGRAPH[:200, 100:322]
    opaque = np.dstack([picture, np.full((200, 222), 255, "u1")])
    vectors = []
    for pixels, format in [(picture, "RGB"), (opaque, "RGBA")]:
        element = "mp_embedding model-name=facebook/dinov2-small"
        [frame] = backend.run(
            f"{backend.video([[pixels]], format)} ! {element} ! {PROBE}", **SLOW
        ).said
        blob = frame["blobs"]["embedding"].encode("latin-1")
        [header] = struct.unpack_from("<I", blob)
        vectors.append(np.frombuffer(blob[4 + header :], "f4"))
    assert vectors[0].shape == (384,) and vectors[0].std() > 0
    np.testing.assert_array_equal(*vectors)


def test_whisper_transcribes_speech(backend):
    from ctranslate2.converters import TransformersConverter

    model = backend.folder / "whisper"
    TransformersConverter("openai/whisper-tiny", copy_files=["tokenizer.json"]).convert(model)
    words = "Good morning. How are you today?"
    speech = subprocess.check_output(["espeak-ng", "--stdout", "-v", "en-us", "-s", "140", words])
    samples = np.frombuffer(speech[44:], "i2")
    slower = np.interp(np.arange(0, len(samples), 22050 / 16000), range(len(samples)), samples)
    sound = np.pad(slower, (8000, 48000)).astype("i2").reshape(-1, 1)
    said = backend.run(
        f"{backend.audio(sound)} ! mp_whispertranscribe model-name={model} device=cpu "
        "! pysink module=kit class=Text",
        **SLOW,
    ).said
    assert "good morning" in " ".join(text for text, _, _ in said).lower()


@pytest.mark.models
def test_owl_vit_feeds_the_tracker(backend):
    said = backend.run(
        f"{backend.video([[PHOTOGRAPH]] * 4, 'RGB')} "
        "! mp_zeroshotdetector model-name=google/owlvit-base-patch32 'labels=human face' "
        f"! mp_tracker ! {PROBE}",
        **SLOW,
    ).said
    found, tracked = said[-1]["boxes"][0], said[-1]["boxes"][-1]
    assert (found[0], tracked[0]) == ("human face", "human face_id_0")
    assert found[1] < 225 < found[1] + found[3]


@pytest.mark.models
def test_a_language_model_answers_a_file(backend):
    backend.write("question.txt", "What is the capital of France?")
    backend.run(
        "filesrc location=question.txt ! mp_llm model-name=HuggingFaceTB/SmolLM2-135M-Instruct "
        "device=cpu ! filesink location=answer.txt",
        **SLOW,
    )
    assert "Paris" in (backend.folder / "answer.txt").read_text()


@pytest.mark.models
def test_a_detector_a_tracker_and_a_classifier_name_a_cat_once(backend):
    frames = [[np.roll(data.chelsea()[:, :448], 2 * step, 1)] for step in range(6)]
    said = backend.run(
        f"{backend.video(frames, 'RGB')} ! pyelement module={EXAMPLES}/detr.py interval=2 "
        f"! pyml_track ! pyelement module={EXAMPLES}/classify_objects.py object-interval=0 "
        "object-labels=cat ! pysink module=objectkit class=Probe",
        **SLOW,
    ).said
    cats = [box for _, boxes in said for box in boxes if box[0] == "cat"]
    assert len(cats) == 6 and all("cat" in attributes["kind"] for _, _, attributes, _ in cats)
    assert cats[1][1] is not None and cats[1:] == cats[1:2] * 5
