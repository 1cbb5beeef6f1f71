"""Opens values with the `sops` binary, for the keys that we cannot use in process.

sops is not given the file. It gets a document made of the ciphertexts alone, each marked
as a string, so that one reader and one printer serve every kind of key. It runs in an empty
home, sees only the credentials for the services that the file names, and answers through a pipe.
"""

import asyncio
import json
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from trimtab.api.meta import Json
from trimtab.problem import Problem, ProblemError
from trimtab.render.sops.cipher import Sealed, damaged
from trimtab.render.sops.clouds import SERVICES
from trimtab.render.sops.document import Branch, Comment, Entry, as_bytes, from_json
from trimtab.render.sops.keyring import Keyring
from trimtab.render.sops.recipients import Recipients
from trimtab.render.sops.yaml_reader import read_yaml
from trimtab.render.sops.yaml_writer import write_yaml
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
        if value.type != "comment":
            by_context[value.context].append(value)
    request: Json = {
        context: [value.spelled("str") for value in listed]
        for context, listed in by_context.items()
    }
    request["sops"] = _metadata(recipients)
    done = await _run(json.dumps(request), "json", recipients, keyring)
    if done.returncode in _CANNOT_DECRYPT_TREE:
        raise damaged()
    if done.returncode == _CANNOT_GET_KEY and not recipients.kinds & SERVICES.keys():
        return None
    answer = json.loads(_output(done, recipients, keyring))
    opened = {
        value: plain.encode()
        for context, listed in by_context.items()
        for value, plain in zip(listed, answer[context], strict=True)
        if "\N{REPLACEMENT CHARACTER}" not in plain
    }
    if rest := [value for value in values if value not in opened]:
        opened |= await _unseal_as_yaml(rest, recipients, keyring)
    return opened


async def _unseal_as_yaml(
    values: list[Sealed], recipients: Recipients, keyring: Keyring
) -> dict[Sealed, bytes]:
    """For what JSON cannot carry: bytes that are not UTF-8, and comments.

    Sent as a real comment, one that has slipped to another path comes back as it was.
    """
    request = [from_json({"sops": _metadata(recipients)})]
    for value in values:
        holder: Branch | str = value.spelled("str")
        if value.type == "comment":
            holder = Branch([Comment(value.spelled("comment")), Entry("end", None)])
        request.append(Branch([Entry(value.context, holder)]))
    done = await _run(await asyncio.to_thread(write_yaml, request), "yaml", recipients, keyring)
    answers = await asyncio.to_thread(read_yaml, _output(done, recipients, keyring))
    opened = {}
    for value, answer in zip(values, answers[1:], strict=True):
        match answer.get(value.context):
            case str(text) | Branch([Comment(text), _]):
                opened[value] = as_bytes(text)
    return opened


def _metadata(recipients: Recipients) -> Json:
    # A profile names a section of the author's own AWS configuration.
    groups = [
        {kind: [key | {"aws_profile": ""} for key in keys] for kind, keys in group.items()}
        for group in recipients.groups
    ]
    return {
        "key_groups": groups,
        "shamir_threshold": recipients.threshold,
        "encrypted_regex": ".*",
        "lastmodified": "1970-01-01T00:00:00Z",
        "version": "3.0.0",
    }


async def _run(
    request: str, format_: str, recipients: Recipients, keyring: Keyring
) -> process.Completed:
    sops = await binaries.ensure("sops")
    services = recipients.kinds & SERVICES.keys()
    inherited = _inherited(services, keyring)
    named = [Path(value) for value in inherited.values() if value.startswith("/")]
    formats = ["--input-type", format_, "--output-type", format_]
    try:
        with tempfile.TemporaryDirectory(prefix="trimtab-sops-") as folder:
            home = Path(folder)
            own = await asyncio.to_thread(_furnish, home, services, keyring)
            return await process.run(
                [sops, "decrypt", "--ignore-mac", *formats],
                limits=_LIMITS,
                cwd=home,
                env=inherited | own,
                stdin=request.encode(),
                confinement=process.Confinement(read=[home, *named], network=bool(services)),
            )
    except OSError as error:
        raise ProblemError(
            Problem(
                "scratch-unwritable",
                f"cannot write the files for sops: {error.strerror}",
                "make room in the folder that TMPDIR names",
            )
        ) from None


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
            (home / variable).write_bytes(content.encode())
            variables[variable] = str(home / variable)
    return variables


def _output(done: process.Completed, recipients: Recipients, keyring: Keyring) -> str:
    if done.returncode == 0:
        return done.stdout.decode()
    reasons = [re.sub(r"(?m)^ +[-|] ", "", each) for each in _FAILED_KEY.findall(done.stderr)]
    said = " ".join(("; ".join(reasons) or done.stderr).split())
    secrets = [
        value
        for credentials in keyring.credentials.values()
        for name, value in credentials.variables.items()
        if re.search("SECRET|PASSWORD|TOKEN$", name)
    ]
    problem = Problem(
        "sops-decryption-failed",
        f"cannot get sops data key from {recipients}: {said}",
        "check that the key service can be reached, and that the credentials in the decryption "
        "Secret (or, without any, the controller's own) may decrypt with this key",
    )
    raise ProblemError(problem.without(secrets))
