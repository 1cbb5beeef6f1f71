"""Opens values with the `sops` binary, for the keys that we cannot use in process.

sops is not given the file. It gets a JSON document made of the ciphertexts alone, each marked
as raw bytes, so that one reader and one printer serve every kind of key. It runs in an empty
home, sees only the credentials for the services that the file names, and answers through a pipe.
"""

import asyncio
import base64
import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from trimtab.problem import Problem, ProblemError
from trimtab.render.sops.cipher import Sealed, damaged
from trimtab.render.sops.clouds import SERVICES
from trimtab.render.sops.keyring import Keyring
from trimtab.render.sops.recipients import Recipients
from trimtab.tools import binaries, process

_LIMITS = process.Limits(seconds=60)
_CANNOT_DECRYPT_TREE, _CANNOT_GET_KEY = (24, 25), 128
_FAILED_KEY = re.compile(r": FAILED\n((?: +[-|] .*\n)+)")


async def unseal(
    values: list[Sealed], recipients: Recipients, keyring: Keyring
) -> dict[Sealed, bytes] | None:
    """None if no key fits. A key service's refusal is a Problem, since it says more than that."""
    by_context = defaultdict(list)
    for value in values:
        by_context[value.context].append(value)
    done = await _run(_request(by_context, recipients), recipients, keyring)
    if done.returncode == 0:
        answer = json.loads(done.stdout)
        return {
            value: base64.b64decode(plain)
            for context, listed in by_context.items()
            for value, plain in zip(listed, answer[context], strict=True)
        }
    if done.returncode in _CANNOT_DECRYPT_TREE:
        # One comment that has slipped to another path must not spoil the values.
        essential = [value for value in values if value.type != "comment"]
        if len(essential) < len(values):
            return await unseal(essential, recipients, keyring)
        raise damaged()
    if done.returncode == _CANNOT_GET_KEY and not recipients.kinds & SERVICES.keys():
        return None
    raise ProblemError(_failure(done, recipients, keyring))


def _request(by_context: dict[str, list[Sealed]], recipients: Recipients) -> bytes:
    # A profile names a section of the author's own AWS configuration.
    groups = [
        {kind: [key | {"aws_profile": ""} for key in keys] for kind, keys in group.items()}
        for group in recipients.groups
    ]
    metadata = {
        "key_groups": groups,
        "shamir_threshold": recipients.threshold,
        "encrypted_regex": ".*",
        "lastmodified": "1970-01-01T00:00:00Z",
    }
    document = {
        context: [value.spelled("bytes") for value in listed]
        for context, listed in by_context.items()
    }
    return json.dumps(document | {"sops": metadata}).encode()


async def _run(request: bytes, recipients: Recipients, keyring: Keyring) -> process.Completed:
    sops = await binaries.ensure("sops")
    services = recipients.kinds & SERVICES.keys()
    inherited = _inherited(services, keyring)
    with tempfile.TemporaryDirectory(prefix="trimtab-sops-") as folder:
        home = Path(folder)
        own = await asyncio.to_thread(_furnish, home, services, keyring)
        named = [Path(value) for value in inherited.values() if value.startswith("/")]
        return await process.run(
            [sops, "decrypt", "--ignore-mac", "--input-type=json", "--output-type=json"],
            limits=_LIMITS,
            cwd=home,
            env=inherited | own,
            stdin=request,
            confinement=process.Confinement(read=[home, *named], network=bool(services)),
        )


def _inherited(services: set[str], keyring: Keyring) -> dict[str, str]:
    names = [*process.PROXY_AND_CA] if services else []
    # A Google credentials file can name any file to read and any address to send it to.
    trusted = "gcp_kms" not in services & keyring.credentials.keys()
    for kind in services:
        names += SERVICES[kind].settings
        if trusted and kind not in keyring.credentials:
            names += SERVICES[kind].ambient
    return process.inherited(names)


def _furnish(home: Path, services: set[str], keyring: Keyring) -> dict[str, str]:
    """Write what sops reads only from files. Returns its variables."""
    (home / "secring.gpg").write_bytes(keyring.pgp_packets)
    (home / ".sops.yaml").write_text("{}")
    variables = {
        "HOME": str(home),
        "GNUPGHOME": str(home),
        # Unless these lead nowhere, sops turns to GnuPG, and to the agent of the user we run as.
        "SOPS_GPG_EXEC": str(home / "no-gpg"),
        "GPG_AGENT_INFO": str(home / "no-agent"),
        "SOPS_AGE_KEY": "\n".join(keyring.age_keys),
    }
    for kind in services & keyring.credentials.keys():
        variables |= keyring.credentials[kind].variables
        for variable, content in keyring.credentials[kind].files.items():
            (home / variable).write_text(content)
            variables[variable] = str(home / variable)
    return variables


def _failure(done: process.Completed, recipients: Recipients, keyring: Keyring) -> Problem:
    reasons = [re.sub(r"(?m)^ +[-|] ", "", each) for each in _FAILED_KEY.findall(done.stderr)]
    said = " ".join(("; ".join(reasons) or done.stderr).split())
    secrets = [
        value
        for credentials in keyring.credentials.values()
        for name, value in credentials.variables.items()
        if re.search("SECRET|PASSWORD|TOKEN$", name)
    ]
    return Problem(
        "sops-decryption-failed",
        f"cannot get sops data key from {recipients}: {said}",
        "check that the key service can be reached, and that the credentials in the decryption "
        "Secret (or, without any, the controller's own) may decrypt with this key",
    ).without(secrets)
