"""HelmChartProxy, and the HelmReleaseProxy that it has for each Cluster."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import field

from trimtab.api.addons.names import CLUSTER_LABEL, INSTALLED, PROXY_LABEL
from trimtab.api.faults import Fault
from trimtab.api.meta import DEFAULTED, Json, Key, Model, annotations_of, doc, labels_of, rules
from trimtab.api.selectors import LabelSelector
from trimtab.formats.address import shown
from trimtab.formats.duration import parse_duration
from trimtab.formats.labels import is_subdomain
from trimtab.formats.loose import text
from trimtab.problem import Problem, ProblemError

MAX_RELEASE_NAME = 53


class InstallOptions(Model, kw_only=True, frozen=True):
    create_namespace: Annotated[bool, DEFAULTED] = True
    include_crds: Annotated[bool, doc("Install the chart's CRDs in spite of skipCRDs.")] = field(
        default=False, name="includeCRDs"
    )


class UpgradeOptions(Model, kw_only=True, frozen=True):
    force: Annotated[bool, doc("Replace each object whole.")] = False
    reset_values: Annotated[bool, doc("Drop the earlier values, even if none are given.")] = False
    reuse_values: Annotated[bool, doc("Keep the earlier values and chart defaults.")] = False
    reset_then_reuse_values: Annotated[bool, doc("Keep the earlier values.")] = False
    recreate: Annotated[bool, doc("Has no effect.")] = False
    max_history: Annotated[int, DEFAULTED] = 10
    cleanup_on_fail: Annotated[bool, doc("Delete what a failed upgrade has created.")] = False


class UninstallOptions(Model, kw_only=True, frozen=True):
    keep_history: bool = False
    description: Annotated[str, doc("For the record that keepHistory leaves.")] = ""


class Options(Model, kw_only=True, frozen=True):
    atomic: Annotated[bool, doc("Wait, and undo an install or upgrade that fails.")] = False
    wait: bool = False
    wait_for_jobs: bool = False
    timeout: Annotated[str, doc("For each hook and each wait. The default is 10m.")] = "10m"
    disable_hooks: bool = False
    skip_crds: bool = field(default=False, name="skipCRDs")
    sub_notes: Annotated[bool, doc("Render the notes of subcharts too.")] = field(
        default=False, name="options"
    )
    disable_open_api_validation: bool = field(default=False, name="disableOpenAPIValidation")
    take_ownership: Annotated[bool, doc("Take over objects that exist already.")] = False
    dependency_update: Annotated[bool, doc("Has no effect.")] = False
    enable_client_cache: Annotated[bool, doc("Has no effect: pulls are always shared.")] = False
    install: InstallOptions = InstallOptions()
    upgrade: UpgradeOptions = UpgradeOptions()
    uninstall: UninstallOptions = UninstallOptions()


class SecretRef(Model, kw_only=True, frozen=True):
    name: str = ""
    namespace: Annotated[str, doc("By default, that of this object.")] = ""


class Credentials(Model, kw_only=True, frozen=True):
    secret: SecretRef
    key: Annotated[str, doc("Holds a Docker configuration. The default is config.json.")] = ""


class TlsConfig(Model, kw_only=True, frozen=True):
    ca_secret: Annotated[SecretRef | None, doc("With the key ca.crt.")] = None
    insecure_skip_tls_verify: bool = field(default=False, name="insecureSkipTLSVerify")


class ChartSpec(Model, kw_only=True, frozen=True):
    repo_url: Annotated[str, doc("A chart repository, or oci:// and the chart's folder.")] = field(
        name="repoURL"
    )
    chart_name: str
    version: Annotated[str, doc("A version or a range. By default, always the latest.")] = ""
    release_name: Annotated[str, doc("By default, one is generated.")] = ""
    namespace: Annotated[str, doc("In the workload cluster. The default is default.")] = ""
    reconcile_strategy: Annotated[
        Literal["", "InstallOnce", "Continuous"],
        doc("InstallOnce never upgrades or uninstalls."),
        rules(("self == oldSelf", "field is immutable")),
    ] = ""
    options: Options = Options()
    credentials: Credentials | None = None
    tls_config: TlsConfig = TlsConfig()

    @property
    def release_namespace(self) -> str:
        return self.namespace or "default"

    @property
    def installs_once(self) -> bool:
        return self.reconcile_strategy == "InstallOnce"


class HelmChartProxySpec(ChartSpec, kw_only=True, frozen=True):
    cluster_selector: Annotated[
        LabelSelector, doc("Selects Clusters in this namespace. An empty one selects all.")
    ]
    values_template: Annotated[
        str, doc("YAML, as a Go template over .Cluster, .ControlPlane and .InfraCluster.")
    ] = ""


class ClusterRef(Model, kw_only=True, frozen=True):
    name: str = ""
    namespace: str = ""
    kind: str = ""
    api_version: str = ""


class HelmReleaseProxySpec(ChartSpec, kw_only=True, frozen=True):
    cluster_ref: ClusterRef
    values: Annotated[str, doc("YAML.")] = ""


def cluster_of(release_proxy: Json) -> Key:
    name = text(release_proxy, "spec.clusterRef.name")
    namespace = text(release_proxy, "spec.clusterRef.namespace") or Key.of(release_proxy).namespace
    return Key(namespace, name or labels_of(release_proxy).get(CLUSTER_LABEL, ""))


def chart_proxy_of(release_proxy: Json) -> Key | None:
    """By its label, which unlike its owner reference survives a backup."""
    name = labels_of(release_proxy).get(PROXY_LABEL)
    return Key(Key.of(release_proxy).namespace, name) if name else None


def was_installed(release_proxy: Json) -> bool:
    return annotations_of(release_proxy).get(INSTALLED) == "true"


def faults_in(spec: ChartSpec) -> list[Fault]:
    """What upstream leaves to its webhook or to Helm, and the options that do nothing."""
    faults = []
    if not _is_repository(spec.repo_url):
        cause = f"spec.repoURL '{shown(spec.repo_url)}' is not the address of a repository"
        fix = "write https://host/path, or oci://host/path without the chart's name"
        faults.append(Fault(("spec", "repoURL"), Problem("spec-invalid", cause, fix)))
    name = spec.release_name
    if name and (len(name) > MAX_RELEASE_NAME or not is_subdomain(name)):
        cause = f"spec.releaseName '{name}' is not a name that Helm takes"
        fix = f"use at most {MAX_RELEASE_NAME} lower-case letters, digits, '-' and '.'"
        faults.append(Fault(("spec", "releaseName"), Problem("spec-invalid", cause, fix)))
    try:
        parse_duration(spec.options.timeout)
    except ProblemError as error:
        problem = error.problem.within("spec.options.timeout")
        faults.append(Fault(("spec", "options", "timeout"), problem))
    idle = {
        ("dependencyUpdate",): spec.options.dependency_update,
        ("upgrade", "recreate"): spec.options.upgrade.recreate,
    }
    for path in (path for path, is_set in idle.items() if is_set):
        cause = f"spec.options.{'.'.join(path)} has no effect, as upstream"
        problem = Problem("field-obsolete", cause, "remove it", severity="warning")
        faults.append(Fault(("spec", "options", *path), problem))
    return faults


def _is_repository(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return False
    return parts.scheme in ("https", "http", "oci") and bool(parts.hostname)
