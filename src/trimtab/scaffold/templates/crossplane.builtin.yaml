# Trimtab runs this package's managed resources itself, so there is no chart and nothing is pulled.
# The Provider brings their CRDs: deliver them by a Kustomization that depends on this one.
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata:
  name: crossplane-contrib-provider-keycloak
spec:
  package: xpkg.upbound.io/crossplane-contrib/provider-keycloak:v2.14.0
