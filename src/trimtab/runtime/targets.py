"""Where a unit delivers, and as whom: this cluster or a remote one, impersonating or not."""

import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from trimtab.api.core import SERVICE_ACCOUNT
from trimtab.api.delivery import KubeConfigRef, SecretKeyRef
from trimtab.api.meta import HELD_BACK, Json, Key, Ref
from trimtab.api.unsupported import unsupported_remote
from trimtab.formats.address import is_loopback_url
from trimtab.kube.client import Client, path_of
from trimtab.kube.config import ClusterConfig, config_from_secret
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.cluster import Cluster
from trimtab.runtime.manager import Manager
from trimtab.runtime.work import Work

TOKEN_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Target:
    cluster: Cluster
    # Every read and write on the unit's behalf goes through this client.
    client: Client = field(compare=False)
    # The impersonated ServiceAccount, if any.
    account: Key | None = None
    # The remote server's address; empty for the cluster that we run against.
    server: str = ""
    # Under the prune guard, the unit in whose name deletions are held.
    guarded_as: Ref | None = None

    async def has_lost_account(self) -> bool:
        if self.account is None:
            return False
        try:
            return await self.cluster.client.get(SERVICE_ACCOUNT, self.account) is None
        except ApiError as error:
            if error.forbidden:
                return False
            raise


@dataclass(frozen=True, slots=True)
class TargetSettings:
    default_service_account: str = ""
    insecure_kubeconfig_tls: bool = False
    loopback_only: bool = False


