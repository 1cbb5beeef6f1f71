"""A repository as it can be understood without a cluster."""
