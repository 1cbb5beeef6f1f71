"""Each router, on its objects. The Gateway API also carries traffic in `tests/node`."""

import pytest

from tests.support.rollouts import GATEWAY, HASH, PAUSE, App, weight
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("route_crds")

NGINX = "nginx.ingress.kubernetes.io"
IN_PROGRESS = "rollouts.argoproj.io/gatewayapi-canary"


def header_route(name, **value):
    match = [{"headerName": "X-Trial", "headerValue": value}] if value else []
    return {"setHeaderRoute": {"name": name, "match": match}}


def test_gateway_routes_get_weights_and_header_rules_and_keep_the_users_own(space, web):
    grpc = space.manifest("GRPCRoute", "web", labels={"for": "web"})
    grpc["spec"] = {"rules": [{"backendRefs": web.rule()["backendRefs"]}]}
    own = web.rule("/preview")
    own["backendRefs"] = [own["backendRefs"][1] | {"weight": 1}]
    uneven = web.rule("/api")
    for backend in uneven["backendRefs"]:
        del backend["weight"]
    config = {"httpRoute": "web", "grpcRouteSelector": {"matchLabels": {"for": "web"}}}
    routing = {"plugins": {GATEWAY: config}, "managedRoutes": [{"name": "trial"}]}
    steps = [{"setCanaryScale": {"replicas": 1}}, header_route("trial", prefix="v1.2"), PAUSE]
    steps += [header_route("trial"), {"setCanaryScale": {"matchTrafficWeight": True}}]
    strategy = web.canary(*steps, weight(60), PAUSE, routing=routing, scaleDownDelaySeconds=0)
    web.start(strategy, web.route(rules=[web.rule(), uneven, own]), grpc)
    resting = web.rules()
    assert [each["weight"] for each in resting[1]["backendRefs"]] == [100, 0]

    web.update("app:2")
    web.paused(2)

    assert web.sizes() == {"app:1": 4, "app:2": 1}
    added = eventually(lambda: web.rules()[3:])
    assert [(each["name"], each["matches"][0]["path"]["value"]) for each in added] == [
        ("trial", "/"),
        ("trial-1", "/api"),
    ]
    header = {"name": "X-Trial", "type": "RegularExpression", "value": r"^v1\.2.*"}
    assert added[0]["matches"][0]["headers"] == [header]
    assert [each["name"] for each in added[0]["backendRefs"]] == ["web-canary"]

    web.promote()
    web.paused(6)

    assert web.sizes() == {"app:1": 4, "app:2": 3}
    assert web.weights() == web.weights("GRPCRoute") == [40, 60]
    assert web.rules()[2:] == resting[2:]
    assert space.get("HTTPRoute", "web")["metadata"]["labels"] == {IN_PROGRESS: "in-progress"}

    web.promote()
    web.healthy()

    assert (web.rules(), web.selected()) == (resting, ("app:2", "app:2"))
    assert IN_PROGRESS not in space.get("HTTPRoute", "web")["metadata"].get("labels", {})
    web.comes_to({"app:2": 4})


def test_two_rollouts_share_a_route_and_each_lets_go_when_it_is_deleted(space, web, own_controller):
    controller = own_controller()
    api = App(space, "api")
    route = web.route(rules=[web.rule(), api.rule("/api")])
    routing = {"plugins": {GATEWAY: {"httpRoute": "web"}}, "managedRoutes": [{"name": "a"}]}
    web.start(web.by_gateway(weight(10), header_route("w", exact="w"), PAUSE, managed=["w"]), route)
    api.start(api.canary(weight(30), header_route("a", exact="a"), PAUSE, routing=routing))
    for each in (web, api):
        each.update("app:2")
    web.paused(2)
    api.paused(2)

    def shares():
        return [[each["weight"] for each in rule["backendRefs"]] for rule in web.rules()]

    eventually(lambda: shares() == [[90, 10], [70, 30], [1], [1]])
    version = space.get("HTTPRoute", "web")["metadata"]["resourceVersion"]
    for each in (web, api):
        each.edit(progressDeadlineSeconds=601)
        each.paused(2)
    assert space.get("HTTPRoute", "web")["metadata"]["resourceVersion"] == version

    space.delete("Rollout", "api")
    eventually(lambda: shares() == [[90, 10], [100, 0], [1]])
    space.wait("Service", "api", lambda obj: obj["spec"]["selector"] == {"app": "api"})

    controller.kill()
    space.delete("Rollout", "web")
    controller.start()
    eventually(lambda: shares() == [[100, 0], [100, 0]])
    service = space.wait("Service", "web", lambda obj: HASH not in obj["spec"]["selector"])
    assert not service["metadata"].get("annotations")
    assert not space.get("HTTPRoute", "web")["metadata"].get("annotations")