class Targets:
    """Units with the same credentials share one remote cluster, closed when the last has left."""

    def __init__(self, manager: Manager, settings: TargetSettings) -> None:
        self._manager = manager
        self._settings = settings
        self._remotes: dict[ClusterConfig, Cluster] = {}
        self._held: dict[Hashable, ClusterConfig] = {}
        self._holders = Counter[ClusterConfig]()
        self._tokens: dict[tuple[Key, tuple[str, ...]], tuple[str, float]] = {}

    async def connect(self, work: Work, remote: KubeConfigRef | None, account: str) -> Target:
        cluster, server = self._manager.cluster, ""
        if remote is None:
            self.release(work.ref)
        else:
            config = await self._remote_config(work, remote)
            cluster, server = self._hold(work.ref, config), config.server
        account = account or self._settings.default_service_account
        guarded_as = work.ref if self._manager.guard else None
        if not account:
            return Target(cluster, cluster.client, None, server, guarded_as)
        key = Key(work.key.namespace, account)
        return Target(cluster, _acting_as(cluster, key), key, server, guarded_as)

    def reach(self, holder: Hashable, kubeconfig: bytes, origin: str) -> Target:
        """A remote cluster, as the kubeconfig's own identity."""
        config = self._parsed(kubeconfig, origin)
        cluster = self._hold(holder, config)
        return Target(cluster, cluster.client, None, config.server)

    async def may_patch(self, obj: Json, ref: Ref) -> bool:
        """Whether the unit `obj`, which acts as an account in this cluster, may write `ref`."""
        spec, cluster = obj.get("spec") or {}, self._manager.cluster
        account = spec.get("serviceAccountName") or self._settings.default_service_account
        if spec.get("kubeConfig") or not account:
            return False
        if (resource := await cluster.discovery.find_any(ref.group, ref.kind)) is None:
            return False
        attributes = {
            "verb": "patch",
            "group": ref.group,
            "resource": resource.plural,
            "namespace": ref.namespace,
            "name": ref.name,
        }
        review = await _acting_as(cluster, Key(Key.of(obj).namespace, account)).request(
            "POST",
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            body={"spec": {"resourceAttributes": attributes}},
        )
        return bool(review["status"].get("allowed"))

    async def heeds(self, obj: Json, ref: Ref, namespace: str) -> bool:
        """Whether a unit in `namespace` must leave `ref` to the unit `obj`, which claims it.

        A stranger's word counts only if it may write the object, or a tenant could keep alive a
        grant that was revoked.
        """
        is_near = Key.of(obj).namespace == namespace
        return is_near or self.acts_as_us(obj) or await self.may_patch(obj, ref)

    def acts_as_us(self, obj: Json) -> bool:
        """Whether the unit delivers to this cluster with the controller's own rights."""
        spec = obj.get("spec") or {}
        limits = (spec.get("kubeConfig"), spec.get("serviceAccountName"))
        return not (any(limits) or self._settings.default_service_account)

    def release(self, holder: Hashable) -> None:
        if (config := self._held.pop(holder, None)) is not None:
            self._holders[config] -= 1
            if not self._holders[config]:
                del self._holders[config]
                self._manager.spawn(self._remotes.pop(config).close())

    async def close(self) -> None:
        self._held.clear()
        self._holders.clear()
        while self._remotes:
            await self._remotes.popitem()[1].close()

    def _hold(self, holder: Hashable, config: ClusterConfig) -> Cluster:
        if self._settings.loopback_only and not is_loopback_url(config.server):
            raise ProblemError(
                Problem(
                    HELD_BACK,
                    f"delivery to the cluster at {config.server} is held back",
                    "pass --allow-external to write beyond this machine",
                )
            )
        if self._held.get(holder) != config:
            self.release(holder)
            self._held[holder] = config
            self._holders[config] += 1
        if config not in self._remotes:
            client = Client(config, self._manager.client.gate)
            self._remotes[config] = Cluster(client, self._manager.spawn)
        return self._remotes[config]

    async def _remote_config(self, work: Work, remote: KubeConfigRef) -> ClusterConfig:
        if remote.secret_ref:
            return await self._from_secret(work, remote.secret_ref)
        if remote.config_map_ref:
            return await self._from_config_map(work, remote.config_map_ref.name)
        raise _unusable("spec.kubeConfig names nothing", "set secretRef or configMapRef")

    async def _from_secret(self, work: Work, ref: SecretKeyRef) -> ClusterConfig:
        data = await work.secret(ref.name)
        origin = f"Secret '{work.key.namespace}/{ref.name}'"
        names = (ref.key,) if ref.key else ("value", "value.yaml")
        content = next((data[name] for name in names if name in data), None)
        if content is None:
            raise _unusable(
                f"{origin} has no key {' or '.join(map(repr, names))}"
                f" (it has: {', '.join(sorted(data)) or 'none'})",
                "name the key in spec.kubeConfig.secretRef.key",
            )
        return self._parsed(content, origin)

    def _parsed(self, kubeconfig: bytes, origin: str) -> ClusterConfig:
        insecure = self._settings.insecure_kubeconfig_tls
        return config_from_secret(kubeconfig, origin, allow_insecure=insecure)

    async def _from_config_map(self, work: Work, name: str) -> ClusterConfig:
        """The remote cluster trusts this one's ServiceAccount tokens."""
        data = await work.config_map(name)
        origin = f"ConfigMap '{work.key.namespace}/{name}'"
        default_account = self._settings.default_service_account
        if problem := unsupported_remote(data, origin, default_account):
            raise ProblemError(problem)
        account = data.get("serviceAccountName") or default_account
        address = data["address"].strip().rstrip("/")
        audiences = tuple(data.get("audiences", "").split()) or (address,)
        token = await self._token(Key(work.key.namespace, account), audiences)
        return ClusterConfig(address, ca=data.get("ca.crt", "").encode(), token=token)

    async def _token(self, account: Key, audiences: tuple[str, ...]) -> str:
        now = time.monotonic()
        self._tokens = {key: each for key, each in self._tokens.items() if each[1] > now}
        if (account, audiences) not in self._tokens:
            answer = await self._manager.client.request(
                "POST",
                path_of(SERVICE_ACCOUNT, account, "token"),
                body={"spec": {"audiences": audiences, "expirationSeconds": TOKEN_SECONDS}},
            )
            renew_at = now + answer["spec"]["expirationSeconds"] / 2
            self._tokens[account, audiences] = (answer["status"]["token"], renew_at)
        return self._tokens[account, audiences][0]


def _acting_as(cluster: Cluster, account: Key) -> Client:
    return cluster.client.acting_as(f"system:serviceaccount:{account.namespace}:{account.name}")


def _unusable(why: str, fix: str) -> ProblemError:
    return ProblemError(Problem("kubeconfig-invalid", why, fix))
