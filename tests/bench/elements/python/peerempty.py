from peerbase import Gst, element


def transform(self, buffer):
    return Gst.FlowReturn.OK


__gstelementfactory__ = element("peerempty", transform)
