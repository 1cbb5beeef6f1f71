"""A management control plane and its workload control planes, which start and end together."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from trimtab.api.meta import Key
from trimtab.kube.client import Client
from trimtab.problem import ProblemError
from trimtab.sandbox import enrolment
from trimtab.sandbox.control_plane import ControlPlane, Hook
from trimtab.sandbox.folder import Folder
from trimtab.sandbox.simulator import simulate


class ControlPlanes:
    """An async context manager. `before_controllers` is for the management cluster."""

    def __init__(
        self, directory: Path, workloads: Sequence[Key], *, before_controllers: Hook | None = None
    ) -> None:
        self._folder = Folder(directory)
        self._before_controllers = before_controllers
        self._starts: list[asyncio.Task[None]] = []
        self.management = ControlPlane(
            directory, before_controllers=self._furnish, before_ready=self._enrol
        )
        self.workloads = {
            key: ControlPlane(self._folder.workload(key.name).directory) for key in workloads
        }

    async def __aenter__(self) -> Self:
        try:
            async with asyncio.TaskGroup() as group:
                self._starts = [group.create_task(self._start(each)) for each in self.workloads]
                await self.management.__aenter__()
        except BaseException as failure:
            await self.__aexit__()
            if isinstance(failure, ExceptionGroup):
                raise failure.exceptions[0] from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        # The management's lock goes last: whoever takes it next finds all the folders free.
        try:
            await asyncio.gather(*(plane.__aexit__() for plane in self.workloads.values()))
        finally:
            await self.management.__aexit__()

    async def tend(self, workload: Key) -> None:
        """Simulates its pods. Raises a ProblemError once one of its components has ended."""
        plane = self.workloads[workload]
        async with Client(plane.config) as client, asyncio.TaskGroup() as group:
            group.create_task(simulate(client))
            try:
                await plane.watch_over()
            except ProblemError as error:
                raise _of(workload, error) from None

    async def _start(self, workload: Key) -> None:
        try:
            await self.workloads[workload].__aenter__()
        except ProblemError as error:
            raise _of(workload, error) from None

    async def _furnish(self, client: Client) -> None:
        if self._before_controllers is not None:
            await self._before_controllers(client)
        if self.workloads:
            await enrolment.add_cluster_crd(client)

    async def _enrol(self, client: Client) -> None:
        await asyncio.gather(*self._starts)
        for key in self._folder.read_workloads():
            if key not in self.workloads:
                await enrolment.withdraw(client, key)
        self._folder.write_workloads(list(self.workloads))
        for key, plane in self.workloads.items():
            kubeconfig = self._folder.workload(key.name).own_kubeconfig.read_bytes()
            await enrolment.enrol(client, key, plane.config.server, kubeconfig)


def _of(workload: Key, error: ProblemError) -> ProblemError:
    return ProblemError(error.problem.within(f"workload {workload.name}"))
