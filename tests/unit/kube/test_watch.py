"""A server that is no Kubernetes API, as a tenant's kubeconfig may name one."""

from contextlib import aclosing

import pytest

from tests.support.git import Handler, LoopbackServer
from trimtab.api.core import CONFIG_MAP
from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig
from trimtab.kube.watch import Interrupted, watch
from trimtab.runtime.stamp import Stamp


@pytest.mark.parametrize(
    "body",
    [
        b"<html>a login page</html>",
        b'{"message": "upstream timeout"}',
        b'{"metadata": {}, "items": [3]}',
        b'{"metadata": {"resourceVersion": "1"}, "items": []}\n',
    ],
)
async def test_any_answer_is_an_interruption_and_no_crash(body):
    class Gateway(Handler):
        def do_GET(self):
            self.reply(200, body)

    with LoopbackServer(Gateway) as server:
        async with (
            Client(ClusterConfig(f"http://127.0.0.1:{server.server_port}")) as client,
            aclosing(watch(client, CONFIG_MAP, Stamp.of)) as events,
        ):
            last = [await anext(events), await anext(events)][-1]

    assert isinstance(last, Interrupted)
    assert last.error.problem.code == "api-unreachable"
    assert "login page" not in str(last.error)
