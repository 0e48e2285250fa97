from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import (
    Any,
    Final,
    Generic,
    Literal,
    Self,
    TypeAlias,
    TypeVar,
    final,
    overload,
    type_check_only,
)

import numpy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyml._element import DetectionArrays
from pyml._pipeline import Message

_Element = TypeVar("_Element")
_Data: TypeAlias = ArrayLike | Frame
_Result: TypeAlias = _Data | Output | _Drop | None
_Results: TypeAlias = _Result | Iterable[_Result]
_Awaited: TypeAlias = _Results | Awaitable[_Results] | AsyncIterable[_Result]
_Done: TypeAlias = Awaitable[None] | None

@final
class _Drop: ...

DROP: Final[_Drop]
PTS_NONE: Final[int]

@final
class Output:
    def __new__(
        cls,
        data: _Data,
        pts: int | None = None,
        duration: int | None = None,
        pad: Literal["src", "text_src"] | None = None,
        *,
        detections: Iterable[Detection] | None = None,
        scale_boxes: bool = False,
    ) -> Output: ...
    @property
    def data(self) -> _Data: ...
    @property
    def pts(self) -> int | None: ...
    @property
    def duration(self) -> int | None: ...
    @property
    def pad(self) -> str: ...

@final
class Detection:
    def __new__(
        cls,
        label: str,
        x: float,
        y: float,
        w: float,
        h: float,
        score: float = 1.0,
        track_id: float | None = None,
        *,
        keypoints: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        attributes: Mapping[str, Any] | None = None,
        parent: Detection | None = None,
    ) -> Detection: ...
    label: str
    x: int
    y: int
    w: int
    h: int
    score: float
    track_id: int | None
    keypoints: NDArray[Any] | None
    mask: NDArray[Any] | None
    attributes: dict[str, Any]
    parent: Detection | None

@final
class Classification:
    def __new__(cls, label: str, score: float = 1.0) -> Classification: ...
    label: str
    score: float

@type_check_only
class _MakesTensors:
    def tensor(
        self,
        size: tuple[int, int] | None = None,
        layout: Literal["CHW", "HWC"] = "CHW",
        dtype: DTypeLike = "float32",
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        letterbox: bool = False,
        *,
        fill: int = 114,
        antialias: bool = False,
    ) -> NDArray[Any]: ...
    def crops(
        self,
        boxes: Iterable[Detection] | ArrayLike,
        size: tuple[int, int],
        layout: Literal["CHW", "HWC"] = "CHW",
        dtype: DTypeLike = "float32",
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
        letterbox: bool = False,
        *,
        fill: int = 114,
        antialias: bool = False,
        format: Literal["xywh", "xyxy", "cxcywh"] = "xywh",
    ) -> NDArray[Any]: ...
    def boxes_from_tensor(
        self,
        boxes: ArrayLike,
        format: Literal["xywh", "xyxy", "cxcywh"] = "xywh",
        *,
        size: tuple[int, int] | None = None,
        crop: int | None = None,
    ) -> NDArray[numpy.float32]: ...
    def points_from_tensor(
        self, points: ArrayLike, *, size: tuple[int, int] | None = None, crop: int | None = None
    ) -> NDArray[numpy.float32]: ...

@final
class Picture(_MakesTensors):
    def __new__(cls, buffer: object) -> Picture: ...

