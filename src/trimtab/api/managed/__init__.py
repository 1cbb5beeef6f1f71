"""Crossplane-style managed resources: what holds for any provider."""
