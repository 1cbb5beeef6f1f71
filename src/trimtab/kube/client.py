"""Requests to one API server, as one identity. Objects are plain JSON."""

import asyncio
import copy
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from http import HTTPStatus
from types import MappingProxyType
from typing import Any, Self
from urllib.parse import quote, urlencode

import aiohttp
import msgspec
from yarl import URL

from trimtab.api.meta import Json, Key, Resource
from trimtab.kube.config import ClusterConfig
from trimtab.kube.credentials import Credentials, Proof
from trimtab.kube.errors import ApiError
from trimtab.kube.proxy import proxy_for
from trimtab.kube.tls_buffers import release_connection, shrink_tls_buffers
from trimtab.kube.turns import Turns
from trimtab.problem import Problem, ProblemError

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

MAX_REQUESTS_AT_ONCE = 16
PATIENCE_SECONDS = 0.5
MAX_ATTEMPTS = 5
# The server may be a tenant's choice.
MAX_ANSWER_BYTES = 256 << 20
MAX_EVENT_BYTES = 16 << 20
PAGE_SIZE = 500

_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10)
# The server is asked to end each watch sooner, so this long a silence is a dead connection.
_STREAM_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=150)
_NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError, ValueError)

Query = Mapping[str, str]
NO_QUERY: Query = MappingProxyType({})
# Returns once a write may be sent.
Gate = Callable[[], Awaitable[None]]


def path_of(resource: Resource, key: Key, subresource: str = "") -> str:
    """The path of one object. It can never be a collection's, where DELETE deletes all."""
    if resource.namespaced and not key.namespace:
        raise _bad_name(resource, key, "has no namespace")
    path = f"{collection_of(resource, key.namespace)}/{_segment(resource, key, key.name)}"
    return f"{path}/{subresource}" if subresource else path


def collection_of(resource: Resource, namespace: str = "") -> str:
    root = f"/apis/{resource.api_version}" if resource.group else f"/api/{resource.version}"
    if resource.namespaced and namespace:
        root += f"/namespaces/{_segment(resource, Key(namespace, ''), namespace)}"
    return f"{root}/{resource.plural}"


def _segment(resource: Resource, key: Key, text: str) -> str:
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise _bad_name(resource, key, "has an invalid name")
    return quote(text, safe=":@")


def _bad_name(resource: Resource, key: Key, fault: str) -> ProblemError:
    return ProblemError(
        Problem(
            "object-name-invalid",
            f"{resource.kind} '{key}' {fault}",
            "give it a name and a namespace without '/' or '%'",
        )
    )


