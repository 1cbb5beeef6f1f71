"""One viewer's request for one view."""

from collections.abc import Mapping
from dataclasses import dataclass

from trimtab.api.meta import Json, Resource
from trimtab.kube.client import JSON
from trimtab.kube.errors import ApiError
from trimtab.web.dashboard.mirror import Mirror
from trimtab.web.dashboard.viewers import Study, Viewer


@dataclass(frozen=True, slots=True)
class Look:
    viewer: Viewer
    mirror: Mirror
    query: Mapping[str, str]

    async def survey(self) -> Study:
        return await self.viewer.survey(self.mirror)

    async def listed(
        self, resource: Resource, namespace: str, fields: str = "", *, accept: str = JSON
    ) -> list[Json] | None:
        """None if the viewer may not read them."""
        query = {"fieldSelector": fields} if fields else {}
        try:
            pages = self.mirror.pages(resource, namespace, query, accept=accept)
            return [item async for page in pages for item in page["items"]]
        except ApiError as error:
            if error.not_served:
                return []
            if error.forbidden or (error.transient and not self.mirror.outage):
                return None
            raise
