import asyncio
import tracemalloc

import pytest

from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig
from trimtab.kube.errors import ApiError


async def test_a_failed_handshake_leaves_little_for_the_collector():
    async with await asyncio.start_server(lambda _, to: to.close(), "127.0.0.1", 0) as balancer:
        address = f"https://127.0.0.1:{balancer.sockets[0].getsockname()[1]}"
        async with Client(ClusterConfig(server=address, token="token")) as client:
            tracemalloc.start()
            try:
                with pytest.raises(ApiError, match="cannot reach") as kept:
                    await client.request("GET", "/version")
                traces = tracemalloc.take_snapshot().traces
            finally:
                tracemalloc.stop()

    sizes = [each.size for each in traces if each.traceback[0].filename.endswith("sslproto.py")]
    assert 0 < max(sizes) < 64 << 10, kept
