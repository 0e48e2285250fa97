"""The parts of `pyml.Pipeline` that must be Python: generators, coroutines and new classes."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet, WeakValueDictionary

from pyml._element import Property, Source, Transform

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
    from concurrent.futures import Future

    from pyml._native import Frame, Pipeline

# The classes of bound async iterables.
ASYNC_SOURCES: WeakSet[type[Source]] = WeakSet()
# A property cannot hold an event loop, so it holds one of these keys.
EVENT_LOOPS: WeakValueDictionary[str, AbstractEventLoop] = WeakValueDictionary()


class Message(tuple[str, dict[str, Any]]):
    """What an element has posted. It unpacks and compares as `(name, fields)`."""

    element: str
    """The name of the element."""

    def __new__(cls, name: str, fields: dict[str, Any], element: str = "") -> Self:
        message = super().__new__(cls, (name, fields))
        message.element = element
        return message

    def __getnewargs__(self) -> tuple[str, dict[str, Any]]:
        return self.name, self.fields

    @property
    def name(self) -> str:
        return self[0]

    @property
    def fields(self) -> dict[str, Any]:
        return self[1]


def each_message(pipeline: Pipeline) -> Iterator[Message]:
    try:
        while messages := pipeline._next_messages():
            yield from messages
    finally:
        pipeline._leave_loop()


async def on_thread(function: Callable[..., Any], arguments: tuple[Any, ...] = ()) -> Any:
    import asyncio

    # `async with` starts a pipeline that has no open end.
    if ASYNC_SOURCES and function.__name__ == "__enter__":
        pipeline = function.__self__  # type: ignore[attr-defined]
        if "pyml-loop" not in pipeline.stats():
            share_event_loop(pipeline)
    return await asyncio.to_thread(function, *arguments)


def share_event_loop(pipeline: Pipeline) -> None:
    """Has the pipeline's async iterables run on this event loop, whose objects they may await."""
    import asyncio

    from pyml._native import PipelineError

    if not ASYNC_SOURCES:
        return
    loop = asyncio.get_running_loop()
    key = str(id(loop))
    EVENT_LOOPS[key] = loop
    for element in pipeline.stats():
        # Other elements have no such property.
        with suppress(PipelineError):
            pipeline.set(element, pyml_event_loop=key)


async def items_on(loop: AbstractEventLoop, items: AsyncIterable[Any]) -> AsyncIterator[Any]:
    """Leaves it to `loop` to close a generator, since that loop may be blocked in the stop."""
    import asyncio

    iterator, end = aiter(items), object()

    async def step() -> Any:
        return await anext(iterator, end)

    while True:
        item = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(step(), loop))
        if item is end:
            return
        yield item


class IteratorThread:
    """Reads an iterator that may block, so that a stop can cancel the wait and finish the files."""

    # The iterator gets so many seconds to return, since the program may free its resources next.
    STOP_TIME = 1.0

    def __init__(self, items: Iterator[Any]) -> None:
        from queue import SimpleQueue
        from threading import Thread

        self.items, self.end = items, object()
        self.cancelled_at: float | None = None
        self.requests: SimpleQueue[Future[Any] | None] = SimpleQueue()
        # An executor's thread would keep the program from ending.
        self.thread = Thread(target=self.answer, name="pyml-iterable", daemon=True)

    def answer(self) -> None:
        for future in iter(self.requests.get, None):
            try:
                if future.set_running_or_notify_cancel():
                    future.set_result(next(self.items, self.end))
            except BaseException as error:
                future.set_exception(error)

    async def frames(self) -> AsyncIterator[Any]:
        from asyncio import CancelledError, wrap_future
        from concurrent.futures import Future

        if self.thread.ident is None:
            self.thread.start()
        while True:
            self.requests.put(request := Future[Any]())
            try:
                item = await wrap_future(request)
            except CancelledError:
                self.cancelled_at = monotonic()
                raise
            if item is self.end:
                return
            yield item

    def stop(self) -> None:
        self.requests.put(None)
        if self.thread.is_alive():
            # Elements stop one after another, and their waits must not add up.
            self.thread.join((self.cancelled_at or monotonic()) + self.STOP_TIME - monotonic())


class AsyncFrames:
    """Python frees it when its loop is left. A generator's cleanup would wait for the event loop."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.has_begun = self.is_closed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Frame:
        if self.is_closed:
            raise StopAsyncIteration
        try:
            return await self.next_frame()
        except GeneratorExit:
            # A coroutine that is being freed cannot await.
            raise
        except BaseException:
            await self.aclose()
            raise

    async def next_frame(self) -> Frame:
        import asyncio

        if self.has_begun:
            # A file always has a frame ready, and other tasks must run too.
            await asyncio.sleep(0)
        else:
            self.has_begun = True
            self.ready = asyncio.Event()
            self.wake = partial(asyncio.get_running_loop().call_soon_threadsafe, self.ready.set)
            share_event_loop(self.pipeline)
            await on_thread(self.pipeline._begin_loop)
        while True:
            self.ready.clear()
            frame, is_over = self.pipeline._poll(self.wake)
            if frame is not None:
                return frame
            if is_over:
                await on_thread(self.pipeline._end_loop)
                raise StopAsyncIteration
            await self.ready.wait()

    async def aclose(self) -> None:
        must_leave = self.has_begun and not self.is_closed
        self.is_closed = True
        if must_leave:
            await on_thread(self.pipeline._leave_loop)

    def __del__(self) -> None:
        if self.has_begun and not self.is_closed:
            self.pipeline._leave_loop()


def each_frame(pipeline: Pipeline) -> AsyncIterator[Frame]:
    return AsyncFrames(pipeline)


def class_of_function(name: str, function: Callable[[Frame], Any]) -> type[Transform]:
    return type(name, (Transform,), {"process": staticmethod(function)})


def class_of_iterable(name: str, items: Any) -> type[Source]:
    """The first item says whether the images are grey, RGB or RGBA."""
    from itertools import chain, islice

    async def frames(source: Any) -> Any:
        loop = EVENT_LOOPS.get(source.pyml_event_loop)
        return items if loop is None else items_on(loop, items)

    if hasattr(items, "__aiter__") and not hasattr(items, "__iter__"):
        class_ = type(name, (Source,), {"frames": frames, "pyml_event_loop": Property("")})
        ASYNC_SOURCES.add(class_)
        return class_
    rest = iter(items)
    first = list(islice(rest, 1))
    caps = caps_of(first[0]) if first else None
    if hasattr(items, "__len__"):
        return type(name, (Source,), {"OUTPUT_CAPS": caps, "frames": lambda _: chain(first, rest)})
    reader = IteratorThread(chain(first, rest))

    async def from_thread(_: Source) -> Any:
        return reader.frames()

    hooks = {"frames": from_thread, "stop": lambda _: reader.stop()}
    return type(name, (Source,), {"OUTPUT_CAPS": caps, **hooks})


def caps_of(item: Any) -> str | None:
    from pyml._native import Frame, Output

    data: Any = item.data if isinstance(item, Output) else item
    if isinstance(data, Frame):
        return f"video/x-raw,format={data.format}" if data.width else data.caps
    if isinstance(data, str):
        return "text/x-raw,format=utf8"
    match tuple(getattr(data, "shape", ())):
        case (_, _) | (_, _, 1):
            is_deep = str(data.dtype).endswith("uint16")
            # The colorimetry says that 0 is black.
            return f"video/x-raw,format={'GRAY16_LE' if is_deep else 'GRAY8'},colorimetry=1:4:0:0"
        case (_, _, 4):
            return "video/x-raw,format=RGBA"
    return None
