"""What workloads meet in the sandbox. One control plane serves the whole module."""

import asyncio
import socket

import pytest
import pytest_asyncio

from trimtab.api.core import CLAIM, CRD, NAMESPACE, POD, SERVICE, STATEFUL_SET
from trimtab.api.meta import Key, Resource
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.problem import ProblemError
from trimtab.sandbox.control_plane import ControlPlane
from trimtab.sandbox.simulator import simulate
from trimtab.sandbox.statuses import covers, pod_status

pytestmark = pytest.mark.asyncio(loop_scope="module")

DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments")
DAEMON_SET = Resource("apps", "v1", "DaemonSet", "daemonsets")
JOB = Resource("batch", "v1", "Job", "jobs")
WIDGET = Resource("example.com", "v1", "Widget", "widgets")
API_SERVICE = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices", False)
WEBHOOK = Resource(
    "admissionregistration.k8s.io",
    "v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    namespaced=False,
)

FAIL = {"trimtab/simulate": "fail"}
STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
CONTAINERS = [{"name": "main", "image": "app", "securityContext": {"privileged": True}}]


def crd_spec(kind, *versions):
    schema = {"openAPIV3Schema": {"type": "object"}}
    return {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": f"{kind.lower()}s"},
        "versions": [
            {"name": name, "served": True, "storage": name == "v1", "schema": schema}
            for name in versions
        ],
    }


def template(name, annotations=None, **spec):
    metadata = {"labels": {"app": name}, "annotations": annotations or {}}
    return {"metadata": metadata, "spec": {"containers": CONTAINERS, **spec}}


def workload(name, annotations=None):
    return {"selector": {"matchLabels": {"app": name}}, "template": template(name, annotations)}


async def until(probe):
    async with asyncio.timeout(60):
        while not (result := await probe()):
            await asyncio.sleep(0.05)
    return result


async def served(client, kind):
    """A CRD's conditions may be ahead of the handler that serves it. Discovery is not."""
    await until(lambda: Discovery(client).find("example.com/v1", kind))


