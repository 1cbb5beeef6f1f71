"""Decrypts a build's inputs and its objects, and makes sure that no ciphertext is left.

Flux applies ciphertext that it was not asked to decrypt, and reports Ready; the workload then gets
`ENC[...]` for a password. A whole SOPS file carried as one value is different: something in the
cluster may be meant to decrypt it, so it passes with a warning.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from trimtab.api.meta import Json, Ref
from trimtab.problem import Problem, ProblemError
from trimtab.render import sops
from trimtab.render.kustomize.fields import Path, dotted
from trimtab.render.kustomize.origins import Origins, identity, strings
from trimtab.render.kustomize.plan import Plan
from trimtab.render.kustomize.references import Use

_MARK = "ENC[AES256_GCM,"
_CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:[^\s\[\]]*\]")
_CONFIGURE = "set spec.decryption to provider sops and a secretRef that holds the key"
_KEEP = f"if something in the cluster decrypts it, annotate the object {sops.OPT_OUT}: disabled"


class Decryption:
    """Collects the decrypted values, and a warning for each use of placeholders."""

    def __init__(self, keyring: sops.Keyring | None, placeholders: bool, origins: Origins) -> None:
        self._keyring, self._placeholders, self._origins = keyring, placeholders, origins
        self._active = keyring is not None or placeholders
        self.used = False
        self.secrets: frozenset[str] = frozenset()
        self.warnings: list[Problem] = []

    async def files(self, plan: Plan) -> Mapping[str, bytes]:
        decrypted = {}
        for path, name in plan.decrypt_as.items() if self._active else ():
            format_ = sops.format_of(name, "dotenv" if plan.uses[path] is Use.ENV else "binary")
            try:
                result = await sops.decrypt_file(
                    plan.contents[path], format_, self._keyring, self._placeholders
                )
            except ProblemError as error:
                raise ProblemError(error.problem.at(path)) from None
            if result is not None:
                decrypted[path] = result.value
                self._keep(result)
                if result.placeholders:
                    self.warnings.append(_placeholders(path).at(path))
        return decrypted

    async def object(self, obj: Json) -> Json | None:
        """None if there was nothing to decrypt."""
        if not self._active or ("sops" not in obj and obj.get("kind") != "Secret"):
            return None
        ref = identity(obj)
        try:
            result = await sops.decrypt_object(obj, self._keyring, self._placeholders)
        except ProblemError as error:
            problem = error.problem.within(f"decryption failed for {ref}")
            raise ProblemError(self._origins.place(problem, ref)) from None
        if result is None:
            return None
        self._keep(result)
        if result.placeholders:
            self.warnings.append(self._origins.place(_placeholders(str(ref)), ref))
        return result.value

    def check(self, obj: Json, encoded: bytes) -> None:
        """`encoded` is the object's JSON, which is quick to search."""
        is_secret = (obj["apiVersion"], obj["kind"]) == ("v1", "Secret")
        if (not is_secret and _MARK.encode() not in encoded) or sops.is_exempt(obj):
            return
        ref = Ref.of(obj)
        marked = [(path, text) for path, text in _texts(obj, is_secret) if _MARK in text]
        for path, text in marked:
            if _CIPHERTEXT.fullmatch(text.strip()):
                problem = self._left_over(ref, path, is_secret)
                raise ProblemError(self._origins.place(problem, ref, *path))
        for path, text in marked:
            if _CIPHERTEXT.search(text):
                problem = Problem(
                    "ciphertext-embedded",
                    f"{dotted(path)} in {ref} holds SOPS-encrypted text, which is applied as it is",
                    f"to have it decrypted, use a secretGenerator and spec.decryption; {_KEEP}",
                )
                self.warnings.append(self._origins.place(problem, ref, *path))

    def _left_over(self, ref: Ref, path: Path, is_secret: bool) -> Problem:
        if not self._active:
            subject = "secret" if is_secret else "object"
            return Problem(
                "decryption-not-configured",
                f"{ref} is SOPS encrypted, configuring decryption is required for this {subject} "
                "to be reconciled",
                f"{_CONFIGURE}; {_KEEP}",
            )
        return Problem(
            "ciphertext-left",
            f"{dotted(path)} in {ref} is still SOPS ciphertext after decryption",
            "keep the file's sops block with its values, and use a secretGenerator, as a "
            f"configMapGenerator's files are not decrypted; {_KEEP}",
        )

    def _keep(self, result: sops.Decrypted[Any]) -> None:
        self.used = True
        self.secrets |= result.secrets


def _placeholders(subject: str) -> Problem:
    return Problem(
        "placeholders-used",
        f"{subject} could not be decrypted, and has placeholder values",
        "give the key with --age-key",
    )


def _texts(obj: Json, is_secret: bool) -> Iterator[tuple[Path, str]]:
    yield from strings(obj)
    for path, text in strings(obj.get("data") if is_secret else None, ("data",)):
        try:
            yield path, base64.b64decode(text).decode(errors="replace")
        except ValueError:
            continue
