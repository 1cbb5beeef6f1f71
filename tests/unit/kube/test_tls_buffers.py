import asyncio
import gc
from asyncio.sslproto import SSLProtocol
from contextlib import asynccontextmanager

import pytest

from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig
from trimtab.kube.errors import ApiError


def connections():
    return [each for each in gc.get_objects() if type(each) is SSLProtocol]


@asynccontextmanager
async def behind_a_balancer(on_hello=lambda: None):
    """A client whose server is away, so that each handshake is cut off."""

    async def hang_up(reader, writer):
        await reader.read(1 << 16)
        on_hello()
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as balancer:
        address = f"https://127.0.0.1:{balancer.sockets[0].getsockname()[1]}"
        async with Client(ClusterConfig(server=address, token="token")) as client:
            yield client


async def test_a_connection_has_a_small_buffer():
    sizes = []

    def measure():
        sizes.append(min(len(each.get_buffer(-1)) for each in connections()))

    async with behind_a_balancer(measure) as client:
        with pytest.raises(ApiError, match="cannot reach"):
            await client.request("GET", "/version")

    assert 0 < max(sizes) < 64 << 10


async def test_a_failed_handshake_frees_its_buffers_without_the_collector():
    async with behind_a_balancer() as client:
        gc.disable()
        try:
            before = len(connections())
            for _ in range(10):
                with pytest.raises(ApiError, match="cannot reach"):
                    await client.request("GET", "/version")
                with pytest.raises(ApiError, match="cannot reach"):
                    await anext(client.stream("/api/v1/pods", {}))
            left = len(connections()) - before
        finally:
            gc.enable()

    # The loop may not have let go of the last one yet.
    assert left <= 1