class Client:
    """Use as an async context manager, or call `close`."""

    def __init__(self, config: ClusterConfig, gate: Gate | None = None) -> None:
        shrink_tls_buffers()
        self.config = config
        self.gate = gate
        self._credentials = Credentials(config)
        self._turns = Turns(MAX_REQUESTS_AT_ONCE, PATIENCE_SECONDS)
        self._identity = _impersonation(config.act_as, config.act_as_groups)
        self._session = aiohttp.ClientSession(
            # Watches hold a connection each, so `_turns` is the limit and the pool has none.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "trimtab", "Accept-Encoding": "identity"},
        )
        # Looked up once: aiohttp's own lookup would cost a thread hop on every request.
        self._proxy = config.proxy or proxy_for(config.server)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    def acting_as(self, user: str) -> Self:
        """The same connections, under impersonation."""
        other = copy.copy(self)
        other._identity = _impersonation(user, ())
        return other

    def gated(self, gate: Gate) -> Self:
        """The same connections, with `gate` before each write."""
        other = copy.copy(self)
        other.gate = gate
        return other

    async def kubeconfig(self) -> bytes:
        """For a program that is to act as this client does. It names no file and no plugin."""
        config, proof = self.config, await self._credentials.proof()
        cluster = {
            "server": config.server,
            "certificate-authority-data": b"" if config.insecure else config.ca,
            "insecure-skip-tls-verify": config.insecure,
            "tls-server-name": config.server_name,
            "proxy-url": self._proxy,
        }
        scheme, _, token = proof.authorization.partition(" ")
        user: Json = {
            "client-certificate-data": proof.certificate,
            "client-key-data": proof.key,
            "as": dict(self._identity).get("Impersonate-User"),
            "as-groups": [value for name, value in self._identity if name == "Impersonate-Group"],
        }
        if scheme == "Bearer":
            user["token"] = token
        elif config.basic_auth:
            user["username"], user["password"] = config.basic_auth
        return msgspec.json.encode(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "it", "cluster": {k: v for k, v in cluster.items() if v}}],
                "users": [{"name": "it", "user": {k: v for k, v in user.items() if v}}],
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
                "current-context": "it",
            }
        )

    async def get(self, resource: Resource, key: Key, *, accept: str = JSON) -> Json | None:
        """None only when the server says that the object does not exist."""
        try:
            return await self.request("GET", path_of(resource, key), accept=accept)
        except ApiError as error:
            if error.not_found:
                return None
            raise

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        query: Query = NO_QUERY,
        *,
        accept: str = JSON,
    ) -> AsyncGenerator[Json]:
        """One consistent list, a page at a time."""
        path, query = collection_of(resource, namespace), {**query, "limit": str(PAGE_SIZE)}
        while True:
            page = await self.request("GET", path, query=query, accept=accept)
            page["items"] = page.get("items") or []
            for item in page["items"]:
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
            yield page
            if not (more := page["metadata"].get("continue")):
                return
            query = {**query, "continue": more}

    async def list(self, resource: Resource, namespace: str = "", selector: str = "") -> list[Json]:
        pages = self.pages(resource, namespace, {"labelSelector": selector} if selector else {})
        return [item async for page in pages for item in page["items"]]

    async def create(self, resource: Resource, obj: Json) -> Json:
        path = collection_of(resource, obj["metadata"].get("namespace", ""))
        return await self.request("POST", path, body=obj)

    async def apply(
        self, resource: Resource, obj: Json, manager: str, *, dry_run: bool = False
    ) -> Json:
        """A forced server-side apply."""
        query = {"fieldManager": manager, "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        path = path_of(resource, Key.of(obj))
        return await self.request("PATCH", path, query=query, body=obj, content_type=APPLY_PATCH)

    async def patch(
        self,
        resource: Resource,
        key: Key,
        patch: Any,
        manager: str,
        *,
        subresource: str = "",
    ) -> Json:
        return await self.request(
            "PATCH",
            path_of(resource, key, subresource),
            query={"fieldManager": manager},
            body=patch,
            content_type=MERGE_PATCH,
        )

    async def delete(
        self,
        resource: Resource,
        key: Key,
        *,
        uid: str,
        resource_version: str = "",
        propagation: str = "Background",
    ) -> Json | None:
        """Delete the very object that the caller has looked at. None if it is gone already."""
        preconditions = {"uid": uid}
        if resource_version:
            preconditions["resourceVersion"] = resource_version
        options = {"propagationPolicy": propagation, "preconditions": preconditions}
        try:
            return await self.request("DELETE", path_of(resource, key), body=options)
        except ApiError as error:
            if error.not_found:
                return None
            raise

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Query = NO_QUERY,
        body: Any = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Json:
        data = None if body is None else msgspec.json.encode(body)
        headers = {"Accept": accept, "Content-Type": content_type}
        return self._decode(await self.send(method, path, query, headers, data))

    async def send(
        self, method: str, path: str, query: Query, headers: Query, data: bytes | None = None
    ) -> bytes:
        attempt = 0
        while True:
            attempt += 1
            proof = await self._credentials.proof()
            await self._turns.take()
            end_turn = self._turns.begin()
            try:
                if self.gate and method != "GET":
                    await self.gate()
                async with await self._open(method, path, query, headers, proof, data) as response:
                    answer = await _read(response)
            except _NETWORK_ERRORS as error:
                release_connection(error)
                # The server may close an idle connection just as we reuse it.
                stale = isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError)
                if stale and attempt == 1 and method != "POST":
                    continue
                raise ApiError.unreachable(self.config.server, error) from None
            finally:
                end_turn()
            if response.status < HTTPStatus.MULTIPLE_CHOICES:
                return answer
            if response.status == HTTPStatus.TOO_MANY_REQUESTS and attempt < MAX_ATTEMPTS:
                await asyncio.sleep(0.1 * 2**attempt)
            elif not (self._renews_after(response, proof) and attempt == 1):
                raise ApiError.from_body(response.status, answer)

    async def stream(self, path: str, query: Query, *, accept: str = JSON) -> AsyncGenerator[Json]:
        """The lines of a watch, until the server ends it."""
        proof = await self._credentials.proof()
        headers = {"Accept": accept}
        try:
            async with await self._open(
                "GET", path, query, headers, proof, None, _STREAM_TIMEOUT
            ) as response:
                if response.status != HTTPStatus.OK:
                    self._renews_after(response, proof)
                    raise ApiError.from_body(response.status, await _read(response))
                partial = b""
                async for chunk in response.content.iter_any():
                    *lines, partial = (partial + chunk).split(b"\n")
                    if len(partial) > MAX_EVENT_BYTES:
                        raise ValueError("it sent an event that is too large")
                    for line in filter(None, lines):
                        yield self._decode(line)
        except _NETWORK_ERRORS as error:
            release_connection(error)
            raise ApiError.unreachable(self.config.server, error) from None

    def _renews_after(self, response: aiohttp.ClientResponse, proof: Proof) -> bool:
        return response.status == HTTPStatus.UNAUTHORIZED and self._credentials.reject(proof)

    def _decode(self, answer: bytes) -> Json:
        try:
            return msgspec.json.decode(answer, type=dict)
        except msgspec.DecodeError:
            cause = ValueError("its answer is not JSON")
            raise ApiError.unreachable(self.config.server, cause) from None

    async def _open(
        self,
        method: str,
        path: str,
        query: Query,
        headers: Query,
        proof: Proof,
        data: bytes | None,
        timeout: aiohttp.ClientTimeout = _REQUEST_TIMEOUT,
    ) -> aiohttp.ClientResponse:
        all_headers = [*headers.items(), *self._identity]
        if proof.authorization:
            all_headers.append(("Authorization", proof.authorization))
        address = self.config.server + path + (f"?{urlencode(query)}" if query else "")
        return await self._session.request(
            method,
            URL(address, encoded=True),
            headers=all_headers,
            data=data,
            ssl=proof.tls,
            server_hostname=self.config.server_name or None,
            proxy=self._proxy,
            timeout=timeout,
            allow_redirects=False,
        )


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_ANSWER_BYTES:
            raise ValueError("its answer is too large")
    return bytes(body)


def _impersonation(user: str, groups: tuple[str, ...]) -> list[tuple[str, str]]:
    if not user:
        return []
    return [("Impersonate-User", user), *(("Impersonate-Group", group) for group in groups)]
