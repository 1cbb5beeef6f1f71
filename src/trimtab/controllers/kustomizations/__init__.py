"""Kustomizations: from an artifact to objects in a cluster."""