class Space:
    """One namespace."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    async def apply(self, resource, name, metadata=None, **fields):
        where = {"namespace": self.name} if resource.namespaced else {}
        metadata = {"name": name, **where, **(metadata or {})}
        obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        return await self.client.apply(resource, {**obj, **fields}, "test")

    async def reaches(self, resource, name, **status):
        async def probe():
            obj = await self.client.get(resource, Key(self.name, name))
            return obj and covers(obj.get("status"), status) and obj

        return await until(probe)

    async def loses(self, resource, name):
        async def probe():
            return await self.client.get(resource, Key(self.name, name)) is None

        return await until(probe)

    async def delete(self, resource, obj):
        await self.client.delete(resource, Key.of(obj), uid=obj["metadata"]["uid"])


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plane(tmp_path_factory):
    async def install(client):
        await Space(client, "").apply(CRD, "widgets.example.com", spec=crd_spec("Widget", "v1"))
        await served(client, "Widget")

    async with (
        ControlPlane(tmp_path_factory.mktemp("sandbox"), before_controllers=install) as plane,
        Client(plane.config) as client,
    ):
        simulator = asyncio.create_task(simulate(client))
        yield plane
        simulator.cancel()
        with pytest.raises(asyncio.CancelledError):
            await simulator


@pytest_asyncio.fixture(loop_scope="module")
async def space(plane):
    async with Client(plane.config) as client:
        created = await client.create(NAMESPACE, {"metadata": {"generateName": "test-"}})
        space = Space(client, created["metadata"]["name"])
        accounts = Resource("", "v1", "ServiceAccount", "serviceaccounts")
        await space.reaches(accounts, "default")
        yield space


async def test_a_pod_turns_ready_without_an_address_and_goes_when_deleted(space):
    spec = {
        "containers": CONTAINERS,
        "initContainers": [
            {"name": "setup", "image": "app"},
            {"name": "sidecar", "image": "app", "restartPolicy": "Always"},
        ],
        "readinessGates": [{"conditionType": "example.com/gate"}],
        "nodeName": "chosen-by-hand",
        "terminationGracePeriodSeconds": 3600,
    }
    await space.apply(POD, "app", spec=spec)

    pod = await space.reaches(POD, "app", phase="Running")

    status = pod["status"]
    true = {each["type"] for each in status["conditions"] if each["status"] == "True"}
    assert true >= {"Ready", "Initialized", "example.com/gate"}
    states = [next(iter(each["state"])) for each in status["initContainerStatuses"]]
    assert states == ["terminated", "running"]
    assert "podIP" not in status
    assert covers(status, pod_status(pod)), "it is written once"
    await space.delete(POD, pod)
    await space.loses(POD, "app")


@pytest.mark.parametrize(
    ("policy", "annotations", "phase"),
    [
        ("Never", {}, "Succeeded"),
        ("OnFailure", {}, "Succeeded"),
        ("Never", FAIL, "Failed"),
        ("OnFailure", FAIL, "Running"),
    ],
)
async def test_bare_pods(space, policy, annotations, phase):
    await space.apply(POD, "task", **template("task", annotations, restartPolicy=policy))
    pod = await space.reaches(POD, "task", phase=phase)
    assert ("simulated failure" in str(pod["status"])) == bool(annotations)


async def test_a_bare_pod_fails_and_heals_with_its_annotation(space):
    for annotations in ({}, FAIL, {}):
        await space.apply(POD, "app", **template("app", annotations))
        assert await space.reaches(POD, "app", containerStatuses=[{"ready": not annotations}])


@pytest.mark.parametrize("policy", ["Never", "OnFailure"])
async def test_jobs(space, policy):
    for name, annotations in (("good", {}), ("bad", FAIL)):
        pods = template(name, annotations, restartPolicy=policy)
        await space.apply(JOB, name, spec={"template": pods, "backoffLimit": 0})
    done = [{"type": "SuccessCriteriaMet"}, {"type": "Complete"}]
    assert await space.reaches(JOB, "good", succeeded=1, conditions=done)
    assert await space.reaches(JOB, "bad", conditions=[{}, {"type": "Failed"}])


@pytest.mark.parametrize(
    ("resource", "extra", "current"),
    [
        (DEPLOYMENT, {"replicas": 2}, {"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2}),
        (
            STATEFUL_SET,
            {"replicas": 2, "volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": STORAGE}]},
            {"currentReplicas": 2, "updatedReplicas": 2, "readyReplicas": 2},
        ),
        (DAEMON_SET, {}, {"updatedNumberScheduled": 1, "numberAvailable": 1}),
    ],
    ids=["Deployment", "StatefulSet", "DaemonSet"],
)
async def test_a_workload_fails_on_request_and_heals(space, resource, extra, current):
    async def crashing():
        pods = await space.client.list(POD, space.name)
        return [pod for pod in pods if "CrashLoopBackOff" in str(pod["status"])]

    for generation, annotations in enumerate((FAIL, {}, FAIL, {}), start=1):
        await space.apply(resource, "app", spec={**workload("app", annotations), **extra})
        if annotations:
            await until(crashing)
        else:
            await space.reaches(resource, "app", observedGeneration=generation, **current)
            assert await crashing() == []


async def test_a_claim_is_bound_and_can_grow_and_go(space):
    await space.apply(CLAIM, "data", spec={**STORAGE, "storageClassName": "absent"})
    await space.reaches(CLAIM, "data", phase="Bound", capacity={"storage": "1Gi"})
    larger = {"storageClassName": "absent", "resources": {"requests": {"storage": "2Gi"}}}
    await space.apply(CLAIM, "data", spec={**STORAGE, **larger})
    claim = await space.reaches(CLAIM, "data", phase="Bound", capacity={"storage": "2Gi"})
    await space.delete(CLAIM, claim)
    assert await space.loses(CLAIM, "data")


async def test_a_load_balancer_gets_a_name(space):
    await space.apply(SERVICE, "web", spec={"type": "LoadBalancer", "ports": [{"port": 80}]})
    ingress = [{"hostname": "simulated.invalid"}]
    assert await space.reaches(SERVICE, "web", loadBalancer={"ingress": ingress})


async def test_a_custom_owners_dependents_are_collected(space):
    owner = await space.apply(WIDGET, "owner")
    reference = {"apiVersion": WIDGET.api_version, "kind": "Widget", "name": "owner"}
    metadata = {"ownerReferences": [{**reference, "uid": owner["metadata"]["uid"]}]}
    await space.apply(WIDGET, "dependent", metadata)
    await space.delete(WIDGET, owner)
    assert await space.loses(WIDGET, "dependent")


async def test_rbac_is_on(space):
    with pytest.raises(ApiError) as caught:
        await space.client.acting_as("nobody").list(POD)
    assert caught.value.forbidden


async def test_one_folder_holds_one_sandbox(plane):
    with pytest.raises(ProblemError, match="sandbox-already-running"):
        await ControlPlane(plane.kubeconfig.parent).__aenter__()


async def test_the_api_server_restarts_with_its_data_and_the_simulator_goes_on(plane, space):
    await plane.stop_api_server()
    with pytest.raises(ApiError, match="api-unreachable"):
        await space.client.list(POD)
    await plane.start_api_server()

    await space.apply(POD, "after", **template("after"))
    assert await space.reaches(POD, "after", phase="Running")


async def test_no_object_makes_the_api_server_dial_out(space):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = listener.getsockname()[1]
        target = {"url": f"https://127.0.0.1:{port}/"}

        everything = {name: ["*"] for name in ("apiGroups", "apiVersions", "resources")}
        webhook = {
            "name": "all.example.com",
            "clientConfig": target,
            "rules": [{"operations": ["*"], **everything}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        await space.apply(WEBHOOK, "all", webhooks=[webhook])

        converter = {"clientConfig": target, "conversionReviewVersions": ["v1"]}
        conversion = {"strategy": "Webhook", "webhook": converter}
        spec = {**crd_spec("Gadget", "v1", "v1beta1"), "conversion": conversion}
        await space.apply(CRD, "gadgets.example.com", spec=spec)
        await served(space.client, "Gadget")
        await space.apply(Resource("example.com", "v1", "Gadget", "gadgets"), "stored")
        with pytest.raises(ApiError, match="the-sandbox-has-no-network"):
            await space.client.get(
                Resource("example.com", "v1beta1", "Gadget", "gadgets"), Key(space.name, "stored")
            )

        await space.apply(
            SERVICE, "api", spec={"type": "ExternalName", "externalName": "localhost"}
        )
        spec = {
            "group": "metrics.example.com",
            "version": "v1",
            "service": {"namespace": space.name, "name": "api", "port": port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        await space.apply(API_SERVICE, "v1.metrics.example.com", spec=spec)
        unavailable = [{"status": "False", "reason": "FailedDiscoveryCheck"}]
        await space.reaches(API_SERVICE, "v1.metrics.example.com", conditions=unavailable)

        # In a real cluster, the unavailable API would hold this namespace for ever.
        await space.delete(NAMESPACE, await space.reaches(NAMESPACE, space.name))
        await space.loses(NAMESPACE, space.name)
        assert await space.client.list(SERVICE, space.name) == []

        with pytest.raises(BlockingIOError):
            listener.accept()
