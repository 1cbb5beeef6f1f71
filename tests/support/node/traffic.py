"""Traefik as the node's Gateway, a Prometheus that scrapes it, and a steady load through it."""

import http.client
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.support import prometheus
from tests.support.node.space import patiently
from tests.support.programs import program
from tests.support.routes import FOR_TRAEFIK, install_route_crds

_WEB, _METRICS, _PROMETHEUS = "127.0.0.1:8000", "127.0.0.1:8082", "127.0.0.1:9099"
_GROUP = "gateway.networking.k8s.io"
_FAILING = b"#!/bin/sh\nprintf 'Status: 500 Broken\\r\\nContent-Length: 6\\r\\n\\r\\nbroken'\n"


class Gateway:
    """Both programs end with the node."""

    def __init__(self, node, directory):
        self.node = node
        self.prometheus = node.for_pods(f"http://{_PROMETHEUS}")
        install_route_crds(node.api, FOR_TRAEFIK)
        listener = {"name": "web", "protocol": "HTTP", "port": 8000}
        listener["allowedRoutes"] = {"namespaces": {"from": "All"}}
        for kind, spec in (
            ("GatewayClass", {"controllerName": "traefik.io/gateway-controller"}),
            ("Gateway", {"gatewayClassName": "traefik", "listeners": [listener]}),
        ):
            metadata = {"name": "traefik"} | ({"namespace": "default"} if kind == "Gateway" else {})
            obj = {"apiVersion": f"{_GROUP}/v1", "kind": kind, "metadata": metadata, "spec": spec}
            node.api.apply(obj)
        node.host.start(
            "traefik",
            program("traefik"),
            *("--global.checknewversion=false", "--global.sendanonymoususage=false"),
            *(f"--entrypoints.web.address={_WEB}", f"--entrypoints.metrics.address={_METRICS}"),
            *("--providers.kubernetesgateway=true", "--metrics.prometheus.entrypoint=metrics"),
            env={"KUBECONFIG": str(node.kubeconfig)},
        )
        node.host.start("prometheus", *prometheus.command(directory, _PROMETHEUS, [_METRICS]))
        node.host.until(lambda: node.fetch(f"http://{_PROMETHEUS}/-/ready"))

    def image(self, version, *, broken=False):
        """It answers `version` at /app/, or else 500. Either way it passes a probe of /."""
        page = (
            {"www/cgi-bin/index.cgi": _FAILING}
            if broken
            else {"www/app/index.html": version.encode()}
        )
        return self.node.image(f"web:{version}", files=page)

    def attachment(self, host):
        parent = {"group": _GROUP, "kind": "Gateway", "name": "traefik", "namespace": "default"}
        return {"parentRefs": [parent], "hostnames": [host]}

    def ask(self, host, count, headers=None):
        """How often each answer came. A failure is an answer too."""
        answers = Counter()
        with (
            self.node.inside(),
            closing(http.client.HTTPConnection(_WEB, timeout=30)) as connection,
        ):
            for _ in range(count):
                try:
                    connection.request("GET", "/app/", headers={"Host": host} | (headers or {}))
                    response = connection.getresponse()
                    body = response.read().decode()
                    answers[body if response.status == 200 else response.status] += 1
                except (OSError, http.client.HTTPException) as error:
                    answers[repr(error)] += 1
                    connection.close()
        return answers

    def comes_to_answer(self, host, only, headers=None):
        def check():
            assert set(self.ask(host, 20, headers)) == {only}
            return True

        patiently(check)


class Load:
    """A context manager. `answers` is complete once it has ended."""

    def __init__(self, gateway, host):
        self.answers = Counter()
        self._ask = lambda: gateway.ask(host, 2)
        self._stop = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(1)
        self._running = self._pool.submit(self._run)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        self._running.result()

    def _run(self):
        while not self._stop.wait(0.02):
            self.answers += self._ask()
