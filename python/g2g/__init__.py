"""What a class with `g2g_*` hooks may import."""

from pyml._native import PTS_NONE, CudaPlane, MetaSink, Picture

__all__ = ["PTS_NONE", "CudaPlane", "MetaSink", "Picture"]
