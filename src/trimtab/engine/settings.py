"""What the command line decides for the whole control plane."""

from dataclasses import dataclass, field
from pathlib import Path

from trimtab.api.addons.names import CAAPH, CLUSTER_API
from trimtab.api.leases import Lockdown
from trimtab.api.managed.names import CROSSPLANE
from trimtab.api.rollouts.names import ARGO_ROLLOUTS
from trimtab.controllers.kustomizations.settings import KustomizationSettings
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.controllers.notifications.settings import NotificationSettings
from trimtab.controllers.releases.settings import ReleaseSettings
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.fetch.settings import SourceSettings
from trimtab.runtime.targets import TargetSettings

# Each family of controllers, with the upstream components whose work it does.
FLUX_FAMILIES = {
    "sources": ("source-controller", "source-watcher"),
    "kustomizations": ("kustomize-controller",),
    "releases": ("helm-controller",),
    "resourcesets": ("flux-operator",),
    "notifications": ("notification-controller",),
}
FAMILIES = {
    **FLUX_FAMILIES,
    "rollouts": (ARGO_ROLLOUTS,),
    "managed": (CROSSPLANE,),
    "addons": (CLUSTER_API, CAAPH),
}

Address = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Settings:
    cache_dir: Path
    controllers: frozenset[str] = frozenset(FAMILIES)
    listen: Address = ("127.0.0.1", 0)
    metrics_listen: Address | None = None
    receiver_listen: Address | None = None
    # HOST:PORT for artifact URLs, where that is not the listening address.
    advertise: str = ""
    shard: str = ""
    prune_guard: bool = False
    sources: SourceSettings = field(default_factory=SourceSettings)
    kustomizations: KustomizationSettings = field(default_factory=KustomizationSettings)
    releases: ReleaseSettings = field(default_factory=ReleaseSettings)
    notifications: NotificationSettings = field(default_factory=NotificationSettings)
    rollouts: RolloutSettings = field(default_factory=RolloutSettings)
    managed: ManagedSettings = field(default_factory=ManagedSettings)
    targets: TargetSettings = field(default_factory=TargetSettings)

    @property
    def components(self) -> frozenset[str]:
        return frozenset(each for family in self.controllers for each in FAMILIES[family])

    @property
    def lockdown(self) -> Lockdown:
        units = self.kustomizations
        return Lockdown(
            units.no_cross_namespace_refs,
            units.no_remote_bases,
            self.targets.default_service_account,
        )
