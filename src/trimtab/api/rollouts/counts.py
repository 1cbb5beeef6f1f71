"""How many pods a weight stands for, and how far an update may stray from the count."""

import re
from fractions import Fraction
from math import ceil, floor

from trimtab.api.rollouts.rollout import RolloutSpec

_AMOUNT = re.compile(r"(\d{1,9})(%?)")


def is_amount(value: int | str) -> bool:
    return _AMOUNT.fullmatch(str(value)) is not None


def _amount(value: int | str, replicas: int) -> Fraction:
    found = _AMOUNT.fullmatch(str(value))
    if found is None:
        return Fraction(0)
    return Fraction(int(found[1]) * replicas, 100) if found[2] else Fraction(int(found[1]))


def leeway(spec: RolloutSpec) -> tuple[int, int]:
    """How many pods there may be too many, and how many may be unavailable."""
    canary, replicas = spec.strategy.canary, spec.replicas
    strategy = canary or spec.strategy.blue_green
    surge = ceil(_amount(canary.max_surge, replicas)) if canary else 0
    unavailable = floor(_amount(strategy.max_unavailable, replicas)) if strategy else 0
    return surge, min(unavailable if surge or unavailable else 1, replicas)


def pods_for(weight: int, full_weight: int, replicas: int) -> int:
    return ceil(Fraction(replicas * weight, full_weight))


def split(replicas: int, weight: int, surge: int) -> tuple[int, int]:
    """The canary's pods and stable's, where their ratio is all that divides the traffic.

    It is the nearest ratio that gives each side with any weight a pod.
    """
    if not replicas or weight in (0, 100):
        return (replicas, 0) if weight == 100 else (0, replicas)
    exact = Fraction(replicas * weight, 100)
    is_forced = replicas == 1 and not surge
    choices = []
    for total in (replicas, replicas + 1) if surge else (replicas,):
        if ceil(exact) < total or is_forced:
            choices.append((ceil(exact), total))
        is_halfway = Fraction(total * weight, 100).denominator == 2
        if (floor(exact) or is_forced) and not is_halfway:
            choices.append((floor(exact), total))
    canary, total = min(
        choices, key=lambda each: abs(Fraction(*each) * 100 - weight), default=(0, replicas)
    )
    return canary, total - canary
