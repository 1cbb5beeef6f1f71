"""How any step of a pass refuses a Rollout."""

from trimtab.api.faults import Fault
from trimtab.problem import Problem


class Invalid(Exception):
    """The spec cannot be carried out, and nothing is to change."""

    def __init__(self, fault: Fault | Problem) -> None:
        self.problem = fault.problem if isinstance(fault, Fault) else fault
