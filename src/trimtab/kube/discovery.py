"""From a kind to its place in the API, asked one group version at a time and remembered."""

import asyncio
import time
from collections import defaultdict
from urllib.parse import quote

from trimtab.api.meta import Json, Resource
from trimtab.kube.client import JSON, Client
from trimtab.kube.errors import ApiError


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._served: dict[str, dict[str, Resource]] = {}
        self._asked_at: dict[str, float] = {}
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def find(self, api_version: str, kind: str) -> Resource | None:
        """None only after a fresh look, since the kind's CRD may be a moment old."""
        if known := self._served.get(api_version, {}).get(kind):
            return known
        wanted_at = time.monotonic()
        async with self._asking[api_version]:
            fresh = self._asked_at.get(api_version, 0) >= wanted_at
            if not fresh and kind not in self._served.get(api_version, {}):
                asked_at = time.monotonic()
                self._served[api_version] = await self._ask(api_version)
                self._asked_at[api_version] = asked_at
        return self._served.get(api_version, {}).get(kind)

    async def find_any(self, group: str, kind: str, version: str = "") -> Resource | None:
        """The kind at `version` if that is served, else at any version."""
        prefix = f"{group}/" if group else ""
        if version and (found := await self.find(prefix + version, kind)):
            return found
        for other in await self.versions(group):
            if other != version and (found := await self.find(prefix + other, kind)):
                return found
        return None

    async def versions(self, group: str) -> list[str]:
        """The group's versions, the preferred one first."""
        if not group:
            return ["v1"]
        answer = await self._get(f"/apis/{quote(group, safe='')}")
        return [each["version"] for each in answer.get("versions") or ()]

    async def openapi(self, resource: Resource) -> bytes:
        """The OpenAPI v3 document of the resource's group version."""
        path = f"/openapi/v3{_root(resource.api_version)}"
        return await self._client.send("GET", path, {}, {"Accept": JSON})

    def forget(self, resource: Resource) -> None:
        """The server no longer has what it once listed."""
        self._served.pop(resource.api_version, None)

    async def _ask(self, api_version: str) -> dict[str, Resource]:
        group, _, version = api_version.rpartition("/")
        answer = await self._get(_root(api_version))
        return {
            each["kind"]: Resource(group, version, each["kind"], each["name"], each["namespaced"])
            for each in answer.get("resources") or ()
            if "/" not in each["name"]
        }

    async def _get(self, path: str) -> Json:
        try:
            return await self._client.request("GET", path)
        except ApiError as error:
            if error.not_served:
                return {}
            raise


def _root(api_version: str) -> str:
    group, _, version = (quote(part, safe="") for part in api_version.rpartition("/"))
    return f"/apis/{group}/{version}" if group else f"/api/{version}"
