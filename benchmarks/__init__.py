"""Measurements of the running product. Nothing here is a test."""
