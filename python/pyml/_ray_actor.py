"""The Ray actor that holds a worker's CPUs and GPUs, and runs the worker as its child.

A child can be reached while its hook holds the GIL, and has an exit status. This module
is sent to the node by value, so it uses only the standard library.
"""

import contextlib
import importlib.util
import os
import pickle
import secrets
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

LENGTH_BYTES = 8
# All that a pipe holds.
PIPE_BYTES = 1 << 16
PROGRAM = """\
import ctypes, sys
ctypes.CDLL(None).prctl(1, 9)  # PR_SET_PDEATHSIG, SIGKILL
sys.path.insert(0, sys.argv.pop(1))
from pyml import _native
sys.path.append(sys.path.pop(0))
socket, scratch = sys.argv[1:]
del sys.argv[1:]
_native.serve(int(socket), scratch=scratch)"""

# Ray does not copy this out of its store. None is the end of a channel.
Message = pickle.PickleBuffer | None


class Channel:
    """Whole messages over a socket, each of which starts with its length."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self.memory = bytearray()

    def read(self) -> Message:
        """The message is valid until the next is read."""
        length = bytearray(LENGTH_BYTES)
        try:
            self.fill(memoryview(length))
            total = LENGTH_BYTES + int.from_bytes(length, "little")
            # A whole array, since Python can crash as it collects a PickleBuffer of a memoryview.
            message = self.memory if len(self.memory) == total else bytearray(total)
            if total > PIPE_BYTES:
                self.memory = message
            message[:LENGTH_BYTES] = length
            self.fill(memoryview(message)[LENGTH_BYTES:])
        except (EOFError, OSError):
            return None
        return pickle.PickleBuffer(message)

    def fill(self, room: memoryview) -> None:
        while room:
            if not (count := self.socket.recv_into(room, 0, socket.MSG_WAITALL)):
                raise EOFError
            room = room[count:]

    def write(self, message: Message) -> None:
        # Whoever reads the channel finds out that it has closed.
        with contextlib.suppress(OSError):
            if message is None:
                self.socket.shutdown(socket.SHUT_WR)
            else:
                self.socket.sendall(message)


class Child:
    """`stand_ins` and `folder` are the pipeline's pyml and working folder, if this node has them."""

    def __init__(self, stand_ins: str, folder: str, variables: dict[str, str | None]) -> None:
        if not (os.path.exists(stand_ins) or importlib.util.find_spec("pyml")):
            raise ImportError(
                f"{sys.executable} on {socket.gethostname()} has no pyml; "
                "install the pipeline's build of gst-pyml on every node"
            )
        # The worker makes it, if this node lacks the class's source.
        self.scratch = os.path.join(tempfile.gettempdir(), f"pyml-class-{secrets.token_hex()}")
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        arguments = [stand_ins, str(theirs.fileno()), self.scratch]
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", PROGRAM, *arguments],
                cwd=folder if os.access(folder, os.X_OK) else None,
                env={
                    name: text
                    for name, text in (os.environ | variables).items()
                    if text is not None
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        assert self.process.stdout and self.process.stderr
        self.pipes = {self.process.stdout.fileno(): 1, self.process.stderr.fileno(): 2}
        self.ended, self.ending = socket.socketpair()
        self.open: list[Any] = [ours, self.ended, *self.pipes]
        threading.Thread(target=self.reap, daemon=True).start()

    def reap(self) -> None:
        with self.ending:
            # Until it is reaped, its number cannot come to mean another group.
            os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.channel.socket.shutdown(socket.SHUT_RDWR)

    def send(self, message: Message) -> None:
        self.channel.write(message)

    def receive(self) -> tuple[list[tuple[int, bytes]], Message, int | None]:
        """Waits for any of: output by descriptor, a message that follows it, and an exit status."""
        message, status, end = None, None, self.channel.socket
        ready = select.select(self.open, [], [])[0]
        if end in ready:
            if (message := self.channel.read()) is None:
                self.open.remove(end)
        elif self.ended in ready and end not in self.open:
            status = self.process.returncode
        output = []
        for pipe in select.select([one for one in self.pipes if one in self.open], [], [], 0)[0]:
            if text := os.read(pipe, PIPE_BYTES):
                output.append((self.pipes[pipe], text))
            else:
                self.open.remove(pipe)
        return output, message, status

    def signal(self, number: int) -> None:
        self.process.send_signal(number)
        if number != signal.SIGKILL:
            # It prints its stack before the next signal kills it.
            time.sleep(0.1)


class WorkerActor:
    """Has one child, or two while an edited class takes over."""

    def __init__(self) -> None:
        self.children: dict[int, Child] = {}

    def node(self) -> tuple[str, tuple[str, ...]]:
        """The node's id, and those of the GPUs that the actor has all or a part of."""
        context = sys.modules["ray"].get_runtime_context()
        return str(context.get_node_id()), tuple(context.get_accelerator_ids().get("GPU", ()))

    def start(self, key: int, *arguments: Any) -> None:
        self.children[key] = Child(*arguments)

    def call(self, key: int, method: str, *arguments: Any) -> Any:
        return getattr(self.children[key], method)(*arguments)

    def forget(self, key: int) -> None:
        self.children.pop(key, None)
