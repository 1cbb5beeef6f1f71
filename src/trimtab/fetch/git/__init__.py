"""Git remotes and working trees, read through the git program."""
