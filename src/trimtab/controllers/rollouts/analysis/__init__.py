"""Measuring metrics, and judging them."""
