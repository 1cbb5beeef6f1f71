"""The API server's refusals, as Problems that keep their status for callers that decide on it."""

import re
from http import HTTPStatus
from typing import Self

import msgspec

from trimtab.api.meta import Json
from trimtab.problem import Problem, ProblemError

NO_ANSWER = 0

_MANIFEST_FAULTS = ("failed to create typed", "unable to convert unstructured")

_DEFAULT_ACCOUNT = re.compile(r'User "system:serviceaccount:[^:"]+:default"')


class ApiError(ProblemError):
    def __init__(self, problem: Problem, status: int, details: Json | None = None) -> None:
        super().__init__(problem)
        self.status = status
        self.details = details or {}

    @classmethod
    def unreachable(cls, server: str, cause: BaseException) -> Self:
        why = str(getattr(cause, "os_error", None) or cause) or "no answer in time"
        return cls(
            Problem(
                "api-unreachable",
                f"cannot reach the Kubernetes API at {server}: {why}",
                "check that the cluster is running, and the kubeconfig's address and CA",
            ),
            NO_ANSWER,
        )

    @classmethod
    def from_body(cls, status: int, body: bytes) -> Self:
        try:
            answer = msgspec.json.decode(body, type=dict)
        except msgspec.DecodeError:
            # The address may be a tenant's choice, so another server's page is not repeated.
            answer = {}
        return cls.from_status({**answer, "code": status} if "kind" in answer else {"code": status})

    @classmethod
    def from_status(cls, answer: Json) -> Self:
        status = answer.get("code") or HTTPStatus.INTERNAL_SERVER_ERROR
        message = str(answer.get("message") or f"the server answered HTTP {status}")
        return cls(_problem(status, message), status, answer.get("details"))

    @property
    def message(self) -> str:
        return self.problem.message

    @property
    def not_found(self) -> bool:
        """The server knows the kind, and has no such object (or not its namespace)."""
        return self.status == HTTPStatus.NOT_FOUND and bool(self.details.get("name"))

    @property
    def not_served(self) -> bool:
        """The server does not have this kind at this version."""
        return self.status == HTTPStatus.NOT_FOUND and not self.details.get("name")

    @property
    def conflict(self) -> bool:
        return self.status == HTTPStatus.CONFLICT

    @property
    def raced(self) -> bool:
        """Another has changed or deleted the object since it was read."""
        return self.conflict or self.not_found

    @property
    def forbidden(self) -> bool:
        return self.status == HTTPStatus.FORBIDDEN

    @property
    def transient(self) -> bool:
        """The same request may well succeed in a moment."""
        if self.status == HTTPStatus.INTERNAL_SERVER_ERROR:
            # Server-side apply also answers 500 to a manifest that does not fit the schema.
            return not any(each in self.message for each in _MANIFEST_FAULTS)
        return self.status in (NO_ANSWER, 409, 429, 502, 503, 504)


def _problem(status: int, message: str) -> Problem:
    if status == HTTPStatus.UNAUTHORIZED:
        return Problem(
            "api-unauthorized",
            f"the Kubernetes API does not accept the credentials: {message}",
            "renew the credentials in the kubeconfig",
        )
    if status == HTTPStatus.FORBIDDEN and " cannot " in message:
        fix = "grant that account this permission with RBAC"
        if _DEFAULT_ACCOUNT.search(message):
            # Lockdown rests on this account having no rights.
            fix = "set spec.serviceAccountName to an account that has this permission through RBAC"
        return Problem("api-forbidden", message, fix)
    if status == HTTPStatus.NOT_FOUND:
        return Problem("api-not-found", message, "check the name, the namespace and the CRD")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        fix = "wait; if it lasts, see to the API server's load and its FlowSchemas"
        return Problem("api-busy", message, fix)
    return Problem("api-refused", message)
