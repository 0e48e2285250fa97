"""What the overlay draws, and what it leaves alone."""

import json

import numpy as np
import pytest

from tests.harness import PROBE, pictures

WIDTH, HEIGHT = 321, 241
# The colour of track 1, and the height of a label in a picture of this size.
RED, LABEL = (255, 64, 96), 16
BOX = 60, 80, 150, 100

FINDER = """
    import json
    from kit import np, pyml

    class Finder(pyml.Transform):
        READS_PIXELS = False

        def process(self, frame):
            script = json.load(open("script.json"))
            for found in script[round(frame.pts / frame.duration) % len(script)]:
                if "mask" in found:
                    found["mask"] = np.array(found["mask"], np.uint8)
                (frame.add_detection if "x" in found else frame.add_classification)(**found)
"""


def box(label="cat", area=BOX, **more):
    return {"label": label, **dict(zip("xywh", area, strict=True)), **more}


def finder(gst, script):
    """An element that adds to each frame its list in `script`."""
    gst.write("finder.py", FINDER)
    gst.write("script.json", json.dumps(script))
    return "pyelement module=finder.py"


def drawn(gst, script, elements="pyml_overlay", size=(WIDTH, HEIGHT), **variables):
    """Black RGB pictures after `elements`."""
    source = gst.video([[np.zeros((size[1], size[0], 3), np.uint8)]] * len(script), "RGB")
    line = f"{source} ! {finder(gst, script)} ! {elements} ! filesink location=out.raw"
    gst.run(line, **variables)
    return [picture for [picture] in gst.read_video("RGB", *size)]


def border(x, y, w, h, shape=(HEIGHT, WIDTH), thickness=2):
    inside = np.zeros(shape, bool)
    inside[y : y + h, x : x + w] = True
    inside[y + thickness : y + h - thickness, x + thickness : x + w - thickness] = False
    return inside


def text(picture):
    """The label of `BOX`, as how far each pixel is from its background."""
    label = picture[BOX[1] - LABEL : BOX[1], BOX[0] :].astype(int)
    label = label[:, label[0].any(axis=1)]
    return np.abs(label - label[0]).max(axis=2)


def yuv(color, kr, kb, full):
    r, g, b = np.array(color) / 255
    y = kr * r + (1 - kr - kb) * g + kb * b
    u, v = (b - y) / (1 - kb) / 2, (r - y) / (1 - kr) / 2
    scale, black = ([255, 255, 255], 0) if full else ([219, 224, 224], 16)
    return np.round(np.array([y, u, v]) * scale + [black, 128, 128])


@pytest.mark.parametrize("format", [f for f in pictures.PACKED if "GRAY" not in f])
def test_a_box_and_its_label_are_all_that_changes(gst, format):
    frames = pictures.random(format, WIDTH, HEIGHT, count=1)
    area = 61, 81, 151, 101
    found = finder(gst, [[box("", area, track_id=1)]])
    gst.run(f"{gst.video(frames, format)} ! {found} ! mp_overlay ! filesink location=out.raw")

    [[picture]], [[expected]] = gst.read_video(format, WIDTH, HEIGHT), frames
    color = [dict(zip("RGB", RED, strict=True)).get(channel, 255) for channel in format]
    expected[border(*area)] = color
    label = np.s_[81 - LABEL : 81, 61:90]
    assert (picture[label][0, :20] == color).all() and picture[label].std() > 0
    expected[label] = picture[label]
    np.testing.assert_array_equal(picture, expected)


