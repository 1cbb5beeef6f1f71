"""Typed models of the served kinds, from which the CRDs are generated, and their pure rules."""
