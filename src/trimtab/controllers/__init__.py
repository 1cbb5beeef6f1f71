"""The reconcilers, one sub-package for each API family."""
