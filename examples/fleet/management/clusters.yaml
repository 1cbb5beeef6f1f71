# Labels choose the add-ons. With Cluster API, each would also say how its machines are made.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: a
  namespace: default
  labels:
    environment: production
spec:
  clusterNetwork:
    pods: {cidrBlocks: [10.1.0.0/16]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: b
  namespace: default
  labels:
    environment: staging
spec:
  clusterNetwork:
    pods: {cidrBlocks: [10.2.0.0/16]}
