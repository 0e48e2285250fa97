"""Classes for the tests of cascades."""

from kit import np, pyml, say, time


class Probe(pyml.Sink):
    """Says each frame's stream, and each box's label, track, attributes and parent's index."""

    READS_PIXELS = False
    stream = pyml.Property(0)

    def process(self, frame):
        places = {id(box): index for index, box in enumerate(frame.detections)}

        def describe(box):
            plain = {name: np.asarray(value).tolist() for name, value in box.attributes.items()}
            return [box.label, box.track_id, plain, places.get(id(box.parent))]

        say(self.stream, [describe(box) for box in frame.detections])


class Walkers(pyml.Transform):
    """Track 1 from the first frame on, and track 2 from the fourth. Both are at the row `y`."""

    READS_PIXELS = False
    y = pyml.Property(0)
    count = 0

    def process(self, frame):
        for track in [2, 1] if self.count >= 3 else [1]:
            frame.add_detection("person", 20 * track, self.y, 10, 10, track_id=track)
        self.count += 1


class Visitor(pyml.Transform):
    """Names each box by its place and its frame. The first frame's visit is the slowest."""

    INPUT_CAPS = "video/x-raw"
    WRITES_PIXELS = False
    copies = pyml.Property(False)

    def process_objects(self, frame, objects):
        assert frame.crops(objects, (4, 4)).shape == (len(objects), 3, 4, 4)
        time.sleep(0.1 if frame.pts == 0 else 0)
        for box in objects:
            box.attributes["seen"] = f"{box.x},{box.y}@{frame.pts // frame.duration}"
        return frame.array.copy() if self.copies else None
