"""What `flux bootstrap` would have put into the cluster before anything could be delivered."""

from collections.abc import Mapping
from contextlib import suppress

from trimtab.api.core import CLUSTER_ROLE_BINDING, RBAC_GROUP, SERVICE_ACCOUNT
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import DEFAULT_NAMESPACE, Json, Key, Ref, failure_of, is_suspended
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.preview.layout import working_tree_source
from trimtab.problem import ProblemError
from trimtab.sandbox.enrolment import add_namespace
from trimtab.sandbox.up.workspace import Workspace

# The applier's own, so that a repository's copy of an object replaces ours field for field.
_MANAGER = "kustomize-controller"
_ESSENTIAL = ("interval", "path", "prune", "sourceRef", "url")
_ACCOUNT = Key(DEFAULT_NAMESPACE, "kustomize-controller")


async def add_flux_account(client: Client) -> None:
    """Under lockdown, a platform's own Kustomizations name the account that comes with Flux."""
    binding = {
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": SERVICE_ACCOUNT.kind, **_ACCOUNT._asdict()}],
    }
    await add_namespace(client, _ACCOUNT.namespace)
    await client.create(SERVICE_ACCOUNT, {"metadata": _ACCOUNT._asdict()})
    await client.create(
        CLUSTER_ROLE_BINDING, {"metadata": {"name": "trimtab-reconciler"}, **binding}
    )


class Seeds:
    def __init__(self, client: Client, workspace: Workspace) -> None:
        self._client = client
        self._workspace = workspace
        self._planted: dict[Ref, Json] = {}
        self._refused: dict[Ref, Json] = {}

    def start_over_if_stuck(self, live: Mapping[Ref, Json]) -> None:
        """A root that has applied a wrong spec of its own can no longer read the correction."""
        layout = self._workspace.layout
        own = [live.get(Ref.of(seed)) for seed in (layout.source, layout.root)]
        if layout.bootstrap and any(failure_of(obj) or is_suspended(obj) for obj in own if obj):
            self._planted.clear()

    async def plant(self, live: Mapping[Ref, Json]) -> bool:
        """Write what is missing, or has changed with an edit. Returns whether there was any."""
        layout = self._workspace.layout
        absent = (
            working_tree_source(key)
            for key in self._workspace.undeclared_sources(live.values()) - {Key.of(layout.source)}
            if GIT_REPOSITORY.ref(key) not in live
        )
        due = {
            ref: seed
            for seed in (layout.source, layout.root, *absent)
            if self._refused.get(ref := Ref.of(seed)) != seed
            and (ref not in live or self._planted.get(ref) != seed)
        }
        for ref, seed in due.items():
            try:
                await self._write(seed)
                self._planted[ref] = seed
            except ProblemError as error:
                if Ref.of(layout.root) not in live and seed in (layout.source, layout.root):
                    file = layout.bootstrap.file if layout.bootstrap else ""
                    problem = error.problem.within(f"cannot create {ref}").at(file)
                    raise ProblemError(problem) from None
                # Whatever needs it will say that it is missing.
                self._refused[ref] = seed
        return bool(due)

    async def _write(self, seed: Json) -> None:
        resource = KUSTOMIZATION if seed["kind"] == KUSTOMIZATION.kind else GIT_REPOSITORY
        await add_namespace(self._client, Key.of(seed).namespace)
        with suppress(ApiError):
            await self._client.apply(resource, seed, _MANAGER)
            return
        # A bootstrap file has a flaw. The root will meet it too, and name its line.
        spec = {name: value for name, value in seed["spec"].items() if name in _ESSENTIAL}
        await self._client.apply(resource, seed | {"spec": spec}, _MANAGER)
