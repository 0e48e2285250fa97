"""The base classes of elements, and their properties."""

from __future__ import annotations

from enum import Enum
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar, overload

if TYPE_CHECKING:
    from collections.abc import AsyncIterable, Callable, Iterable

    from numpy.typing import NDArray

    from pyml._native import Detection, Frame, _Awaited, _Done, _Result

T = TypeVar("T")
# `inspect.CO_VARKEYWORDS`, whose module is slow to import.
TAKES_ANY_KEYWORD = 0x08


def to_json(value: object) -> str:
    """The text of a list or dict property."""
    import json

    def plain(item: Any) -> Any:
        if not hasattr(item, "tolist"):
            raise TypeError(f"JSON cannot hold {item!r}")
        return item.tolist()

    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)


def is_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_json(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(is_json, value))
    if isinstance(value, float):
        return abs(value) < float("inf")
    return isinstance(value, int | str | None)


class DetectionArrays(NamedTuple):
    """A frame's boxes, with a row for each."""

    xyxy: NDArray[Any]
    """N x 4 float32 of left, top, right and bottom, in pixels and not rounded."""
    scores: NDArray[Any]
    labels: NDArray[Any]
    track_ids: NDArray[Any]
    """-1 for a box with no track."""


class Property(Generic[T]):
    """A setting that a pipeline can give. Its type is that of its default:
    bool, int, float, str, an `enum.Enum`, or a list or dict, which a pipeline gives as JSON.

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

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute = name

    def check_default(self, name: str, default: object) -> None:
        problem = f'bad default: property "{name.replace("_", "-")}"'
        if not (isinstance(default, float | Enum) or is_json(default)):
            raise TypeError(
                f"{problem} cannot be {default!r}. Make it a bool, int, float, str or Enum "
                "member, or a list or dict that JSON can hold, with text for keys"
            )
        is_whole = isinstance(self.default, int)
        if is_whole and isinstance(default, int) and not -(2**63) <= default < 2**63:
            raise ValueError(f"{problem} has 64 bits, too few for {default}. Make it a float")
        if isinstance(default, int | float):
            if self.minimum is not None and default < self.minimum:
                raise ValueError(f"{problem} is at least {self.minimum}, not {default}")
            if self.maximum is not None and default > self.maximum:
                raise ValueError(f"{problem} is at most {self.maximum}, not {default}")

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | T:
        if instance is None:
            return self
        if not isinstance(self.default, list | tuple | dict):
            return self.default
        import copy

        # Each instance has its own, so that an edit does not outlive its run.
        own: T = vars(instance).setdefault(self.attribute, copy.deepcopy(self.default))
        return own

    if TYPE_CHECKING:
        # At run time a value is a plain instance attribute, the quickest to read.
        def __set__(self, instance: object, value: T) -> None: ...


def taking_properties(init: Callable[..., None]) -> Callable[..., None]:
    """An `__init__` that runs `init`, and then sets the properties that `init` has no name for."""
    from functools import wraps

    code = init.__code__
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    @wraps(init)
    def __init__(self: Element, /, *arguments: Any, **keywords: Any) -> None:
        own = {name: keywords.pop(name) for name in named if name in keywords}
        init(self, *arguments, **own)
        set_properties(self, keywords)

    return __init__


def is_property(class_: type, name: str) -> bool:
    return any(isinstance(vars(base).get(name), Property) for base in class_.__mro__)


def set_properties(element: Element, values: dict[str, Any]) -> None:
    from pyml._native import set_property

    for name, value in values.items():
        set_property(element, name, value)


class Element:
    """What all elements have. Keywords set properties, as in `Detector(threshold=0.5)`."""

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

    def __init__(self, /, *arguments: Any, **keywords: Any) -> None:
        # What is no property is for any base that comes after this one.
        later = type(self).__mro__[type(self).__mro__.index(Element) + 1 : -1]
        names = [name for name in keywords if not later or is_property(type(self), name)]
        values = {name: keywords.pop(name) for name in names}
        super().__init__(*arguments, **keywords)
        set_properties(self, values)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        init = vars(cls).get("__init__")
        if isinstance(init, FunctionType) and not init.__code__.co_flags & TAKES_ANY_KEYWORD:
            cls.__init__ = taking_properties(init)  # type: ignore[method-assign]
        declared: dict[str, Property[Any]] = {}
        for ancestor in reversed(cls.__mro__):
            declared |= {k: v for k, v in vars(ancestor).items() if isinstance(v, Property)}
        for name, inherited in declared.items():
            member = getattr(cls, name)
            if member is inherited:
                inherited.check_default(name, inherited.default)
            elif not hasattr(member, "__get__"):
                # A subclass may give another default by plain assignment.
                inherited.check_default(name, member)
                kind = dict if isinstance(inherited.default, dict) else (list, tuple)
                if isinstance(member, kind) and isinstance(inherited.default, kind):
                    # Only a `Property` gives each instance its own copy.
                    own = object.__new__(type(inherited))
                    vars(own).update(vars(inherited), default=member)
                    setattr(cls, name, own)

    def start(self) -> _Done:
        """Runs before the first frame, with the properties set."""
        return None

    def drain(self) -> _Awaited:
        """Runs at the end of the stream. Returns outputs, as `process` does."""
        return None

    def flush(self) -> _Done:
        """Runs on a seek. Forget what was gathered from earlier frames."""
        return None

    def stop(self) -> _Done:
        """Runs when the pipeline stops, if `start` succeeded."""
        return None

    def post(self, name: str, /, **fields: Any) -> None:
        """Sends a message to the application, on the pipeline's bus."""
        if self._post is None:
            raise RuntimeError("post needs a running pipeline: call it in start or later")
        self._post(name, fields)


class Transform(Element):
    """One stream in, one out. Define `process`, `process_batch` or `process_objects`."""

    if TYPE_CHECKING:

        def process(self, frame: Frame, /) -> _Awaited: ...
        def process_objects(self, frame: Frame, objects: list[Detection], /) -> _Awaited: ...
        def process_batch(self, frames: list[Frame], /) -> _Awaited: ...


class Sink(Element):
    """The end of a stream. Define `process` or `process_objects`."""

    WRITES_PIXELS: ClassVar[bool] = False

    if TYPE_CHECKING:

        def process(self, frame: Frame, /) -> _Done: ...
        def process_objects(self, frame: Frame, objects: list[Detection], /) -> _Done: ...


class Source(Element):
    """The start of a stream. Define `frames`, a generator of outputs."""

    if TYPE_CHECKING:

        def frames(self) -> Iterable[_Result] | AsyncIterable[_Result]: ...


class Aggregator(Element):
    """Several streams in, one out. Define `process_batch`."""

    if TYPE_CHECKING:

        def process_batch(self, frames: list[Frame], /) -> _Awaited: ...
