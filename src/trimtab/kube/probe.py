"""Whether an API server answers. One that hangs leaves its watches open, and silent."""

import asyncio

from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError

ANSWER_SECONDS = 5


async def outage_of(client: Client) -> Problem | None:
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            # Unlike /version, this is refused to credentials that have run out.
            await client.request("GET", "/api")
    except TimeoutError as error:
        return ApiError.unreachable(client.config.server, error).problem
    except ProblemError as error:
        return error.problem
    return None
