"""The Python end of child.rs: runs a script's `main` with the channel's two directions."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

_, SCRIPT, LIMIT = sys.argv
CHANNEL = os.dup(0)


def send(message: object) -> None:
    with open(CHANNEL, "w", encoding="utf-8", closefd=False) as channel:
        print(json.dumps(message), file=channel)


def requests() -> Iterator[Any]:
    with open(CHANNEL, encoding="utf-8", closefd=False) as channel:
        for line in channel:
            # Ends a hang even if the scanning process is no longer there to do it.
            signal.alarm(int(LIMIT) + 5)
            yield json.loads(line)


del sys.argv[1:]
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
script: dict[str, Any] = {"__name__": "pyml_catalogue"}
exec(SCRIPT, script)
script["main"](send, requests())
