"""A thin Kubernetes client: kubeconfig, requests, discovery and watches."""
