"""A real Kubernetes control plane on loopback, and delivery of a working tree to it."""
