apiVersion: v1
kind: ConfigMap
metadata:
  name: platform
  namespace: shop
data:
  ENVIRONMENT: ${environment}
  PODINFO_CACHE_SERVER: tcp://cache.platform:6379
---
apiVersion: v1
kind: LimitRange
metadata:
  name: defaults
  namespace: shop
spec:
  limits:
    - type: Container
      defaultRequest:
        cpu: 50m
        memory: 64Mi
      default:
        memory: ${memory_limit:=256Mi}
