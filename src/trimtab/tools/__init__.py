"""Pinned binaries, and the one place that starts a subprocess."""
