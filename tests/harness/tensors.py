"""Frames in every format, and the tensors that they should give, worked out without the product."""

import numpy as np

MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
PACKED_RGB = ["RGB", "BGR", "RGBA", "BGRA", "ARGB", "ABGR", "RGBx", "BGRx", "xRGB", "xBGR"]
GREY = {"GRAY8": "u1", "GRAY16_LE": "<u2", "GRAY16_BE": ">u2"}
# How many columns and rows share a sample of chroma.
YUV = dict.fromkeys(["I420", "YV12", "NV12", "NV21", "P010_10LE"], (2, 2))
YUV |= dict.fromkeys(["Y42B", "YUY2", "UYVY"], (2, 1)) | {"Y444": (1, 1)}
PLANAR = {"I420": (2, 2), "I422": (2, 1), "Y444": (1, 1)}
DEEP = {f"{name}_{bits}LE": bits for name in PLANAR for bits in (10, 12)}
YUV |= {name: PLANAR[name[:4]] for name in DEEP}
FORMATS = [*PACKED_RGB, "RGBP", *GREY, *YUV]


def noise(format, width, height, generator, matrix="bt601", full_range=False):
    """The planes of a frame, and its exact levels of red, green and blue."""

    def levels(*shape, low=0):
        return generator.integers(low, 256, shape, np.uint8)

    if format in PACKED_RGB:
        pixels = levels(height, width, len(format))
        return [pixels], pixels[..., [format.index(colour) for colour in "RGB"]].astype(float)
    if format == "RGBP":
        planes = levels(3, height, width)
        return list(planes), planes.transpose(1, 2, 0).astype(float)
    if format in GREY:
        white = np.iinfo(GREY[format]).max
        grey = generator.integers(0, white + 1, (height, width, 1))
        return [grey.astype(GREY[format])], grey.repeat(3, 2) * 255 / white

    across, down = YUV[format]
    y = levels(height, width, low=0 if full_range else 16)
    u, v = levels(2, -(-height // down), -(-width // across))
    if format in ("YUY2", "UYVY") and width % 2:
        v[:, -1] = v[:, -2]
    uv = np.dstack([u, v])
    planes = {
        "YV12": lambda: [y, v, u],
        "NV12": lambda: [y, uv],
        "NV21": lambda: [y, uv[..., ::-1]],
        "P010_10LE": lambda: [y.astype("<u2") << 8, uv.astype("<u2") << 8],
        "YUY2": lambda: [np.dstack([y, uv.reshape(height, -1)[:, :width]])],
        "UYVY": lambda: [np.dstack([uv.reshape(height, -1)[:, :width], y])],
    }.get(format, lambda: [y, u, v])()
    if format in DEEP:
        planes = [plane.astype("<u2") << (DEEP[format] - 8) for plane in planes]

    kr, kb = MATRICES[matrix]
    luma = y.astype(float) if full_range else (y - 16.0) * 255 / 219
    chroma = uv.repeat(down, 0).repeat(across, 1)[:height, :width] - 128.0
    blue, red = (chroma * (1 if full_range else 255 / 224) * [2 - 2 * kb, 2 - 2 * kr]).T
    green = -(kr * red + kb * blue) / (1 - kr - kb)
    return planes, (luma[..., None] + np.stack([red, green, blue]).T).clip(0, 255)


def resized(rgb, width, height):
    for axis, count in enumerate((height, width)):
        last = rgb.shape[axis] - 1
        places = ((np.arange(count) + 0.5) * (last + 1) / count - 0.5).clip(0, last)
        first, weights = places.astype(int), np.expand_dims(places % 1, (1 - axis, 2))
        second = np.minimum(first + 1, last)
        rgb = rgb.take(first, axis) * (1 - weights) + rgb.take(second, axis) * weights
    return rgb


def filtered(rgb, width, height):
    """With a triangle that is as wide as the scale."""
    for axis, count in enumerate((height, width)):
        scale = rgb.shape[axis] / count
        distances = (np.arange(count)[:, None] + 0.5) * scale - np.arange(rgb.shape[axis]) - 0.5
        weights = (max(scale, 1) - abs(distances)).clip(0)
        rgb = np.tensordot(weights / weights.sum(1, keepdims=True), rgb, (1, axis))
        rgb = np.moveaxis(rgb, 0, axis)
    return rgb


def assert_matches(
    tensor, rgb, size, layout="CHW", dtype="float32", mean=0, std=1, letterbox=False, fill=114,
    antialias=False, within=1.6,
):  # fmt: skip
    """`within` is in levels of 0 to 255."""
    height, width = rgb.shape[:2]
    scale = min(size[0] / width, size[1] / height)
    w, h = [max(1, round(side * scale)) for side in (width, height)] if letterbox else size
    left, top = (size[0] - w) // 2, (size[1] - h) // 2
    expected = np.full((size[1], size[0], 3), float(fill))
    expected[top : top + h, left : left + w] = (filtered if antialias else resized)(rgb, w, h)

    assert tensor.dtype == dtype and tensor.flags.c_contiguous
    levels = (tensor.transpose(1, 2, 0) if layout == "CHW" else tensor).astype(float)
    if dtype != "uint8":
        levels = (levels * std + mean) * 255
    np.testing.assert_allclose(levels, expected, atol=within, rtol=0, strict=True)
