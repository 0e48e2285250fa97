"""Ray, inside a network namespace with no route out: it can probe outside addresses."""

import contextlib
import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pyml._ray import PRIVATE_ENVIRONMENT
from tests.harness.runner import ROOT, Runner
from tests.harness.streams import is_running, wait_until

HEAD = "127.0.0.2"
ADDRESS = f"{HEAD}:6379"
SITE = ROOT / "build/site"


class Network:
    """Has only loopback, and a folder for temporary files. Ends every process in it."""

    def __init__(self, environment):
        hold = ["unshare", "-rn", "sh", "-c", "ip link set lo up && echo up && exec cat"]
        self.holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"up\n", "Ray's tests need `unshare -rn` and `ip`"
        self.name = os.readlink(f"/proc/{self.holder.pid}/ns/net")
        assert self.name != os.readlink("/proc/self/ns/net")
        self.enter = ["nsenter", f"-t{self.holder.pid}", "-U", "-n", "--preserve-credentials"]
        # Ray's sockets need a short path.
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))
        self.environment = {k: v for k, v in environment.items() if not k.startswith("RAY_")}
        self.environment["TMPDIR"] = str(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while members := self.processes():
            for pid in members:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.holder.communicate()
        shutil.rmtree(self.folder)

    def processes(self):
        found = set()
        for link in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(link / "ns/net") == self.name and is_running(link.name):
                    found.add(int(link.name))
        return found - {self.holder.pid}

    def runner(self, backend, folder):
        return Confined(self, backend, folder)


class Confined(Runner):
    def __init__(self, network, backend, folder):
        super().__init__(backend, folder, network.environment)
        self.network = network

    def start(self, command, **variables):
        return super().start([*self.network.enter, *command], **variables)


class Cluster(Network):
    """A head with no CPUs, so that every worker is on another node."""

    def __init__(self, environment, hidden):
        super().__init__(environment)
        self.hidden = hidden
        self.nodes = {}
        # What the nodes have in place of the pipeline's pyml.
        self.site = self.folder / "site"
        shutil.copytree(SITE, self.site, ignore=shutil.ignore_patterns("bin", "gstreamer-1.0"))
        self.environment |= PRIVATE_ENVIRONMENT | {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "no_proxy": "127.0.0.0/8",
            "RAY_health_check_period_ms": "1000",
        }

    def start_head(self):
        self.start(HEAD, [], "--head", "--include-dashboard=false", "--num-cpus=0")
        self.environment["RAY_ADDRESS"] = ADDRESS

    def add_node(self):
        """One that cannot see the hidden folder. Its address is in the variable NODE."""
        address = f"127.0.0.{len(self.nodes) + 2}"
        site, ours, hidden = (shlex.quote(str(path)) for path in (self.site, SITE, self.hidden))
        mounts = f'mount --bind {site} {ours} && mount -t tmpfs none {hidden} && exec "$@"'
        machine = ["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", mounts, "sh"]
        self.start(address, machine, f"--address={ADDRESS}", "--num-cpus=3", "--num-gpus=1")

    def start(self, address, machine, *options):
        ray = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--block", *options]
        first_port = 20000 + 1000 * len(self.nodes)
        ray += [f"--min-worker-port={first_port}", f"--max-worker-port={first_port + 999}"]
        ray += [f"--node-ip-address={address}", "--object-store-memory=200000000"]
        log = self.folder / f"{address}.log"
        with log.open("w") as output:
            node = self.nodes[address] = subprocess.Popen(
                [*self.enter, *machine, *ray],
                cwd=self.folder,
                env=self.environment | {"NODE": address},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        wait_until(lambda: node.poll() is not None or "--block" in log.read_text(), 180)
        assert node.poll() is None, log.read_text()

    def kill(self, address):
        """All of the node's processes end at once."""
        self.nodes[address].kill()
        self.nodes[address].wait()