def test_nginx_gets_a_canary_ingress_until_the_rollout_no_longer_asks_for_it(space, web):
    def rule(host, service):
        backend = {"service": {"name": service, "port": {"number": 80}}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": backend}]
        return {"host": host, "http": {"paths": paths}}

    spec = {"ingressClassName": "nginx", "tls": [{"hosts": ["a.test"], "secretName": "tls"}]}
    ingress = space.manifest("Ingress", "front", annotations={"not-copied": "x"})
    ingress["spec"] = spec | {"rules": [rule("a.test", "web"), rule("b.test", "other")]}
    nginx = {
        "stableIngress": "front",
        "additionalIngressAnnotations": {"canary-by-header": "X-Trial"},
        "canaryIngressAnnotations": {"example.com/note": "x"},
    }
    routing = {"nginx": nginx, "maxTrafficWeight": 1000}
    web.start(web.canary(weight(5), PAUSE, routing=routing, minPodsPerReplicaSet=2), ingress)

    web.update("app:2")
    web.paused(1)

    canary = space.get("Ingress", "web-front-canary")
    assert canary["spec"] == spec | {"rules": [rule("a.test", "web-canary")]}
    del canary["metadata"]["annotations"]["trimtab/held-by-rollout"]
    assert canary["metadata"]["annotations"] == {
        f"{NGINX}/canary": "true",
        f"{NGINX}/canary-weight": "5",
        f"{NGINX}/canary-weight-total": "1000",
        f"{NGINX}/canary-by-header": "X-Trial",
        "example.com/note": "x",
    }
    assert web.sizes() == {"app:1": 4, "app:2": 2}

    web.promote()
    web.healthy()
    annotations = space.get("Ingress", "web-front-canary")["metadata"]["annotations"]
    assert annotations[f"{NGINX}/canary-weight"] == "0"

    web.apply(web.rollout(web.canary(), "app:2"))
    space.gone("Ingress", "web-front-canary")
    space.wait("Service", "web", lambda obj: HASH not in obj["spec"]["selector"])
    assert space.get("Ingress", "front")["spec"] == ingress["spec"]


def test_apisix_gets_weights_in_the_named_rules_and_a_route_for_a_header(space, web):
    backends = [{"serviceName": each, "servicePort": 80} for each in ("web", "web-canary")]
    rules = [
        {"name": name, "priority": 3, "match": {"paths": [f"/{name}"]}, "backends": backends}
        for name in ("web", "other")
    ]
    routing = {"apisix": {"route": {"name": "web"}}, "managedRoutes": [{"name": "trial"}]}
    strategy = web.canary(weight(30), header_route("trial", exact="yes"), PAUSE, routing=routing)
    web.start(strategy, space.manifest("ApisixRoute", "web", spec={"http": rules}))

    def weights():
        http = space.get("ApisixRoute", "web")["spec"]["http"]
        return [[each.get("weight") for each in rule["backends"]] for rule in http]

    web.update("app:2")
    web.paused(2)

    assert weights() == [[70, 30], [None, None]]
    (copy,) = eventually(lambda: space.get("ApisixRoute", "trial"))["spec"]["http"]
    test = {"subject": {"scope": "Header", "name": "X-Trial"}, "op": "Equal", "value": "yes"}
    assert (copy["priority"], copy["match"]) == (4, {"paths": ["/web"], "exprs": [test]})
    assert [each["serviceName"] for each in copy["backends"]] == ["web-canary"]

    web.tell(abort=True)
    space.gone("ApisixRoute", "trial")
    assert weights() == [[100, 0], [None, None]]
