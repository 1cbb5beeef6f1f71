"""AnalysisRuns and Experiments by themselves, against a real Prometheus."""

import base64
import json
from urllib.parse import parse_qs

import pytest

from tests.support.peers import free_address
from tests.support.prometheus import prometheus_metric, running_prometheus
from tests.support.rollouts import PAUSE, analysis, web_metric, weight
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as url:
        yield url


def run(space, *metrics, name="run", **spec):
    spec["metrics"] = [{"consecutiveErrorLimit": 0} | each for each in metrics]
    space.api.apply(space.manifest("AnalysisRun", name, labels=space.labels, spec=spec))


def ended(space, name="run", kind="AnalysisRun"):
    def has_ended(obj):
        return obj.get("status", {}).get("phase") not in (None, "Pending", "Running")

    return space.wait(kind, name, has_ended)["status"]


def verdicts(space, cases):
    """Each case is a metric. As dry runs, they do not end one another."""
    metrics = (each | {"name": f"m{index}"} for index, each in enumerate(cases))
    run(space, *metrics, dryRun=[{"metricName": ".*"}])
    results = ended(space)["metricResults"]
    return [(each["phase"], each["measurements"][-1].get("value")) for each in results], results


def test_prometheus_without_a_usable_value_is_never_a_success_by_default(space, prometheus):
    def metric(query, url=prometheus, **conditions):
        return prometheus_metric(url, query, **conditions)

    ranged = metric("vector(2)", successCondition="all(result, # == 2) && len(result) == 3")
    span = {"start": 'now() - duration("21s")', "end": "now()", "step": "10s"}
    ranged["provider"]["prometheus"]["rangeQuery"] = span
    cases = [
        (metric("vector(0.99)", successCondition="result[0] >= 0.95"), "Successful", "[0.99]"),
        (metric("vector(0.5)", successCondition="result[0] >= 0.95"), "Failed", "[0.5]"),
        (
            metric("3", successCondition="result > 5", failureCondition="result < 1"),
            "Inconclusive",
            "3",
        ),
        (ranged, "Successful", "[2,2,2]"),
        (metric("vector(1)", successCondition="result > 0"), "Error", "[1]"),
        (metric("vector(0/0)", successCondition="result[0] >= 0.95"), "Failed", "[NaN]"),
        (metric("vector(0/0)", failureCondition="result[0] > 0.05"), "Error", "[NaN]"),
        (metric("vector(0/0)"), "Error", "[NaN]"),
        (metric("vector(0/0)", successCondition="isNaN(result[0])"), "Successful", "[NaN]"),
        (metric("absent_series", successCondition="result[0] >= 0.95"), "Error", "[]"),
        (metric("absent_series", failureCondition="any(result, # > 1)"), "Error", "[]"),
        (metric("absent_series", successCondition="len(result) == 0"), "Successful", "[]"),
        (metric("vector(1)", f"http://{free_address()}"), "Error", None),
        (metric("rate(x["), "Error", None),
    ]

    found, results = verdicts(space, [each for each, *_ in cases])

    assert found == [tuple(expected) for _, *expected in cases]
    assert "Prometheus refuses the query" in results[-1]["message"]
    assert results[0]["metadata"] == {"ResolvedPrometheusQuery": "vector(0.99)"}


def test_a_web_reply_that_the_conditions_cannot_be_run_on_is_no_success(space, services):
    cases = [
        (
            200,
            b'{"a": [{"ok": true}]}',
            "{$.a[0].ok}",
            {"successCondition": "result"},
            "Successful",
        ),
        (200, b'{"n": 3}', "", {"successCondition": "result.n == 3"}, "Successful"),
        (200, b"", "", {}, "Successful"),
        (200, b"OK", "", {"successCondition": 'result == "OK"'}, "Successful"),
        (200, b"", "", {"successCondition": "result.ok"}, "Error"),
        (200, b"<html>", "", {"failureCondition": 'result == "bad"'}, "Error"),
        (200, b"<html>", "{$.ok}", {"successCondition": "result != nil"}, "Error"),
        (200, b"null", "", {"failureCondition": "result == false"}, "Error"),
        (200, b"{}", "{$.ok}", {"successCondition": "result"}, "Error"),
        (200, b'{"a":' * 600 + b"1" + b"}" * 600, "", {"successCondition": "true"}, "Error"),
        (200, b'"NaN"', "", {"failureCondition": "asFloat(result) > 1"}, "Error"),
        (503, b'{"ok": true}', "", {}, "Error"),
    ]
    metrics = []
    for index, (status, body, path, conditions, _) in enumerate(cases):
        services.script[f"/{index}"] = [(status, body, {})]
        metrics.append(web_metric(f"{services.url}/{index}", **conditions))
        metrics[-1]["provider"]["web"]["jsonPath"] = path

    found, _ = verdicts(space, metrics)

    assert [phase for phase, _ in found] == [each[-1] for each in cases]


