"""Real etcd, kube-apiserver and kube-controller-manager, on loopback, as an ordinary user."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn, Self

import msgspec

from trimtab.api.core import SERVICE_ACCOUNT
from trimtab.api.meta import Key
from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.sandbox import components
from trimtab.sandbox.components import API_SERVER, CONTROLLER_MANAGER, ETCD, PROGRAMS, START_SECONDS
from trimtab.sandbox.folder import OWNER, Folder, Record, address
from trimtab.sandbox.keys import ensure_keys
from trimtab.tools import binaries, process
from trimtab.tools.daemon import Daemon
from trimtab.tools.identity import ProcessId
from trimtab.tools.locks import try_lock

_POLL_SECONDS = 0.03
_PROBE_SECONDS = 3
_PORT_ATTEMPTS = 3
# Only etcd holds state. The API server would spend its grace waiting for watches to end.
_GRACE_SECONDS = {ETCD: 2}
_ACCOUNT_IN_USE = Key("default", "default")
_ACCOUNT_UNUSED = Key("kube-node-lease", "default")

Hook = Callable[[Client], Awaitable[object]]


class ControlPlane:
    """An async context manager. The data stays in `directory`, for the next start.

    `before_controllers` runs once the API server is ready. It is the time to install CRDs, since
    the garbage collector looks for new kinds only every 30 seconds. `before_ready` runs last,
    before other processes are told that the sandbox is usable.
    """

    config: ClusterConfig

    def __init__(
        self,
        directory: Path,
        *,
        before_controllers: Hook | None = None,
        before_ready: Hook | None = None,
    ) -> None:
        self._folder = Folder(directory)
        self.kubeconfig = self._folder.kubeconfig
        self._before_controllers = before_controllers
        self._before_ready = before_ready
        self._daemons: dict[str, Daemon] = {}
        self._record = Record(inode=0)
        self._port = 0
        self._cleanup = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as cleanup:
            await binaries.ensure_all(PROGRAMS)
            with self._folder.reporting_errors():
                await self._claim_folder(cleanup)
                cleanup.push_async_callback(self._stop)
                await self._start_storage_and_api()
            async with Client(self.config) as client:
                if self._before_controllers is not None:
                    await self._before_controllers(client)
                with self._folder.reporting_errors():
                    await self._start_controllers(client)
                    if self._before_ready is not None:
                        await self._before_ready(client)
                    self._record.ready = True
                    self._folder.write_record(self._record)
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def watch_over(self) -> NoReturn:
        """Raises a ProblemError once a component has ended by itself."""
        while True:
            self._check_running()
            await asyncio.sleep(0.5)

    async def stop_api_server(self) -> None:
        await self._daemons.pop(API_SERVER).stop()

    async def start_api_server(self) -> None:
        """After `stop_api_server`, it comes back on the same port with the same data."""
        await self._launch(API_SERVER, components.api_server_flags(self._port))
        async with Client(self.config) as client:
            await self._until(API_SERVER, lambda: client.send("GET", "/readyz", {}, {}))

    async def _claim_folder(self, cleanup: contextlib.AsyncExitStack) -> None:
        self._folder.prepare()
        if not cleanup.enter_context(try_lock(self._folder.running_lock)):
            raise ProblemError(
                Problem(
                    "sandbox-already-running",
                    f"a sandbox is running in {self._folder.directory} already",
                    f"end it with `trimtab sandbox stop --dir {self._folder.directory}`",
                )
            )
        former = self._folder.read_record()
        for name, survivor in former.processes.items():
            if name != OWNER:
                await survivor.end()
        self._record = Record(former.inode, {OWNER: await ProcessId.of(os.getpid())})
        self._folder.write_record(self._record)

    async def _start_storage_and_api(self) -> None:
        etcd_socket = self._folder.state / components.ETCD_SOCKET
        etcd_socket.unlink(missing_ok=True)
        await self._launch(ETCD, components.etcd_flags())
        ca, token = ensure_keys(self._folder.keys)
        egress = self._folder.state / components.EGRESS_FILE
        egress.write_bytes(msgspec.json.encode(components.EGRESS))
        # An API server that finds no socket waits a whole second before it tries again.
        await self._until(ETCD, lambda: asyncio.to_thread(etcd_socket.exists))

        for attempt in range(1, _PORT_ATTEMPTS + 1):
            self._port = _free_port(self._folder.former_port() if attempt == 1 else 0)
            self.config = ClusterConfig(server=address(self._port), ca=ca, token=token)
            try:
                await self.start_api_server()
                break
            except ProblemError as error:
                # Someone may take the port between our look and the server's start.
                if "address already in use" not in str(error) or attempt == _PORT_ATTEMPTS:
                    raise
        self._folder.write_kubeconfigs(self.config.server, ca, token)

    async def _start_controllers(self, client: Client) -> None:
        # No pod can be created until its account is. After a restart those exist already, so one
        # that nothing uses is removed, and its return shows that the controllers are at work.
        if unused := await client.get(SERVICE_ACCOUNT, _ACCOUNT_UNUSED):
            await client.delete(SERVICE_ACCOUNT, _ACCOUNT_UNUSED, uid=unused["metadata"]["uid"])
        flags = components.controller_manager_flags(self._folder.own_kubeconfig.name)
        await self._launch(CONTROLLER_MANAGER, flags)
        await self._until(CONTROLLER_MANAGER, lambda: client.get(SERVICE_ACCOUNT, _ACCOUNT_IN_USE))
        await self._until(CONTROLLER_MANAGER, lambda: client.get(SERVICE_ACCOUNT, _ACCOUNT_UNUSED))

    async def _launch(self, name: str, flags: list[str]) -> None:
        argv = [str(await binaries.ensure(name)), *flags]
        env = components.GO_SETTINGS | process.inherited(components.GO_SETTINGS)
        daemon = Daemon(argv, log=self._folder.log(name), cwd=self._folder.state, env=env)
        self._daemons[name] = daemon
        self._record.processes[name] = await ProcessId.of(daemon.popen.pid)
        self._folder.write_record(self._record)

    async def _until(self, name: str, probe: Callable[[], Awaitable[object]]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self._check_running()
            with contextlib.suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_PROBE_SECONDS):
                    if await probe():
                        return
            await asyncio.sleep(_POLL_SECONDS)
        raise self._failed(name, f"was not ready within {START_SECONDS}s")

    def _check_running(self) -> None:
        for name, daemon in self._daemons.items():
            if (status := daemon.popen.returncode) is not None:
                how = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
                raise self._failed(name, how)

    def _failed(self, name: str, how: str) -> ProblemError:
        log, text = self._folder.log(name), ""
        with contextlib.suppress(OSError):
            text = log.read_text(errors="replace")
        return ProblemError(
            Problem(
                "sandbox-component-failed",
                f"the sandbox's {name} {how}: {components.telling_line(text)}",
                f"read {log}; to start afresh, delete {self._folder.state} and {self.kubeconfig}",
            )
        )

    async def _stop(self) -> None:
        daemons, self._daemons = self._daemons, {}
        try:
            for name in reversed(PROGRAMS):
                if name in daemons:
                    await daemons[name].stop(_GRACE_SECONDS.get(name, 0))
        finally:
            # A second Ctrl-C must not leave the rest running.
            for daemon in daemons.values():
                daemon.kill()
            with contextlib.suppress(OSError):  # The folder may be gone.
                self._folder.write_record(Record(self._record.inode))


def _free_port(preferred: int) -> int:
    """The former port if it is free, so that copies of the kubeconfig go on working."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