@final
class Frame(_MakesTensors):
    array: NDArray[Any]
    detections: list[Detection]
    classifications: list[Classification]
    tensors: dict[str, Any]
    @property
    def planes(self) -> tuple[NDArray[Any], ...]: ...
    @property
    def text(self) -> str: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def format(self) -> str | None: ...
    @property
    def caps(self) -> str: ...
    @property
    def pts(self) -> int | None: ...
    @property
    def stream_time(self) -> int | None: ...
    @property
    def capture_time(self) -> int | None: ...
    @property
    def duration(self) -> int | None: ...
    @property
    def stream(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def blobs(self) -> dict[str, bytes]: ...
    def add_detection(
        self,
        label: str,
        x: float,
        y: float,
        w: float,
        h: float,
        score: float = 1.0,
        track_id: float | None = None,
        *,
        keypoints: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        attributes: Mapping[str, Any] | None = None,
        parent: Detection | None = None,
    ) -> None: ...
    def add_detections(
        self,
        labels: str | Iterable[str],
        boxes: ArrayLike,
        scores: ArrayLike | None = None,
        track_ids: ArrayLike | Iterable[float | None] | None = None,
        format: Literal["xywh", "xyxy", "cxcywh"] = "xywh",
        *,
        parent: Detection | None = None,
    ) -> None: ...
    def _copy_detections(self) -> list[Detection]: ...
    def detection_arrays(self) -> DetectionArrays: ...
    def add_classification(self, label: str, score: float = 1.0) -> None: ...
    def add_shape(
        self,
        points: ArrayLike,
        *,
        closed: bool = False,
        text: str | None = None,
        color: Sequence[int] | str | None = None,
    ) -> None: ...
    @property
    def skipped(self) -> bool: ...

@final
class CudaPlane:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> numpy.dtype[Any]: ...
    @property
    def cuda_context(self) -> int: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(self, **options: Any) -> Any: ...

@final
class MetaSink:
    @property
    def text_output(self) -> bool: ...
    def objects(self) -> list[dict[str, Any]]: ...
    def tracking_ids(self) -> list[int | None]: ...
    def class_names(self) -> list[str]: ...
    def blobs(self) -> dict[str, bytes]: ...
    def set_class_names(self, names: list[str]) -> None: ...
    def add_object(
        self, label: int, x: float, y: float, w: float, h: float, score: float
    ) -> int: ...
    def add_classification(self, label: int, score: float) -> int: ...
    def add_tracking(self, object_id: int) -> int: ...
    def relate(self, source: int, target: int, /) -> None: ...
    def track_upstream(self, object: int, object_id: int) -> None: ...
    def add_blob(self, header: str, payload: ArrayLike) -> None: ...
    def emit(
        self,
        payload: ArrayLike,
        duration_ns: int | None = None,
        pts_ns: int | None = None,
        output: Literal["src", "text_src"] | None = None,
    ) -> None: ...

@final
class Harness(Generic[_Element]):
    @overload
    def __new__(
        cls, element: str, /, caps: str | None = None, **properties: object
    ) -> Harness[Any]: ...
    @overload
    def __new__(
        cls,
        element: type[_Element],
        /,
        caps: str | None = None,
        *,
        aggregate: bool = False,
        **properties: object,
    ) -> Harness[_Element]: ...
    @property
    def instance(self) -> _Element: ...
    @property
    def messages(self) -> list[tuple[str, dict[str, Any]]]: ...
    @property
    def texts(self) -> list[Frame]: ...
    def frame(
        self,
        data: ArrayLike,
        *,
        pts: int | None = None,
        duration: int | None = None,
        stream_time: int | None = None,
        capture_time: int | None = None,
    ) -> Frame: ...
    def push(self, *inputs: _Data | None) -> list[Frame]: ...
    def pull(self, count: int = 1) -> list[Frame]: ...
    def drain(self) -> list[Frame]: ...
    def flush(self) -> None: ...
    def set(self, **properties: object) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class PipelineError(RuntimeError): ...

@final
class Pipeline:
    def __new__(
        cls, line: str, /, *, backend: str = "gst", format: str | None = "RGB", **bindings: object
    ) -> Pipeline: ...
    def run(self, *, progress: bool = False) -> None: ...
    def stop(self) -> None: ...
    def messages(self, *, wait: bool = True) -> Iterable[Message]: ...
    def set(self, element: str, /, **properties: object) -> None: ...
    def seek(self, seconds: float) -> None: ...
    def stats(self) -> dict[str, dict[str, Any]]: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def __iter__(self) -> Iterator[Frame]: ...
    def __next__(self) -> Frame: ...
    async def __aenter__(self) -> Self: ...
    async def __aexit__(self, *exception: object) -> None: ...
    def __aiter__(self) -> AsyncIterator[Frame]: ...
    def _poll(self, wake: Callable[[], object]) -> tuple[Frame | None, bool]: ...
    def _next_messages(self) -> list[Message] | None: ...
    def _begin_loop(self) -> None: ...
    def _end_loop(self) -> None: ...
    def _leave_loop(self) -> None: ...

def enter_hook_thread() -> None: ...
def set_property(object: object, name: str, value: object) -> None: ...
def describe(module: str, class_name: str, folders: list[str]) -> str: ...
