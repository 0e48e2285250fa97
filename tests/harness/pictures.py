"""Reference frames, and their layout in a file, worked out without the product."""

import numpy as np

PACKED = {"RGB": 3, "BGR": 3, "GRAY8": 1, "GRAY16_LE": 1}
PACKED |= dict.fromkeys(["RGBA", "BGRA", "ARGB", "ABGR", "RGBx", "BGRx", "xRGB", "xBGR"], 4)


def dtype(format):
    return np.dtype("<u2" if format in ("GRAY16_LE", "P010_10LE") else "u1")


def shapes(format, width, height):
    half = (height + 1) // 2, (width + 1) // 2
    if format == "I420":
        return [(height, width), half, half]
    if format in ("NV12", "P010_10LE"):
        return [(height, width), (*half, 2)]
    return [(height, width, PACKED[format])]


def random(format, width, height, count=3, seed=0):
    """Frames of noise, each a list of planes."""
    generator, type_ = np.random.default_rng(seed), dtype(format)
    return [
        [
            generator.integers(0, np.iinfo(type_).max, shape, type_, endpoint=True)
            for shape in shapes(format, width, height)
        ]
        for _ in range(count)
    ]


def layout(format, width, height, alignment):
    """Each plane's shape, bytes in a row, stride and rows in the file."""
    planes = shapes(format, width, height)
    for shape in planes:
        row = int(np.prod(shape[1:])) * dtype(format).itemsize
        is_padded_luma = alignment > 1 and len(planes) > 1 and shape is planes[0]
        yield shape, row, -(-row // alignment) * alignment, shape[0] + is_padded_luma * (height % 2)


def pack(planes, format, alignment):
    height, width = planes[0].shape[:2]
    parts = []
    for plane, (shape, row, stride, rows) in zip(
        planes, layout(format, width, height, alignment), strict=True
    ):
        padded = np.full((rows, stride), 0xEE, np.uint8)
        padded[: shape[0], :row] = np.ascontiguousarray(plane).view(np.uint8).reshape(-1, row)
        parts.append(padded.tobytes())
    return b"".join(parts)


def unpack(data, format, width, height, alignment):
    frames, offset = [], 0
    while offset < len(data):
        frames.append([])
        for shape, row, stride, rows in layout(format, width, height, alignment):
            padded = np.frombuffer(data, np.uint8, rows * stride, offset).reshape(rows, stride)
            frames[-1].append(padded[: shape[0], :row].copy().view(dtype(format)).reshape(shape))
            offset += rows * stride
    return frames


def assert_equal(frames, expected):
    assert len(frames) == len(expected)
    for planes, expected_planes in zip(frames, expected, strict=True):
        for plane, expected_plane in zip(planes, expected_planes, strict=True):
            np.testing.assert_array_equal(plane, expected_plane, strict=True)
