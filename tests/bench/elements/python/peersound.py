from peerbase import Gst, element


def transform(self, buffer):
    with buffer.map(Gst.MapFlags.READ | Gst.MapFlags.WRITE) as mapped:
        self.np.frombuffer(mapped.data, self.np.int16)
    return Gst.FlowReturn.OK


__gstelementfactory__ = element("peersound", transform, np="numpy")
