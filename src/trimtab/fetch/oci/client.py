"""Reads one repository of a registry. Nothing is handed over before its digest is checked."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import IO, Self, TypeVar

import msgspec

from trimtab.fetch.contents import MEBIBYTE, SizeLimits
from trimtab.fetch.http import MAX_ANSWER_BYTES, Access, HttpError, Response, Session, same_site
from trimtab.fetch.oci.challenge import authorization_for
from trimtab.fetch.oci.manifest import MANIFEST_TYPES, Descriptor, Manifest, parse_manifest
from trimtab.fetch.oci.reference import Repository, digest_of, is_digest, is_tag
from trimtab.problem import Problem, ProblemError

_T = TypeVar("_T")

# Longer waits are the queue's, where they hold no worker.
_PAUSES = (0.2, 0.8)
_MAX_PAUSE = 2
_MAX_PAGES = 1000
_MAX_LISTING_BYTES = 32 * MEBIBYTE
_MAX_DOCUMENT_BYTES = 4 * MEBIBYTE
_MAX_NESTING = 4
_NO_HTTPS = ("tls-handshake-failed", "http-connection-failed", "http-answer-broken")


class _Tags(msgspec.Struct, frozen=True):
    tags: list[str] | None = None


class Registry:
    """Enter it with `async with`. A `reference` is a tag or a digest.

    `insecure` admits plain HTTP where HTTPS is not spoken. What is missing raises an HttpError
    with the status 404.
    """

    # What a token is asked for.
    _actions = "pull"

    def __init__(self, repository: Repository, access: Access, *, insecure: bool = False) -> None:
        self.repository, self.access = repository, access
        self._http = Session(access)
        self._plain = insecure or self._may_be_plain()
        self._schemes = ["https", "http"] if self._plain else ["https"]
        self._has_login = bool(access.authorization or access.refresh_token)
        # Nothing is sent before the registry has refused to do without.
        self._authorization = ""

    async def __aenter__(self) -> Self:
        await self._http.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> None:
        await self._http.__aexit__(*details)

    async def tags(self) -> list[str]:
        tags: list[str] = []
        async for page in self._pages("tags/list?n=1000"):
            try:
                tags += msgspec.json.decode(page, type=_Tags).tags or []
            except (msgspec.MsgspecError, ValueError, RecursionError):
                raise self._bad_listing("is not a list of tags") from None
        return list(filter(is_tag, tags))

    async def resolve(self, reference: str) -> str:
        """The manifest's digest. Asks with HEAD, which registries do not count as a pull."""
        if is_digest(reference):
            return reference
        try:
            answer = await self._request("HEAD", self._manifest_path(reference))
            if is_digest(digest := answer.headers.get("docker-content-digest", "")):
                return digest
        except HttpError as error:
            # Some registries know no HEAD, and only a GET brings their explanation.
            if error.status in (0, 401) or error.is_passing:
                raise
        return (await self.manifest(reference)).digest

    async def manifest(self, reference: str) -> Manifest:
        name, path = self.repository.name_of(reference), self._manifest_path(reference)
        content = (await self._request("GET", path, _MAX_DOCUMENT_BYTES)).body
        if not is_digest(reference):
            return parse_manifest(content, name)
        self._check(reference, digest_of(content, reference), "manifest")
        return parse_manifest(content, name, reference)

    async def image(self, reference: str) -> Manifest:
        """The manifest with the layers. Of an index, the first that fits linux/amd64."""
        manifest = await self.manifest(reference)
        for depth in range(_MAX_NESTING + 1):
            fitting = [
                each
                for each in manifest.manifests
                if not each.platform
                or (each.platform.os, each.platform.architecture) == ("linux", "amd64")
            ]
            if not fitting:
                break
            if depth == _MAX_NESTING:
                raise ProblemError(
                    Problem(
                        "oci-manifest-invalid",
                        f"'{self.repository.name_of(reference)}' has indexes nested more than"
                        f" {_MAX_NESTING} deep",
                        "name one of its manifests by digest",
                    )
                )
            manifest = await self.manifest(fitting[0].digest)
        if manifest.manifests:
            raise ProblemError(
                Problem(
                    "oci-platform-missing",
                    f"'{self.repository.name_of(reference)}' is an index with no manifest for"
                    " linux/amd64 or for every platform",
                    "name one of its manifests by digest",
                )
            )
        return manifest

    async def referrers(self, digest: str) -> list[Descriptor]:
        """The manifests that name this one as their subject."""
        name = self.repository.name_of(digest)
        try:
            pages = self._pages(f"referrers/{digest}")
            return [each async for page in pages for each in parse_manifest(page, name).manifests]
        except HttpError as error:
            if error.status not in (400, 404, 405, 406):
                raise
        except ProblemError as error:
            # Some answer any path that they do not know with a page of their own.
            if error.problem.code != "oci-manifest-invalid":
                raise
        # On a registry without that API, clients keep the list under a tag.
        index = await self.find_manifest(digest.replace(":", "-")[:128])
        return list(index.manifests) if index else []

    async def find_manifest(self, reference: str) -> Manifest | None:
        try:
            return await self.manifest(reference)
        except HttpError as error:
            if error.status != 404:
                raise
        return None

    async def blob(self, blob: Descriptor) -> bytes:
        """A small one, such as a signature's payload."""
        content = (await self._request("GET", f"blobs/{blob.digest}")).body
        self._check(blob.digest, digest_of(content, blob.digest), "blob")
        return content

    async def download(self, blob: Descriptor, target: IO[bytes], limits: SizeLimits) -> None:
        """Replaces what `target` holds, and leaves it at its start."""
        limits.check(f"the layer {blob.digest} of '{self.repository}'", blob.size)

        async def attempt(url: str, headers: dict[str, str]) -> str:
            target.seek(0)
            target.truncate()
            algorithm = blob.digest.partition(":")[0]
            got = await self._http.download(
                url, target, limits, headers=headers, algorithm=algorithm
            )
            return got.digest

        self._check(blob.digest, await self._call(f"blobs/{blob.digest}", attempt), "layer")
        target.seek(0)

    def _may_be_plain(self) -> bool:
        return self.repository.is_local

    async def _pages(self, path: str) -> AsyncIterator[bytes]:
        size = 0
        for _ in range(_MAX_PAGES):
            answer = await self._request("GET", path)
            if (size := size + len(answer.body)) > _MAX_LISTING_BYTES:
                break
            yield answer.body
            if (following := answer.next_page) is None:
                if "next" in answer.headers.get("link", "").rpartition(">")[2]:
                    # Half a list could pass an old version off as the newest.
                    raise self._bad_listing("goes on at another host")
                return
            path = following
        raise self._bad_listing(f"is longer than {_MAX_PAGES} pages or {_MAX_LISTING_BYTES} bytes")

    async def _request(self, method: str, path: str, max_bytes: int = MAX_ANSWER_BYTES) -> Response:
        accept = {"Accept": ", ".join((*MANIFEST_TYPES, "*/*"))}
        return await self._call(
            path,
            lambda url, headers: self._http.request(
                method, url, headers=headers | accept, max_bytes=max_bytes
            ),
        )

    async def _call(self, path: str, send: Callable[[str, dict[str, str]], Awaitable[_T]]) -> _T:
        """Tries again, briefly, after a failure that may pass."""
        pauses = iter(_PAUSES)
        while True:
            try:
                return await self._on_any_scheme(path, send)
            except HttpError as error:
                pause = next(pauses, None)
                if pause is None or not error.is_passing or (error.retry_after or 0) > _MAX_PAUSE:
                    raise self._explained(error) from None
                await asyncio.sleep(error.retry_after or pause)

    async def _on_any_scheme(
        self, path: str, send: Callable[[str, dict[str, str]], Awaitable[_T]]
    ) -> _T:
        try:
            answer = await self._logged_in(path, send)
        except HttpError as error:
            if len(self._schemes) == 1 or error.problem.code not in _NO_HTTPS:
                raise
            del self._schemes[0]
            try:
                return await self._logged_in(path, send)
            except HttpError as second:
                if second.status == 400 or second.problem.code in _NO_HTTPS:
                    # It does speak HTTPS, or nothing at all.
                    self._schemes.insert(0, "https")
                    raise error from None
                raise
        del self._schemes[1:]
        return answer

    async def _logged_in(
        self, path: str, send: Callable[[str, dict[str, str]], Awaitable[_T]]
    ) -> _T:
        root = f"{self._schemes[0]}://{self.repository.registry}/v2/"
        url = (
            path
            if path.startswith(("http://", "https://"))
            else f"{root}{self.repository.path}/{path}"
        )
        ours = same_site(root, url)
        try:
            return await send(url, {"Authorization": self._authorization if ours else ""})
        except HttpError as error:
            # A registry may turn strangers away, or hide a repository, without asking who they are.
            untried = error.status in (403, 404) and self._has_login and not self._authorization
            if not ((error.status == 401 or untried) and ours and same_site(root, error.url)):
                raise
            del self._schemes[1:]
            challenge = error.headers.get("www-authenticate") or await self._challenge_at(root)
            self._authorization = await authorization_for(
                self._http, self.repository, challenge, plain=self._plain, actions=self._actions
            )
            if not self._authorization:
                raise
        return await send(url, {"Authorization": self._authorization})

    async def _challenge_at(self, root: str) -> str:
        """How the registry as a whole wants one to log in, if it says."""
        with suppress(HttpError):
            answer = await self._http.request(
                "GET", root, headers={"Authorization": ""}, allow=(401,)
            )
            if same_site(root, answer.url):
                return answer.headers.get("www-authenticate", "")
        return ""

    def _explained(self, error: HttpError) -> HttpError:
        problem = error.problem
        if error.status in (401, 403) and self._has_login:
            problem = Problem(
                "oci-credentials-refused",
                f"the registry refuses the credentials for '{self.repository}': {error.status}",
                "check the login in the Secret, that it may pull from there, and that the"
                " repository exists",
            )
        elif error.status in (401, 403):
            problem = Problem(
                "oci-credentials-missing",
                f"'{self.repository}' is private or does not exist: the registry answered"
                f" {error.status}, and no credentials were given for it",
                "check the address, or point spec.secretRef at a docker-registry Secret with an"
                f" entry for {self.repository.registry}",
            )
        elif problem.code == "tls-handshake-failed" and not self._plain:
            fix = f"{problem.fix}; if it speaks only plain HTTP, set spec.insecure"
            problem = Problem("tls-handshake-failed", problem.message, fix)
        return HttpError(problem, error.url, error.status, error.headers, error.body)

    def _manifest_path(self, reference: str) -> str:
        if not (is_tag(reference) or is_digest(reference)):
            raise ProblemError(
                Problem(
                    "oci-reference-invalid",
                    f"{reference!r} is neither a tag nor a digest",
                    "write a tag with letters, digits and '_.-' (Helm pushes '+' as '_'), or a"
                    " digest as sha256:<64 hex digits>",
                )
            )
        return f"manifests/{reference}"

    def _check(self, expected: str, actual: str, what: str) -> None:
        if actual != expected:
            raise ProblemError(
                Problem(
                    "oci-digest-mismatch",
                    f"the {what} {expected} of '{self.repository}' arrived as {actual}",
                    "push the artifact again; if that does not help, check the registry's storage"
                    " and any proxy in between",
                )
            )

    def _bad_listing(self, fault: str) -> ProblemError:
        return ProblemError(
            Problem(
                "oci-listing-invalid",
                f"what the registry lists for '{self.repository}' {fault}",
                "check that the address is a registry's, or name a tag or a digest",
            )
        )
