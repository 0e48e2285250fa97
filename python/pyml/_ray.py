"""The Ray driver of one pipeline process: places its workers, and relays their channels.

Standard input is a socket that brings an order and two sockets for each worker: the
channel, and a control socket that brings signals and takes the worker's ending.
"""

import contextlib
import json
import logging
import os
import secrets
import select
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyml import _ray_actor

# All in seconds.
POLL = 0.2
CONNECT_TIMEOUT = 120
SHUTDOWN_TIMEOUT = 5
QUIET_WAIT = 10
DEFAULT_GROWTH_WAIT = 5

OLDEST_RAY = (2, 61)
ORDER_BYTES = 1 << 16
PRIVATE_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    # Without this, Ray swaps a loopback address for one that other hosts can reach.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Even so, Ray asks the clouds' metadata servers where it is. This proxy fails without a packet.
    "http_proxy": "none://none",
    "no_proxy": "127.0.0.1,localhost",
}


class Failure(Exception):
    """Its text completes "the worker ..."."""


@dataclass
class Order:
    slot: str
    cpus: float
    gpus: float
    folder: str


@dataclass
class Lease:
    """An actor, and what Ray sets aside for it."""

    actor: Any
    needs: dict[str, float]
    node: str | None = None
    gpu_ids: tuple[str, ...] = ()
    users: int = 0


def room_on(resources: dict[str, float], leases: list[Lease]) -> dict[str, float]:
    """A worker gets whole GPUs or a part of one, so what is left of several does not add up."""
    free: dict[str, float] = {}
    for lease in leases:
        for gpu in lease.gpu_ids:
            free[gpu] = free.get(gpu, 1) - min(lease.needs["GPU"], 1)
    return {
        "CPU": resources.get("CPU", 0) - sum(lease.needs["CPU"] for lease in leases),
        "GPU": max([resources.get("GPU", 0) - len(free), *free.values()]),
    }


class Cluster:
    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        address = os.environ.get("RAY_ADDRESS") or "local"
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        # What a worker has in place of its node's variables.
        self.variables: dict[str, str | None] = {}
        # Under `uv run`, Ray would upload the working folder, which here is the whole disk.
        os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
        if address == "local":
            private = PRIVATE_ENVIRONMENT | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
            self.variables = {name: os.environ.get(name) for name in private}
            # Ray reads some of these as it is imported.
            os.environ.update(private)
            folder = tempfile.TemporaryDirectory(prefix="pyml-", ignore_cleanup_errors=True)
            # Ray opens its own folder to every user.
            options["_temp_dir"] = f"{cleanup.enter_context(folder)}/ray"
            options |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        try:
            import ray

            if tuple(map(int, ray.__version__.split(".")[:2])) < OLDEST_RAY:
                raise ImportError(f"version {ray.__version__} is too old")
        except ImportError as cause:
            raise Failure(
                f"needs Ray ({cause}); install it with: {sys.executable} -m pip install -U ray"
            ) from None
        try:
            host, _, port = address.rpartition(":")
            if host and "/" not in host:
                # Ray would try a wrong address for many minutes.
                socket.create_connection((host.strip("[]"), int(port)), QUIET_WAIT).close()
            cleanup.callback(ray.shutdown, wait_for_processes=True)
            ray.init(address, **options)
        except Exception as cause:
            action = "start a Ray cluster" if address == "local" else f"join RAY_ADDRESS={address}"
            raise Failure(f"cannot {action}: {cause}") from None
        self.ray: Any = ray
        self.ray.cloudpickle.register_pickle_by_value(_ray_actor)
        # Each of two children has a call for each way, and one for signals.
        self.actor_class = self.ray.remote(max_concurrency=8, enable_task_events=False)(
            _ray_actor.WorkerActor
        )
        self.leases: dict[str, Lease] = {}
        self.lock = threading.Lock()

    @contextlib.contextmanager
    def lease(self, order: Order) -> Iterator[Lease]:
        with self.lock:
            if order.slot not in self.leases:
                actor = self.actor_class.options(num_cpus=order.cpus, num_gpus=order.gpus).remote()
                self.leases[order.slot] = Lease(actor, {"CPU": order.cpus, "GPU": order.gpus})
            lease = self.leases[order.slot]
            lease.users += 1
        try:
            yield lease
        finally:
            with self.lock:
                lease.users -= 1
                if not lease.users:
                    self.ray.kill(self.leases.pop(order.slot).actor)

    def free_resources(self) -> list[dict[str, float]]:
        """What each node could give one more worker, if it had only this pipeline's."""
        with self.lock:
            leases = list(self.leases.values())
        return [
            room_on(node["Resources"], [one for one in leases if one.node == node["NodeID"]])
            for node in self.ray.nodes()
            if node["Alive"]
        ]

    def place(self, lease: Lease, cancelled: threading.Event) -> None:
        """Waits for as long as other jobs are in the way, but not for what the cluster lacks."""
        try:
            growth_wait = float(os.environ.get("PYML_RAY_WAIT") or DEFAULT_GROWTH_WAIT)
        except ValueError as cause:
            raise Failure(f"needs PYML_RAY_WAIT to be a number of seconds: {cause}") from None
        needs = "worker-cpus={CPU:g} and worker-gpus={GPU:g}".format_map(lease.needs)
        node = lease.actor.node.remote()
        had_room = time.monotonic()
        notice = had_room + QUIET_WAIT
        while not self.ray.wait([node], timeout=POLL)[0]:
            if cancelled.is_set():
                raise Failure("was not started")
            rooms, now = self.free_resources(), time.monotonic()
            if any(all(room[k] > lease.needs[k] - 1e-6 for k in room) for room in rooms):
                had_room = now
            elif now - had_room > growth_wait:
                free = "; ".join(sorted({"{CPU:g} CPU, {GPU:g} GPU".format_map(r) for r in rooms}))
                raise Failure(
                    f"needs {needs}, and no Ray node has that beside this pipeline's other "
                    f"workers (they have {free}). Ask for less or for fewer workers, or set "
                    "PYML_RAY_WAIT to the seconds that the cluster may take to grow"
                )
            if now > notice:
                notice = float("inf")
                write(2, f"pyml: waiting for Ray to start a worker with {needs}\n".encode())
        lease.node, lease.gpu_ids = self.ray.get(node)


