"""Crossplane-style managed resources. Only the sub-packages know a provider."""
