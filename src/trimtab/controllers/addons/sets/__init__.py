"""ClusterResourceSet: a set's pass reads and offers its manifests, and a Cluster's takes them."""
