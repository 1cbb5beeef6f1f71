"""A real API server and a real `trimtab run`, seen from outside as a user sees them."""

import base64
import http.client
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import yaml

from tests.support.waiting import eventually

TRIMTAB = [sys.executable, "-m", "trimtab"]
_AT_WORK = ("reconciling", "standing by", "leaving")

SOURCES = ("GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart")
ARGO_KINDS = ("Rollout", "AnalysisRun", "AnalysisTemplate", "ClusterAnalysisTemplate", "Experiment")
API_VERSIONS = {
    **dict.fromkeys((*SOURCES, "ExternalArtifact"), "source.toolkit.fluxcd.io/v1"),
    **dict.fromkeys(("Alert", "Provider"), "notification.toolkit.fluxcd.io/v1beta3"),
    "Receiver": "notification.toolkit.fluxcd.io/v1",
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Deployment": "apps/v1",
    "HelmRelease": "helm.toolkit.fluxcd.io/v2",
    "ArtifactGenerator": "source.extensions.fluxcd.io/v1beta1",
    "ResourceSet": "fluxcd.controlplane.io/v1",
    "ResourceSetInputProvider": "fluxcd.controlplane.io/v1",
    "Job": "batch/v1",
    "Kustomization": "kustomize.toolkit.fluxcd.io/v1",
    "Role": "rbac.authorization.k8s.io/v1",
    "RoleBinding": "rbac.authorization.k8s.io/v1",
    **dict.fromkeys(("ReplicaSet", "StatefulSet"), "apps/v1"),
    **dict.fromkeys(ARGO_KINDS, "argoproj.io/v1alpha1"),
    **dict.fromkeys(("HTTPRoute", "GRPCRoute"), "gateway.networking.k8s.io/v1"),
    "ApisixRoute": "apisix.apache.org/v2",
    "Ingress": "networking.k8s.io/v1",
}


def trimtab(*args, check=True, **options):
    done = subprocess.run(
        [*TRIMTAB, *map(str, args)], capture_output=True, text=True, check=False, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


class Refused(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status


class Api:
    """A client that shares no code with the one under test.

    A kind is a name from `API_VERSIONS`, a core kind, or "group/version/Kind".
    """

    def __init__(self, kubeconfig):
        self.kubeconfig = Path(kubeconfig)
        config = yaml.safe_load(self.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.server = cluster["server"]
        self.ca = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.token = config["users"][0]["user"]["token"]
        self.warnings = []
        self._local = threading.local()
        self._resources = {}

    def request(self, method, path, body=None, content_type="application/json", **query):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body)
        target = f"{path}?{urlencode(query)}" if query else path
        try:
            response = self._send(method, target, data, headers)
        except (OSError, http.client.HTTPException):
            del self._local.connection
            response = self._send(method, target, data, headers)
        answer = response.read().decode()
        self.warnings = response.headers.get_all("Warning") or []
        if response.status >= 300:
            raise Refused(response.status, answer)
        return json.loads(answer)

    def path(self, kind, name=None, namespace=None):
        version, _, kind = kind.rpartition("/")
        version = version or API_VERSIONS.get(kind, "v1")
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (version, kind) not in self._resources:
            for each in self.request("GET", root)["resources"]:
                if "/" not in each["name"]:
                    self._resources[version, each["kind"]] = each
        if (resource := self._resources.get((version, kind))) is None:
            raise Refused(404, f"no kind {kind} in {version}")
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}" + (f"/{name}" if name else "")

    def get(self, kind, name, namespace=None):
        """None if it does not exist."""
        try:
            return self.request("GET", self.path(kind, name, namespace))
        except Refused as refused:
            if refused.status == 404:
                return None
            raise

    def list(self, kind, namespace=None, **query):
        return self.request("GET", self.path(kind, None, namespace), **query)["items"]

    def apply(self, obj, manager="test"):
        metadata = obj["metadata"]
        kind = f"{obj['apiVersion']}/{obj['kind']}"
        path = self.path(kind, metadata["name"], metadata.get("namespace"))
        apply_patch = "application/apply-patch+yaml"
        live = self.request("PATCH", path, obj, apply_patch, fieldManager=manager, force="true")
        if obj["kind"] == "CustomResourceDefinition":
            eventually(lambda: self._serves(live["spec"]))
        return live

    def patch(self, kind, name, namespace, patch, manager="test-edit", subresource=""):
        path = self.path(kind, name, namespace) + (f"/{subresource}" if subresource else "")
        merge_patch = "application/merge-patch+json"
        return self.request("PATCH", path, patch, merge_patch, fieldManager=manager)

    def delete(self, kind, name, namespace=None):
        options = {"propagationPolicy": "Background"}
        return self.request("DELETE", self.path(kind, name, namespace), options)

    def _serves(self, crd):
        """Its conditions may be ahead of the handler that serves it. Discovery is not."""
        versions = [each["name"] for each in crd["versions"] if each["served"]]
        try:
            return all(self.path(f"{crd['group']}/{v}/{crd['names']['kind']}") for v in versions)
        except Refused:
            return False

    def _send(self, method, target, data, headers):
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPSConnection(
                urlsplit(self.server).netloc, context=ssl.create_default_context(cadata=self.ca)
            )
        self._local.connection.request(method, target, data, headers)
        return self._local.connection.getresponse()


class Sandbox:
    """`trimtab sandbox`, as a context manager that gives its `Api`."""

    def __init__(self, directory, env=None):
        self.directory = directory
        self._env = os.environ | (env or {})

    def __enter__(self):
        trimtab("sandbox", "start", "--dir", self.directory, env=self._env)
        return Api(self.directory / "kubeconfig")

    def __exit__(self, *_):
        trimtab("sandbox", "stop", "--dir", self.directory)


class Controller:
    """A `trimtab run` process. It keeps its port and its cache across restarts."""

    def __init__(self, api, directory, *flags, env=None):
        self.cache = directory / "cache"
        self.log_file = directory / "run.log"
        self.address = "127.0.0.1:0"
        self.process = None
        self._arguments = ["run", "--kubeconfig", api.kubeconfig, "--cache-dir", self.cache, *flags]
        self._env = os.environ | (env or {})

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.log_file.touch()
        before = len(self.logs())
        command = [*TRIMTAB, *map(str, self._arguments), "--listen", self.address]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._env)

        def started():
            if self.process.poll() is not None:
                raise RuntimeError(self.log_file.read_text())
            lines = self.logs()[before:]
            assert any(each["msg"].startswith(_AT_WORK) for each in lines)
            return next((each["address"] for each in lines if "address" in each), "")

        self.address = eventually(started, timeout=240)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
            try:
                assert self.process.wait(timeout=30) == 0, self.log_file.read_text()[-2000:]
            finally:
                self.kill()

    def logs(self):
        """Every whole line; each must be JSON."""
        text = self.log_file.read_text()
        lines = text[: text.rfind("\n") + 1].splitlines()
        assert all(line.startswith("{") for line in lines), text[-4000:]
        return [json.loads(line) for line in lines]

    def bugs(self):
        text = self.log_file.read_text()
        return [line for line in text.splitlines() if '"stacktrace"' in line or line[:1] != "{"]

    def http_get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address}{path}") as response:
            return response.read()

    def count(self, metric):
        """The sum over all of a counter's labels."""
        lines = self.http_get("/metrics").decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{metric}{{"))