def test_a_secret_argument_reaches_the_server_and_nothing_else(space, services):
    secret = 'pl4nted"s3cret'
    space.secret("login", {"token": f"{secret}\n"})
    services.script["/token"] = [(401, b"{}", {}), (200, b'{"access_token": "granted"}', {})]
    services.script["/echo"] = [(200, json.dumps({"got": secret}).encode(), {})]
    services.script["/refuse"] = [(403, json.dumps({"message": secret}).encode(), {})]
    echo, refuse = (web_metric(f"{services.url}/{each}", each) for each in ("echo", "refuse"))
    client = {
        "tokenUrl": f"{services.url}/token",
        "clientId": "me",
        "clientSecret": "{{args.token}}",
    }
    echo["provider"]["web"] |= {"method": "POST", "jsonBody": {"key": "{{args.token}}"}}
    echo["provider"]["web"]["authentication"] = {"oauth2": client | {"scopes": ["a", "b"]}}
    refuse["provider"]["web"]["headers"] = [{"key": "X-Key", "value": "{{ args.token }}"}]
    refuse["provider"]["web"]["authentication"] = {"basicAuth": {"username": "u", "password": "p"}}
    source = {"secretKeyRef": {"name": "login", "key": "token"}}

    run(space, echo, refuse, args=[{"name": "token", "valueFrom": source}])
    status = ended(space)

    assert status["message"].startswith(
        'Metric "refuse" assessed Error due to consecutiveErrors (1)'
    )
    assert parse_qs(services.at("/token")[1].body.decode())["scope"] == ["a b"]
    (echoed,), (refused,) = services.at("/echo"), services.at("/refuse")
    assert (echoed.headers["authorization"], echoed.json) == (
        "Bearer granted",
        {"key": f"{secret}\n"},
    )
    assert refused.headers["x-key"] == secret
    assert refused.headers["authorization"] == f"Basic {base64.b64encode(b'u:p').decode()}"
    seen = [status, space.events("run", "AnalysisRun"), space.controller.log_file.read_text()]
    assert "pl4nted" not in json.dumps(seen)


def test_jobs_are_verdicts_and_one_bad_metric_ends_the_others(space, services):
    def job(name, mishap=None, **fields):
        template = {
            "spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1"}]}
        }
        template["metadata"] = {"annotations": {"trimtab/simulate": mishap} if mishap else {}}
        return {
            "name": name,
            "provider": {"job": {"spec": {"backoffLimit": 0, "template": template}}},
            **fields,
        }

    kept = [{"metricName": "twice", "limit": 1}]
    run(
        space,
        job("twice", count="{{args.n}}", interval="1s"),
        name="good",
        measurementRetention=kept,
        args=[{"name": "n", "value": "2"}],
    )
    run(
        space,
        job("bad", "fail"),
        job("stuck", "unschedulable"),
        web_metric(services.url, interval="1h"),
        name="bad",
    )
    run(space, web_metric(services.url, count=3), name="invalid")
    run(space, web_metric(services.url), name="brief", ttlStrategy={"secondsAfterSuccess": 0})

    (result,) = ended(space, "good")["metricResults"]
    assert (result["phase"], result["count"], len(result["measurements"])) == ("Successful", 2, 1)
    bad = ended(space, "bad")
    assert bad["message"].startswith(
        'Metric "bad" assessed Failed due to failed (1) > failureLimit (0)'
    )
    assert [each["phase"] for each in bad["metricResults"]] == [
        "Failed",
        "Successful",
        "Successful",
    ]
    assert "count is 3, and there is no interval" in ended(space, "invalid")["message"]
    space.gone("AnalysisRun", "brief")
    left = [
        f"{space.uid('AnalysisRun', 'good')}.twice.2",
        f"{space.uid('AnalysisRun', 'bad')}.bad.1",
    ]
    eventually(
        lambda: (
            {each["metadata"]["name"] for each in space.api.list("Job", space.name)} == set(left)
        )
    )


