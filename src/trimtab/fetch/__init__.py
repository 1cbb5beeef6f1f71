"""From remotes to a content-addressed store."""
