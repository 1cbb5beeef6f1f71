"""Putting Trimtab on a cluster."""
