"""Sources: from a remote to an artifact."""
