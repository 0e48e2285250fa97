"""The base classes of elements, and their properties."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, overload

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from pyml._native import Frame, _Result, _Results

T = TypeVar("T")


class Property(Generic[T]):
    """A setting that a pipeline can give. Its type is that of its default:
    bool, int, float, str or an `enum.Enum`.

    A `readonly` property is one that only the class itself assigns.
    """

    def __init__(
        self,
        default: T,
        *,
        minimum: float | None = None,
        maximum: float | None = None,
        blurb: str = "",
        readonly: bool = False,
    ) -> None:
        self.default = default
        self.minimum = minimum
        self.maximum = maximum
        self.blurb = blurb
        self.readonly = readonly

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | T:
        return self if instance is None else self.default

    if TYPE_CHECKING:
        # At run time a value is a plain instance attribute, the quickest to read.
        def __set__(self, instance: object, value: T) -> None: ...


class Element:
    """What all elements have. Each run of a pipeline gets a new instance."""

    ELEMENT: ClassVar[str | None] = None
    """The name to register this class under. Subclasses do not inherit it."""
    INPUT_CAPS: ClassVar[str | None] = None
    """What the class takes. The default is `video/x-raw,format=RGB`."""
    OUTPUT_CAPS: ClassVar[str | None] = None
    """What the class gives, if that is not its input."""
    READS_PIXELS: ClassVar[bool] = True
    """False takes any raw video in any memory, and never maps it."""
    WRITES_PIXELS: ClassVar[bool] = True
    """False makes the frame read-only, which saves a copy after a `tee`."""
    ACCEPTS_DEVICE_FRAMES: ClassVar[bool] = False
    """True also takes frames in CUDA memory."""
    KEEPS_STATE: ClassVar[bool | None] = None
    """True refuses more than one worker, as results depend on earlier frames.
    A class that takes audio counts as such, unless this is False."""

    _post: Callable[[str, dict[str, Any]], None] | None = None

    def start(self) -> None:
        """Runs before the first frame, with the properties set."""

    def drain(self) -> _Results:
        """Runs at the end of the stream. Returns outputs, as `process` does."""
        return None

    def flush(self) -> None:
        """Runs on a seek. Forget what was gathered from earlier frames."""

    def stop(self) -> None:
        """Runs when the pipeline stops, if `start` succeeded."""

    def post(self, name: str, /, **fields: Any) -> None:
        """Sends a message to the application, on the pipeline's bus."""
        if self._post is None:
            raise RuntimeError("post needs a running pipeline: call it in start or later")
        self._post(name, fields)


class Transform(Element):
    """One stream in, one out. Define `process`, or `process_batch`."""

    if TYPE_CHECKING:

        def process(self, frame: Frame, /) -> _Results: ...
        def process_batch(self, frames: list[Frame], /) -> _Results: ...


class Sink(Element):
    """The end of a stream. Define `process`."""

    WRITES_PIXELS: ClassVar[bool] = False

    if TYPE_CHECKING:

        def process(self, frame: Frame, /) -> None: ...


class Source(Element):
    """The start of a stream. Define `frames`, a generator of outputs."""

    if TYPE_CHECKING:

        def frames(self) -> Iterable[_Result]: ...


class Aggregator(Element):
    """Several streams in, one out. Define `process_batch`."""

    if TYPE_CHECKING:

        def process_batch(self, frames: list[Frame], /) -> _Results: ...
