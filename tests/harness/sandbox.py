"""A sandbox to build and install in, from which what is installed cannot see the checkout."""

import os
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

from tests.harness.runner import ROOT, Runner

BUILD_TIME_LIMIT = 3600
OURS = ("GST", "PYML_", "PYO3_", "MP_", "G2G_", "PYTHON", "VIRTUAL_ENV", "CONDA_")


def publish(folder):
    """Makes a git repository of the working tree, as it is now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    # An sdist's files get the commit's date. Cargo need not compile old ones again.
    dated = os.environ | {"GIT_COMMITTER_DATE": "2020-01-01T00:00Z"}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in ("init -q", "add -A", "commit -q --no-gpg-sign -m Snapshot"):
        subprocess.run([*git, *step.split()], cwd=folder, env=dated, check=True)
    return folder


def quoted(*words):
    return shlex.join(map(str, words))


def uncover(folder):
    bind = ["mount", "--no-canonicalize", "--bind", f"./{folder.relative_to(ROOT)}", folder]
    return f"{quoted('mkdir', '-p', folder)}; {quoted(*bind)}"


class Sandbox(Runner):
    """Runs each command in a mount namespace of its own, with only the system on `PATH`."""

    def __init__(self, folder, shared):
        """`shared` holds what sandboxes may have in common: downloads and compiled crates."""
        super().__init__("gst", folder, {})
        self.shared = shared
        self.mounts = []
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(OURS)
        } | {
            "PATH": "/usr/bin:/bin",
            "XDG_CACHE_HOME": folder / "cache",
            "PIP_CACHE_DIR": shared / "pip",
            "TMPDIR": folder,
        }

    def hide(self, path):
        source = ["-t", "tmpfs", "none"] if Path(path).is_dir() else ["--bind", "/dev/null"]
        self.mounts.append(quoted("mount", *source, path))

    def overlay(self, folder, layer):
        """Shows the files of `layer` in `folder` too."""
        options = f"lowerdir={layer}:{folder}"
        self.mounts.append(quoted("mount", "-t", "overlay", "-o", options, "none", folder))

    def remove(self, *files):
        """Takes files of one folder out of sight, so that they are missing and not merely empty."""
        layer = self.folder / "removed"
        layer.mkdir()
        for file in files:
            # This is how an overlay marks a deleted file.
            os.mknod(layer / file.name, stat.S_IFCHR, 0)
        self.overlay(files[0].parent, layer)

    def keep(self, folder):
        """Leaves one folder of the checkout in sight."""
        self.mounts.append(uncover(folder))

    def start(self, command, first=(), last=(), **variables):
        # The shell stays in the checkout that it has covered, and so `keep` can reach into it.
        steps = [*first, quoted("cd", ROOT), quoted("mount", "-t", "tmpfs", "none", ROOT)]
        steps += [*self.mounts, *last, quoted("cd", self.folder), 'exec "$@"']
        namespace = ["unshare", "--map-root-user", "--mount"]
        return super().start(
            [*namespace, "sh", "-ec", "\n".join(steps), "sh", *command], **variables
        )

    def build(self, *command, target="", **variables):
        """Runs a command that has cargo. That finds the crates that the checkout has compiled,
        under a layer that takes its own changes."""
        view, upper, work = (self.shared / name for name in ("target", "upper", "work"))
        for folder in (view, upper, work):
            folder.mkdir(exist_ok=True)
        layers = f"userxattr,lowerdir={ROOT / 'target'},upperdir={upper},workdir={work}"
        # Other tests run meanwhile, and some of them have deadlines.
        return self.execute(
            ["nice", *command],
            BUILD_TIME_LIMIT,
            first=[quoted("mount", "-t", "overlay", "-o", layers, "none", view)],
            # Cargo knows the runtime's embedded Python by its full path, and would compile it again.
            last=[uncover(ROOT / "python"), quoted("mkdir", "-p", ROOT / "core/runtime/src")],
            CARGO_TARGET_DIR=view / target,
            PATH=f"{self.environment['PATH']}:{Path(shutil.which('cargo')).parent}",
            **variables,
        )

    def make_venv(self, *options, python="python3"):
        """Makes a venv, and returns the folder of its commands. It is not activated."""
        self.execute([python, "-m", "venv", *options, "venv"], BUILD_TIME_LIMIT)
        return self.folder / "venv/bin"
