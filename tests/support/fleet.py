"""A management cluster with real workload clusters, and one test's Clusters on them."""

import base64
import json
import os
import signal
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.cluster import Api, trimtab
from tests.support.releases import chart
from tests.support.space import condition, to_yaml
from tests.support.waiting import eventually

ADDONS = "addons.cluster.x-k8s.io"
CLUSTER = "cluster.x-k8s.io/v1beta2/Cluster"
SET = f"{ADDONS}/v1beta2/ClusterResourceSet"
BINDING = f"{ADDONS}/v1beta2/ClusterResourceSetBinding"
CHART_PROXY = f"{ADDONS}/v1alpha1/HelmChartProxy"
RELEASE_PROXY = f"{ADDONS}/v1alpha1/HelmReleaseProxy"
PRUNE = {"trimtab/prune": "true"}


class Planes:
    """A sandbox with workloads, as a context manager."""

    def __init__(self, directory, *names):
        self.directory, self._names = directory, names

    def __enter__(self):
        flags = [f"--workload={name}" for name in self._names]
        trimtab("sandbox", "start", "--dir", self.directory, *flags)
        self.management = Api(self.directory / "kubeconfig")
        folder = self.directory / "workloads"
        self.workloads = {name: Api(folder / name / "kubeconfig") for name in self._names}
        return self

    def __exit__(self, *_):
        trimtab("sandbox", "stop", "--dir", self.directory)

    @contextmanager
    def frozen(self, name):
        """Its API server takes connections, and answers none."""
        folder = self.directory.resolve() / "workloads" / name
        (pid,) = (pid for pid, home in _api_servers() if home.is_relative_to(folder))
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


def _api_servers():
    """Each process's ID, and the folder that it works in."""
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (path / "comm").read_text().strip() == "kube-apiserver":
                yield int(path.name), (path / "cwd").readlink()


class Fleet:
    """One namespace in the management cluster. Its add-ons deliver to a namespace of that name."""

    def __init__(self, api, workloads, charts, name=None):
        self.api, self.workloads = api, workloads
        self.name = name or f"t-{uuid.uuid4().hex[:8]}"
        self.repo = charts.create(f"{self.name}-{uuid.uuid4().hex[:4]}")
        self.repo.publish(chart())
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})

    def manifest(self, kind, name, metadata=None, **body):
        version, _, kind = kind.rpartition("/")
        metadata = {"name": name, "namespace": self.name, **(metadata or {})}
        return {"apiVersion": version or "v1", "kind": kind, "metadata": metadata, **body}

    def cluster(self, name, *, on=None, labels=None, **spec):
        """It stands for the workload of that name, or for the one that `on` names."""
        self.kubeconfig(name, self.workloads[on or name].kubeconfig.read_text())
        labels = {"addons": "yes"} if labels is None else labels
        spec = {"paused": False} | spec
        return self.api.apply(self.manifest(CLUSTER, name, {"labels": labels}, spec=spec))

    def kubeconfig(self, name, text):
        data = {"value": base64.b64encode(text.encode()).decode()}
        metadata = {"labels": {"cluster.x-k8s.io/cluster-name": name}}
        secret = self.manifest("Secret", f"{name}-kubeconfig", metadata, data=data)
        self.api.apply(secret | {"type": "cluster.x-k8s.io/secret"})

    def label(self, name, value):
        self.patch(CLUSTER, name, {"metadata": {"labels": {"addons": value}}})

    def get(self, kind, name):
        return self.api.get(kind, name, self.name)

    def patch(self, kind, name, patch, **options):
        return self.api.patch(kind, name, self.name, patch, **options)

    def delete(self, kind, name):
        self.api.delete(kind, name, self.name)

    def gone(self, kind, name):
        eventually(lambda: self.get(kind, name) is None)

    def told(self, kind, name, type_, status, text=""):
        """The condition, once it is so for the present spec."""

        def check():
            obj = self.get(kind, name)
            found = condition(obj, type_)
            assert found.get("status") == status, obj and obj.get("status")
            assert found["observedGeneration"] == obj["metadata"]["generation"]
            assert text in found["message"]
            return found

        return eventually(check)

    # In a workload cluster.

    def home(self):
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}}

    def config_map(self, name, value="1", **metadata):
        return self.manifest("ConfigMap", name, metadata, data={"value": value})

    def there(self, cluster, name, kind="ConfigMap"):
        return self.workloads[cluster].get(kind, name, self.name)

    def value(self, cluster, name):
        return (self.there(cluster, name) or {}).get("data", {}).get("value")

    def arrives(self, cluster, name, value="1"):
        eventually(lambda: self.value(cluster, name) == value)

    def leaves(self, cluster, name):
        eventually(lambda: self.there(cluster, name) is None)

    def records(self, cluster, namespace=None):
        """Helm's, as "name.v1 deployed"."""
        found = self.workloads[cluster].list(
            "Secret", namespace or self.name, labelSelector="owner=helm"
        )
        labels = (each["metadata"]["labels"] for each in found)
        return sorted(f"{each['name']}.v{each['version']} {each['status']}" for each in labels)

    # ClusterResourceSets.

    def holder(self, name, *objects, **data):
        data = data or {"all.yaml": to_yaml(list(objects))}
        return self.api.apply(self.manifest("ConfigMap", name, data=data))

    def resource_set(self, name, *holders, annotations=None, **spec):
        """A holder is a ConfigMap's name, or `Secret/NAME`."""
        refs = [each.rpartition("/") for each in holders]
        resources = [{"kind": kind or "ConfigMap", "name": name} for kind, _, name in refs]
        spec = {"clusterSelector": {"matchLabels": {"addons": "yes"}}, **spec}
        metadata = {"annotations": annotations or {}}
        return self.api.apply(
            self.manifest(SET, name, metadata, spec=spec | {"resources": resources})
        )

    def bound(self, cluster, name):
        """By the resource's name."""
        sets = (self.get(BINDING, cluster) or {}).get("spec", {}).get("bindings", [])
        entry = next((each for each in sets if each["clusterResourceSetName"] == name), {})
        return {each["name"]: each for each in entry.get("resources", [])}

    # HelmChartProxies.

    def proxy(self, name="app", values=None, **spec):
        """`None` in `spec` leaves a field out."""
        spec = {
            "clusterSelector": {"matchLabels": {"addons": "yes"}},
            "repoURL": self.repo.url,
            "chartName": "app",
            "releaseName": name,
            "namespace": self.name,
            "valuesTemplate": json.dumps(values) if isinstance(values, dict) else values,
        } | spec
        spec = {key: value for key, value in spec.items() if value is not None}
        return self.api.apply(self.manifest(CHART_PROXY, name, spec=spec))

    def ready(self, name="app"):
        return self.told(CHART_PROXY, name, "Ready", "True")

    def failed(self, text, name="app"):
        return self.told(CHART_PROXY, name, "Ready", "False", text)

    def release_proxy(self, cluster, name="app"):
        selector = f"cluster.x-k8s.io/cluster-name={cluster}"
        selector += f",helmreleaseproxy.{ADDONS}/helmchartproxy-name={name}"
        found = self.api.list(RELEASE_PROXY, self.name, labelSelector=selector)
        assert len(found) <= 1
        return found[0] if found else None
