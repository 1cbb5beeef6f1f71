"""Parsers and printers with no knowledge of Kubernetes controllers."""
