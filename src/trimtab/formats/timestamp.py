"""Timestamps as Kubernetes stores them: RFC 3339, in UTC, to the second."""

from datetime import UTC, datetime


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def age(timestamp: str) -> float:
    """Seconds since `timestamp`."""
    return (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()
