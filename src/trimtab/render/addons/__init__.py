"""From an add-on's inputs to objects and values. Nothing here needs a cluster."""