class Worker(threading.Thread):
    def __init__(self, joined: Future[Cluster], order: Order, sockets: list[int]) -> None:
        super().__init__(daemon=True)
        self.joined, self.order = joined, order
        end, self.control = (socket.socket(fileno=number) for number in sockets)
        self.channel = _ray_actor.Channel(end)
        self.cancelled = threading.Event()
        # Calls a method of the child, once there is one.
        self.call: Any = None

    def run(self) -> None:
        threading.Thread(target=self.forward_signals, daemon=True).start()
        try:
            ending = self.work()
        except Failure as failure:
            ending = str(failure)
        except Exception as cause:
            # An exception in the actor comes wrapped.
            reason = " ".join(str(getattr(cause, "cause", None) or cause).split())
            errors = sys.modules.get("ray.exceptions")
            is_lost = self.call or (errors and isinstance(cause, errors.RayActorError))
            ending = f"{'was lost' if is_lost else 'cannot start'} on Ray: {reason}"
        with self.channel.socket, self.control, contextlib.suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_RDWR)
            self.control.sendall(ending.encode(errors="replace"))
            self.control.shutdown(socket.SHUT_RDWR)

    def work(self) -> str:
        while not self.joined.done():
            if self.cancelled.wait(POLL / 4):
                raise Failure("was not started")
        cluster, key = self.joined.result(), id(self)
        with cluster.lease(self.order) as lease:
            cluster.place(lease, self.cancelled)
            actor, get = lease.actor, cluster.ray.get
            stand_ins = str(Path(__file__).with_name("_stand_ins"))
            get(actor.start.remote(key, stand_ins, self.order.folder, cluster.variables))
            self.call = lambda *arguments: get(actor.call.remote(key, *arguments))
            if self.cancelled.is_set():
                self.call("signal", int(signal.SIGKILL))
            threading.Thread(target=self.forward_messages, daemon=True).start()
            status = None
            while status is None:
                output, message, status = self.call("receive")
                for descriptor, text in output:
                    write(descriptor, text)
                if message is not None:
                    self.channel.write(message)
            actor.forget.remote(key)
        if status >= 0:
            return f"ended with exit status: {status}"
        names = {int(one): one.name for one in signal.Signals}
        return f"ended with signal: {-status} ({names.get(-status, 'real-time')})"

    def forward_messages(self) -> None:
        # `work` gets the same error, and reports it.
        with contextlib.suppress(Exception):
            while (message := self.channel.read()) is not None:
                self.call("send", message)
            self.call("send", None)

    def forward_signals(self) -> None:
        """Forwards signals, and kills the worker when the pipeline closes `control`."""
        while not self.cancelled.is_set():
            number = int(signal.SIGKILL)
            with contextlib.suppress(OSError, ValueError):
                (number,) = self.control.recv(1)
            if number == signal.SIGKILL:
                self.cancelled.set()
            if self.call and self.control.fileno() >= 0:
                with contextlib.suppress(Exception):
                    self.call("signal", number)

    def cancel(self) -> None:
        with contextlib.suppress(OSError):
            self.control.shutdown(socket.SHUT_RD)


def write(descriptor: int, text: bytes) -> None:
    # If the pipe has no reader, the report is dropped.
    with contextlib.suppress(OSError), open(descriptor, "wb", closefd=False) as stream:
        stream.write(text)


def take_orders(control: socket.socket, joined: Future[Cluster]) -> None:
    """Returns when the pipeline has gone, or no more orders are taken, and the workers ended."""
    workers: list[Worker] = []
    pipeline = os.getppid()
    # A process that the pipeline forked can keep the socket open.
    while os.getppid() == pipeline:
        if select.select([control], [], [], POLL)[0]:
            order, sockets, _, _ = socket.recv_fds(control, ORDER_BYTES, 2)
            if not order:
                break
            workers = [*filter(Worker.is_alive, workers)]
            workers.append(Worker(joined, Order(**json.loads(order)), sockets))
            workers[-1].start()
    if not (joined.done() and joined.exception()):
        for worker in workers:
            worker.cancel()
    deadline = time.monotonic() + SHUTDOWN_TIMEOUT
    for worker in workers:
        worker.join(deadline - time.monotonic())


def main() -> None:
    # Ray's processes are not to inherit the socket, nor import from the user's folder.
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir("/")
    joined: Future[Cluster] = Future()
    orders = threading.Thread(target=take_orders, args=(control, joined), daemon=True)
    orders.start()

    def refuse(failure: Exception) -> None:
        joined.set_exception(failure)
        control.shutdown(socket.SHUT_RD)

    def give_up() -> None:
        time.sleep(CONNECT_TIMEOUT)
        if not joined.done():
            refuse(Failure(f"has had no answer from Ray in {CONNECT_TIMEOUT} s"))
            orders.join()
            os._exit(1)

    threading.Thread(target=give_up, daemon=True).start()
    with contextlib.ExitStack() as cleanup:
        # Ray's processes end with the thread that started them, so this one does.
        try:
            joined.set_result(Cluster(cleanup))
        except Exception as failure:
            refuse(failure)
        orders.join()
