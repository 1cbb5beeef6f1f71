"""Real requests through Traefik to real pods, while the installed Trimtab moves them."""

import json

import pytest

from tests.support.node.images import PORT
from tests.support.node.space import patiently
from tests.support.node.traffic import Gateway, Load
from tests.support.prometheus import prometheus_metric
from tests.support.rollouts import PAUSE, App, analysis, weight


class Served(App):
    def __init__(self, space, gateway):
        super().__init__(space)
        self.gateway, self.host = gateway, f"{space.name}.test"

    def template(self, image="v1", failing=False):
        template = super().template(self.gateway.image(image, broken=image == "broken"))
        probe = {"httpGet": {"path": "/", "port": PORT}, "periodSeconds": 1}
        template["spec"]["containers"][0]["readinessProbe"] = probe
        return template

    def route(self, **spec):
        return super().route(**self.gateway.attachment(self.host), **spec)

    def command(self, verb, *args):
        return self.space.node.trimtab("rollout", verb, self.name, *args, "-n", self.space.name)

    def share(self, version, count):
        answers = self.gateway.ask(self.host, count)
        assert set(answers) <= {"v1", "v2"}, answers
        return 100 * answers[version] / count

    def close(self):
        self.space.api.delete("Namespace", self.space.name)


@pytest.fixture(scope="package")
def gateway(node, tmp_path_factory):
    return Gateway(node, tmp_path_factory.mktemp("gateway"))


@pytest.fixture
def web(space, gateway):
    app = Served(space, gateway)
    yield app
    app.close()


def test_a_commit_runs_a_canary_whose_split_follows_the_weights(space, web, gateway):
    match = [{"headerName": "X-Trial", "headerValue": {"exact": "yes"}}]
    steps = [{"setHeaderRoute": {"name": "trial", "match": match}}]
    steps += [each for share in (20, 50, 100) for each in (weight(share), PAUSE)]
    strategy = web.by_gateway(*steps, managed=["trial"], scaleDownDelaySeconds=5)

    def commit(version):
        space.push(
            {"app/web.yaml": [*web.services(), web.route(), web.rollout(strategy, version, 2)]}
        )

    commit("v1")
    space.unit("app", wait=True)
    space.ready("app")
    gateway.comes_to_answer(web.host, "v1")

    with Load(gateway, web.host) as load:
        commit("v2")
        for index, share in ((2, 20), (4, 50), (6, 100)):
            web.paused(index)
            # The data plane follows the route after a moment.
            patiently(lambda share=share: abs(web.share("v2", 100) - share) <= 3)
            measured = web.share("v2", 2000)
            print(f"weight {share}: {measured}% of 2000")  # noqa: T201
            assert abs(measured - share) <= 3
            assert set(gateway.ask(web.host, 20, {"X-Trial": "yes"})) == {"v2"}
            web.command("promote")
        space.ready("app")
        patiently(lambda: len(web.pods()) == 2)
        gateway.comes_to_answer(web.host, "v2")

    assert set(load.answers) == {"v1", "v2"}, load.answers
    assert (web.weights(), len(web.rules())) == ([100, 0], 1)


def test_prometheus_aborts_a_version_that_answers_500(node, space, web, gateway):
    of_canary = f'service=~".*{space.name}-web-canary.*"'
    requests = "sum(traefik_service_requests_total{%s})"
    good = requests % f'{of_canary},code!~"5.."'
    metric = prometheus_metric(
        gateway.prometheus,
        f"({good} or vector(0)) / {requests % of_canary}",
        name="success-rate",
        interval="1s",
        successCondition="len(result) == 0 || result[0] >= 0.95",
    )
    strategy = web.by_gateway(weight(50), PAUSE, analysis=analysis())
    web.start(strategy, web.route(), web.check(metric), image="v1", replicas=1)
    gateway.comes_to_answer(web.host, "v1")

    with Load(gateway, web.host) as load:
        web.update("broken")
        web.degraded("RolloutAborted")
        gateway.comes_to_answer(web.host, "v1")

    assert set(load.answers) == {"v1", 500}
    assert gateway.ask(web.host, 200) == {"v1": 200}
    told = node.trimtab("why", "rollout/web", "-n", space.name, "-o", "json", check=False)
    (cause,) = json.loads(told.stdout)["causes"]
    assert cause["code"] == "analysis-failed"
    assert 'Metric "success-rate" assessed Failed' in cause["message"]
    assert "its value was [0]" in cause["message"]


def test_a_blue_green_switch_and_its_undo_lose_no_request(web, gateway):
    rule = web.rule()
    del rule["backendRefs"][1]
    web.start(
        web.blue_green(autoPromotionEnabled=False), web.route(rules=[rule]), image="v1", replicas=2
    )
    gateway.comes_to_answer(web.host, "v1")

    with Load(gateway, web.host) as load:
        web.update("v2")
        web.paused()
        assert gateway.ask(web.host, 50) == {"v1": 50}
        web.command("promote")
        gateway.comes_to_answer(web.host, "v2")
        web.command("undo")
        gateway.comes_to_answer(web.host, "v1")
        web.healthy()

    assert set(load.answers) == {"v1", "v2"}, load.answers
