from peerbase import Gst, element


def transform(self, buffer):
    with buffer.map(Gst.MapFlags.READ | Gst.MapFlags.WRITE) as mapped:
        self.np.ndarray(self.shape, self.np.uint8, mapped.data)
    return Gst.FlowReturn.OK


__gstelementfactory__ = element("peerview", transform, np="numpy")