def test_a_background_analysis_that_cannot_measure_holds_the_promotion(space, web):
    down = prometheus_metric(f"http://{free_address()}", "up", interval="1s")
    web.start(web.canary(weight(50), analysis=analysis()), web.check(down), replicas=2)
    first = web.status()["stableRS"]
    assert not web.runs()

    web.update("app:2")
    web.comes_to({"app:2": 2})
    web.edit(progressDeadlineSeconds=601)
    status = web.wait(lambda status: status.get("availableReplicas") == status["replicas"] == 2)

    assert (status["phase"], status["stableRS"]) == ("Progressing", first)
    (name,) = web.runs()
    space.patch("AnalysisRun", name, {"spec": {"terminate": True}})
    assert web.paused(1)["message"] == "InconclusiveAnalysisRun"
    metrics = space.controller.http_get("/metrics").decode()
    labels = f'name="web",namespace="{space.name}"'
    assert (
        f'rollout_info{{{labels},phase="Paused",strategy="canary",traffic_router=""}} 1.0'
        in metrics
    )
    assert f"rollout_info_replicas_updated{{{labels}}} 2.0" in metrics
    assert f'rollout_events_total{{{labels},reason="RolloutPaused",type="Normal"}} 1.0' in metrics
    assert (
        f'analysis_run_info{{name="{name}",namespace="{space.name}",phase="Inconclusive"}} 1.0'
        in metrics
    )
    assert (
        f'analysis_template_metric_info{{metric="rate",name="check",namespace="{space.name}",type="Prometheus"}}'
        in metrics
    )


def test_an_experiment_ends_with_its_duration_its_deadline_or_its_analysis(space, web, services):
    def experiment(name, failing=False, **spec):
        arm = {"name": "a", "selector": {"matchLabels": {"app": "web"}}}
        spec |= {
            "templates": [arm | {"template": web.template(failing=failing)}],
            "scaleDownDelaySeconds": 0,
        }
        web.apply(space.manifest("Experiment", name, spec=spec))

    web.apply(web.check(web_metric(services.url, failureCondition="result.ok")))
    experiment("timed", duration="1s")
    experiment("stuck", failing=True, progressDeadlineSeconds=1)
    experiment("judged", analyses=[{"name": "x", "templateName": "check"}])
    experiment("lacking", analyses=[{"name": "x", "templateName": "absent"}])
    experiment("endless")

    told = {
        name: ended(space, name, "Experiment") for name in ("timed", "stuck", "judged", "lacking")
    }
    assert [each["phase"] for each in told.values()] == ["Successful", "Failed", "Failed", "Error"]
    assert "exceeded its progressDeadlineSeconds (1)" in told["stuck"]["message"]
    assert f"AnalysisTemplate/{space.name}/absent not found" in told["lacking"]["message"]
    space.wait("Experiment", "endless", lambda obj: obj["status"]["phase"] == "Running")
    space.patch("Experiment", "endless", {"spec": {"terminate": True}})
    assert ended(space, "endless", "Experiment")["phase"] == "Successful"
    eventually(lambda: not web.pods())


def test_under_lockdown_a_rollout_reaches_no_other_tenants_route_or_artifact(
    space, web, own_controller, route_crds
):
    controller = own_controller("--no-cross-namespace-refs")
    space.push({"app/a.yaml": space.config_map("a")})
    theft = web_metric(space.get("GitRepository", "repo")["status"]["artifact"]["url"])
    headers = {"User-Agent": "curl", "Trimtab-Namespace": space.name}
    theft["provider"]["web"]["headers"] = [{"key": k, "value": v} for k, v in headers.items()]
    assert controller.address in theft["provider"]["web"]["url"]
    strategy = web.by_gateway(PAUSE)
    next(iter(strategy["canary"]["trafficRouting"]["plugins"].values()))["namespace"] = "default"

    run(space, theft)
    web.apply(*web.services(), web.rollout(strategy))

    assert "answered 403" in ended(space)["message"]
    web.degraded("cross-namespace references are off")
