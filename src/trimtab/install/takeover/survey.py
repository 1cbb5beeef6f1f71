"""All that a move needs to know of a cluster, read once, so that each decision is pure."""

from collections.abc import Collection
from dataclasses import dataclass, field

from trimtab.api.core import CRD, DEPLOYMENT, SERVICE
from trimtab.api.leases import Leader
from trimtab.api.meta import DEFAULT_NAMESPACE, Json, Key, Ref, Resource
from trimtab.api.served import FLUX_KINDS
from trimtab.api.upstream import component_of, label_of
from trimtab.install.takeover.upstream import FLUX_INSTANCE, Controller, component_for
from trimtab.kube.client import METADATA, Client
from trimtab.kube.errors import ApiError
from trimtab.kube.watch import whole
from trimtab.runtime.leaders import find_leaders


@dataclass(slots=True)
class Survey:
    # Trimtab's.
    namespace: str
    # Those that are to change hands, and those that are left to upstream.
    controllers: list[Controller] = field(default_factory=list)
    kept: list[Controller] = field(default_factory=list)
    # Trimtab's Deployments, and its processes that hold a Lease.
    installed: list[Json] = field(default_factory=list)
    leaders: list[Leader] = field(default_factory=list)
    # Of the served kinds.
    objects: dict[Ref, Json] = field(default_factory=dict)
    # Those that the cluster has at our version, and the CRDs that it has only at others.
    resources: list[Resource] = field(default_factory=list)
    outdated: dict[str, Resource] = field(default_factory=dict)
    instances: list[Json] = field(default_factory=list)
    # Those of Trimtab's namespace, since a Service selects pods of its own namespace only.
    services: list[Json] = field(default_factory=list)

    @property
    def components(self) -> set[str]:
        return {each.component for each in self.controllers}

    @property
    def moving(self) -> list[Json]:
        """The objects that are not left to upstream."""
        kept = {"", *(each.component for each in self.kept)}
        return [obj for obj in self.objects.values() if component_for(obj) not in kept]

    def of(self, *components: str) -> list[Controller]:
        return [each for each in self.controllers if each.component in components]


async def take_survey(client: Client, namespace: str, keep: Collection[str] = ()) -> Survey:
    survey = Survey(namespace, leaders=await find_leaders(client))
    async for page in client.pages(DEPLOYMENT):
        for deployment in map(whole, page["items"]):
            home = Key.of(deployment).namespace
            if component := component_of(deployment, (namespace, DEFAULT_NAMESPACE)):
                side = survey.kept if component in keep else survey.controllers
                side.append(Controller(component, deployment))
            elif label_of(deployment, "name") == "trimtab" and home == namespace:
                survey.installed.append(deployment)
    for kind in FLUX_KINDS:
        if (objects := await list_if_served(client, kind.resource)) is not None:
            survey.resources.append(kind.resource)
            survey.objects |= {Ref.of(obj): obj for obj in objects}
        elif await client.get(CRD, Key("", kind.crd_name), accept=METADATA):
            survey.outdated[kind.crd_name] = kind.resource
    survey.instances = await list_if_served(client, FLUX_INSTANCE) or []
    survey.services = [whole(each) for each in await client.list(SERVICE, namespace)]
    return survey


async def list_if_served(
    client: Client, resource: Resource, selector: str = ""
) -> list[Json] | None:
    try:
        return [whole(obj) for obj in await client.list(resource, selector=selector)]
    except ApiError as error:
        if error.not_served:
            return None
        raise
