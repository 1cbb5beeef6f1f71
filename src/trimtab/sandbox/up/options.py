"""What the user asked of `up`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.api.meta import Key
from trimtab.formats.address import Mirrors


@dataclass(frozen=True, slots=True)
class Options:
    repo: Path | None = None
    example: bool = False
    path: str | None = None
    once: bool = False
    timeout: float | None = None
    # By NAME or NAMESPACE/NAME.
    sources: Mapping[str, Path] = field(default_factory=dict)
    mirrors: Mirrors = field(default_factory=Mirrors)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    age_key: Path | None = None
    offline: bool = False
    allow_external: bool = False
    workloads: Sequence[Key] = ()
