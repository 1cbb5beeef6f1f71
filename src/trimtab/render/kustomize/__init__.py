"""From a directory of a tree to the text that the real kustomize prints for it."""
