"""What the command line decides for all Rollouts."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RolloutSettings:
    # Only objects with this instance ID are ours. Most have none.
    instance: str = ""
    no_cross_namespace_refs: bool = False
    # A metric may ask only servers on this machine.
    loopback_only: bool = False
