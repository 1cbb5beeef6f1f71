"""Each fault is a context manager: it begins, commits arrive, and it ends.

It takes the `World` and a source of chance, and gives a function that says whether it has struck.
"""

import errno
import itertools
import os
import shutil
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from tests.soak import etcd
from trimtab.sandbox.components import ETCD_SOCKET

VOLUME_BYTES = 16 << 20


@contextmanager
def kill(world, chance):
    """SIGKILL, just before one of its next requests reaches the API server."""
    countdown, killed = itertools.count(chance.randint(0, 40), -1), threading.Event()

    def count():
        if next(countdown) == 0:
            world.controller.kill()
            killed.set()

    world.to_api.on_send = count
    yield killed.is_set
    world.to_api.on_send = lambda: None
    world.controller.kill()
    world.controller.start()


@contextmanager
def restart_api(world, chance):
    world.run(world.plane.stop_api_server())
    yield lambda: True
    world.run(world.plane.start_api_server())


@contextmanager
def compact(world, chance):
    """The watches end too, and so resume from a version that may be gone."""
    world.announce_commit()
    revision = world.api.request("GET", "/api/v1/namespaces")["metadata"]["resourceVersion"]
    done = etcd.compact(world.sandbox.state / ETCD_SOCKET, int(revision))
    world.to_api.hang_up()
    yield lambda: done


@contextmanager
def throttle(world, chance):
    proxy, direct = world.throttle, world.to_api.port
    before, share = proxy.refused_writes, chance.choice((0.3, 0.6, 0.9))
    # With too many of the reads refused, it would never get to a write.
    proxy.refuses = lambda request: chance.random() < (0.1 if request[:3] == "GET" else share)
    world.to_api.port = proxy.server_port
    world.to_api.hang_up()
    yield lambda: proxy.refused_writes >= before + 30 * share
    proxy.refuses = lambda request: False
    world.to_api.port = direct


@contextmanager
def _outage(how, names, world, chance):
    wires = [getattr(world, name) for name in names]
    before = wires[0].lost
    with ExitStack() as stack:
        for wire in wires:
            stack.enter_context(getattr(wire, how)())
        yield lambda: wires[0].lost > before


@contextmanager
def corrupt_cache(world, chance):
    """Each file is cut short, or has a piece overwritten in place."""
    spoiled = []
    # The controller is at work on them, and Git makes its own read-only.
    paths = (Path(folder, name) for folder, _, names in os.walk(world.cache) for name in names)
    for path in sorted(paths):
        with suppress(FileNotFoundError, PermissionError), path.open("r+b") as file:
            file.seek(chance.randint(0, file.seek(0, os.SEEK_END)))
            if chance.random() < 0.5:
                file.truncate()
            else:
                file.write(chance.randbytes(16))
            spoiled.append(path)
    yield lambda: bool(spoiled)


@contextmanager
def delete_cache(world, chance):
    existed = world.cache.exists()
    shutil.rmtree(world.cache, ignore_errors=True)
    yield lambda: existed


@contextmanager
def fill_cache(world, chance):
    assert shutil.disk_usage(world.volume).total <= VOLUME_BYTES, "this is not our small volume"
    log = world.controller.log_file
    start, ballast = log.stat().st_size, world.volume / "ballast"

    def top_up():
        try:
            with ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def has_struck():
        top_up()
        with log.open("rb") as file:
            file.seek(start)
            return b"space left" in file.read()

    top_up()
    yield has_struck
    ballast.unlink()


_GIT, _REGISTRIES = ["to_git"], ["to_registry", "to_charts"]
# In the order in which they begin when a round has several. They end in reverse.
FAULTS = {
    "kill": kill,
    "compact": compact,
    "throttle": throttle,
    "cut-git": partial(_outage, "cut", _GIT),
    "stall-git": partial(_outage, "stalled", _GIT),
    "cut-registry": partial(_outage, "cut", _REGISTRIES),
    "stall-registry": partial(_outage, "stalled", _REGISTRIES),
    "corrupt-cache": corrupt_cache,
    "delete-cache": delete_cache,
    "fill-cache": fill_cache,
    "restart-api": restart_api,
}
