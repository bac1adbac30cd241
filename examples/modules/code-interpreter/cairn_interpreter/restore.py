"""The template's on_restore: gives every kernel the session's environment, and has it renew its random state.

Each kernel listens on a socket of its own, apart from Jupyter's, so that it answers in the middle of a cell too.
Every start of a sandbox waits for this program, so it imports little.
"""

import json
import os
import socket
from contextlib import suppress

from . import account

# In memory, as the environment may hold keys.
DIRECTORY = "/dev/shm/cairn-interpreter"
ENVIRONMENT = f"{DIRECTORY}/environment.json"
SUFFIX = ".renew"
PATIENCE_SECONDS = 30


def publish_environment() -> None:
    """Make this process's environment the one that kernels take."""
    os.makedirs(DIRECTORY, mode=0o700, exist_ok=True)
    with open(f"{ENVIRONMENT}.new", "w") as file:
        json.dump(dict(os.environ), file)
    os.replace(file.name, ENVIRONMENT)


def renew(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as kernel:
        kernel.settimeout(PATIENCE_SECONDS)
        # A dead kernel, or one whose C code holds Python's lock, must not fail the restore.
        # The second finds the connection waiting once it lets go.
        with suppress(ConnectionError, FileNotFoundError, BlockingIOError, TimeoutError):
            kernel.connect(path)
            kernel.recv(1)


def main() -> None:
    account.enter()
    publish_environment()
    for entry in os.scandir(DIRECTORY):
        if entry.name.endswith(SUFFIX):
            renew(entry.path)


if __name__ == "__main__":
    main()
