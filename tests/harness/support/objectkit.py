"""Classes for the tests of cascades."""

from kit import np, pyml, say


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
