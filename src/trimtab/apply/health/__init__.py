"""Whether an object has become what its spec asks for, and if not, why.

The verdicts are those of kstatus as Flux uses it, so that a repository waits and fails at the same
points under both. The messages are meant to spare the reader a `kubectl describe`.
"""

from trimtab.apply.health.pods import explain_pod, fails_with_pod, pod_selector
from trimtab.apply.health.rules import HealthRules
from trimtab.apply.health.state import Health, State

__all__ = ["Health", "HealthRules", "State", "explain_pod", "fails_with_pod", "pod_selector"]
