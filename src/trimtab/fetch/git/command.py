"""Starts git with nothing of the machine's: no configuration, hooks, helpers or prompts."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from trimtab.tools import process

MAX_SUBMODULE_DEPTH = 10

HEAD = b"ref: refs/heads/main\n"

_MAX_DETAIL = 400

_BOILERPLATE = re.compile(
    r"Could not read from remote|Please make sure you have|and the repository exists|^@|^hint:"
)
_PREFIX = re.compile(r"^(?:fatal|error|ssh): (?:unable to access '[^']*': )?")

_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    # Also keeps curl from a .netrc.
    "HOME": os.devnull,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh",
    "GIT_NO_REPLACE_OBJECTS": "1",
}

_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsync": "none",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # A download stays one file, which the limit on file size can then stop.
    "fetch.unpackLimit": "1",
    "pack.threads": "1",
}


def create_repository(path: Path) -> None:
    """The least that Git takes for a bare repository. `git init` would cost a process."""
    (path / "objects").mkdir(parents=True)
    (path / "refs").mkdir()
    (path / "HEAD").write_bytes(HEAD)


def config_variables(config: Mapping[str, str]) -> dict[str, str]:
    variables = {"GIT_CONFIG_COUNT": str(len(config))}
    for number, (key, value) in enumerate(config.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


async def run_git(
    repository: Path,
    arguments: Sequence[str],
    limits: process.Limits,
    *,
    config: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> process.Completed:
    variables = {
        **_ENVIRONMENT,
        **config_variables({**_CONFIG, **(config or {})}),
        **(env or {}),
        "GIT_DIR": str(repository),
    }
    return await process.run(["git", *arguments], limits=limits, env=variables, stdin=stdin)


def detail_of(stderr: str) -> str:
    lines = (_PREFIX.sub("", line.strip()).rstrip(".") for line in stderr.splitlines())
    text = "; ".join(line for line in lines if line and not _BOILERPLATE.search(line))
    # A time would make each retry's message, and so its event, a new one.
    text = re.sub(r" after \d+ ms", "", text)
    return "".join(filter(str.isprintable, text))[:_MAX_DETAIL] or "no reason was given"
