"""The objects of an installation.

They are written once, as the templates of the Helm chart, and rendered here without Helm. So
`install`, `bootstrap` and the chart cannot drift apart.
"""

from importlib.resources import files
from typing import Any

from trimtab.api.core import DEPLOYMENT, NAMESPACE
from trimtab.api.crds import crd_of
from trimtab.api.installed import NAME, NEVER_PRUNE, common_labels, version
from trimtab.api.meta import Json
from trimtab.api.served import SERVED_KINDS
from trimtab.formats import yaml
from trimtab.install.dashboard import is_dashboards
from trimtab.install.options import InstallOptions, default_image

CHART = files("trimtab.install") / "helm"

_HELPERS = "_helpers.tpl"
# In the order of applying: a pod starts with its rights and its network policy in place.
_TEMPLATES = ("accounts.yaml", "roles.yaml", "network.yaml", "deployments.yaml", "dashboard.yaml")


def manifests(options: InstallOptions) -> list[Json]:
    return [namespace_of(options), *map(crd_of, SERVED_KINDS), *components(options)]


def namespace_of(options: InstallOptions) -> Json:
    # It only warns, since the user's own pods may live here too.
    labels = common_labels() | {"pod-security.kubernetes.io/warn": "restricted"}
    metadata = {"name": options.namespace, "labels": labels, "annotations": dict(NEVER_PRUNE)}
    return {"apiVersion": NAMESPACE.api_version, "kind": NAMESPACE.kind, "metadata": metadata}


def components(options: InstallOptions) -> list[Json]:
    """All but the Namespace and the CRDs, which outlive an installation."""
    # Late, since they take a third of a second to load.
    import gotpl
    from gotpl.funcs.slim_sprig import hermetic_text_func_map

    def include(name: str, data: object) -> str:
        return chart.render_template(name, data)

    def lookup(_version: str, _kind: str, _namespace: str, _name: str) -> Json:
        return {}

    chart = gotpl.Template.from_sources(
        {
            name: (CHART / "templates" / name).read_text(encoding="utf-8")
            for name in (_HELPERS, *_TEMPLATES)
        },
        functions={**hermetic_text_func_map(), "include": include, "lookup": lookup},
        missing_key="error",
    )
    context = {
        "Values": values_of(options),
        "Release": {"Name": NAME, "Namespace": options.namespace},
        "Chart": {"AppVersion": version(), "Annotations": {"image": default_image()}},
        "Capabilities": {"APIVersions": _EveryApi()},
        "Files": {},
    }
    texts = (chart.render_template(name, context) for name in _TEMPLATES)
    return [obj for text in texts for obj in yaml.load_all(text) if obj]


def deployments_of(options: InstallOptions) -> list[Json]:
    """The controllers'. The main one comes before its shards."""
    return [e for e in components(options) if e["kind"] == DEPLOYMENT.kind and not is_dashboards(e)]


def values_of(options: InstallOptions) -> dict[str, Any]:
    return {
        "image": options.image,
        "imagePullSecret": options.image_pull_secret,
        "multitenant": options.multitenant,
        "ha": options.ha,
        "serviceMonitor": options.service_monitor,
        "pruneGuard": options.prune_guard,
        "shards": list(options.shards),
        "runArgs": list(options.run_args),
        "dashboard": {
            "enabled": options.dashboard,
            "actions": options.dashboard_actions,
            "allowedHosts": list(options.dashboard_hosts),
        },
    }


class _EveryApi:
    """What the cluster lacks is in the options already."""

    def Has(self, _api: str) -> bool:
        return True
