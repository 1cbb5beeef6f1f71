"""Writing a Cluster's binding, which its sets share, and other shards too."""

from collections.abc import Callable

from trimtab.api.addons.bindings import bound_sets, empty_binding
from trimtab.api.addons.names import BINDING
from trimtab.api.meta import Json, Key, if_unchanged
from trimtab.apply.changes import MAX_RACES
from trimtab.controllers.addons.base import FIELD_MANAGER
from trimtab.kube.errors import ApiError
from trimtab.runtime.manager import Manager
from trimtab.runtime.status import merge_patch


class Binder:
    def __init__(self, manager: Manager) -> None:
        self._client = manager.client
        self.store = manager.store(BINDING, any_version=True)

    async def read(self, cluster: Key) -> Json | None:
        """From the server: by an old copy, a resource would be applied a second time."""
        return await self._client.get(self.store.resource, cluster)

    async def change(self, cluster: Key, edit: Callable[[Json], Json]) -> None:
        """One that is left with no set is deleted."""
        present = self.store.get(cluster)
        for attempt in range(1, MAX_RACES + 1):
            try:
                return await self._write(cluster, present, edit)
            except ApiError as error:
                if not error.raced or attempt == MAX_RACES:
                    raise
            present = await self.read(cluster)
        return None

    async def delete(self, binding: Json) -> None:
        metadata = binding["metadata"]
        await self._client.delete(
            self.store.resource,
            Key.of(binding),
            uid=metadata["uid"],
            resource_version=metadata["resourceVersion"],
        )

    async def _write(
        self, cluster: Key, present: Json | None, edit: Callable[[Json], Json]
    ) -> None:
        resource = self.store.resource
        wanted = edit(present or empty_binding(cluster, resource.api_version))
        if present is None:
            if bound_sets(wanted):
                await self._client.create(resource, wanted)
        elif not bound_sets(wanted):
            await self.delete(present)
        elif patch := merge_patch(present, wanted):
            patch = if_unchanged(present, patch)
            self.store.absorb(await self._client.patch(resource, cluster, patch, FIELD_MANAGER))
