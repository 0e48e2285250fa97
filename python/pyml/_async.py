"""Runs the hooks of an object that has `async` ones, all on one event loop.

Every class is looked at here, so `asyncio` is imported only for one that needs it.
"""

from __future__ import annotations

import sys
import threading
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio
    from collections.abc import Callable, Iterator

LIFECYCLE = ("start", "flush", "stop")
HOOKS = (*LIFECYCLE, "process", "process_batch", "process_objects", "drain", "frames")
# `inspect.CO_COROUTINE` and `CO_ASYNC_GENERATOR`.
ASYNC = 0x80 | 0x200
# `asyncio.to_thread` must not be what limits `concurrency`. Threads start only when needed.
MOST_THREADS = 1024
# How long the end of an instance waits for tasks that it has left behind.
CLOSING_SECONDS = 1


class Cancelled(BaseException):
    """The host has cancelled the call, which is no failure."""


def is_async(function: Any, depth: int = 16) -> bool:
    """Looks through decorators, partial functions and callable objects."""
    if function is None or not depth:
        return False
    code = getattr(function, "__code__", None)
    if isinstance(function, partial):
        return is_async(function.func, depth - 1)
    if code is None:
        return is_async(vars(type(function)).get("__call__"), depth - 1)
    return bool(code.co_flags & ASYNC) or is_async(
        getattr(function, "__wrapped__", None), depth - 1
    )


def async_hooks(class_: type) -> list[str]:
    return [hook for hook in HOOKS if is_async(getattr(class_, hook, None))]


class EventLoop:
    """An object's loop and its thread, for as long as the object has a stand-in."""

    lock = threading.Lock()
    of_object: dict[int, EventLoop] = {}  # noqa: RUF012

    def __init__(self) -> None:
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        self.users = 0
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(ThreadPoolExecutor(MOST_THREADS))
        self.closing = self.loop.create_future()
        self.thread = threading.Thread(target=self.run, name="pyml-async", daemon=True)
        self.thread.start()

    def run(self) -> None:
        import asyncio

        from pyml._native import enter_hook_thread

        enter_hook_thread()
        asyncio.set_event_loop(self.loop)
        with asyncio.Runner(loop_factory=lambda: self.loop):
            self.loop.run_until_complete(self.closing)

    @classmethod
    def acquire(cls, object_: object) -> EventLoop:
        with cls.lock:
            found = cls.of_object.get(id(object_)) or cls.of_object.setdefault(id(object_), cls())
            found.users += 1
            return found

    def release(self, object_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users:
                return
            del self.of_object[id(object_)]
        self.loop.call_soon_threadsafe(self.closing.set_result, None)
        if threading.current_thread() is not self.thread:
            self.thread.join(CLOSING_SECONDS)


class Call:
    """One step of a hook. It holds the frame no longer than the hook does, or that would be copied."""

    def __init__(self, step: Callable[[], Any], is_cancellable: bool) -> None:
        self.steps = [step]
        self.is_cancellable = is_cancellable
        self.ending: BaseException | None = None
        self.results: list[Any] = []
        self.errors: list[BaseException] = []
        self.task: asyncio.Task[None] | None = None
        self.running = threading.Lock()
        self.running.acquire()

    async def run(self) -> None:
        try:
            result = self.steps.pop()()
            self.results.append(await result if hasattr(result, "__await__") else result)
        except BaseException as error:
            self.errors.append(error)

    def cancel(self, ending: BaseException) -> None:
        if self.task and not self.task.done():
            self.ending = ending
            self.task.cancel()

    def print_stack(self) -> None:
        import traceback

        frames = []
        step = self.task and self.task.get_coro()
        while frame := getattr(step := getattr(step, "cr_await", None), "cr_frame", None):
            frames.append((frame, frame.f_lineno))
        lines = traceback.StackSummary.extract(iter(frames)).format()
        sys.stderr.write("".join(["It is waiting at (most recent call last):\n", *lines]))

    def outcome(self) -> Any:
        # Short waits let the watchdog's exception in.
        while not self.running.acquire(timeout=0.25):
            pass
        if self.ending:
            self.steps, self.results, self.errors = [], [], [self.ending]
            self.ending = None
        if self.errors:
            raise self.errors.pop()
        return self.results.pop()


class StandIn:
    """Has the object's hooks, each of which waits for the real one. It makes one call at a time."""

    def __init__(self, object_: Any) -> None:
        self._object = object_
        self._event_loop = EventLoop.acquire(object_)
        self._soon = self._event_loop.loop.call_soon_threadsafe
        self._on_begin: Callable[[], object] = lambda: None
        # Only the loop's thread changes these two.
        self._call: Call | None = None
        self._is_cancelled = False

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._object, name)
        return partial(self._call_hook, member, name not in LIFECYCLE) if name in HOOKS else member

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self._object if name == "_post" else self, name, value)

    def _call_hook(self, hook: Callable[..., Any], is_cancellable: bool, *arguments: Any) -> Any:
        result = self._wait(partial(hook, *arguments), is_cancellable)
        return self._items(aiter(result)) if hasattr(result, "__aiter__") else result

    def _items(self, items: Any) -> Iterator[Any]:
        try:
            while True:
                yield self._wait(partial(anext, items), True)
        except StopAsyncIteration:
            pass
        except GeneratorExit:
            if hasattr(items, "aclose") and self._object is not None:
                self._wait(items.aclose, False)

    def _wait(self, step: Callable[[], Any], is_cancellable: bool) -> Any:
        call = Call(step, is_cancellable)
        self._soon(self._begin, call)
        self._on_begin()
        return call.outcome()

    def _begin(self, call: Call) -> None:
        self._call = call
        call.task = self._event_loop.loop.create_task(call.run())
        call.task.add_done_callback(lambda _: call.running.release())
        self._apply_cancel(self._is_cancelled)

    def _apply_cancel(self, cancels: bool) -> None:
        self._is_cancelled = cancels
        if cancels and self._call and self._call.is_cancellable:
            self._call.cancel(Cancelled())

    def _cancel(self, cancels: bool) -> None:
        self._soon(self._apply_cancel, cancels)

    def _interrupt(self, shows_stack: bool) -> None:
        def interrupt(call: Call) -> None:
            if shows_stack:
                call.print_stack()
            call.cancel(TimeoutError("it was interrupted"))

        if self._call:
            self._soon(interrupt, self._call)

    def _close(self) -> None:
        object_, self._object = self._object, None
        self._event_loop.release(object_)
