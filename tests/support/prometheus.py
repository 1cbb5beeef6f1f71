"""A real Prometheus, on loopback."""

import json
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from tests.support.peers import free_address
from tests.support.programs import program
from tests.support.waiting import eventually


def command(directory, address, targets=()):
    job = {"job_name": "test", "static_configs": [{"targets": list(targets)}]}
    config = directory / "prometheus.yaml"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    return [
        program("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={directory / 'data'}",
        f"--web.listen-address={address}",
    ]


@contextmanager
def running_prometheus(directory):
    """Gives its URL. It scrapes nothing."""
    url = f"http://{(address := free_address())}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_ready():
        with suppress(OSError), direct.open(f"{url}/-/ready", timeout=10):
            return True
        return False

    with subprocess.Popen(command(directory, address), stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_ready)
            yield url
        finally:
            process.kill()


def prometheus_metric(url, query, name="rate", **fields):
    return {"name": name, "provider": {"prometheus": {"address": url, "query": query}}, **fields}
