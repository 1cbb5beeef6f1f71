"""A command that keeps running on a node, and writes to a file."""

import subprocess
from contextlib import contextmanager


@contextmanager
def following(node, command, file):
    with file.open("w") as output:
        process = node.spawn(*command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
