"""What the objects ask for, and the Secrets and ConfigMaps that they name, by the controllers'
own rules. Nothing of a Secret's content is repeated."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trimtab.api.core import CONFIG_MAP, SECRET, secret_data
from trimtab.api.delivery import KubeConfigRef
from trimtab.api.fields import decode_spec, idle_fields
from trimtab.api.kustomizations import Decryption
from trimtab.api.meta import Json, Key, Ref, Resource, is_suspended
from trimtab.api.served import FLUX_KINDS
from trimtab.api.unsupported import unsupported_decryption, unsupported_in, unsupported_remote
from trimtab.install.takeover.gaps.flags import lockdowns_of
from trimtab.install.takeover.survey import Survey
from trimtab.install.takeover.upstream import KUSTOMIZE, component_for
from trimtab.kube.client import Client
from trimtab.kube.config import config_from_secret
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.render.sops import Keyring

_SPECS = {each.resource.kind: each.spec for each in FLUX_KINDS}


async def check(client: Client, survey: Survey) -> list[Problem]:
    named, found = _Named(client, survey), list[Problem]()
    for obj in survey.moving:
        try:
            spec = decode_spec(obj, _SPECS[obj["kind"]])
            problems = [*in_spec(obj, spec), *await named.check(Key.of(obj).namespace, spec)]
        except ApiError:
            raise
        except ProblemError as error:
            problems = [error.problem]
        found += (_placed(problem, obj, survey) for problem in problems)
    return found


def in_spec(obj: Json, spec: Any) -> Iterator[Problem]:
    yield from unsupported_in(spec)
    for problem in idle_fields(obj, _SPECS[obj["kind"]]):
        # Flux passes over an obsolete field too, and acts on one that its CRD has let in.
        if problem.code == "field-unknown":
            yield replace(problem, severity="error")


def _placed(problem: Problem, obj: Json, survey: Survey) -> Problem:
    problem, component = problem.about(str(Ref.of(obj))), component_for(obj)
    if problem.severity != "error":
        return problem
    if is_suspended(obj):
        return problem.within("once it is resumed").as_warning()
    if component in survey.components:
        return problem.or_else(f"pass `--keep {component}` to takeover")
    return problem


class _Named:
    """Many objects name the same Secret, which is read once."""

    def __init__(self, client: Client, survey: Survey) -> None:
        self._client = client
        self._read: dict[Ref, Json | None] = {}
        accounts = [each.default_service_account for each in lockdowns_of(survey)]
        self._default_account = min(accounts)
        self._has_default_keys = any(c.flags.get("sops-age-secret") for c in survey.of(KUSTOMIZE))

    async def check(self, namespace: str, spec: Any) -> list[Problem]:
        found = []
        for field, check in (("decryption", self._decryption), ("kube_config", self._remote)):
            try:
                value = getattr(spec, field, None)
                found += [await check(namespace, value)] if value else []
            except ApiError as error:
                if not error.forbidden:
                    raise
                found.append(error.problem.within("what it names is not checked").as_warning())
            except ProblemError as error:
                found.append(error.problem)
        return list(filter(None, found))

    async def _decryption(self, namespace: str, decryption: Decryption) -> Problem | None:
        if problem := unsupported_decryption(decryption):
            return problem
        if decryption.secret_ref is None:
            return None if self._has_default_keys else _OWN_IDENTITY
        key = Key(namespace, decryption.secret_ref.name)
        keyring = Keyring.from_secret(secret_data(await self._get(SECRET, key) or {}))
        if not any(each.startswith("AGE-PLUGIN-") for each in keyring.age_keys):
            return None
        return Problem(
            "sops-plugin-unsupported",
            f"Secret '{key}' holds the identity of an age plugin, and Trimtab runs no plugins",
            "encrypt the files to a plain age key too, and put that in the Secret",
        )

    async def _remote(self, namespace: str, remote: KubeConfigRef) -> Problem | None:
        """What is missing fails under Flux too, and is no gap."""
        if ref := remote.secret_ref:
            data = secret_data(await self._get(SECRET, Key(namespace, ref.name)) or {})
            content = data.get(ref.key) if ref.key else data.get("value", data.get("value.yaml"))
            if content:
                config_from_secret(content, f"Secret '{namespace}/{ref.name}'", allow_insecure=True)
        elif remote.config_map_ref:
            key = Key(namespace, remote.config_map_ref.name)
            if found := await self._get(CONFIG_MAP, key):
                origin = f"ConfigMap '{key}'"
                return unsupported_remote(found.get("data") or {}, origin, self._default_account)
        return None

    async def _get(self, resource: Resource, key: Key) -> Json | None:
        if not key.name:
            return None
        if (ref := resource.ref(key)) not in self._read:
            self._read[ref] = await self._client.get(resource, key)
        return self._read[ref]


_OWN_IDENTITY = Problem(
    "sops-identity-needed",
    "spec.decryption names no Secret, so it decrypts with whatever identity the controller has",
    "let Trimtab's account use the same cloud keys, or name a Secret in spec.decryption.secretRef",
).as_warning()
