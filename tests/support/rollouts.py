"""One Rollout in a test's namespace, with its Services and its route, and words for them."""

import json
from contextlib import suppress

from tests.support.cluster import Refused, trimtab
from tests.support.waiting import eventually

HASH = "rollouts-pod-template-hash"
GATEWAY = "argoproj-labs/gatewayAPI"
PAUSE = {"pause": {}}


def weight(value):
    return {"setWeight": value}


def analysis(template="check", **arguments):
    args = [{"name": name, "value": value} for name, value in arguments.items()]
    return {"templates": [{"templateName": template}], "args": args}


def web_metric(url, name="ok", **fields):
    return {"name": name, "provider": {"web": {"url": url}}, **fields}


class App:
    def __init__(self, space, name="web"):
        self.space = space
        self.name = name
        self.stable_service, self.canary_service = name, f"{name}-canary"

    def close(self):
        with suppress(Refused):
            self.space.delete("Rollout", self.name)

    # Manifests.

    def template(self, image="app:1", failing=False):
        container = {"name": "app", "image": image, "ports": [{"containerPort": 8080}]}
        metadata = {"labels": {"app": self.name}}
        metadata |= {"annotations": {"trimtab/simulate": "bad-image"}} if failing else {}
        return {"metadata": metadata, "spec": {"containers": [container]}}

    def rollout(self, strategy, image="app:1", replicas=4, **spec):
        fields = {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": self.name}},
            "template": self.template(image),
            "strategy": strategy,
        }
        return self.space.manifest(
            "Rollout", self.name, labels=self.space.labels, spec=fields | spec
        )

    def canary(self, *steps, routing=None, **fields):
        if routing:
            services = {"stableService": self.stable_service, "canaryService": self.canary_service}
            fields = {"trafficRouting": routing, **services, **fields}
        return {"canary": {"steps": list(steps), **fields}}

    def by_gateway(self, *steps, managed=(), **fields):
        routing = {"plugins": {GATEWAY: {"httpRoute": self.name}}}
        routing |= {"managedRoutes": [{"name": each} for each in managed]} if managed else {}
        return self.canary(*steps, routing=routing, **fields)

    def blue_green(self, **fields):
        services = {"activeService": self.stable_service, "previewService": self.canary_service}
        return {"blueGreen": services | fields}

    def services(self):
        spec = {"selector": {"app": self.name}, "ports": [{"port": 80, "targetPort": 8080}]}
        names = (self.stable_service, self.canary_service)
        return [self.space.manifest("Service", each, spec=spec) for each in names]

    def rule(self, path="/"):
        backends = [
            {"group": "", "kind": "Service", "name": name, "port": 80, "weight": share}
            for name, share in ((self.stable_service, 100), (self.canary_service, 0))
        ]
        return {
            "matches": [{"path": {"type": "PathPrefix", "value": path}}],
            "backendRefs": backends,
        }

    def route(self, **spec):
        return self.space.manifest("HTTPRoute", self.name, spec={"rules": [self.rule()]} | spec)

    def check(self, *metrics, name="check", **spec):
        return self.space.manifest("AnalysisTemplate", name, spec={"metrics": list(metrics)} | spec)

    # Acting.

    def apply(self, *objects):
        for each in objects:
            self.space.api.apply(each)

    def start(self, strategy, *others, **spec):
        """Returns once the first version is Healthy."""
        self.apply(*self.services(), *others, self.rollout(strategy, **spec))
        return self.healthy()

    def edit(self, **spec):
        return self.space.patch("Rollout", self.name, {"spec": spec})

    def update(self, image, failing=False):
        template = self.template(image, failing)
        template["metadata"].setdefault("annotations", None)
        return self.edit(template=template)

    def tell(self, **status):
        """As Argo's plugin does."""
        return self.space.patch("Rollout", self.name, {"status": status}, subresource="status")

    def promote(self):
        return self.tell(pauseConditions=None)

    def command(self, verb, *args, **options):
        where = ("-n", self.space.name, "--kubeconfig", self.space.api.kubeconfig)
        return trimtab("rollout", verb, self.name, *args, *where, **options)

    def why(self, *words):
        where = ("-n", self.space.name, "--kubeconfig", self.space.api.kubeconfig)
        return json.loads(trimtab("why", *words, *where, "-o", "json", check=False).stdout)

    # Looking.

    def status(self):
        return self.space.get("Rollout", self.name).get("status", {})

    def wait(self, holds):
        def is_so(obj):
            status = obj.get("status", {})
            is_seen = status.get("observedGeneration") == str(obj["metadata"]["generation"])
            return is_seen and holds(status)

        return self.space.wait("Rollout", self.name, is_so)["status"]

    def healthy(self):
        return self.wait(lambda status: status["phase"] == "Healthy")

    def paused(self, index=None):
        return self.wait(
            lambda status: (
                status.get("pauseConditions")
                and status["phase"] == "Paused"
                and status.get("currentStepIndex") == index
            )
        )

    def degraded(self, text=""):
        return self.wait(lambda s: s["phase"] == "Degraded" and text in s["message"])["message"]

    def replica_sets(self):
        """By image."""
        found = self.space.api.list("ReplicaSet", self.space.name, labelSelector=f"app={self.name}")
        return {
            each["spec"]["template"]["spec"]["containers"][0]["image"]: each
            for each in found
            if each["metadata"].get("ownerReferences", [{}])[0].get("kind") == "Rollout"
        }

    def sizes(self):
        """By image, of those that are to have pods."""
        counts = {image: each["spec"]["replicas"] for image, each in self.replica_sets().items()}
        return {image: count for image, count in counts.items() if count}

    def comes_to(self, sizes):
        def check():
            assert self.sizes() == sizes
            return True

        eventually(check)

    def selected(self):
        """The image behind the stable Service, and that behind the canary's."""
        images = {e["metadata"]["labels"].get(HASH): i for i, e in self.replica_sets().items()}
        services = (
            self.space.get("Service", e) for e in (self.stable_service, self.canary_service)
        )
        return tuple(images.get(each["spec"]["selector"].get(HASH)) for each in services)

    def rules(self, kind="HTTPRoute"):
        return self.space.get(kind, self.name)["spec"]["rules"]

    def weights(self, kind="HTTPRoute"):
        """Of the route's first rule."""
        return [each["weight"] for each in self.rules(kind)[0]["backendRefs"]]

    def pods(self):
        found = self.space.api.list("Pod", self.space.name, labelSelector=f"app={self.name}")
        return [each for each in found if "deletionTimestamp" not in each["metadata"]]

    def runs(self):
        found = self.space.api.list("AnalysisRun", self.space.name)
        return {each["metadata"]["name"]: each for each in found}
