"""Adds the video meta that a decoder would, since ModelPipe's overlay fails without one."""

from peerbase import Gst, element


def transform(self, buffer):
    height, width, _ = self.shape
    self.video.buffer_add_video_meta(buffer, 0, self.video.VideoFormat.RGBA, width, height)
    return Gst.FlowReturn.OK


__gstelementfactory__ = element("peerlayout", transform, video="gi.repository.GstVideo")
