"""The one applier: server-side apply, inventory, prune, health and drift. It knows no CRD."""
