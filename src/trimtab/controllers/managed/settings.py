"""What the command line decides for managed resources."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ManagedSettings:
    # No external system can be watched.
    poll_seconds: float = 600
    no_cross_namespace_refs: bool = False
    loopback_only: bool = False
