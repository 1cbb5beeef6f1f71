"""Trimtab beside Flux, on the same API server binaries. See `python -m benchmarks.delivery -h`."""
