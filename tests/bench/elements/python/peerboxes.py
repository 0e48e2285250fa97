from peerbase import Gst, element


def transform(self, buffer):
    for index in range(100):
        self.video.buffer_add_video_region_of_interest_meta(buffer, "person", index, index, 20, 40)
    return Gst.FlowReturn.OK


__gstelementfactory__ = element("peerboxes", transform, video="gi.repository.GstVideo")
