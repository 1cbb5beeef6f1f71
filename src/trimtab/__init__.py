"""Trimtab delivers a Git repository to Kubernetes. These modules are private."""
