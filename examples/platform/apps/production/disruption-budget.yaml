apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: storefront
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: storefront
