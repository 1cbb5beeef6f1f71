"""The commands, the Helm chart, the real `helm`, and stand-ins for what Flux puts on a cluster."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import yaml
from click.testing import CliRunner

from tests.support.programs import program
from trimtab.api.crds import crd_of
from trimtab.cli.main import main

IMAGE = "localhost/trimtab:test"
HOME = "gitops"
CRD = "CustomResourceDefinition"
BUDGET = "policy/v1/PodDisruptionBudget"


def command(api, name, *flags, namespace=HOME, status=0, answer=None):
    """In this process, which saves most of a second. `status` None takes any exit status."""
    arguments = [name, "--kubeconfig", str(api.kubeconfig), "-n", namespace, *flags]
    done = CliRunner().invoke(main, arguments, input=answer, catch_exceptions=False)
    assert status in (None, done.exit_code), done.output
    return done


def names(api, kind, namespace=HOME):
    found = [each["metadata"] for each in api.list(kind, namespace)]
    return {each["name"] for each in found if not each.get("deletionTimestamp")}


def pod_spec(api):
    return api.get("Deployment", "trimtab", HOME)["spec"]["template"]["spec"]


def fresh_lease(name, holder, **metadata):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "namespace": HOME, **metadata},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600, "renewTime": now},
    }


def write_chart(folder, *flags):
    subprocess.run([sys.executable, "-m", "trimtab.install.chart", folder, *flags], check=True)
    return folder


def helm(chart, *args, name="helm", check=True):
    """Its own files go beside the chart."""
    env = {"PATH": os.environ["PATH"], "HOME": str(chart.parent)}
    argv = [program(name), *map(str, args)]
    done = subprocess.run(argv, capture_output=True, text=True, env=env, check=False)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def objects_in(text):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]


def checked(api, *flags, namespace=HOME):
    done = command(api, "check", "-o", "json", *flags, namespace=namespace, status=None)
    report = json.loads(done.stdout)
    assert done.exit_code == (0 if report["ok"] else 1)
    return report


def codes(report):
    return [each["code"] for each in report["problems"]]


def unsigned_crd(kind, labels):
    """As another project writes it, or as Trimtab once did."""
    crd = crd_of(kind)
    for version in crd["spec"]["versions"]:
        version["schema"]["openAPIV3Schema"]["description"] = kind.description
    return crd | {"metadata": {"name": kind.crd_name, "labels": labels}}


def flux_labels(namespace):
    return {"app.kubernetes.io/part-of": "flux", "app.kubernetes.io/instance": namespace}


def flux_objects(namespace):
    """Those whose names an installation has too, and a controller."""

    def named(version, kind, name, **body):
        metadata = {"name": name, "namespace": namespace, "labels": flux_labels(namespace)}
        return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}

    app = {"app": "kustomize-controller"}
    pod = {"containers": [{"name": "manager", "image": "localhost/kustomize-controller:1"}]}
    spec = {
        "selector": {"matchLabels": app},
        "template": {"metadata": {"labels": app}, "spec": pod},
    }
    hooks = {
        "selector": {"app": "notification-controller"},
        "ports": [{"name": "http", "port": 80}],
    }
    metadata = {"name": namespace, "labels": flux_labels(namespace)}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata},
        named("v1", "ServiceAccount", "kustomize-controller"),
        named("v1", "Service", "webhook-receiver", spec=hooks),
        named("apps/v1", "Deployment", "kustomize-controller", spec=spec),
    ]
