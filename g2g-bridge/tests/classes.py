"""What `transform.rs` hosts. They need no numpy, so any Python will do."""


class Paint:
    value = 1

    def g2g_properties(self):
        return ["value"]

    def g2g_process(self, buf, width, height, fmt, meta):
        memoryview(buf)[0] = self.value
        memoryview(buf)[1] = width
        meta.set_class_names(["cat"])
        meta.add_object(0, 0, 0, 1, 1, 0.5)


class Labelled:
    draw_label = None

    def g2g_process(self, buf, width, height, fmt, meta):
        memoryview(buf)[0] = {None: 1, False: 2, True: 3}[self.draw_label]


class Measure:
    def g2g_process_payload(self, buffers, caps, meta):
        meta.emit(b"%d bytes" % len(bytes(buffers[0])))


class Broken:
    def g2g_process(self, buf, width, height, fmt, meta):
        raise ValueError("no such frame")


class DeviceReady(Paint):
    def g2g_process_cuda(self, luma, chroma, width, height, meta):
        pass
