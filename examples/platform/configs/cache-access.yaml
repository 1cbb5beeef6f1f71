apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: cache-access
  namespace: platform
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: cache
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: shop