@pytest.mark.parametrize(
    ("format", "colorimetry", "matrix"),
    [
        ("NV12", "bt709", (0.2126, 0.0722, False)),
        ("NV12", "1:4:0:0", (0.299, 0.114, True)),
        ("I420", "bt601", (0.299, 0.114, False)),
        ("I420", "bt2020", (0.2627, 0.0593, False)),
    ],
)
def test_yuv_follows_the_colorimetry_up_to_an_odd_edge(gst, format, colorimetry, matrix):
    frames = pictures.random(format, WIDTH, HEIGHT, count=1)
    found = finder(gst, [[box("", (201, 101, 120, 140), track_id=1)]])
    source = f"{gst.video(frames, format)} colorimetry={colorimetry}"
    gst.run(f"{source} ! {found} ! pyml_overlay ! filesink location=out.raw")

    [planes], [expected] = gst.read_video(format, WIDTH, HEIGHT), frames
    y, u, v = yuv(RED, *matrix)
    inks = [y, (u, v)] if format == "NV12" else [y, u, v]
    for plane, wanted, ink, step in zip(planes, expected, inks, [1, 2, 2], strict=False):
        x, top, w, h, label, edge = (n // step for n in (200, 100, 122, 142, LABEL, 2))
        wanted[border(x, top, w, h, wanted.shape[:2], edge)] = ink
        label = np.s_[top - label : top, x : x + 30 // step]
        assert (plane[label][0, :8] == ink).all()
        wanted[label] = plane[label]
        np.testing.assert_array_equal(plane, wanted)


EVERYTHING = [
    box("cat", (20, 30, 120, 90), score=0.5, track_id=1, mask=[[0, 255], [255, 128]]),
    box("dog", (250, 0, 200, 300), keypoints=[[260 + 4 * n, 15 * n, 1] for n in range(17)]),
    {"label": "garden", "score": 0.75},
]


@pytest.mark.parametrize("format", ["NV12", "NV21", "I420", "YV12", "Y444", "GRAY8"])
def test_every_format_shows_the_same_image(gst, format):
    convert = f"videoconvert ! video/x-raw,format={format} ! pyml_overlay ! videoconvert"
    even = [box("cat", (20, 30, 120, 90), score=0.5, mask=[[0, 255], [255, 128]]), EVERYTHING[2]]
    [picture] = drawn(gst, [even], f"{convert} ! video/x-raw,format=RGB", (320, 240))
    [expected] = drawn(gst, [even], size=(320, 240))
    if format == "GRAY8":
        expected = (expected @ [0.299, 0.587, 0.114])[..., None]
    assert np.abs(picture.astype(int) - expected).mean() < 0.12 * expected.mean()


def test_rows_with_a_stride_of_their_own_keep_their_padding(gst):
    frames = pictures.random("NV12", WIDTH, HEIGHT, count=1)
    line = f"{finder(gst, [EVERYTHING])} ! pyml_overlay ! filesink location=out.raw"
    gst.run(f"{gst.video(frames, 'NV12')} ! {line}")

    def padded(luma, chroma):
        rows = np.full((400, 512), 0xEE, np.uint8)
        rows[:HEIGHT, :WIDTH], rows[250:371, :322] = luma, chroma.reshape(121, 322)
        return rows.tobytes()

    expected = padded(*gst.read_video("NV12", WIDTH, HEIGHT)[0])
    gst.folder.joinpath("padded.raw").write_bytes(padded(*frames[0]))
    gst.application(f"""
        pipeline = play(
            "appsrc name=in format=time caps=video/x-raw,format=NV12,width={WIDTH},height={HEIGHT},"
            "framerate=25/1 ! {line}"
        )
        buffer = Gst.Buffer.new_wrapped(open("padded.raw", "rb").read())
        buffer.pts, buffer.duration = 0, 40_000_000
        GstVideo.buffer_add_video_meta_full(
            buffer, 0, GstVideo.VideoFormat.NV12, {WIDTH}, {HEIGHT}, 2,
            [0, 250 * 512, 0, 0], [512, 512, 0, 0],
        )
        pipeline.get_by_name("in").emit("push-buffer", buffer)
        pipeline.get_by_name("in").emit("end-of-stream")
        finish(pipeline)
    """)
    assert gst.folder.joinpath("out.raw").read_bytes() == expected != padded(*frames[0])


@pytest.mark.parametrize("format", ["RGB", "NV12"])
@pytest.mark.parametrize("size", [(1, 1), (3, 2), (33, 17), (97, 61)])
def test_anything_can_be_drawn_on_any_size(gst, format, size):
    random = np.random.default_rng(1)

    def anything():
        x, y = random.uniform(-20, size).tolist()
        w, h = random.choice([0, 1, 3, 30, 1e6], 2).tolist()
        points = random.normal(0, random.choice([40, 1e30]), (17, 3)).tolist()
        mask = random.integers(0, 256, random.integers(1, 9, 2)).tolist()
        label = str(random.choice(["", "a\nb\tc", "x" * 5000, "\u202eab", "ball_trail", "😀"]))
        more = {"score": random.normal(), "track_id": int(random.integers(3))}
        return box(label, (x, y, w, h), keypoints=points, mask=mask, **more)

    frames = pictures.random(format, *size, count=10)
    found = finder(gst, [[anything() for _ in range(8)] for _ in frames])
    gst.run(f"{gst.video(frames, format)} ! {found} ! pyml_overlay ! filesink location=out.raw")
    written = gst.read_video(format, *size)
    repacked = b"".join(pictures.pack(planes, format, 4) for planes in written)
    assert repacked == gst.folder.joinpath("out.raw").read_bytes(), "the padding is as it was"
    assert repacked != gst.folder.joinpath("in.raw").read_bytes()


def test_the_other_branch_of_a_tee_is_untouched_and_analytics_go_on(backend):
    frames = pictures.random("I420", WIDTH, HEIGHT)
    result = backend.run(
        f"{backend.video(frames, 'I420')} ! {finder(backend, [[box()]])} ! tee name=t "
        f"t. ! pyml_overlay ! tee name=u ! filesink async=false location=drawn.raw "
        f"t. ! filesink async=false location=out.raw u. ! {PROBE} async=false"
    )
    pictures.assert_equal(backend.read_video("I420", WIDTH, HEIGHT), frames)
    for planes, plain in zip(
        backend.read_video("I420", WIDTH, HEIGHT, "drawn.raw"), frames, strict=True
    ):
        assert (planes[0] != plain[0]).any()
    assert [seen["boxes"] for seen in result.said] == [[["cat", *BOX, 1.0, None]]] * 3


def test_a_frame_with_nothing_to_draw_is_neither_mapped_nor_copied(gst):
    source = "videotestsrc num-buffers=1 ! video/x-raw,format=RGB,width=64,height=48"
    counts = []
    for script in [[]], [[box(area=(8, 8, 20, 20))]]:
        line = f"{source} ! {finder(gst, script)} ! tee name=t ! pyml_overlay ! fakesink t. ! "
        result = gst.run(f"{line} fakesink async=false", GST_DEBUG="GST_PERFORMANCE:5")
        counts.append(result.stderr.count("memcpy"))
    assert counts == [0, 1]

    # These buffers are too short to be mapped as pictures.
    short = "fakesrc num-buffers=1 format=time sizetype=fixed sizemax=10 datarate=250"
    short += " ! video/x-raw,format=RGB,width=64,height=48,framerate=25/1"
    gst.run(f"{short} ! pyml_overlay ! fakesink")
    found = finder(gst, [[box(area=(8, 8, 20, 20))]])
    gst.fail(f"{short} ! {found} ! pyml_overlay ! fakesink", "10 bytes does not hold an image")


def test_a_label_shows_the_name_the_track_and_the_score(backend):
    variants = [box(), box("dog"), box(score=0.5), box(score=0.51), box(track_id=12)]
    same = [box("stream_0_cat"), box(score=0.501), box("cat_id_12"), box("stream_1_cat_id_12")]
    labels = [text(picture).tobytes() for picture in drawn(backend, [[b] for b in variants + same])]
    assert len(set(labels[:5])) == 5
    assert labels[5:] == [labels[0], labels[2], labels[4], labels[4]]


def test_a_label_stays_in_the_frame(backend):
    middle, corner = drawn(backend, [[box("elephant")], [box("elephant", (311, 0, 10, 10))]])
    width = text(middle).shape[1]
    np.testing.assert_array_equal(corner[:LABEL, -width:], middle[80 - LABEL : 80, 60 : 60 + width])


def test_lines_and_type_grow_with_the_frame(backend):
    [picture] = drawn(backend, [[box(area=(600, 800, 900, 700))]], size=(3840, 2160))
    changed = picture.any(axis=2)
    np.testing.assert_array_equal(changed[800:], border(600, 0, 900, 700, (1360, 3840), 6))
    assert changed[:800, 600].sum() == 56


def test_a_trackers_box_takes_the_place_of_the_detectors(backend):
    detected = box(area=(64, 84, 150, 100), score=0.5)
    others = [box("dog", (70, 110, 140, 70)), box("cat", (200, 170, 40, 40))]
    both, one = drawn(
        backend,
        [[detected, *others, box("cat_id_1")], [box(score=0.5, track_id=1), *others]],
    )
    np.testing.assert_array_equal(both, one)


def test_modelpipes_tracker_is_drawn_once(backend):
    tracker = "videoconvert ! mp_tracker tracker-type=sort ! mp_overlay"
    last = drawn(
        backend, [[box(score=0.9)]] * 6, f"{tracker} ! videoconvert ! video/x-raw,format=RGB"
    )[-1]
    alone = drawn(backend, [[box(score=0.9, track_id=track)] for track in (0, 1)])
    assert any((last == picture).all() for picture in alone)


def moving(count):
    return [[box("", (10 + 8 * n, 100, 20, 40), track_id=1)] for n in range(count)]


def test_a_trail_follows_a_track_and_fades(backend):
    frames = drawn(backend, moving(36) + [[]] * 31)
    trail = frames[35][120, :, 0].astype(int)
    assert not trail[:60].any() and trail[70:300].all() and trail[280] > 250 > 2 * trail[75]
    assert (np.diff(trail[60:288]) >= 0).all()
    assert frames[50].any() and not frames[-1].any()


def test_tracking_can_be_turned_off(backend):
    frames = drawn(
        backend, [*moving(5), [box("", (42, 100, 20, 40))]], "pyml_overlay tracking=false"
    )
    np.testing.assert_array_equal(frames[4], frames[5])
    np.testing.assert_array_equal(frames[4].any(axis=2), border(42, 100, 20, 40))


SEEK = """
    pipeline = play(
        "videotestsrc pattern=black ! video/x-raw,format=RGB,width=320,height=240,framerate=25/1"
        " ! {} ! appsink name=out sync=false max-buffers=1"
    )
    def columns():
        buffer = pipeline.get_by_name("out").emit("pull-sample").get_buffer()
        picture = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8)
        return np.flatnonzero(picture.reshape(240, 320, 3)[120].any(axis=1))[[0, -1]].tolist()
    say([columns() for _ in range(10)][-1])
    for seconds in 0.8, 0:
        seek(pipeline, seconds)
        say(columns())
    pipeline.set_state(Gst.State.NULL)
"""


def test_a_seek_clears_the_trails(gst):
    result = gst.application(SEEK.format(f"{finder(gst, moving(30))} ! pyml_overlay"))
    assert result.said == [[20, 101], [170, 189], [10, 29]]


def test_memory_is_bounded_when_every_label_and_track_is_new(gst):
    gst.write(
        "novel.py",
        """
        import resource
        from kit import pyml, say

        class Novel(pyml.Transform):
            READS_PIXELS = False
            count = 0

            def process(self, frame):
                self.count += 1
                frame.add_detection(f"{self.count:>99}", 9, 9, 9, 9, track_id=self.count)
                if self.count % 60 == 0:
                    say(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
        """,
    )
    # Each label takes a third of a megabyte.
    source = f"fakesrc num-buffers=120 format=time sizetype=fixed sizemax={3840 * 2160 * 4}"
    source += " ! video/x-raw,format=RGBA,width=3840,height=2160,framerate=25/1"
    early, late = gst.run(f"{source} ! pyelement module=novel.py ! pyml_overlay ! fakesink").said
    assert late - early < 10


def test_a_mask_tints_what_it_covers(backend):
    mask = np.zeros((10, 30), int)
    mask[:, 15:] = 255
    [picture] = drawn(backend, [[box(track_id=1, mask=mask.tolist())]])
    assert not picture[82:178, 62:130].any()
    assert np.abs(picture[82:178, 140:208] - 0.45 * np.array(RED)).max() < 2


def test_keypoints_are_joined_for_a_person_and_hidden_when_unsure(backend):
    def pose(count, wrist):
        points = np.zeros((count, 3))
        points[7], points[9] = (80, 120, 0.9), (180, 160, wrist)
        return [box(track_id=1, keypoints=points.tolist())]

    person, unsure, other = drawn(backend, [pose(17, 0.9), pose(17, 0.1), pose(12, 0.9)])
    places = [120, 140, 160, 0], [80, 130, 180, 0]
    assert person[places].any(axis=1).tolist() == [True, True, True, False]
    assert unsure[places].any(axis=1).tolist() == [True, False, False, False]
    assert other[places].any(axis=1).tolist() == [True, False, True, False]


def test_a_keypoint_with_no_place_is_not_drawn(backend):
    wrists = [180, 160, 0], [None, 160, 1], [180, None, 1], [None, None, 1]
    records = []
    for n, wrist in enumerate(wrists):
        points = [[0, 0, 0]] * 7 + [[80, 120, 1], [0, 0, 0], wrist] + [[0, 0, 0]] * 7
        records.append({"pts": n / 25, "detections": [box(score=1, keypoints=points)]})
    backend.write("in.jsonl", "".join(f"{json.dumps(record)}\n" for record in records))
    unsure, *placeless = drawn(backend, [[]] * 4, "mp_metareplay location=in.jsonl ! mp_overlay")
    assert unsure[120, 80].any()
    np.testing.assert_array_equal(placeless, [unsure] * 3)


def test_modelpipes_spellings_of_classes_and_paths(backend):
    path = [box("ball_trail", (x, 50, 0, 0)) for x in (20, 100, 200)]
    clip = box("clip_a_red_car", (0, 0, WIDTH, HEIGHT), score=0.8)
    script = [[clip], [{"label": "a red car", "score": 0.8}], path, [box("hiking_trail")]]
    spelt, plain, line, ordinary = drawn(backend, script)
    np.testing.assert_array_equal(spelt, plain)
    assert plain[:24, 200:].any() and not plain[24:].any()
    assert line[49:51, 20:200].any(axis=2).all() and line.any(axis=2).sum() == 360
    assert ordinary[border(*BOX)].any(axis=1).all()


def annotation(label, x, y, w, h, **more):
    return {"label": label, "box": {"x1": x, "y1": y, "x2": x + w, "y2": y + h}, **more}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n\r\n")])
def test_meta_path_gives_objects_to_frames_that_have_none(backend, encoding, newline):
    cat = annotation("chatón", *BOX, confidence=0.5, track_id=1, remark="ignored")
    scene = {"type": "classification", "label": "garden", "confidence": 0.75}
    frames = [{"frame_index": n, "objects": found} for n, found in [(2, [cat, scene]), (1, [cat])]]
    document = json.dumps({"frames": frames}, indent=1, ensure_ascii=False)
    backend.folder.joinpath("found.json").write_bytes(
        document.replace("\n", newline).encode(encoding)
    )

    from_file = drawn(backend, [[], [box("dog")], [], []], "mp_overlay meta-path=found.json")
    script = [[], [box("dog")], [box("chatón", score=0.5, track_id=1), EVERYTHING[2]], []]
    np.testing.assert_array_equal(from_file, drawn(backend, script))


def test_meta_path_takes_a_bare_list_and_numbers_as_python_writes_them(backend):
    objects = [
        annotation("cat", *BOX, track_id=1.0, confidence=float("nan")),
        annotation("dog", 9, 30, 20, 20, track_id=-1),
    ]
    backend.write("found.json", json.dumps([{"frame_index": 0.0, "objects": objects}]))
    expected = drawn(backend, [[box(track_id=1), box("dog", (9, 30, 20, 20))]])
    np.testing.assert_array_equal(drawn(backend, [[]], "mp_overlay meta-path=found.json"), expected)


def test_meta_path_follows_a_seek(gst):
    objects = ([annotation("", 10 + 8 * n, 100, 20, 40)] for n in range(30))
    frames = [{"frame_index": n, "objects": found} for n, found in enumerate(objects)]
    gst.write("found.json", json.dumps({"frames": frames}))
    result = gst.application(SEEK.format("pyml_overlay meta-path=found.json"))
    assert result.said == [[82, 101], [170, 189], [10, 29]]


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ('{"label": "cat"}', 'no "box"'),
        ('{"box": {"x1": 1, "y1": 1, "x2": 5}}', "y2"),
        ('{"box": {"x1": 9, "y1": 1, "x2": 5, "y2": 5}}', "not negative"),
        ('{"box": {"x1": 1, "y1": 1, "x2": 5, "y2": 5}, "track_id": 1.5}', "1.5 is not a whole"),
        ('{"box": [1, 1, 5, 5], "Label": "cat"}', 'did you mean "label"'),
        ('{"box": ', "expected value"),
    ],
)
def test_a_bad_meta_path_stops_the_start_with_its_line(backend, objects, cause):
    backend.write("found.json", f'{{"frames": [\n{{"frame_index": 0,\n"objects": [{objects}]}}]}}')
    line = "videotestsrc ! pyml_overlay meta-path=found.json ! fakesink"
    backend.fail(line, "found.json", "line 3", cause)


