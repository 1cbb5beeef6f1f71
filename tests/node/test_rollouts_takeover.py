"""From Argo's own controller to Trimtab in mid-canary, and back.

It listens on every interface, so it runs only here, on the node's network.
"""

import subprocess
from contextlib import contextmanager

from tests.support.components import peer
from tests.support.node.space import patiently
from tests.support.rollouts import PAUSE, App, analysis, web_metric, weight


@contextmanager
def argo(node, installation, log):
    program = peer("rollouts-controller")

    def said(name):
        lease = installation.get("coordination.k8s.io/v1/Lease", "trimtab")
        return "argo-rollouts" in lease["metadata"]["annotations"][f"trimtab/{name}"]

    options = {"env": {"POD_NAMESPACE": "default"}, "stdout": log, "stderr": subprocess.STDOUT}
    with node.spawn(program, "--kubeconfig", node.kubeconfig, **options) as process:
        try:
            patiently(lambda: said("stands-down"))
            yield
        finally:
            process.kill()
    patiently(lambda: said("reconciles"))


def test_a_takeover_and_the_way_back_restart_no_pod_and_no_step(
    node, installation, space, tmp_path
):
    web = App(space)
    one, two, three = (node.image(f"app:{each}") for each in (1, 2, 3))
    arms = [{"name": "a", "specRef": "canary", "metadata": {"labels": {"z": "1", "a": "2"}}}]
    later = [
        {"analysis": analysis(note="a<b & c")},
        {"experiment": {"templates": arms, "duration": "1s"}},
    ]
    strategy = web.canary(
        *(weight(34), PAUSE, weight(67), PAUSE, {"pause": {"duration": 1}}, *later),
        routing={"nginx": {"stableIngress": "web"}},
        canaryMetadata={"labels": {"role": "canary"}},
        antiAffinity={"preferredDuringSchedulingIgnoredDuringExecution": {"weight": 5}},
    )
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    rule = {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    others = [
        space.manifest("Ingress", "web", spec={"rules": [rule]}),
        web.check(web_metric("http://127.0.0.1:1")),
    ]

    def state():
        annotations = space.get("Ingress", "web-web-canary")["metadata"]["annotations"]
        status = web.status()
        return (
            space.containers(),
            web.sizes(),
            web.selected(),
            annotations["nginx.ingress.kubernetes.io/canary-weight"],
            [
                status[each]
                for each in ("currentPodHash", "stableRS", "currentStepHash", "currentStepIndex")
            ],
        )

    def passes_once_more(seconds):
        web.edit(progressDeadlineSeconds=seconds)
        return web.paused(web.status()["currentStepIndex"])

    with (tmp_path / "argo.log").open("w") as log:
        with argo(node, installation, log):
            web.start(strategy, *others, image=one, replicas=3)
            web.update(two)
            web.paused(1)
            theirs = state()

        passes_once_more(601)
        assert state() == theirs
        web.update(three)
        web.paused(1)
        web.promote()
        web.paused(3)
        ours = state()
        assert ours[1:4] == ({one: 3, three: 3}, (one, three), "67")

        with argo(node, installation, log):
            passes_once_more(602)
            assert state() == ours
            web.tell(promoteFull=True)
            web.healthy()
    space.api.delete("Namespace", space.name)
