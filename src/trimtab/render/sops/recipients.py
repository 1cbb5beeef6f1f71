"""Whom a document is encrypted for, and which of those keys are worth a try."""

from dataclasses import dataclass
from typing import Any, Self

from trimtab.api.meta import Json
from trimtab.problem import Problem, ProblemError
from trimtab.render.sops.clouds import SERVICES
from trimtab.render.sops.document import malformed
from trimtab.render.sops.keyring import Keyring

# Each kind of key, with the fields that name one.
_NAMING_FIELDS = {
    "age": ("recipient",),
    "pgp": ("fp",),
    "kms": ("arn",),
    "gcp_kms": ("resource_id",),
    "azure_kv": ("vault_url", "name"),
    "hc_vault": ("vault_address", "engine_path", "key_name"),
    "hckms": ("key_id",),
}
# A post-quantum recipient has two thousand characters.
_LONGEST_NAME = 160

# Any one key of a group gives that group's share of the data key.
Group = dict[str, list[Json]]


@dataclass(frozen=True, slots=True)
class Recipients:
    groups: list[Group]
    threshold: int

    @classmethod
    def of(cls, metadata: Json) -> Self:
        listed = _mappings(metadata.get("key_groups")) or [metadata]
        groups = [
            {kind: keys for kind in _NAMING_FIELDS if (keys := _mappings(group.get(kind)))}
            for group in listed
        ]
        if not any(groups):
            raise malformed("its sops metadata lists no key")
        stated = str(metadata.get("shamir_threshold"))[:9]
        threshold = int(stated) if stated.isdecimal() else 0
        return cls(groups, (threshold or len(groups)) if len(groups) > 1 else 1)

    @property
    def kinds(self) -> set[str]:
        return {kind for group in self.groups for kind in group}

    @property
    def suffice(self) -> bool:
        return sum(map(bool, self.groups)) >= self.threshold

    def data_key(self, keyring: Keyring) -> bytes | None:
        """The data key, if age alone gives it."""
        keys = self.groups[0].get("age", []) if len(self.groups) == 1 else []
        return next(filter(None, (keyring.unwrap(str(key.get("enc"))) for key in keys)), None)

    def left_for_sops(self, keyring: Keyring, *, dial: bool) -> Self:
        """Without the keys that cannot work, so that sops neither searches nor asks for them."""
        kinds = set()
        if keyring.has_foreign_age or (keyring.age_keys and len(self.groups) > 1):
            kinds.add("age")
        if keyring.pgp_packets:
            kinds.add("pgp")
        if dial:
            kinds |= {kind for kind, service in SERVICES.items() if service.ambient}
            kinds |= keyring.credentials.keys()
        groups = [{kind: group[kind] for kind in group if kind in kinds} for group in self.groups]
        return type(self)(groups, self.threshold)

    def __str__(self) -> str:
        named = [
            ", ".join(
                "/".join(str(key.get(name))[:_LONGEST_NAME] for name in _NAMING_FIELDS[kind])
                for kind, keys in group.items()
                for key in keys
            )
            for group in self.groups
        ]
        if len(named) == 1:
            return named[0]
        return f"{self.threshold} of the key groups " + ", ".join(f"({each})" for each in named)


def _mappings(value: Any) -> list[Json]:
    if value and not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise malformed("the keys in its sops metadata are not a list of mappings")
    return value or []


def no_key(recipients: Recipients, keyring: Keyring) -> ProblemError:
    held = ", ".join(keyring.public_names) or "no key"
    fix = (
        "add a matching key to the Secret that spec.decryption.secretRef names, or add our key "
        "to .sops.yaml and run `sops updatekeys` on the file"
    )
    if "hc_vault" in recipients.kinds and "hc_vault" not in keyring.credentials:
        fix += "; a Vault token goes under sops.vault-token"
    if "pgp" in recipients.kinds and keyring.pgp_packets:
        fix += "; a PGP key must have no passphrase"
    if keyring.ignored:
        fix += (
            f"; the Secret's {', '.join(keyring.ignored)} was not read, because the name of an "
            "age key must end in .agekey, and that of a PGP key in .asc"
        )
    return ProblemError(
        Problem(
            "sops-no-matching-key",
            f"cannot get sops data key: the file is encrypted for {recipients}, and we hold {held}",
            fix,
        )
    )
