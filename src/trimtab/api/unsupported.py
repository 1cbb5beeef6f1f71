"""What Flux does and Trimtab does not, for the commands that say so before a controller has to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from trimtab.api import alerts, buckets, charts, input_providers, oci, receivers, sources
from trimtab.api.kustomizations import Decryption
from trimtab.api.releases import ChartTemplateSpec, HelmReleaseSpec
from trimtab.problem import Problem


def unsupported_in(spec: Any) -> list[Problem]:
    """For the spec of any kind. What is refused is an error, and what has no effect a warning."""
    return list(filter(None, _unsupported(spec)))


def unsupported_decryption(decryption: Decryption) -> Problem | None:
    if not decryption.service_account_name:
        return None
    return Problem(
        "workload-identity-unsupported",
        "spec.decryption.serviceAccountName asks for cloud workload identity, which is not"
        " supported",
        "remove it, and put the key service's credentials in spec.decryption.secretRef",
    )


def unsupported_remote(data: Mapping[str, str], origin: str, account: str) -> Problem | None:
    """For the ConfigMap that `kubeConfig.configMapRef` names. `account` is the default one."""
    provider = data.get("provider", "")
    if provider in ("aws", "azure", "gcp"):
        return Problem(
            "workload-identity-unsupported",
            f"{origin} asks for {provider} workload identity, which is not supported",
            "use spec.kubeConfig.secretRef, or provider 'generic'",
        )
    # Never our own account's token: the address is the tenant's choice.
    account = data.get("serviceAccountName") or account
    if provider != "generic" or not data.get("address", "").strip().rstrip("/") or not account:
        return Problem(
            "kubeconfig-invalid",
            f"{origin} does not describe a cluster",
            "give it provider: generic, an address and a serviceAccountName",
        )
    return None


def _unsupported(spec: Any) -> Iterator[Problem | None]:
    match spec:
        case sources.GitRepositorySpec():
            yield sources.unsupported_in(spec)
        case buckets.BucketSpec():
            yield buckets.unsupported_in(spec)
        case input_providers.InputProviderSpec():
            yield input_providers.unsupported_in(spec)
            yield from input_providers.idle_filters(spec)
        case alerts.ProviderSpec():
            yield alerts.unsupported_in(spec)
            yield alerts.idle_account(spec)
        case receivers.ReceiverSpec():
            yield receivers.unsupported_in(spec)
        case charts.HelmRepositorySpec(type="oci", secret_ref=None):
            yield oci.unsupported_provider(spec.provider)
        case oci.OCIRepositorySpec(verify=verify):
            yield from oci.overruled_fields(spec)
            yield None if spec.secret_ref else oci.unsupported_provider(spec.provider)
            if verify:
                yield oci.unsupported_verification(
                    verify.provider,
                    has_keys=bool(verify.secret_ref),
                    has_trusted_root=bool(verify.trusted_root_secret_ref),
                )
        case charts.HelmChartSpec():
            yield _unverifiable(spec)
        case HelmReleaseSpec(chart=chart) if chart and (problem := _unverifiable(chart.spec)):
            yield replace(problem, message=problem.message.replace("spec.", "spec.chart.spec.", 1))


def _unverifiable(spec: charts.HelmChartSpec | ChartTemplateSpec) -> Problem | None:
    if (verify := spec.verify) is None:
        return None
    if spec.source_ref.kind != charts.HELM_REPOSITORY.kind:
        return charts.unverifiable(spec.source_ref.kind)
    return oci.unsupported_verification(verify.provider, has_keys=bool(verify.secret_ref))
