"""The keys in a Kustomization's decryption Secret, which are recognised by their names."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from trimtab.problem import Problem, ProblemError
from trimtab.render.sops import pgp
from trimtab.render.sops.clouds import SERVICES, Credentials
from trimtab.render.sops.formats import text_of

# Post-quantum and plugin identities, which only the sops binary can use.
_FOREIGN_AGE = ("AGE-SECRET-KEY-PQ-1", "AGE-PLUGIN-")
_SERVICE_OF_KEY = {service.secret_key: name for name, service in SERVICES.items()}


@dataclass(slots=True, eq=False)
class Keyring:
    # Changes whenever a key does.
    fingerprint: str = ""
    # Safe to print.
    public_names: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    age_keys: list[str] = field(default_factory=list, repr=False)
    pgp_packets: bytes = field(default=b"", repr=False)
    credentials: dict[str, Credentials] = field(default_factory=dict, repr=False)
    # No key service may be dialled.
    offline: bool = False
    _identities: list[Any] = field(default_factory=list, repr=False)

    @classmethod
    def from_secret(cls, data: Mapping[str, bytes]) -> Self:
        """`data` is the Secret's, decoded. With none, the controller's cloud identity is used."""
        keyring, digest = cls(), hashlib.sha256()
        for name, content in sorted(data.items()):
            if name.endswith(".agekey"):
                keyring._add_age(name, text_of(content))
            elif name.endswith(".asc"):
                keyring._add_pgp(name, content)
            elif name in _SERVICE_OF_KEY:
                keyring._add_credentials(name, text_of(content))
            else:
                keyring.ignored.append(name)
                continue
            digest.update(f"{name}\0{len(content)}\0".encode() + content)
        keyring.fingerprint = digest.hexdigest()
        return keyring

    @property
    def has_foreign_age(self) -> bool:
        return len(self.age_keys) > len(self._identities)

    def unwrap(self, armoured: str) -> bytes | None:
        """The data key inside an age message, if it is addressed to one of our identities."""
        import pyrage

        try:
            body = "".join(line for line in armoured.splitlines() if "-----" not in line)
            return bytes(pyrage.decrypt(base64.b64decode(body), self._identities))
        except (pyrage.DecryptError, ValueError, OSError):
            return None

    def _add_age(self, name: str, text: str) -> None:
        import pyrage

        for number, line in enumerate(map(str.strip, text.split("\n")), 1):
            if not line or line.startswith("#"):
                continue
            self.age_keys.append(line)
            if line.startswith(_FOREIGN_AGE) and line.isprintable():
                self.public_names.append(f"the post-quantum or plugin identity in {name}")
                continue
            try:
                identity = pyrage.x25519.Identity.from_str(line)
            except pyrage.IdentityError:
                what = "a public key" if line.startswith("age1") else "not an age private key"
                raise _invalid(
                    name,
                    f"line {number} is {what}",
                    "the file that `age-keygen` wrote, with its AGE-SECRET-KEY-1 line",
                ) from None
            self._identities.append(identity)
            self.public_names.append(str(identity.to_public()))

    def _add_pgp(self, name: str, content: bytes) -> None:
        try:
            keys = pgp.read_keys(content, text_of(content))
        except ValueError:
            raise _invalid(
                name, "it is not a PGP key", "the output of `gpg --export-secret-keys --armor`"
            ) from None
        self.pgp_packets += keys.packets
        self.public_names += keys.fingerprints or [f"only the public half of a PGP key in {name}"]

    def _add_credentials(self, name: str, text: str) -> None:
        kind = _SERVICE_OF_KEY[name]
        try:
            self.credentials[kind] = SERVICES[kind].read(text)
        except (ValueError, RecursionError):
            raise _invalid(name, "it is malformed or incomplete", SERVICES[kind].expected) from None
        self.public_names.append(name)


def _invalid(name: str, cause: str, expected: str) -> ProblemError:
    return ProblemError(
        Problem(
            "sops-key-invalid",
            f"cannot use '{name}' of the decryption Secret: {cause}",
            f"store under '{name}' {expected}",
        )
    )