def test_a_missing_or_huge_meta_path_is_refused(backend):
    line = "videotestsrc ! pyml_overlay meta-path=found.json ! fakesink"
    backend.fail(line, "found.json", "No such file")
    with backend.folder.joinpath("found.json").open("wb") as file:
        file.truncate(1 << 30)
    backend.fail(line, "found.json", "limit of 512 MiB")


def test_renderer_takes_modelpipes_values(backend):
    skia = drawn(backend, [[box()]], "mp_overlay renderer=skia")
    np.testing.assert_array_equal(skia, drawn(backend, [[box()]]))
    backend.fail("videotestsrc ! mp_overlay renderer=crayon ! fakesink", "cairo or skia", "crayon")


def lettering(gst, *labels):
    """Each label as it is drawn, with no font to be found on the machine."""
    hidden = {"FONTCONFIG_FILE": "/dev/null", "XDG_DATA_DIRS": "/dev/null"}
    frames = drawn(gst, [[{"label": label, "score": 1}] for label in labels], **hidden)
    return [picture.tobytes() for picture in frames]


def test_each_script_has_letters_of_its_own(gst):
    # A missing letter is drawn as a box, and these would all be alike.
    letters = ["\U0010fffd", *"жλաა猫犬ねネ고개אع"]
    assert len(set(lettering(gst, *letters))) == len(letters)


def left_to_right(letters):
    return f"\u202d{letters}\u202c"


@pytest.mark.parametrize(
    ("label", "as_seen"),
    [
        # Arabic's joined forms have code points of their own. The second word is a ligature.
        ("سيارة لا", "\ufefb \ufe93\ufead\ufe8e\ufef4\ufeb3"),
        ("\u05d0\u05d1 (12)", "(12) \u05d1\u05d0"),
        ("cat \u05d0\u05d1 猫", "cat \u05d1\u05d0 猫"),
    ],
)
def test_letters_are_joined_and_put_in_reading_order(gst, label, as_seen):
    shaped, expected, backwards = lettering(
        gst, label, left_to_right(as_seen), left_to_right(as_seen[::-1])
    )
    assert shaped == expected != backwards


def test_an_accent_sits_on_its_letter(gst):
    composed, combining, bare = lettering(gst, "caf\u00e9", "cafe\u0301", "cafe")
    assert composed == combining != bare
