"""Timestamps as Kubernetes stores them: RFC 3339, in UTC, to the second."""

import time
from datetime import UTC, datetime


def now() -> str:
    return from_epoch(time.time())


def from_epoch(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def to_epoch(timestamp: str) -> float | None:
    """None for what is no timestamp."""
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        return None


def age(timestamp: str) -> float:
    """Seconds since `timestamp`."""
    return (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()


def ago(timestamp: str) -> str:
    """As in "5m ago", in the largest unit that it has two of."""
    seconds = max(int(age(timestamp)), 0)
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length}{unit} ago"
    return f"{seconds}s ago"
