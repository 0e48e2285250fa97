"""A frame's boxes as supervision's `Detections`, and back. supervision is imported at first use."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from pyml._native import Detection, Frame

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from numpy.typing import NDArray
    from supervision import Detections

__all__ = ["add_to_frame", "from_frame"]

# Keys of `data` that are no attribute. The second holds the boxes, for their keypoints and parents.
_LABEL = "class_name"
_SOURCE = "pyml_detection"


def from_frame(frame: Frame, class_names: Sequence[str] | None = None) -> Detections:
    """A copy of the frame's boxes, with labels in `data["class_name"]` and attributes beside them.

    A `class_id` is the label's place in `class_names`, or else a hash that is the same in any run.
    """
    import supervision

    arrays, boxes = frame.detection_arrays(), frame._copy_detections()
    labels = [box.label for box in boxes]
    if class_names is None:
        ids = {label: zlib.crc32(label.encode()) >> 1 for label in labels}
    else:
        ids = {name: place for place, name in enumerate(class_names)}
        if unknown := set(labels) - set(ids):
            raise ValueError(f"class_names lacks the labels {sorted(unknown)}")
    names = dict.fromkeys(name for box in boxes for name in box.attributes)
    data = {name: _column([box.attributes.get(name) for box in boxes]) for name in names}
    data[_LABEL] = arrays.labels
    if any(box.parent or box.keypoints is not None for box in boxes):
        data[_SOURCE] = np.fromiter(boxes, object)
    # supervision's tools for tracks take a frame with no box only if it has the array.
    has_tracks = not boxes or (arrays.track_ids >= 0).any()
    return supervision.Detections(
        xyxy=arrays.xyxy,
        mask=_masks(frame, boxes),
        confidence=arrays.scores,
        class_id=np.array([ids[label] for label in labels], int),
        tracker_id=arrays.track_ids if has_tracks else None,
        data=data,
    )


def add_to_frame(
    frame: Frame,
    detections: Detections,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
) -> None:
    """Adds the boxes to those that the frame has. To replace those, clear `frame.detections` first.

    A label is from `class_names`, or else from `data["class_name"]`, or else the `class_id` as text.
    """
    data, masks = dict(detections.data), detections.mask
    labels, sources = data.pop(_LABEL, None), data.pop(_SOURCE, None)
    if detections.class_id is not None and (class_names is not None or labels is None):
        ids = detections.class_id.tolist()
        labels = ids if class_names is None else [class_names[one] for one in ids]
    if masks is not None and len(masks) and masks.shape[1:] != (frame.height, frame.width):
        raise ValueError(
            f"masks must have the frame's shape {frame.height, frame.width}, not {masks.shape[1:]}"
        )
    added = []
    for row, (left, top, right, bottom) in enumerate(detections.xyxy.tolist()):
        values = {name: _attribute(column[row]) for name, column in data.items()}
        box = Detection(
            "object" if labels is None else str(labels[row]),
            left,
            top,
            right - left,
            bottom - top,
            1.0 if detections.confidence is None else detections.confidence[row],
            None if detections.tracker_id is None else detections.tracker_id[row],
            attributes={name: value for name, value in values.items() if value is not None},
        )
        if masks is not None:
            # A mask is stretched over its box, so the box must end where the frame does.
            x, y = max(left, 0), max(top, 0)
            w, h = min(right, frame.width) - x, min(bottom, frame.height) - y
            part = masks[row][box.y : box.y + int(h + 0.5), box.x : box.x + int(w + 0.5)]
            if min(w, h) > 0 and part.any():
                box.x, box.y, box.w, box.h, box.mask = x, y, w, h, part
        added.append(box)
    if sources is not None:
        successors = {id(source): box for source, box in zip(sources, added, strict=True)}
        for source, box in zip(sources, added, strict=True):
            box.keypoints = source.keypoints
            box.parent = successors.get(id(source.parent), source.parent)
    frame.detections += added


def _column(values: list[Any]) -> NDArray[Any]:
    """With the values' own type if they share one, and otherwise of objects, with `None` for none."""
    is_uniform = len({(type(value), np.shape(value)) for value in values}) == 1
    return np.array(values) if is_uniform else np.fromiter(values, object)


def _attribute(value: Any) -> Any:
    if isinstance(value, float | np.floating) and np.isnan(value):
        return None
    return np.ravel(value) if np.ndim(value) > 1 else value


def _masks(frame: Frame, boxes: list[Detection]) -> NDArray[np.bool_] | None:
    grids = [box.mask for box in boxes]
    if all(grid is None for grid in grids):
        return None
    masks = np.zeros((len(boxes), frame.height, frame.width), bool)
    for mask, box, grid in zip(masks, boxes, grids, strict=True):
        if grid is not None and box.w and box.h:
            rows = (2 * np.arange(box.h) + 1) * grid.shape[0] // (2 * box.h)
            columns = (2 * np.arange(box.w) + 1) * grid.shape[1] // (2 * box.w)
            mask[box.y : box.y + box.h, box.x : box.x + box.w] = grid[rows][:, columns] >= 128
    return masks
